"""The page in headless Chromium, from a local file."""

import re
import shutil
import subprocess
from itertools import pairwise
from pathlib import Path

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import sync_playwright

import textclf_spark
from tests.report.test_figures import CONFIG, overlapping_classes
from textclf_spark.commands.report import report
from textclf_spark.selection.term_scores import SCORES

pytestmark = pytest.mark.slow

DESKTOP = {"viewport": {"width": 1280, "height": 800}}
PHONE = {"viewport": {"width": 390, "height": 800}, "is_mobile": True, "has_touch": True}
KINDS = ["run", "audit", "tested", "multilabel", "predict", "drift", "retrain", "release"]
KINDS += ["unlabelled", "filter", "clean"]

# What sticks out of its card or the page, and what scrolls within itself.
CUT_OFF = """() => [...document.querySelectorAll("header *, nav *, article *")].filter(node => {
  const box = node.getBoundingClientRect(), svg = node.closest("svg");
  if (!box.width || !node.checkVisibility() || (svg && node.tagName !== "text")) return false;
  const scrolls = getComputedStyle(node).overflow !== "visible" && !node.matches("input, select") &&
    (node.scrollWidth > node.clientWidth + 1 || node.scrollHeight > node.clientHeight + 1);
  const frame = (svg ?? node.closest("header, nav, article")).getBoundingClientRect();
  return scrolls || box.left < frame.left - 1 || box.right > frame.right + 1;
}).map(node => `${node.closest("article")?.id} ${node.tagName} ${node.textContent.slice(0, 40)}`)"""


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture
def visit(browser):
    """Opens a run's page. The test fails if the page ever complains or asks for anything."""
    tabs, faults, requests, opened = [], [], [], []

    def open_page(folder, device=DESKTOP, **options):
        tabs.append(tab := browser.new_page(offline=True, **device, **options))
        tab.on("console", lambda message: faults.append(message.text))
        tab.on("pageerror", lambda error: faults.append(error.stack))
        tab.on("request", lambda request: requests.append(request.url))
        opened.append((folder / "report.html").as_uri())
        tab.goto(opened[-1])
        tab.wait_for_selector("body.drawn")
        charts = tab.locator(".chart")
        assert charts.filter(has=tab.locator("svg, table, .matrix")).count() == charts.count()
        return tab

    yield open_page
    for tab in tabs:
        tab.close()
    assert faults == []
    assert requests == opened


@pytest.fixture(scope="module")
def reports(marked, tmp_path_factory):
    """The folder of one report of each kind. The classes have long names."""
    folder, rows = tmp_path_factory.mktemp("reports"), overlapping_classes(40)
    labels = [f"{label}_payment_not_recognised_by_the_bank" for label in rows["label"]]
    texts = [f"{text} " + "and so on " * 40 * (i % 9 == 0) for i, text in enumerate(rows["text"])]

    def write(name, **columns):
        lines = map("\t".join, zip(*columns.values(), strict=True))
        (folder / f"{name}.tsv").write_text("\n".join(["\t".join(columns), *lines]))
        return folder / f"{name}.tsv"

    texts[-20:], labels[-20:] = texts[:20], labels[:20]
    source = write("single", text=texts, label=labels, month=[label[1] for label in labels])
    several = write("several", text=texts, label=[f"{c}#t{len(c) % 2}" for c in labels])
    careful = {"decision": {"target_precision": 0.5}, "evaluate": {"holdout": 0.2}}
    careful["evaluate"]["slices"] = "month"
    textclf_spark.run(source, folder / "tested", CONFIG | careful)
    textclf_spark.audit(source, folder / "unlabelled", {"input": {"labelled": False}})
    textclf_spark.filter(source, folder / "tested", folder / "filter", label=labels[0], top=0.1)
    textclf_spark.clean(source, folder / "clean")
    textclf_spark.run(several, folder / "multilabel", CONFIG | {"input": {"label_separator": "#"}})
    textclf_spark.audit(marked.corpus, folder / "audit", marked.config)
    textclf_spark.predict(source, folder / "tested", folder / "predict")
    textclf_spark.predict(
        marked.corpus, folder / "tested", folder / "drift", {"predict": {"drift": True}}
    )
    for batch, part in (("1", slice(600)), ("2", slice(600, None))):
        batch_file = write(batch, text=texts[part], label=labels[part])
        outcome = textclf_spark.retrain(batch_file, folder / "store", batch, CONFIG)
    report(shutil.copytree(Path(__file__).parents[1] / "fixtures/format-1/run", folder / "release"))
    return {kind: folder / kind for kind in KINDS} | {
        "run": marked.folder,
        "retrain": Path(outcome.path),
    }


