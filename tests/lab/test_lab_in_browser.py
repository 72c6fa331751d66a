import re
import subprocess
import sys
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
import psutil
import pytest
from playwright.sync_api import expect

from tsnekit import datasets
from tsnekit.lab.controls import label_of
from tsnekit.lab.experiments import EXPERIMENTS
from tsnekit.lab.presets import PRESETS

pytestmark = pytest.mark.browser
PATIENCE = 120_000  # a fresh clone compiles kernels on the way


@pytest.fixture(scope="module")
def lab(browser, tmp_path_factory):
    """The command's process and its URL. It starts beside a Streamlit configuration that it must overrule."""
    folder = tmp_path_factory.mktemp("lab")
    (folder / ".streamlit").mkdir()
    (folder / ".streamlit" / "config.toml").write_text('[server]\naddress = "127.0.0.2"\n')
    np.save(folder / "given.npy", datasets.routes(150).X)
    command = [sys.executable, "-m", "tsnekit", "lab", "given.npy", "--no-browser", "--port", "0"]
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield (
                process,
                next(found[0] for line in process.stderr if (found := re.search(r"http://\S+", line))),
            )
        finally:
            process.terminate()


@pytest.fixture
def visit(browser, lab):
    """Opens a view. Afterwards, the page must have raised no error and asked no other host."""
    page, hosts, errors = browser.new_page(viewport={"width": 1440, "height": 900}), set(), []
    page.set_default_timeout(PATIENCE)
    page.on("request", lambda request: hosts.add(urlsplit(request.url).netloc))
    page.on("websocket", lambda socket: hosts.add(urlsplit(socket.url).netloc))
    page.on("pageerror", lambda error: errors.append(error))

    def visit(query=""):
        page.goto(f"{lab[1]}?{query}")
        return page

    yield visit
    assert page.get_by_test_id("stException").count() == 0
    page.close()
    assert hosts - {""} == {urlsplit(lab[1]).netloc}
    assert not errors


def settle(page, text):
    page.get_by_text(text).first.wait_for()
    page.wait_for_selector("[data-test-script-state=notRunning]")


def picture(page):
    return page.locator(".player canvas").evaluate("canvas => canvas.toDataURL()")


def test_it_opens_on_the_given_file_and_listens_on_this_computer_only(visit, lab):
    settle(visit(), "given.npy: 150 rows, 12 features.")
    connections = psutil.Process(lab[0].pid).net_connections()
    assert {one.laddr.ip for one in connections if one.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
    assert {one.raddr.ip for one in connections if one.raddr} == {"127.0.0.1"}


def test_each_preset_draws_its_own_map(visit):
    page, pictures = visit(), set()
    settle(page, "Audit:")
    for name, preset in PRESETS.items():
        page.locator(".st-key-preset").get_by_text(name, exact=True).click()
        settle(page, preset.notice)
        pictures.add(picture(page))
    assert len(pictures) == len(PRESETS)


def test_each_experiment_measures_and_draws(visit):
    page = visit("data=routes&n=100&tab=experiments")
    for name in EXPERIMENTS:
        page.locator(".st-key-experiment").get_by_text(label_of("experiment", name), exact=True).click()
        outcome = page.locator(f".st-key-outcome-{name}")
        outcome.locator("img, .scatterlayer .point").first.wait_for()
        expect(outcome).to_contain_text(re.compile(r"Measured: .*\d"))
        assert "nan" not in outcome.inner_text().split()


def test_the_link_and_the_back_button_restore_a_view(visit):
    page = visit("data=routes&n=200&perplexity=12.5")
    settle(page, "Audit:")
    before = picture(page)
    page.get_by_text("Random", exact=True).click()
    page.wait_for_url("**init=random*")
    settle(page, "Audit:")
    after, link = picture(page), page.url
    assert after != before

    page.go_back()
    page.wait_for_function(
        "([canvas, wanted]) => canvas.toDataURL() === wanted",
        arg=[page.locator(".player canvas").element_handle(), before],
        timeout=10_000,
    )
    page.goto(link)
    settle(page, "Audit:")
    assert picture(page) == after


def test_the_run_plays_beside_its_curve_and_a_click_picks_a_point(visit):
    page = visit("data=routes&n=200")
    settle(page, "Audit:")
    step, kl = page.locator(".player output"), page.locator(".curve output")
    expect(kl).not_to_be_empty(timeout=30_000)  # the curve draws after the script has ended
    final, end = float(kl.inner_text()), picture(page)
    page.locator(".player input").fill("0")
    expect(step).to_contain_text("Step 1 of")
    assert float(kl.inner_text()) > final and picture(page) != end
    page.get_by_role("button", name="Play").click()
    expect(step).not_to_contain_text("Step 1 of")

    page.get_by_role("tab", name="Step by step").click()
    settle(page, "3. Move")
    page.locator(".picking canvas").click()
    page.wait_for_url("**row=*")
    row = page.locator(".picking .tip").inner_text().split()[1].rstrip(":")
    expect(page.locator(".st-key-row input")).to_have_value(row, timeout=30_000)
    expect(page.locator(".js-plotly-plot")).to_have_count(3)


def test_uploads_stay_text_and_the_downloads_agree(visit, lab, tmp_path, monkeypatch):
    page, markup = visit(), f"![x]({lab[1]}x.png) <img src=x> **b** :smile:"
    uploader = page.locator("input[type=file]")
    uploader.set_input_files({"name": "__bad__.xlsx", "mimeType": "text/plain", "buffer": b"no workbook"})
    settle(page, "__bad__.xlsx: Not a readable")

    frame = pd.DataFrame(datasets.routes(100).X, columns=datasets.ROUTE_COLUMNS)
    frame.assign(**{markup: ["<b>a</b>", "b"] * 50}).to_csv(path := tmp_path / "__mine__.csv", index=False)
    uploader.set_input_files(path)
    settle(page, "__mine__.csv: 100 rows")
    expect(page.locator(".legend")).to_have_text(f"{markup}<b>a</b>b")
    page.locator(".st-key-color input").click()
    expect(page.get_by_role("option").first).to_have_text(markup)
    page.keyboard.press("Escape")
    assert page.locator("img").count() == 0

    for label in ("Coordinates", "Page", "Python"):
        with page.expect_download() as download:
            page.get_by_role("button", name=label).click()
        download.value.save_as(tmp_path / download.value.suggested_filename)
    monkeypatch.chdir(tmp_path)
    exec((tmp_path / "make_map.py").read_text("utf-8"), made := {})
    np.testing.assert_allclose(pd.read_csv("map.tsne.csv")[["tsne0", "tsne1"]], made["Y"], rtol=1e-6)
    assert "<title>__mine__.csv" in (tmp_path / "map.tsne.html").read_text("utf-8")
