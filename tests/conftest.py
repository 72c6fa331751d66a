import os
import shutil

import numpy as np
import pytest
from scipy.spatial import KDTree

QUIET_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


class RareStates:
    """Common types, and small groups of rows from all of them, each shifted along an axis of its own."""

    def __init__(self, rows, columns=30, sizes=(5, 5, 10, 10, 30, 200), shift=25):
        rng = np.random.default_rng(0)
        common = 2 * rng.normal(size=(12, 16))[rng.integers(12, size=rows)] + 0.7 * rng.normal(
            size=(rows, 16)
        )
        self.X = np.c_[common, 0.05 * rng.normal(size=(rows, columns - 16))].astype(np.float32)
        self.groups = np.split(rng.permutation(rows)[: sum(sizes)], np.cumsum(sizes)[:-1])
        for axis, members in enumerate(self.groups, 16):
            self.X[members, axis] += shift

    def found(self, nearest):
        """In the worst group, the share of its rows' first nine that are its own. `nearest` is in order."""
        return min(np.isin(nearest[rows, : min(len(rows) - 1, 9)], rows).mean() for rows in self.groups)

    def together(self, Y):
        return self.found(KDTree(Y).query(Y, 10)[1][:, 1:])


@pytest.fixture(scope="session")
def rare_states():
    return RareStates


@pytest.fixture(scope="module")
def browser():
    """Headless Chromium. It lasts one module, because Playwright holds an event loop while it runs."""
    names = ("chromium", "chromium-browser", "google-chrome", "chrome")
    path = next(filter(None, map(shutil.which, names)), None)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=path, args=QUIET_FLAGS)
        yield chromium
        chromium.close()