def violations(tab):
    found = Axe().run(tab).response["violations"]
    return {rule["id"]: [node["html"][:200] for node in rule["nodes"][:3]] for rule in found}


def unfold(tab):
    tab.evaluate(
        "document.querySelectorAll('summary, .folded .more').forEach(node => node.click())"
    )
    tab.evaluate(
        "new Promise(done => setTimeout(done, 50))"
    )  # A toggle event comes in a later task.


@pytest.mark.parametrize("kind", KINDS)
def test_every_report_fits_and_is_accessible(kind, reports, visit):
    for device, scheme in (DESKTOP, "light"), (PHONE, "dark"):
        tab = visit(reports[kind], device, color_scheme=scheme)
        assert violations(tab) == {}
        for part in "#asked", "#result", "#next li":
            box = tab.locator(part).first.bounding_box()
            assert box["y"] + box["height"] < 800
        assert tab.locator("a").evaluate_all(
            "links => links.every(a => document.querySelector(a.hash))"
        )
        unfold(tab)
        assert tab.evaluate(CUT_OFF) == []
        assert tab.evaluate("document.documentElement.scrollWidth") == device["viewport"]["width"]
    tab.emulate_media(media="print")
    tab.wait_for_selector("html.paper")
    assert tab.evaluate(CUT_OFF) == []
    assert tab.locator("tr").evaluate_all(
        "rows => rows.every(row => row.checkVisibility() || row.closest('.stacked thead'))"
    )


def test_a_dark_page_is_dark_but_prints_light(marked, visit):
    def brightness(selector, style):
        colour = tab.locator(selector).first.evaluate(f"node => getComputedStyle(node).{style}")
        return sum(map(int, re.findall(r"\d+", colour)[:3])) / 3

    tab = visit(marked.folder, color_scheme="dark")
    assert (
        brightness("article", "backgroundColor")
        < 50
        < 150
        < brightness("#zipf .xtick text", "fill")
    )
    tab.emulate_media(media="print")
    tab.wait_for_selector("html.paper")
    assert (
        brightness("#zipf .xtick text", "fill")
        < 120
        < 250
        < brightness("article", "backgroundColor")
    )


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="pdftotext is not on PATH")
def test_the_pdf_has_what_the_screen_folds_away(reports, visit, tmp_path):
    tab = visit(reports["tested"])
    ids = tab.locator("#suspects td:first-child").all_text_contents()
    headings = set(tab.locator("h2, h3").all_text_contents())
    tab.pdf(path=tmp_path / "report.pdf", format="A4")
    text = subprocess.check_output(
        ["pdftotext", "-layout", tmp_path / "report.pdf", "-"], text=True
    )
    assert len(ids) > 20
    assert all(word in text for word in (*ids, "limits.iterations", "Recall", "Coverage"))
    assert not headings & {
        sheet.strip().splitlines()[-1].strip() for sheet in text.split("\f")[:-1]
    }
    assert tab.locator("html.paper, details[open]").count() == 0


def test_a_swipe_over_a_chart_scrolls_the_page(marked, visit):
    tab = visit(marked.folder, PHONE)
    touch = tab.context.new_cdp_session(tab)
    for card in "zipf", "rates", "candidates", "confusion":
        chart = tab.locator(f"#{card} :is(.figure, .matrix)")
        chart.evaluate("node => node.scrollIntoView({ block: 'center' })")
        before, ticks = tab.evaluate("scrollY"), chart.text_content()
        for step, kind in enumerate(["touchStart", *["touchMove"] * 8, "touchEnd"]):
            points = [] if kind == "touchEnd" else [{"x": 250, "y": 420 - 20 * step}]
            touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        tab.wait_for_function("before => scrollY > before + 100", arg=before)
        assert chart.text_content().startswith(ticks)


def look_up(tab, query):
    """Return the terms that are the query, the other terms offered, and the classes listed."""
    tab.get_by_role("searchbox").fill(query)
    parts = ".result h4 bdi", ".related .term", ".classes h4 bdi"
    return tuple(tab.locator(f"#top-terms {part}").all_text_contents() for part in parts)


def test_the_look_up_matches_whole_words(marked, visit):
    tab = visit(marked.folder)
    assert look_up(tab, "OWN10") == (["own10"], [], [])
    assert tab.locator(".result td:first-child").all_text_contents() == [marked.labels[1]]
    assert look_up(tab, "w1") == (["w1"], [], [])
    assert sorted(look_up(tab, "own1")[1]) == ["own10", "own11", "own12"]
    assert look_up(tab, "wn1") == look_up(tab, "(.*") == ([], [], [])
    assert look_up(tab, "差")[0] == [marked.terms[2]]
    assert look_up(tab, marked.terms[0])[0] == [marked.terms[0]]
    assert look_up(tab, "酒店")[2] == ["酒店"]
    assert look_up(tab, "") == ([], [], sorted(marked.labels))


