import csv
import io
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from tsnekit.view import page as page_module
from tsnekit.view.colors import PALETTE
from tsnekit.view.page import page

pytestmark = pytest.mark.browser

HOSTILE = '</script><b>&amp;</b><img src=x onerror="window.ran=1">$x'
NO_WEBGL = """const getContext = HTMLCanvasElement.prototype.getContext;
HTMLCanvasElement.prototype.getContext = function (kind) {
    return kind == "2d" ? getContext.call(this, kind) : null;
};"""
CENTERS = np.array([[-20.0, 0], [20, 0], [0, 25]])


class Tab:
    """A page in Chromium, used as a person would, with positions given in the map's coordinates."""

    def __init__(self, browser, html, path, prepare=""):
        path.write_text(html, encoding="utf-8")
        self.page = browser.new_page(viewport={"width": 1100, "height": 700})
        self.faults = []
        self.page.on("pageerror", lambda error: self.faults.append(error))
        self.page.on("console", lambda line: line.type == "error" and self.faults.append(line.text))
        local = (path.as_uri(), "blob:", "data:")
        self.page.on("request", lambda sent: sent.url.startswith(local) or self.faults.append(sent.url))
        self.page.add_init_script(prepare)
        self.page.goto(path.as_uri())

    def settle(self):
        self.page.wait_for_selector("body[data-ready][aria-busy=false]")

    def click(self, selector, **how):
        self.page.click(selector, **how)
        self.settle()

    def color_by(self, name):
        self.page.select_option("#color", label=name)
        self.settle()

    def search(self, query):
        # Key by key: `fill` would get past a handler that swallows keys.
        self.page.locator("#search").select_text()
        self.page.keyboard.press("Delete")
        self.page.keyboard.type(query)
        self.settle()

    def text(self, selector):
        return self.page.inner_text(selector)

    def plot(self, expression):
        return self.page.eval_on_selector("#map", f"map => {expression}")

    def markers(self):
        return pd.DataFrame(
            self.plot("""map.data.filter(trace => trace.mode == "markers").flatMap(({x, y, marker}) =>
                [...x].map((x, i) =>
                    ({x, y: y[i], color: marker.color, size: marker.size[i] ?? marker.size})))""")
        )

    def view(self):
        return np.array(self.plot("[map.layout.xaxis.range, map.layout.yaxis.range]"))

    def pixel(self, place):
        box, view = self.page.locator("#map").bounding_box(), self.view()
        right, up = (place - view[:, 0]) / np.ptp(view, axis=1)
        return box["x"] + right * box["width"], box["y"] + (1 - up) * box["height"]

    def hover(self, place):
        self.page.mouse.move(*self.pixel(place))
        self.page.wait_for_selector("#tooltip")
        return self.text("#tooltip")

    def drag(self, first, *others):
        self.page.mouse.move(*first)
        self.page.mouse.down()
        for pixel in others:
            self.page.mouse.move(*pixel, steps=2)
        self.page.mouse.up()

    def lasso(self, center, reach):
        self.click("#lasso")
        self.drag(
            *(self.pixel(center + reach * np.array(way)) for way in [(-1, -1), (1, -1), (1, 1), (-1, 1)])
        )
        self.settle()

    def download(self, button):
        with self.page.expect_download() as download:
            self.page.click(button)
        return download.value.path().read_bytes()

    def selected(self):
        return list(csv.DictReader(io.StringIO(self.download("#download").decode("utf-8-sig"), newline="")))

    def close(self):
        self.page.close()
        assert not self.faults


@pytest.fixture
def show(browser, tmp_path):
    tabs = []

    def open_tab(html, prepare=""):
        tabs.append(Tab(browser, html, tmp_path / "map.html", prepare))
        return tabs[-1]

    yield open_tab
    for opened in tabs:
        opened.close()


