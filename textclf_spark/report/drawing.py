"""Put the cards, their data and the plotting library into one HTML file."""

import base64
import gzip
import hashlib
import json
import re
from collections.abc import Callable, Iterator
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import jinja2

from textclf_spark.report.cards import (
    candidates,
    corpus,
    curves,
    data_problems,
    drift,
    mistakes,
    predictions,
    term_rates,
)
from textclf_spark.report.cards.card import Card, Table, name, prose, table
from textclf_spark.report.run import Row, Run
from textclf_spark.report.verdict import verdict
from textclf_spark.storage.location import Location

MOST_BYTES = 5_000_000

SECTIONS: dict[str, list[Callable[[Run], Iterator[Card]]]] = {
    "Predictions": [predictions.predictions],
    "Drift": [drift.measures, drift.classes, drift.terms, drift.vocabulary],
    "Corpus": [corpus.class_sizes, corpus.zipf],
    "Terms": [corpus.top_terms, term_rates.term_rates],
    "Models": [candidates.by_k, candidates.candidates, candidates.rules],
    "Mistakes": [mistakes.confusion, mistakes.by_class, mistakes.confused_pairs],
    "Curves": [curves.precision_recall, curves.reliability, curves.coverage, curves.learning],
    "Data problems": [data_problems.leaks, data_problems.duplicates, data_problems.suspects],
}
"""Each function yields its card, or nothing if the run lacks the tables for it."""


def draw(folder: Location, manifest: Row) -> bytes:
    # Only thousands of very long terms can fill the page.
    for share in (1, 1 / 4, 1 / 20):
        page = _page(Run(folder, manifest, share))
        if len(page) < MOST_BYTES:
            return page
    raise ValueError(f"the page would take {len(page):,} bytes")


def _page(run: Run) -> bytes:
    sections = {
        title: cards
        for title, makers in SECTIONS.items()
        if (cards := [card for make in makers for card in make(run)])
    }
    charts = {card.key: card.chart for own in sections.values() for card in own if card.chart}
    data = json.dumps(charts, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    source = str(run.manifest.get("input", ""))
    page = _template().render(
        manifest=run.manifest,
        source=name(source.rpartition("/")[2] if " " not in source else source),
        verdict=verdict(run),
        sections=sections,
        details=_details(run.manifest),
        # With no "<" in it, no text can end the element that holds it.
        data=data.replace("<", "\\u003c"),
        library=_library() if charts else None,
    )
    return page.encode(errors="backslashreplace")


def _details(manifest: Row) -> dict[str, Table | None]:
    settings = {
        f"{section}.{key}": json.dumps(value, ensure_ascii=False)
        for section, own in manifest["settings"].items()
        for key, value in own.items()
        # To predict, the model's own settings are used for all but reading.
        if value is not None and (section == "input" or manifest["command"] != "predict")
    }
    about: Row = {
        key: str(manifest[key]) for key in ("input", "model", "started") if key in manifest
    }
    about["seconds"] = ", ".join(f"{step} {s:.1f}" for step, s in manifest["seconds"].items())
    return {
        title: table([{"Name": key, "Value": prose(value)} for key, value in facts.items()])
        for title, facts in (("Run", about | manifest["versions"]), ("Settings", settings))
    }


def _digest(script: bytes) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(script).digest()).decode()


class _Library(NamedTuple):
    packed: str
    digest: str
    notice: str


@cache
def _library() -> _Library:
    """plotly.js, which the browser unpacks: as it is, it would all but fill the page."""
    script = files("plotly").joinpath("package_data/plotly.min.js").read_bytes()
    packed = base64.b64encode(gzip.compress(script, 4, mtime=0)).decode()
    heading = script[: script.index(b"*/")].decode()
    return _Library(packed, _digest(script), ". ".join(re.findall(r"\* (.+?)\.?\n", heading)) + ".")


@cache
def _template() -> jinja2.Template:
    def read(file: str) -> str:
        return files("textclf_spark.report").joinpath(f"web/{file}").read_text("utf-8")

    script = "\n".join(map(read, ["plot.js", "charts.js", "terms.js", "page.js"]))
    own = {"style": read("page.css"), "script": script, "digest": _digest(script.encode())}
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    return environment.from_string(read("page.html"), own)