def test_a_threshold_is_picked_and_applied_by_keyboard(reports, visit, shell):
    tab = visit(reports["tested"], permissions=["clipboard-read", "clipboard-write"])

    def reading():
        return [float(text.strip("%>")) for text in tab.locator(".reading b").all_text_contents()]

    def copied():
        tab.keyboard.press("Tab")
        tab.keyboard.press("Enter")
        tab.locator("#thresholds").get_by_text("Copied.").wait_for()
        return tab.evaluate("navigator.clipboard.readText()")

    tab.locator("#thresholds select").focus()
    tab.keyboard.press("Tab")
    tab.keyboard.type("60")
    threshold, precision, _, coverage = reading()
    assert precision >= 60
    tab.keyboard.press("Tab")
    for _ in range(3):
        tab.keyboard.press("ArrowRight")
    assert reading()[0] > threshold
    assert reading()[3] < coverage
    answers = textclf_spark.Result(shell(copied())).pandas("predictions")
    assert (answers.predicted.notna() == (answers.probability >= reading()[0])).all()


def test_a_long_text_is_cut_at_a_word_and_expands(reports, visit):
    cells = visit(reports["tested"]).locator("td.prose bdi").filter(has_text="and so on")
    text = cells.filter(visible=True).first
    assert re.search(r" (and|so|on)more$", short := text.inner_text())
    text.get_by_role("button").press("Enter")
    assert re.search(r" (and|so|on)…?less$", text.inner_text())
    assert len(text.inner_text()) > len(short) + 30


def test_markup_is_shown_and_never_run(marked, visit):
    tab = visit(marked.folder)
    for names in "#classes td bdi", "#precision-recall .legend bdi":
        assert set(tab.locator(names).all_text_contents()) == set(marked.labels)
    assert set(marked.terms) <= set(tab.locator("#top-terms .term").all_text_contents())
    assert marked.sentence in tab.locator("#suspects").inner_text()
    for label in marked.labels:
        tab.locator("#thresholds").get_by_label("Class").select_option(label)
    for term in marked.terms:
        look_up(tab, term)
    assert tab.evaluate("window.hit") is None
    assert tab.locator("main :is(img, script, a:not([href^='#']), b:not(.reading b))").count() == 0


def test_every_class_and_score_can_be_drawn(marked, visit):
    tab = visit(marked.folder)
    for score in SCORES:
        tab.locator("#rates").get_by_label("Score").select_option(score)
        assert tab.locator("#rates .legend li").first.text_content().startswith(f"{score} = ")
    tab.locator("#rates").get_by_label("Class", exact=True).select_option("酒店")
    assert "酒店" in tab.locator("#rates .ytitle").text_content()
    assert marked.terms[2] in tab.locator("#rates .textpoint").all_text_contents()


def test_chinese_is_found_as_it_is_typed(corpora, out, visit):
    folder = out()
    textclf_spark.audit(corpora / "zh_hotel.parquet", folder)
    assert look_up(visit(folder), "不错")[0] == ["不 错"]


def test_77_classes_with_a_target(corpora, out, visit):
    folder, config = out(), {"model": {"kind": "multinomial", "alpha": 0.1}}
    config["decision"] = {"target_precision": 0.95}
    result = textclf_spark.run(corpora / "banking77.parquet", folder, config)
    tab = visit(folder)
    for names, side, count in (".row", "y", 77), (".column", "x", 78):
        positions = tab.locator(f"#confusion {names}").evaluate_all(
            f"names => names.map(name => name.getBoundingClientRect().{side})"
        )
        assert len(positions) == count
        assert min(b - a for a, b in pairwise(positions)) >= 10
    strengths = "cells => cells.map(cell => +cell.style.getPropertyValue('--strength'))"
    assert max(tab.locator("#confusion .wrong").evaluate_all(strengths)) == 1
    tab.get_by_role("button", name="Show all 77 classes").click()
    assert tab.locator("#top-terms table").count() == 77

    rows = result.pandas("term_classes").query("term == 'exchange' and favours and chi2 > 10.83")
    assert look_up(tab, "exchange")[0] == ["exchange"]
    pointed = tab.locator(".result td:first-child").all_text_contents()
    assert pointed == rows.sort_values("chi2", ascending=False).label.tolist()
    assert not any("opinion" in term for term in look_up(tab, "pin")[1])
    assert look_up(tab, "card arrival")[2] == ["card_arrival"]
