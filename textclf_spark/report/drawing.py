"""Draw the page: the verdict, the cards and the plotting library, in one HTML file."""

import base64
import gzip
import hashlib
import json
import re
from collections.abc import Callable, Iterator
from functools import cache
from importlib.resources import files

import jinja2

from textclf_spark.core.text import pluralise, printable, truncate
from textclf_spark.report import figures
from textclf_spark.report.cards import corpus, curves, data, mistakes, models
from textclf_spark.report.cards.card import Card, Table, percent, prose, shorten, table
from textclf_spark.report.findings import describe_drift, describe_findings
from textclf_spark.report.run import Row, Run
from textclf_spark.storage.location import Location

MAX_BYTES, MAX_WARNINGS = 5_000_000, 30

Tile = tuple[str, str, str]  # A title, a figure to show in large type, and a detail.

SECTIONS: dict[str, list[Callable[[Run], Card | None]]] = {
    "Predictions": [data.predicted_labels, data.predicted_probabilities],
    "Drift": [data.drift_measures, data.class_drift, data.term_drift, data.vocabulary_drift],
    "Corpus": [corpus.class_sizes, corpus.zipf],
    "Terms": [corpus.top_terms, corpus.term_rates],
    "Models": [models.metric_by_k, models.candidates, models.rules],
    "Mistakes": [mistakes.confusion, mistakes.by_class, mistakes.confused_pairs],
    "Curves": [curves.precision_recall, curves.reliability, curves.coverage, curves.learning],
    "Data problems": [data.leaks, data.duplicates, data.suspects],
}
"""Each function returns its card. One that is None or empty, for want of a table, is left out."""


def draw(folder: Location, manifest: Row) -> bytes:
    """Return the page, with fewer terms if it would otherwise reach `MAX_BYTES`."""
    # Only thousands of very long terms can fill the page.
    for share in (1, 1 / 4, 1 / 20):
        page = _render(Run(folder, manifest, share))
        if len(page) < MAX_BYTES:
            return page
    raise ValueError(f"the page would take {len(page):,} bytes")


def _render(run: Run) -> bytes:
    sections = {
        title: cards
        for title, builders in SECTIONS.items()
        if (cards := [card for build in builders if (card := build(run))])
    }
    charts = {card.key: card.chart for cards in sections.values() for card in cards if card.chart}
    chart_json = json.dumps(charts, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    source = str(run.manifest.get("input", ""))
    page = _template().render(
        manifest=run.manifest,
        source=shorten(source.rpartition("/")[2] if " " not in source else source),
        verdict=_verdict(run),
        sections=sections,
        details=_details(run.manifest),
        # With no "<" in it, no text can end the element that holds it.
        data=chart_json.replace("<", "\\u003c"),
        library=_library() if charts else None,
    )
    return page.encode(errors="backslashreplace")


def _verdict(run: Run) -> Row:
    """Return the `headline`, `sentences`, `tiles` and `warnings` that open the page."""
    manifest, scores = run.manifest, figures.headline_scores(run) if "metrics" in run else {}
    tiles = [*map(_score_tile, scores, scores.values()), *_size_tiles(run)]
    warnings = [*manifest["warnings"], *describe_findings(manifest)]
    if scores and not scores[run.metric].beats_baseline(run.metric):
        warning = "the model is no better than always answering the commonest class"
        warnings.insert(0, f"By {run.metric}, {warning}.")
    if len(warnings) > MAX_WARNINGS:
        warnings[MAX_WARNINGS:] = ["There are more warnings in manifest.json."]
    if batch := manifest.get("retrain"):
        subject = f"The batch {shorten(batch['batch'])} was" if batch["batch"] else "Documents were"
        headline = f"{subject} {batch['verdict']}."
        sentences = batch["reasons"]
    elif "drift" in manifest:
        headline, *sentences = describe_drift(manifest["drift"])
    elif scores:
        headline, *sentences = *_describe_scores(run, scores), *_describe_ranking(run)
    else:
        headline, *sentences = _describe_unevaluated(run)
    sentences = [truncate(printable(text), 1000) for text in sentences]
    warnings = [truncate(printable(text), 1000) for text in warnings]
    return {"headline": headline, "sentences": sentences, "tiles": tiles, "warnings": warnings}


def _score_tile(metric: str, score: figures.Estimate) -> Tile:
    detail = f"baseline {score.baseline:.3f}"
    if score.low is not None:
        detail = f"95%: {score.low:.3f} to {score.high:.3f}"
    elif metric == "calibration_error":
        detail = "0 is perfect"
    return metric, f"{score.value:.3f}", detail


def _size_tiles(run: Run) -> Iterator[Tile]:
    manifest = run.manifest
    counts = {"for test": manifest.get("test_documents")}
    counts["skipped"] = sum(manifest.get("skipped", {}).values())
    detail = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)
    yield "documents", f"{manifest.get('documents', 0):,}", detail
    if "classes" in manifest:
        yield "classes", f"{manifest['classes']:,}", run.wording.classes_detail
    if "model_terms" in manifest:
        yield "terms in the model", f"{manifest['model_terms']:,}", ""