@pytest.fixture(scope="module")
def sample():
    """Three groups of 100. Rows 0 to 3 are equal and apart, row 4 has no place, and row 100 is apart."""
    random = np.random.default_rng(0)
    group = np.repeat([0, 1, 2], 100)
    Y = CENTERS[group] + random.uniform(-4, 4, (300, 2))
    Y[:4], Y[4], Y[100] = (-20, 12), np.nan, (20, 12)
    columns = pd.DataFrame(
        {
            "kind": np.array(["left", "right", HOSTILE])[group],
            "id": [f"{row:03d}" for row in range(300)],
            "note": ["=1+1", "-2,5", '@a,"b"\n한', "-A1", *[""] * 296],
        }
    )
    features = pd.DataFrame(
        {"noise": random.normal(size=300), "height": 10.0 * (group == 1) + random.random(300)}
    )
    neighbors = np.full((300, 10), -1)
    neighbors[100, :3] = 150, 4, 250
    return SimpleNamespace(Y=Y, group=group, columns=columns, features=features, neighbors=neighbors)


@pytest.fixture(scope="module")
def opened_once(browser, sample, tmp_path_factory):
    made = page(
        sample.Y,
        columns=sample.columns,
        color="kind",
        features=sample.features,
        title=HOSTILE,
        summary={HOSTILE: {HOSTILE: HOSTILE}, "Scores": {"KL": "0.75"}},
        findings=[
            SimpleNamespace(code="unstable", message=HOSTILE, measurement="0.4 apart", advice="Look twice")
        ],
        reliability=np.where(sample.group == 2, np.nan, sample.group),
        neighbors=sample.neighbors,
    )
    opened = Tab(browser, made.html, tmp_path_factory.mktemp("page") / "map.html")
    opened.settle()
    yield opened
    opened.close()


@pytest.fixture
def tab(opened_once):
    yield opened_once
    opened_once.page.keyboard.press("Escape")
    opened_once.page.evaluate("['pan', 'reset'].forEach(id => document.getElementById(id).click())")
    opened_once.color_by("kind")
    assert not opened_once.faults


def colors_in(picture):
    return {"#{:02x}{:02x}{:02x}".format(*color) for _, color in picture.convert("RGB").getcolors(2**24)}


def test_markers_are_painted_where_they_belong_at_equal_scale(tab):
    picture = Image.open(io.BytesIO(tab.page.screenshot())).convert("RGB")
    red, _, blue = picture.getpixel(tab.pixel((-20, 12)))
    assert blue < 100 < red  # "left" sorts second, and gets orange
    assert picture.getpixel(tab.pixel((0, 12))) == (255, 255, 255)
    right, up = np.subtract(tab.pixel((1, 1)), tab.pixel((0, 0)))
    assert right == pytest.approx(-up, rel=0.01)
    assert not tab.page.locator(".xtick, .ytick").count()
    assert tab.text("#status") == "299 rows · 1 more row without coordinates"


def test_hostile_text_stays_text(tab, sample):
    assert tab.page.title() == tab.text("h1") == tab.text(".finding summary") == HOSTILE
    assert tab.text("aside").count(HOSTILE) == 5
    assert HOSTILE in tab.hover(sample.Y[250])
    assert HOSTILE[:35] + "…" in tab.page.locator(".annotation-text").all_text_contents()
    assert not tab.page.locator("b, img").count()
    assert tab.page.evaluate("window.ran") is None


def test_a_label_is_not_read_as_a_template(show):
    Y = np.random.default_rng(0).normal(size=(60, 2)) + CENTERS[np.arange(60) % 3]
    tab = show(page(Y, color=["100%{x}", "%{text}", "5 %"] * 20).html)
    tab.settle()
    assert sorted(tab.page.locator(".annotation-text").all_text_contents()) == ["%{text}", "100%{x}", "5 %"]


def test_the_legend_names_the_scale(show):
    Y = np.random.default_rng(0).normal(size=(60, 2))
    tab = show(page(Y, features=pd.DataFrame({"CD3": Y[:, 0]}), color="CD3", scales={"CD3": "arcsinh"}).html)
    tab.settle()
    assert "Scale: arcsinh." in tab.text("#legend")


def test_findings_and_scores_stand_beside_the_map(tab):
    tab.click(".finding summary")
    assert {"0.4 apart", "Look twice", "unstable", "KL", "0.75"} <= set(tab.text("aside").splitlines())


def test_one_larger_marker_stands_for_equal_rows(tab):
    markers = tab.markers()
    assert len(markers) == 296
    assert markers.loc[markers["size"] > markers["size"].min(), ["x", "y"]].values.tolist() == [[-20, 12]]
    tooltip = tab.hover((-20, 12))
    assert "4 equal rows" in tooltip
    assert "000; 001; 002 and 1 more" in tooltip


