"""The page in headless Chromium, from a local file."""

import shutil
from itertools import pairwise

import pytest
from playwright.sync_api import sync_playwright

import textclf_spark
from textclf_spark.selection.term_scores import SCORES

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium, args=["--disable-gpu", "--disable-quic"]
        )


@pytest.fixture
def visit(browser):
    """Opens a run's page. The test fails if the page ever complains or asks for anything."""
    tab, faults, requests, opened = browser.new_page(offline=True), [], [], []
    tab.on("console", lambda message: faults.append(message.text))
    tab.on("pageerror", lambda error: faults.append(error.stack))
    tab.on("request", lambda request: requests.append(request.url))

    def open_page(folder):
        opened.append((folder / "report.html").as_uri())
        tab.goto(opened[-1])
        tab.wait_for_selector("body.drawn")
        charts = tab.locator(".chart")
        assert charts.filter(has=tab.locator("svg, table")).count() == charts.count() > 0
        return tab

    yield open_page
    tab.close()
    assert faults == []
    assert requests == opened


def listed_terms(tab):
    return tab.locator("#top-terms td:first-child bdi").all_text_contents()


def test_the_search_narrows_the_top_terms(marked, visit):
    tab = visit(marked.folder)
    every = listed_terms(tab)
    for query, expected in [
        ("OWN1", ["own10", "own11", "own12"]),
        ("差", [marked.terms[2]]),
        ("</script><", [marked.terms[0]]),
        ("(.*", []),
        ("", every),
    ]:
        tab.get_by_role("searchbox").fill(query)
        assert sorted(listed_terms(tab)) == sorted(expected)
    tab.get_by_role("searchbox").fill("酒店")
    assert tab.locator("#top-terms h4 bdi").all_text_contents() == ["酒店"]


def test_markup_is_shown_and_never_run(marked, visit):
    tab = visit(marked.folder)
    assert set(tab.locator("#classes .ytick text").all_text_contents()) == set(marked.labels)
    assert set(tab.locator("#precision-recall .legendtext").all_text_contents()) == set(
        marked.labels
    )
    assert set(marked.terms) <= set(listed_terms(tab))
    assert marked.sentence in tab.locator("#suspects").inner_text()
    tips = []
    for bar in tab.locator("#classes .point").all():
        bar.hover(force=True)
        tab.wait_for_timeout(200)
        tips.append(tab.locator("#classes .hovertext .line").first.text_content())
    assert set(tips) == set(marked.labels)
    assert tab.evaluate("window.hit") is None
    assert tab.locator("main img, main script, main a, main b").count() == 0


def test_every_class_and_score_can_be_drawn(marked, visit):
    tab = visit(marked.folder)
    for score in SCORES:
        tab.locator("#rates").get_by_label("Score").select_option(score)
        assert tab.locator("#rates .legendtext").first.text_content().startswith(f"{score} = ")
    tab.locator("#rates").get_by_label("Class").select_option("酒店")
    assert "酒店" in tab.locator("#rates .ytitle").text_content()
    assert marked.terms[2] in tab.locator("#rates .textpoint").all_text_contents()


def test_the_page_fits_a_phone(marked, visit):
    tab = visit(marked.folder)
    tab.set_viewport_size({"width": 390, "height": 800})
    tab.locator("#zipf svg.main-svg[width='304']").first.wait_for()
    assert tab.evaluate("document.documentElement.scrollWidth") == 390


def test_chinese_is_found_as_it_is_typed(corpora, out, visit):
    folder = out()
    textclf_spark.audit(corpora / "zh_hotel.parquet", folder)
    tab = visit(folder)
    tab.get_by_role("searchbox").fill("不错")
    assert listed_terms(tab) == ["不 错"]


def test_77_classes_are_all_named_in_the_matrix(corpora, out, visit):
    folder, config = out(), {"model": {"kind": "multinomial", "alpha": 0.1}}
    textclf_spark.run(corpora / "banking77.parquet", folder, config)
    tab = visit(folder)
    for side in "xy":
        positions = tab.locator(f"#confusion .{side}tick text").evaluate_all(
            f"ticks => ticks.map(tick => tick.getBoundingClientRect().{side})"
        )
        assert len(positions) == 77
        assert min(b - a for a, b in pairwise(positions)) >= 10
    tab.get_by_role("button", name="Show all 77 classes").click()
    assert tab.locator("#top-terms table").count() == 77
