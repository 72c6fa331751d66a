"""tsnekit lab"""

from pathlib import Path
from typing import Any

import click

from tsnekit.cli import options, terminal
from tsnekit.cli.sections import Sectioned


@click.command(cls=Sectioned)
@click.option("--port", type=click.IntRange(0, 65535), metavar="N", help="[default: 8501, or a free one]")
@click.option("--no-browser", is_flag=True, help="Print the address, and open no browser.")
@options.reading
@options.choosing
def lab(file: Path | None, port: int | None, no_browser: bool, **flags: Any) -> None:
    """Learn and tune t-SNE in the browser.

    With FILE, the lab opens on that file, which is read as tsnekit embed reads it. Only this computer can
    reach the lab. Ctrl-C stops it.
    """
    import webbrowser

    from tsnekit.io.table import ReadOptions
    from tsnekit.lab import server
    from tsnekit.lab.sources import UserFile
    from tsnekit.prepare.selection import Choices

    reading, choices = options.take(ReadOptions, flags), options.take(Choices, flags)
    if file is None and (reading, choices) != (ReadOptions(), Choices()):
        raise click.UsageError("The flags for reading a file and choosing its columns need a FILE.")
    server.require_streamlit()

    def on_ready(url: str) -> None:
        terminal.say(f"The lab is at {url} until you press Ctrl-C.")
        if not no_browser:
            webbrowser.open(url)

    server.serve(UserFile.read(file, reading, choices) if file else None, port, on_ready)


# The shared flags come with a FILE that is required, and here it is not.
lab.params = [parameter for parameter in lab.params if isinstance(parameter, click.Option)]
click.argument("file", required=False, type=click.Path(True, path_type=Path))(lab)
