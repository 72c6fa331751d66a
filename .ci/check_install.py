"""Installs tsnekit in a clean environment outside the checkout, and does the main jobs there.

python .ci/check_install.py dist/tsnekit-*.whl
python .ci/check_install.py git+file:///path/to/clone
"""

import csv
import os
import random
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROWS = 300
FIT = f"""
import sys, numpy, tsnekit
assert tsnekit.__file__.startswith(sys.prefix), tsnekit.__file__
Y = tsnekit.TSNE().fit_transform(numpy.random.default_rng(0).normal(size=({ROWS}, 8)))
assert Y.shape == ({ROWS}, 2) and numpy.isfinite(Y).all()
"""


def write_cells(path: Path) -> None:
    noise = random.Random(0)
    with path.open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file)
        table.writerow(["tissue", *"abcdefgh"])
        table.writerows(
            [f"tissue {i % 3}", *(noise.gauss(i % 3, 0.2) for _ in range(8))] for i in range(ROWS)
        )


def check(requirement: str, folder: Path) -> None:
    venv.create(folder / "environment", with_pip=True)
    programs = folder / "environment" / ("Scripts" if os.name == "nt" else "bin")

    def run(program: str, *arguments: str) -> None:
        subprocess.run([programs / program, *arguments], cwd=folder, check=True)

    def refusal(*arguments: str) -> str:
        command = [programs / "tsnekit", *arguments]
        return subprocess.run(command, cwd=folder, capture_output=True, text=True).stderr

    run("python", "-m", "pip", "install", "--quiet", "--no-compile", requirement)
    write_cells(folder / "cells.csv")
    run("tsnekit", "embed", "cells.csv", "-o", "map.csv", "--html", "map.html", "--png", "map.png")
    run("tsnekit", "demo")
    run("python", "-c", FIT)

    lines = (folder / "map.csv").read_text("utf-8").splitlines()
    assert lines[0] == "tissue,tsne0,tsne1" and len(lines) == ROWS + 1
    for name in ("map", "digits.tsne"):
        assert (folder / f"{name}.png").read_bytes().startswith(b"\x89PNG")
        assert "</html>" in (folder / f"{name}.html").read_text("utf-8")
    assert "pip install anndata" in refusal("embed", "cells.csv", "-o", "map.h5ad")
    assert "pip install streamlit" in refusal("lab", "--no-browser")


if __name__ == "__main__":
    (given,) = sys.argv[1:]
    with tempfile.TemporaryDirectory() as temporary:
        check(given if "://" in given else str(Path(given).resolve()), Path(temporary))
    print(f"{given} installs and works.")