def _describe_scores(run: Run, scores: dict[str, figures.Estimate]) -> tuple[str, str]:
    """Return the headline, and the sentence that sets the baseline beside it."""
    values, baselines = {}, {}
    for metric, score in scores.items():
        show = "{:.3f}".format if metric == "micro_f1" else percent
        values[metric], baselines[metric] = show(score.value), show(score.baseline)
    values["documents"] = "test documents" if run.split == "test" else "held-out documents"
    headline = run.wording.headline_with_rejection if "coverage" in scores else run.wording.headline
    return headline.format(**values), run.wording.baseline.format(**values, baseline=baselines)


def _describe_ranking(run: Run) -> Iterator[str]:
    candidates = figures.rank_candidates(run)
    if len(candidates) == 1:
        return
    criterion = figures.ranking_criterion(run)
    yield f"The winner came first of {len(candidates):,} candidates, {criterion}."
    if (indistinct := figures.indistinct_ranks(candidates)) is not None:
        beaten = len(candidates) - 1 - len(indistinct)
        share = f"{beaten:,}" if indistinct else "all"
        better = f"It is significantly better than {share} of the others."
        yield better if beaten else "Its lead may be chance."
    if run.split == "cv":
        yield (
            "These figures run high, since the winner was picked for them: only a test split "
            "estimates performance (input.split or evaluate.holdout)."
        )
    yield from figures.grid_edge_advice(run, candidates)


def _describe_unevaluated(run: Run) -> tuple[str, str]:
    """Return the headline and the next sentence for `predict`, `train` or `audit`."""
    documents = pluralise(run.manifest.get("documents", 0), "document")
    if "predictions" in run:
        return f"Classified {documents}.", "The answers are in the table predictions."
    if "winner" in run.manifest:
        sentence = "It was not evaluated in this run. For its scores, use textclf evaluate."
        return f"Trained a model on {documents}.", sentence
    headline = f"Scored {pluralise(run['terms'].size(), 'term')} in {documents}."
    return headline, "No classifier was tried. For that, use textclf run."


def _details(manifest: Row) -> dict[str, Table | None]:
    settings = {
        f"{section}.{key}": json.dumps(value, ensure_ascii=False)
        for section, values in manifest["settings"].items()
        for key, value in values.items()
        # To predict, the model's own settings are used for all but reading.
        if value is not None and (section == "input" or manifest["command"] != "predict")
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

    script = "\n".join(map(read, ["plot.js", "charts.js", "terms.js", "page.js"]))
    assets = {"style": read("page.css"), "script": script, "digest": _digest(script.encode())}
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    return environment.from_string(read("page.html"), assets)
