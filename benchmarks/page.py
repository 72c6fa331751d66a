"""Size and speed of the page and the figure: `python benchmarks/page.py [ROWS ...]`. Needs Chromium on PATH.

The page is as full as a usual one gets: a group, an identifier and a number for each row, 50 features,
reliability and 10 neighbours. All but the groups are random, which compresses worst.
"""

import io
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from playwright.sync_api import Page, ViewportSize, sync_playwright

from tsnekit.view.figure import plot
from tsnekit.view.page import page

WINDOW: ViewportSize = {"width": 1366, "height": 768}
FLAGS = ["--disable-gpu", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


def make_map(n_rows: int) -> tuple[np.ndarray, dict[str, Any]]:
    random = np.random.default_rng(0)
    group = random.integers(12, size=n_rows)
    Y = random.uniform(-50, 50, (12, 2))[group] + random.normal(0, 5, (n_rows, 2))
    columns = {
        "group": group,
        "id": [f"{number:016x}" for number in random.integers(2**63, size=n_rows)],
        "weight": random.random(n_rows).round(4),
    }
    return Y, {
        "columns": pd.DataFrame(columns),
        "color": "group",
        "features": pd.DataFrame(random.standard_normal((n_rows, 50), dtype=np.float32)).add_prefix("PC"),
        "reliability": random.random(n_rows),
        "neighbors": random.integers(n_rows, size=(n_rows, 10)),
    }


def report(step: str, action: Callable[[], Any]) -> Any:
    start = time.perf_counter()
    result = action()
    print(f"  {step:<22}{time.perf_counter() - start:7.2f} s", flush=True)
    return result


def on_screen(tab: Page, state: str = "[aria-busy=false]") -> None:
    """Wait for the script, and then for a frame: software WebGL paints long after the script returns."""
    tab.wait_for_selector(f"body{state}")
    tab.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")


def lasso(tab: Page) -> None:
    tab.mouse.move(300, 200)
    tab.mouse.down()
    for corner in [(700, 200), (700, 500), (300, 500)]:
        tab.mouse.move(*corner)
    tab.mouse.up()
    tab.wait_for_selector("#selection")


def measure(n_rows: int, folder: Path) -> None:
    print(f"{n_rows:,} rows")
    Y, extras = make_map(n_rows)
    report("figure as PNG", lambda: plot(Y, extras["columns"]["group"]).savefig(io.BytesIO()))
    path = folder / "map.html"
    report("write the page", lambda: page(Y, **extras).save(path))
    print(f"  {'size':<22}{path.stat().st_size / 1e6:7.1f} MB")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        tab = browser.new_page(viewport=WINDOW)
        report("open and draw", lambda: (tab.goto(path.as_uri()), on_screen(tab, "[data-ready]")))
        report("change the colour", lambda: (tab.select_option("#color", label="PC0"), on_screen(tab)))
        report("zoom", lambda: (tab.click("#zoom-in"), on_screen(tab)))
        tab.click("#lasso")
        on_screen(tab)
        report("lasso", lambda: (lasso(tab), on_screen(tab)))
        report("search", lambda: (tab.fill("#search", "abc12"), on_screen(tab)))
        tab.close()

        page(np.column_stack([Y, np.roll(Y[:, 0], 1)]), **extras).save(path)
        tab = browser.new_page(viewport=WINDOW)
        report("open and draw in 3-D", lambda: (tab.goto(path.as_uri()), on_screen(tab, "[data-ready]")))
        browser.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        for size in sys.argv[1:] or ["1000", "70000", "1000000"]:
            measure(int(size), Path(name))
