"""Redraw times of the lab, in the browser: `python -m benchmarks.lab [POINTS ...] [CONTROL ...]`.

It needs Chromium on PATH.
The page's own clock runs from the release of the mouse button until the new map is drawn, and until the
KL curve, scores and audit beside it are painted too. Each change is a new fit: the lab keeps only the last.
"""

import re
import shutil
import statistics
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Page, sync_playwright

from benchmarks.page import FLAGS

REPEATS = 5
# Each control goes back and forth: between two places along a slider, or between two buttons.
CHANGES: dict[str, tuple[float, float] | tuple[str, str]] = {
    "perplexity": (0.625, 0.5),  # 50 and 30
    "early_exaggeration": (0.22, 0.44),
    "global_weight": (0.5, 0.01),
    "init": ("Random", "PCA"),
    "optimizer": ("Classic", "Classic"),
    "kernel": ("Gaussian", "Gaussian"),
}

STOPWATCH = """() => {
  const app = document.querySelector("[data-test-script-state]");
  const once = (name) => new Promise((done) => addEventListener(name, done, { once: true, capture: true }));
  const frame = () => new Promise(requestAnimationFrame);
  window.timing = (async () => {
    const start = (await once("pointerup")).timeStamp;
    await once("tsnekit-frame");
    const map = performance.now();
    while (app.dataset.testScriptState !== "notRunning") await frame();
    await frame();
    await new Promise(setTimeout);
    return [(map - start) / 1000, (performance.now() - start) / 1000];
  })();
}"""


def redraw(page: Page, name: str, place: float | str) -> tuple[float, float]:
    control = page.locator(f".st-key-{name}")
    page.evaluate(STOPWATCH)
    if isinstance(place, str):
        control.get_by_text(place, exact=True).click()
    else:
        box, thumb = control.bounding_box(), control.get_by_test_id("stSliderThumbValue").bounding_box()
        page.mouse.click(box["x"] + 6 + place * (box["width"] - 12), thumb["y"] + thumb["height"] + 7)
    return page.evaluate("timing")


def measure(page: Page, url: str, n: int, names: list[str]) -> None:
    print(f"{n:,} routes: median and slowest seconds to the map, and to everything")
    for name in names:
        page.goto(f"{url}?n={n}")
        page.get_by_text("Audit:").wait_for()
        page.wait_for_timeout(500)
        there, back = CHANGES[name]
        times = []
        for repeat in range(1 if name == "kernel" and n > 2000 else REPEATS):
            if repeat and there == back:  # only the slow choice is timed
                redraw(page, name, {"optimizer": "Adaptive", "kernel": "Student"}[name])
            times.append(redraw(page, name, back if repeat % 2 else there))
        figures = (f"{statistics.median(part):7.2f}{max(part):6.2f}" for part in zip(*times, strict=True))
        print(f"  {name:<20}{'   '.join(figures)}", flush=True)


@contextmanager
def running_lab(width: int, height: int) -> Iterator[tuple[Page, str]]:
    """An empty page in Chromium, and the address of a lab that ends with the block."""
    command = [sys.executable, "-m", "tsnekit", "lab", "--no-browser", "--port", "0"]
    with (
        subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server,
        sync_playwright() as playwright,
    ):
        try:
            url = next(found[0] for line in server.stderr if (found := re.search(r"http://\S+", line)))
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
            yield browser.new_page(viewport={"width": width, "height": height}), url
        finally:
            server.terminate()


def main() -> None:
    sizes = [int(word) for word in sys.argv[1:] if word.isdecimal()] or [600, 10_000]
    names = [word for word in sys.argv[1:] if word in CHANGES] or list(CHANGES)
    with running_lab(1440, 900) as (page, url):
        for n in sizes:
            measure(page, url, n, names)


if __name__ == "__main__":
    main()
