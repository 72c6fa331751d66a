"""Runs the examples of the manual, and follows its links.

A page's blocks run in order, in one namespace and one folder. Of an `sh` block, the `tsnekit` commands run.
A block under the line `<!-- not run: the reason -->` is only checked for its syntax and its flags.
"""

import re
import shlex
import sys
import warnings
from functools import partial
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote, urlsplit

import anndata
import click
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from matplotlib import pyplot
from scipy import sparse

import tsnekit
from tsnekit.cli import main

with warnings.catch_warnings(action="ignore"):  # scanpy's own imports warn
    import scanpy

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(
    r"^(?P<not_run><!-- not run: [^\n]+ -->\n+)?```(?P<language>\w*)\n(?P<code>.*?)^```$", re.M | re.S
)
ROWS, NEW_ROWS = 150, 30


def blocks_of(page):
    text = page.read_text("utf-8")
    return [block for block in BLOCK.finditer(text) if block["language"] in ("python", "sh")]


def commands_of(code):
    """The arguments of each `tsnekit` command, without its pipes and redirections."""
    for line in code.replace("\\\n", " ").splitlines():
        words = ["|", *shlex.split(line, comments=True)]
        for i in range(1, len(words)):
            if words[i] == "tsnekit" and words[i - 1] in ("|", "&&"):
                yield list(takewhile(lambda word: word not in ("|", "&&", ">"), words[i + 1 :]))


@pytest.fixture
def without_waiting(monkeypatch):
    """No window or server stays open, and UMAP and PaCMAP, which compile for a minute, are not loaded."""
    monkeypatch.setattr("tsnekit.lab.server.serve", lambda *_, **__: None)
    pyplot.switch_backend("agg")
    monkeypatch.setattr(pyplot, "show", lambda: pyplot.close("all"))
    for module in ("umap", "pacmap"):
        monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.setattr(scanpy.pp, "neighbors", partial(scanpy.pp.neighbors, method="gauss"))


@pytest.fixture
def given(tmp_path, monkeypatch):
    """Writes the files that examples take as given, and returns the names."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    groups = np.arange(ROWS + NEW_ROWS) % 3
    values = (rng.normal(size=(len(groups), 12)) + 3 * rng.normal(size=(3, 12))[groups]).astype(np.float32)
    counts = rng.poisson(rng.uniform(0.2, 5, (3, 80))[groups]).astype(np.float32)
    kinds = np.array(["B cell", "T cell", "monocyte"])[groups]
    markers = [f"CD{i}" for i in range(1, 13)]
    notes = pd.DataFrame({"cell_type": kinds, "tissue": rng.choice(["blood", "lung"], len(groups))})
    cells = notes.join(pd.DataFrame(values, columns=markers))
    atlas = anndata.AnnData(sparse.csr_matrix(counts), notes.rename(index=str).astype("category"))
    X, labels, adata = values[:ROWS], kinds[:ROWS], atlas[:ROWS].copy()
    adata.obsm["X_harmony"] = X
    texts = [f"Note {i} on a {kind}" for i, kind in enumerate(labels)]

    cells[:ROWS].to_csv("cells.csv", index=False)
    cells[:ROWS].to_excel("cells.xlsx", index=False)
    cells[ROWS:].to_excel("new.xlsx", index=False)
    for name in ("new.csv", "more.csv"):
        cells[ROWS:].to_csv(name, index=False)
    adata.write_h5ad("atlas.h5ad")
    atlas[ROWS:].copy().write_h5ad("sample.h5ad")
    np.save("X.npy", X)
    np.savetxt("vectors.tsv", X, delimiter="\t")
    pd.DataFrame({"word": texts, "kind": labels}).to_csv("words.tsv", sep="\t", index=False)
    pd.DataFrame({"text": texts, "topic": labels, "embedding": list(X)}).to_parquet("texts.parquet")
    Path("parts").mkdir()
    for i in range(2):
        cells[i:ROWS:2].to_parquet(f"parts/{i}.parquet", index=False)

    table = cells[:ROWS].assign(donor=np.arange(ROWS) % 4, **{"cell type": labels})
    names = {"X": X, "X_new": values[ROWS:], "Y": X[:, :2].copy(), "labels": labels}
    return names | {"table": table, "markers": markers, "adata": adata, "tsnekit": tsnekit}


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning:scanpy")
@pytest.mark.parametrize("page", list(filter(blocks_of, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, given, without_waiting):
    for block in blocks_of(page):
        if block["language"] == "python":
            lines_above = "\n" * block.string.count("\n", 0, block.start("code"))  # for tracebacks
            program = compile(lines_above + block["code"], page, "exec")
            if not block["not_run"]:
                exec(program, given)
            continue
        for arguments in commands_of(block["code"]):
            if block["not_run"]:
                command = main.commands[arguments[0]]
                command.make_parser(click.Context(command)).parse_args(arguments[1:])
            else:
                piped = Path("cells.csv").read_bytes()
                result = CliRunner().invoke(main, arguments, input=piped, catch_exceptions=False)
                assert result.exit_code == 0, f"tsnekit {shlex.join(arguments)}\n{result.output}"


def prose_of(page):
    return BLOCK.sub("", page.read_text("utf-8"))


def anchors_of(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_resolve(page):
    broken = []
    for link in re.findall(r'(?:\]\(|\b(?:src|href)=")([^)"\s]+)', prose_of(page)):
        url = urlsplit(link)
        if not url.scheme:
            target = page.parent / unquote(url.path) if url.path else page
            if not target.exists() or (url.fragment and url.fragment not in anchors_of(target)):
                broken.append(link)
    assert not broken
