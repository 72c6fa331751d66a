import pytest

from tsnekit.lab.controls import DEFAULTS
from tsnekit.lab.run import run_of
from tsnekit.lab.sources import example_source, file_source


@pytest.fixture
def make_run():
    """The run of a view, which has 200 points unless it says otherwise."""

    def make(file=None, **changes):
        view = DEFAULTS | {"n": 200} | changes
        source = file_source(file, view) if file else example_source(view, "Example")
        return run_of(source, view, lambda share: None)

    return make
