"""Installs the peers apart from the project, and runs any tool in a process of its own."""

import json
import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

HERE = Path(__file__).parent
ENVIRONMENT = Path(os.environ.get("TSNEKIT_PEERS", HERE / ".peers"))

_EXTRAS = {"tsne-h2pack": "[knn]"}  # its search for large inputs


def python_for(tool):
    """The interpreter that has the tool, which is installed on first use."""
    if tool == "tsnekit":
        return sys.executable
    python = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if not python.exists():
        venv.create(ENVIRONMENT, with_pip=True)
    marker = ENVIRONMENT / f"{tool}.installed"
    if not marker.exists():
        print(f"Installing {tool} in {ENVIRONMENT}", file=sys.stderr)
        packages = [tool + _EXTRAS.get(tool, ""), "scipy", "psutil"]
        subprocess.run(
            [python, "-m", "pip", "install", "--quiet", *packages], check=True, capture_output=True
        )
        marker.touch()
    return python


def time_tool(tool, input_path, map_path, settings, timeout, repeat_under):
    """Seconds and peak megabytes, or a `failure` that says why there are none."""
    with tempfile.TemporaryDirectory() as folder:
        result = Path(folder) / "result.json"
        job = {"tool": tool, "settings": settings, "repeat_under": repeat_under}
        job |= {"input": str(input_path), "map": str(map_path), "result": str(result)}
        try:
            command = [python_for(tool), "-P", HERE / "worker.py", json.dumps(job)]
            subprocess.run(command, check=True, capture_output=True, timeout=timeout)
        except subprocess.TimeoutExpired:
            return {"failure": f"no result in {timeout:g} s"}
        except subprocess.CalledProcessError as error:
            last_lines = error.stderr.decode(errors="replace").strip().splitlines()
            return {"failure": last_lines[-1][:80] if last_lines else f"exit status {error.returncode}"}
        return json.loads(result.read_text())
