"""Starts Streamlit for this computer alone."""

import gc
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from tsnekit.lab import given
from tsnekit.lab.controls import DEFAULTS, MOST_UPLOAD_MB
from tsnekit.lab.run import run_of
from tsnekit.lab.sources import UserFile, example_source
from tsnekit.runtime import wording
from tsnekit.runtime.extras import import_extra
from tsnekit.view.colors import PALETTE

HOST, USUAL_PORT = "127.0.0.1", 8501
SCRIPT = Path(__file__).with_name("app.py")

# As flags, these overrule the user's own Streamlit configuration.
_OPTIONS: dict[str, Any] = {
    "server.address": HOST,
    "server.enableCORS": True,
    "server.enableXsrfProtection": True,
    "server.enableAgentApi": False,
    "server.baseUrlPath": "",
    "server.headless": True,
    "server.fileWatcherType": "none",
    "server.maxUploadSize": MOST_UPLOAD_MB,
    "browser.gatherUsageStats": False,
    "client.toolbarMode": "minimal",
    "client.showErrorDetails": "none",
    "runner.magicEnabled": False,
    "logger.hideWelcomeMessage": True,
    "logger.level": "warning",
    "theme.base": "light",
    "theme.font": "sans-serif",
    "theme.baseFontSize": 15,
    "theme.primaryColor": PALETTE[0],
    "theme.textColor": "#1c2430",
}


def require_streamlit() -> None:
    import_extra("streamlit", "The lab")


def serve(file: UserFile | None, port: int | None, on_ready: Callable[[str], None]) -> None:
    """Runs until interrupted. `on_ready` is called with the URL once it answers."""
    from streamlit import net_util
    from streamlit.web import cli

    given.file, given.command_wording, port = file, wording.current(), _free_port(port)
    # When a foreign page knocks, Streamlit would ask an outside service for this computer's address.
    net_util.get_external_ip = net_util.get_internal_ip = lambda: None  # type: ignore[assignment]
    _warm_up()
    threading.Thread(target=_announce, args=(port, on_ready), daemon=True).start()
    flags = [f"--{name}={value}" for name, value in (_OPTIONS | {"server.port": port}).items()]
    # Without this list, a foreign page could reach the lab under a name of its own that resolves to it.
    flags += [f"--server.allowedHosts={host}" for host in (HOST, "localhost")]
    cli.main(["run", str(SCRIPT), *flags], standalone_mode=False)


def _free_port(asked: int | None) -> int:
    for port in (USUAL_PORT, 0) if asked is None else (asked,):
        with suppress(OSError), socket.create_server((HOST, port)) as probe:
            return probe.getsockname()[1]
    raise ValueError(f"Port {asked} is in use or not allowed. Choose another with {wording.option('port')}.")


def _warm_up() -> None:
    """Loads the libraries and kernels, so that the first view is as quick as the later ones."""
    import_module("tsnekit.lab.screen.main")
    run = run_of(example_source(DEFAULTS, ""), DEFAULTS, lambda _: None)
    _ = run.curve, run.report, run.scores
    gc.freeze()  # Streamlit collects after each redraw, and need not sweep the libraries each time


def _announce(port: int, on_ready: Callable[[str], None]) -> None:
    while True:
        with suppress(OSError), socket.create_connection((HOST, port)):
            break
        time.sleep(0.05)
    on_ready(f"http://{HOST}:{port}/")
