"""The page's logic, through Streamlit's own test runner."""

import socket
import sys

import numpy as np
import pytest
from click.testing import CliRunner
from streamlit.testing.v1 import AppTest

from tsnekit.cli import main
from tsnekit.io.table import ReadOptions
from tsnekit.lab import experiments, given, server
from tsnekit.lab.sources import UserFile
from tsnekit.prepare.selection import Choices


def opened(**query):
    app = AppTest.from_file(str(server.SCRIPT), default_timeout=120)
    app.query_params.update(query)
    assert not app.run().exception
    return app


def words(app):
    return " ".join(element.value for element in (*app.text, *app.markdown))


def test_a_garbled_link_gives_plain_sentences_and_a_map():
    app = opened(n="100", perplexity="**x**", color="[a](b)", row="99999", tab="steps")
    said = " ".join(text.value for text in app.text)
    assert "'**x**'" in said and "'[a](b)'" in said
    assert app.number_input(key="row").value == 100


@pytest.mark.parametrize("tab", ["map", "steps"])
def test_a_run_that_diverges_says_so_and_shows_its_last_map(tab):
    app = opened(n="100", kernel="gaussian", learning_rate="100000", tab=tab)
    assert "This is its last finite map." in words(app)
    assert ("The run blew up" if tab == "map" else "3. Move") in words(app)


def test_an_impossible_setting_gives_a_sentence():
    assert "perplexity (100) must be less than" in words(opened(n="50", perplexity="100"))


def test_only_the_open_experiment_is_computed(monkeypatch):
    calls = []
    for name in experiments.EXPERIMENTS:
        monkeypatch.setitem(
            experiments.EXPERIMENTS, name, lambda _, name=name: calls.append(name) or experiments.Outcome("")
        )
    opened(n="100", tab="experiments")
    opened(n="100", experiment="time")
    opened(n="100", tab="experiments", experiment="starts").run()
    assert calls == ["starts"]


@pytest.mark.parametrize(
    ("rows", "query", "expected"),
    [
        (np.ones((30, 3)), {}, "All rows are equal"),
        (np.eye(2), {}, "the perplexity is 1."),
        (np.eye(5), {"tab": "steps"}, "3. Move"),
        (np.eye(5), {"tab": "experiments", "experiment": "placing"}, "needs 25 distinct rows"),
        (np.eye(40), {"exclude": "nothing"}, "nothing"),
    ],
)
def test_a_hard_file_gives_a_sentence(tmp_path, monkeypatch, rows, query, expected):
    np.save(path := tmp_path / "rows.npy", rows)
    monkeypatch.setattr(given, "file", UserFile.read(path, ReadOptions(), Choices()))
    assert expected in words(opened(**query))


def test_the_command_says_in_one_line_why_it_cannot_start(tmp_path, monkeypatch):
    def error(*arguments):
        result = CliRunner().invoke(main, ["lab", "--no-browser", *arguments])
        assert result.exit_code and len(result.output.splitlines()) == 1
        return result.output

    (path := tmp_path / "broken.xlsx").write_text("no workbook")
    assert "broken.xlsx" in error(str(path))
    assert "need a FILE" in error("--sep", ";")
    with socket.create_server((server.HOST, 0)) as taken:
        assert "in use" in error("--port", str(taken.getsockname()[1]))
    monkeypatch.setitem(sys.modules, "streamlit", None)
    assert "pip install streamlit" in error()