def test_hover_shows_the_rows_values(tab, sample):
    heading, *lines = tab.hover(sample.Y[100]).splitlines()
    values = dict(zip(lines[::2], lines[1::2], strict=True))
    assert (heading, values["kind"], values["id"]) == ("Row 101", "right", "100")
    assert float(values["height"].removeprefix("≈")) == pytest.approx(sample.features.height[100], abs=0.1)


def test_zoom_pan_and_fit(tab):
    whole = tab.view()
    tab.click("#zoom-in")
    assert np.ptp(tab.view(), axis=1) == pytest.approx(0.6 * np.ptp(whole, axis=1), rel=0.01)
    before = tab.view()
    tab.drag(tab.pixel((0, 10)), tab.pixel((5, 10)))
    tab.click("#labels", click_count=2)  # a redraw must keep the view
    assert tab.view()[0] == pytest.approx(before[0] - 5, abs=0.2)
    tab.click("#reset")
    assert tab.view() == pytest.approx(whole)


@pytest.mark.parametrize("tool", ["#pan", "#lasso"])
def test_wheel_zooms(tab, tool):
    tab.click(tool)
    left = tab.view()[0, 0]
    tab.page.mouse.move(*tab.pixel((0, 10)))
    tab.page.mouse.wheel(0, -300)
    tab.page.wait_for_function(f"document.getElementById('map').layout.xaxis.range[0] > {left + 1}")
    tab.settle()
    assert tab.view()[0, 0] > left + 1


def test_legend_hides_and_isolates(tab):
    tab.click(".entry:has-text('right')")
    assert len(tab.markers()) == 196
    assert tab.markers().x.max() < 10
    tab.click(".entry:has-text('left')", click_count=2)
    assert tab.markers().x.max() < -10
    tab.click(".entry:has-text('left')", click_count=2)
    assert len(tab.markers()) == 296


def test_color_bar_filters_by_value(tab):
    tab.color_by("height")
    assert tab.markers().color.nunique() > 8
    tab.page.get_by_label("Lowest value shown").fill("32")
    tab.settle()
    assert len(tab.markers()) == 100
    assert tab.markers().x.min() > 10


def test_reliability_is_a_coloring(tab):
    tab.color_by("reliability")
    assert tab.markers().groupby("color").size().to_dict() == {"#440154": 96, "#fde725": 100, "#b8b8b8": 100}


def test_search_prefers_whole_values_and_ignores_case(tab):
    tab.search("RIGH")
    assert tab.text("#selection-title") == "100 rows found"
    tab.search("007")
    assert [row["row"] for row in tab.selected()] == ["8"]
    assert tab.page.locator(".annotation-text").all_text_contents() == ["007"]
    tab.search("row 12")
    assert [row["id"] for row in tab.selected()] == ["011"]
    tab.search("nowhere")
    assert tab.text("#selection-title") == "0 rows found"


def test_search_lists_sentences_that_hold_its_words(show):
    columns = pd.DataFrame(
        {
            "tag": ["close", "closet", "other"],
            "text": ["Nothing to see here.", "A cupboard.", f"This socket will close {HOSTILE}"],
        }
    )
    tab = show(page(CENTERS, columns=columns, neighbors=[[1], [0], [1]]).html)
    tab.settle()
    tab.search("close")
    assert tab.page.locator(".row .count").all_text_contents() == ["row 1", "row 3"]
    tab.search("Close socket")
    assert tab.text("#selection-title") == "1 row found" and HOSTILE in tab.text(".row")
    tab.click(".row")
    assert tab.text("#selection-title") == "Row 3" and "A cupboard." in tab.text(".row")
    tab.click("#clear")
    assert tab.text("#selection-title") == "1 row found"
    tab.page.keyboard.press("Escape")
    assert tab.page.locator("#selection").is_hidden()


def test_lasso_downloads_its_rows_and_names_what_sets_them_apart(tab, sample):
    tab.click("#zoom-out")
    tab.lasso(CENTERS[1], 5)
    rows = pd.DataFrame(tab.selected())
    assert rows.id.tolist() == sample.columns.id[101:200].tolist()
    assert rows[["tsne0", "tsne1"]].to_numpy(float) == pytest.approx(sample.Y[101:200], abs=1e-4)
    height = sample.features.height.drop(4)
    expected = (height.loc[101:199].mean() - height.drop(range(101, 200)).mean()) / height.std(ddof=0)
    assert tab.text(".difference").split() == ["height", f"+{expected:.1f}"]


