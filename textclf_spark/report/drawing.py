"""Draw the page: the verdict, the cards and the plotting library, in one HTML file."""

import base64
import gzip
import hashlib
import json
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib.resources import files

import jinja2

from textclf_spark.report.cards import (
    cleaning,
    corpus,
    curves,
    data,
    filtering,
    mistakes,
    models,
    slices,
    terms,
    thresholds,
    unlabelled,
)
from textclf_spark.report.cards.card import Card, Table, prose, shorten, table
from textclf_spark.report.next_steps import INPUT_PLACEHOLDER, inputs, next_steps
from textclf_spark.report.run import Row, Run
from textclf_spark.report.verdict import verdict
from textclf_spark.storage.location import Location

MAX_BYTES = 5_000_000

_SCRIPTS = "dom", "tables", "plot", "charts", "matrix", "rates", "terms", "thresholds", "page"
_PLOTLY_KINDS = "lines", "candidates", "picked", "rates"  # As in web/page.js.

SECTIONS: dict[str, list[Callable[[Run], Card | None]]] = {
    "Predictions": [data.predicted_labels, data.predicted_probabilities],
    "Drift": [data.drift_measures, data.class_drift, data.term_drift, data.vocabulary_drift],
    "The cut": [filtering.score_distribution, filtering.near_the_cut, filtering.extremes],
    "What it selects": [filtering.kept_terms, filtering.dropped_terms],
    "Removed": [cleaning.reasons, cleaning.by_class, cleaning.examples],
    "Corpus": [corpus.class_sizes, unlabelled.lengths, corpus.zipf],
    "Terms": [terms.terms, corpus.term_rates, unlabelled.commonest_terms],
    "Models": [models.metric_by_k, models.candidates, models.rules],
    "Mistakes": [mistakes.confusion, mistakes.by_class, mistakes.confused_pairs],
    "Slices": [slices.scores, slices.columns],
    "Thresholds": [thresholds.thresholds],
    "Curves": [curves.precision_recall, curves.reliability, curves.coverage, curves.learning],
    "Data problems": [data.leaks, unlabelled.boilerplate, data.duplicates, data.suspects],
}
"""Each function returns its card. One that is None or empty, for want of a table, is left out."""


def draw(folder: Location, manifest: Row) -> bytes:
    """Return the page, with fewer terms if it would otherwise reach `MAX_BYTES`."""
    # Only thousands of classes, or of very long terms, can fill the page.
    for share in (1, 1 / 2, 1 / 4, 1 / 20):
        page = _render(Run(folder, manifest, share))
        if len(page) < MAX_BYTES:
            return page
    raise ValueError(f"the page would take {len(page):,} bytes")


def _render(run: Run) -> bytes:
    with ThreadPoolExecutor(1) as meanwhile:
        if "candidates" in run:  # So the library will be needed. Packing it releases the GIL.
            meanwhile.submit(_library)
        template = _template()
        sections = {
            title: cards
            for title, builders in SECTIONS.items()
            if (cards := [card for build in builders if (card := build(run))])
        }
    shown = {card.key: card for cards in sections.values() for card in cards}
    charts = {key: card.chart for key, card in shown.items() if card.chart}
    chart_json = json.dumps(charts, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    source = str(run.manifest.get("input", ""))
    needs_library = any(chart["kind"] in _PLOTLY_KINDS for chart in charts.values())
    page = template.render(
        manifest=run.manifest,
        source=shorten(source.rpartition("/")[2] if " " not in source else source),
        verdict=verdict(run),
        steps=next_steps(run),
        placeholder=INPUT_PLACEHOLDER if inputs(run) == [INPUT_PLACEHOLDER] else None,
        sections=sections,
        cards=shown,
        details=_details(run.manifest),
        # With no "<" in it, no text can end the element that holds it.
        data=chart_json.replace("<", "\\u003c"),
        library=_library() if needs_library else None,
    )
    return page.encode(errors="backslashreplace")


def _details(manifest: Row) -> dict[str, Table | None]:
    given = manifest.get("given_settings", {})
    settings = {
        f"{section}.{key}": json.dumps(value, ensure_ascii=False)
        for section, values in manifest["settings"].items()
        for key, value in values.items()
        # A saved model brings its own settings, for all but reading.
        if value is not None
        and ("model" not in manifest or key in given.get(section, ()) or section == "input")
    }
    keys = "input", "model", "started", "engine"
    about = {key: str(manifest[key]) for key in keys if key in manifest}
    about["seconds"] = ", ".join(f"{step} {s:.1f}" for step, s in manifest["seconds"].items())
    about |= {name: version for name, version in manifest["versions"].items() if version}
    return {
        title: table([{"Name": key, "Value": prose(value)} for key, value in facts.items()])
        for title, facts in (("Run", about), ("Settings", settings))
    }


def _digest(script: bytes) -> str:
    """Return the hash by which the content security policy allows a script."""
    return "sha256-" + base64.b64encode(hashlib.sha256(script).digest()).decode()


@cache
def _library() -> dict[str, str]:
    """Return plotly.js gzipped, with its hash and licence: unpacked, it nearly fills the page."""
    script = files("plotly").joinpath("package_data/plotly.min.js").read_bytes()
    packed = base64.b64encode(gzip.compress(script, 4, mtime=0)).decode()
    heading = script[: script.index(b"*/")].decode()
    notice = ". ".join(re.findall(r"\* (.+?)\.?\n", heading)) + "."
    return {"packed": packed, "digest": _digest(script), "notice": notice}


@cache
def _template() -> jinja2.Template:
    def read(file: str) -> str:
        return files("textclf_spark.report").joinpath(f"web/{file}").read_text("utf-8")

    script = "\n".join(read(f"{name}.js") for name in _SCRIPTS)
    assets = {"style": read("page.css"), "script": script, "digest": _digest(script.encode())}
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    return environment.from_string(read("page.html"), assets)
