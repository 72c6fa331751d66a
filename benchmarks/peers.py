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

_EXTRAS = {"tsne-h2pack": "[knn]", "umap-learn": "[rinnd]>=0.6"}  # their fast searches


def python_for(tool):
    """The interpreter that has the tool, which is installed on first use."""
    if tool.startswith("tsnekit"):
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


def time_runs(tool, runs, timeout, repeat_under):
    """For each run, its seconds and the peak megabytes so far, or a `failure` that says why there are none.

    A run names its `input` file, its `settings`, and the file for its `map`.
    """
    with tempfile.TemporaryDirectory() as folder:
        job, result = Path(folder) / "job.json", Path(folder) / "result.json"
        contents = {"tool": tool, "runs": runs, "repeat_under": repeat_under, "result": result}
        job.write_text(json.dumps(contents, default=str))
        try:
            command = [python_for(tool), "-P", HERE / "worker.py", job]
            subprocess.run(command, check=True, capture_output=True, timeout=timeout)
            return json.loads(result.read_text())
        except subprocess.TimeoutExpired:
            failure = f"no result in {timeout:g} s"
        except subprocess.CalledProcessError as error:
            last_lines = error.stderr.decode(errors="replace").strip().splitlines()
            failure = last_lines[-1][:80] if last_lines else f"exit status {error.returncode}"
        done = [*(json.loads(result.read_text()) if result.exists() else []), {"failure": failure}][
            : len(runs)
        ]
    return done + (time_runs(tool, runs[len(done) :], timeout, repeat_under) if runs[len(done) :] else [])