def test_lasso_takes_all_equal_rows_and_writes_no_formula(tab):
    tab.lasso((-20, 12), 2)
    assert "4 equal rows" in tab.hover((-20, 12))
    assert [row["note"] for row in tab.selected()] == ["'=1+1", "-2,5", '\'@a,"b"\n한', "'-A1"]


def test_click_leads_to_the_true_neighbors(tab, sample):
    tab.hover(sample.Y[100])
    tab.page.mouse.click(*tab.pixel(sample.Y[100]))
    tab.page.wait_for_selector("#selection")
    tab.settle()
    assert "2 nearest neighbours" in tab.text("#selection")
    ends = tab.plot("[...map.data.find(trace => trace.mode == 'lines').x]")[1::3]
    assert ends == pytest.approx(sample.Y[[150, 250], 0])


def test_picture_shows_the_groups(tab):
    picture = Image.open(io.BytesIO(tab.download("#picture")))
    assert picture.size == (2400, 1600)
    map_part, legend_part = picture.crop((0, 0, 1700, 1600)), picture.crop((1750, 0, 2400, 1600))
    assert set(PALETTE[:3]) <= colors_in(map_part) & colors_in(legend_part)


def test_nothing_spills_over_on_a_phone(tab):
    tab.page.set_viewport_size({"width": 360, "height": 740})
    tab.page.wait_for_function("document.getElementById('map').layout.width == 360")
    assert tab.page.evaluate("document.documentElement.scrollWidth") == 360
    tab.page.set_viewport_size({"width": 1100, "height": 700})


def test_three_dimensions_turn_and_lie_flat_for_the_lasso(show, sample):
    Y = np.column_stack([sample.Y, sample.group * 9.0])
    tab = show(page(Y, columns=sample.columns, color="kind").html)
    tab.settle()
    assert tab.plot("map.data[0].type") == "scatter3d"
    eye = tab.plot("map.layout.scene.camera.eye")
    tab.drag((300, 300), (400, 330))
    tab.click("#labels")
    assert tab.plot("map.layout.scene.camera.eye") != pytest.approx(eye, abs=0.01)
    tab.lasso(CENTERS[1], 4.5)
    assert [row["tsne2"] for row in tab.selected()] == ["9"] * 99


def test_a_large_map_says_that_it_is_sampled_and_still_selects_every_row(show, monkeypatch):
    monkeypatch.setattr(page_module, "MOST_ROWS", 14_000)
    Y = np.random.default_rng(0).uniform(-1, 1, (15_000, 2))
    # Without WebGL the page falls back on SVG, whose limit is low enough to reach quickly.
    tab = show(page(Y).html, prepare=NO_WEBGL)
    tab.settle()
    assert "holds a sample of 14,000" in tab.text("#status")
    assert "drawing a sample of 10,000 of the 14,000 points" in tab.text("#status")
    tab.lasso((0, 0), 1.05)
    assert tab.text("#selection-title") == "14,000 rows selected"
    tab.click("#zoom-in")
    assert "drawing" not in tab.text("#status")


def test_notebook_frame_draws_new_points_over_an_old_line(show):
    tab = show(page([1.0, 2, 2], background=np.arange(5.0))._repr_html_())
    frame = tab.page.frame_locator("iframe")
    frame.locator("body[data-ready]").wait_for()
    assert "3 rows · over 5 earlier rows in grey · one axis" in frame.locator("#status").inner_text()
    assert frame.locator("#map").evaluate("map => map.data.map(trace => trace.x.length)") == [5, 2]


def test_regions_are_named_as_text(browser, tmp_path):
    Y = CENTERS[np.arange(90) % 3] + np.random.default_rng(0).normal(size=(90, 2))
    tab = Tab(browser, page(Y, regions=["<b>fonts", "games", None] * 30).html, tmp_path / "map.html")
    tab.settle()
    assert sorted(tab.page.locator(".annotation-text").all_text_contents()) == ["<b>fonts", "games"]
    assert not tab.faults
    tab.page.close()
