"""The page's opening: what came of the run, in plain words."""

from collections import defaultdict
from collections.abc import Iterator
from statistics import fmean
from typing import NamedTuple

from textclf_spark.core.significance import LEVEL
from textclf_spark.core.text import clipped, counted, printable
from textclf_spark.evaluation.metrics import OVERALL
from textclf_spark.report import findings
from textclf_spark.report.cards.candidates import ranked
from textclf_spark.report.cards.card import name, percent
from textclf_spark.report.run import Row, Run
from textclf_spark.report.summary import headline_metrics

_WARNINGS = 30


class Tile(NamedTuple):
    title: str
    value: str
    detail: str = ""


class Verdict(NamedTuple):
    headline: str
    sentences: list[str]
    tiles: list[Tile]
    warnings: list[str]


def verdict(run: Run) -> Verdict:
    manifest, scores = run.manifest, _scores(run)
    tiles = [*(_tile(metric, score) for metric, score in scores.items()), *_sizes(manifest)]
    warnings = [*_unlearned(scores), *manifest["warnings"], *findings.sentences(manifest)]
    if len(warnings) > _WARNINGS:
        warnings[_WARNINGS:] = ["There are more warnings in manifest.json."]
    if batch := manifest.get("retrain"):
        headline = f"The batch {name(batch['batch'])} was {batch['verdict']}."
        sentences = batch["reasons"]
    elif scores:
        headline, sentences = _headline(run, scores), list(_evidence(run, scores))
    else:
        headline, sentences = _unevaluated(run)
    return Verdict(headline, _shown(sentences), tiles, _shown(warnings))


def _shown(sentences: list[str]) -> list[str]:
    return [clipped(printable(text), 1000) for text in sentences]


def _unlearned(scores: dict[str, Row]) -> Iterator[str]:
    for metric, score in list(scores.items())[:1]:
        if (score["value"] - score["majority_baseline"]) * (
            -1 if OVERALL[metric].lower_wins else 1
        ) <= 0:
            yield f"By {metric}, the model is no better than always answering the commonest class."


def _scores(run: Run) -> dict[str, Row]:
    """The winner's chief metrics, the one that picked it first."""
    if "metrics" not in run:
        return {}
    names, folds = headline_metrics(run.manifest), defaultdict(list)
    columns = "metric", "value", "majority_baseline", "low", "high"
    for row in run.of_winner("metrics").where(metric=names).rows(*columns):
        folds[row["metric"]].append(row)
    return {
        metric: own[0]
        | {key: fmean(row[key] for row in own) for key in ("value", "majority_baseline")}
        for metric in names
        if (own := folds[metric])
    }


def _tile(metric: str, score: Row) -> Tile:
    detail = f"baseline {score['majority_baseline']:.3f}"
    if score["low"] is not None:
        detail = f"95%: {score['low']:.3f} to {score['high']:.3f}"
    elif metric == "calibration_error":
        detail = "0 is perfect"
    return Tile(metric, f"{score['value']:.3f}", detail)


def _sizes(manifest: Row) -> Iterator[Tile]:
    counts = {"for test": manifest.get("test_documents")}
    counts["skipped"] = sum(manifest.get("skipped", {}).values())
    detail = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)
    yield Tile("documents", f"{manifest.get('documents', 0):,}", detail)
    if "classes" in manifest:
        several = "several to a document" if manifest.get("multilabel") else ""
        yield Tile("classes", f"{manifest['classes']:,}", several)
    if "model_terms" in manifest:
        yield Tile("terms in the model", f"{manifest['model_terms']:,}")


def _headline(run: Run, scores: dict[str, Row]) -> str:
    documents = "test documents" if run.split == "test" else "held-out documents"
    if run.manifest["multilabel"]:
        return f"The best model has a micro-F1 of {scores['micro_f1']['value']:.3f} on {documents}."
    if "coverage" in scores:
        answered, right = (percent(scores[n]["value"]) for n in ("coverage", "micro_precision"))
        return f"The best model answers {answered} of {documents}, and gets {right} of those right."
    return f"The best model gets {percent(scores['accuracy']['value'])} of {documents} right."


def _evidence(run: Run, scores: dict[str, Row]) -> Iterator[str]:
    manifest, rows = run.manifest, ranked(run)
    if manifest["multilabel"]:
        baseline = f"{scores['micro_f1']['majority_baseline']:.3f}"
        exact = f" It gets every label right on {percent(scores['accuracy']['value'])} of them."
    else:
        baseline, exact = percent(scores["accuracy"]["majority_baseline"]), ""
    yield f"{exact} Always answering the commonest class gets {baseline}.".strip()
    if len(rows) > 1:
        folds = counted(manifest["folds"]["count"], f"{manifest['folds']['scheme']} fold")
        metric, others = next(iter(scores)), [row["p_holm"] for row in rows[1:]]
        yield f"The winner came first of {len(rows):,} candidates, by {metric} over {folds}."
        if None not in others:
            beaten = sum(p < LEVEL for p in others)
            some = {len(others): "all"}.get(beaten, f"{beaten:,}")
            if beaten:
                yield f"It is significantly better than {some} of the others."
            else:
                yield "Its lead may be chance."
        if run.split == "cv":
            yield (
                "These figures run high, since the winner was picked for them: only a test split "
                "estimates performance (input.split or evaluate.holdout)."
            )


def _unevaluated(run: Run) -> tuple[str, list[str]]:
    documents = counted(run.manifest.get("documents", 0), "document")
    if "predictions" in run:
        return f"Classified {documents}.", ["The answers are in the table predictions."]
    if "winner" in run.manifest:
        sentence = "It was not evaluated in this run. For its scores, use textclf evaluate."
        return f"Trained a model on {documents}.", [sentence]
    headline = f"Scored {counted(run['terms'].size(), 'term')} in {documents}."
    return headline, ["No classifier was tried. For that, use textclf run."]
