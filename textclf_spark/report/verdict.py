"""The page's first screen: what was asked for, how it came out, and what to beware of."""

from collections.abc import Iterator
from typing import NamedTuple

from textclf_spark.core.text import pluralise, printable, truncate
from textclf_spark.report import figures
from textclf_spark.report.cards import cleaning, filtering
from textclf_spark.report.cards.card import percent, shorten
from textclf_spark.report.figures import Estimate
from textclf_spark.report.findings import describe_drift, list_findings
from textclf_spark.report.run import Run
from textclf_spark.report.slices import list_slice_findings
from textclf_spark.report.unlabelled import list_boilerplate_findings
from textclf_spark.report.wording import SHARES, metric_name

_MAX_WARNINGS, _MAX_SENTENCE = 30, 1000
_TASKS = {
    "run": "Check the data, and pick and save a classifier",
    "evaluate": "Compare classifiers",
    "train": "Save a classifier",
    "audit": "Check the data and score its terms",
    "predict": "Classify with a saved model",
    "filter": "Filter with a saved model",
    "clean": "Clean the corpus",
    "retrain": "Add a batch to a store, if the new model is no worse",
    "forget": "Take documents out of a store",
}
_OWN_WORDS = {"filter": filtering, "clean": cleaning}

Scores = dict[str, Estimate]


class Tile(NamedTuple):
    title: str
    figure: str
    detail: str = ""


class Verdict(NamedTuple):
    headline: str
    request: list[str]
    result: list[str]
    ranking: list[str]
    tiles: list[Tile]
    warnings: list[tuple[str, str]]  # A text, and the key of a card that says more, or "".


def verdict(run: Run) -> Verdict:
    scores = figures.headline_scores(run) if "metrics" in run else {}
    headline, *result = _describe_outcome(run, scores)
    ranking = _describe_ranking(run) if scores else ()
    tiles = [_score_tile(run, metric, scores) for metric in scores] or list(_size_tiles(run))
    if len(tiles) == 1:  # It would only repeat the number of documents.
        tiles = []
    request = _describe_request(run)
    paragraphs = (list(map(_bounded, sentences)) for sentences in (request, result, ranking))
    request_text, result_text, ranking_text = paragraphs
    return Verdict(headline, request_text, result_text, ranking_text, tiles, _warnings(run, scores))


def _bounded(text: str) -> str:
    return truncate(printable(text), _MAX_SENTENCE)


def _findings(run: Run) -> list[tuple[str, str]]:
    return [
        *list_slice_findings(run),
        *list_boilerplate_findings(run),
        *list_findings(run.manifest),
    ]


def _warnings(run: Run, scores: Scores) -> list[tuple[str, str]]:
    warnings = [*_findings(run), *((text, "") for text in run.manifest["warnings"])]
    if scores and not scores[run.metric].beats_baseline(run.metric):
        warning = "the model is no better than always answering the commonest class"
        warnings.insert(0, (f"By {metric_name(run.metric)}, {warning}.", ""))
    if len(warnings) > _MAX_WARNINGS:
        warnings[_MAX_WARNINGS:] = [("There are more warnings in manifest.json.", "")]
    return [(_bounded(text), card) for text, card in warnings]


def _describe_request(run: Run) -> Iterator[str]:
    manifest, decision = run.manifest, run.manifest["settings"]["decision"]
    size = pluralise(manifest.get("documents", 0), "document")
    if manifest.get("test_documents"):
        size += f" ({manifest['test_documents']:,} for test)"
    if manifest.get("classes"):
        size += f" in {pluralise(manifest['classes'], 'class')}{run.wording.classes_detail}"
    task = _TASKS.get(manifest["command"], manifest["command"].capitalize())
    yield f"{task}: {size}."
    if words := _OWN_WORDS.get(manifest["command"]):
        yield words.describe_request(manifest)
        return
    if (target := decision["target_precision"]) is not None:
        yield f"Answer only where at least {_exact(target)} of the answers will be right."
    if (floor := decision["min_probability"]) is not None:
        yield f"Give no answer that is less than {_exact(floor)} probable."
    if (cost := decision["reject_cost"]) is not None:
        yield f"Give no answer that is expected to cost more than {cost:g}."
    if decision["costs"] or decision["class_weights"] != "equal":
        yield "Count some mistakes as costlier than others."
    if "drift" in manifest:
        yield "Test whether they differ from its training data."


def _exact(share: float) -> str:
    return f"{100 * share:.10g}%"


def _describe_outcome(run: Run, scores: Scores) -> list[str]:
    """Return the headline, and the sentences that follow it."""
    if words := _OWN_WORDS.get(run.manifest["command"]):
        return list(words.describe_outcome(run.manifest))
    scored = list(_describe_scores(run, scores)) if scores else []
    if batch := run.manifest.get("retrain"):
        subject = f"The batch {shorten(batch['batch'])} was" if batch["batch"] else "Documents were"
        plain = f" the {metric_name(run.metric)} is "
        reasons = (text.replace(f" {run.metric} is ", plain) for text in batch["reasons"])
        return [f"{subject} {batch['verdict']}.", *reasons, *scored]
    if "drift" in run.manifest:
        return [*describe_drift(run.manifest["drift"]), *list(_describe_predictions(run))[1:]]
    if run.manifest["command"] == "predict":
        return list(_describe_predictions(run))
    return scored or list(_describe_unevaluated(run))


def _describe_scores(run: Run, scores: Scores) -> Iterator[str]:
    wording = run.wording
    values = {metric: _format(metric, score.value) for metric, score in scores.items()}
    baselines = {metric: _format(metric, score.baseline) for metric, score in scores.items()}
    values["documents"] = "test documents" if run.split == "test" else "held-out documents"
    rejects = "coverage" in scores
    yield (wording.headline_with_rejection if rejects else wording.headline).format(**values)
    if rejects and (target := run.manifest["settings"]["decision"]["target_precision"]):
        outcome = "meets" if scores["micro_precision"].value >= target else "misses"
        yield f"That {outcome} the target of {_exact(target)}."
    if rejects and (
        rows := run["coverage"].where(split=run.split).top(1, ["threshold"], "precision")
    ):
        yield f"Answering every document, it would get {percent(rows[0]['precision'])} right."
    yield wording.baseline.format(**values, baseline=baselines)
    if run.split == "cv" and run["candidates"].size() > 1:
        yield "These figures run high: the winner was picked for them, with no test split."


def _describe_ranking(run: Run) -> Iterator[str]:
    candidates = figures.rank_candidates(run)
    if len(candidates) == 1:
        return
    criterion = figures.ranking_criterion(run, metric_name(run.metric))
    yield f"The winner came first of {len(candidates):,} candidates, {criterion}."
    if (indistinct := figures.indistinct_ranks(candidates)) is not None:
        beaten = len(candidates) - 1 - len(indistinct)
        share = f"{beaten:,}" if indistinct else "all"
        better = f"It is significantly better than {share} of the others."
        yield better if beaten else "Its lead may be chance."
    yield from figures.grid_edge_advice(run, candidates)


def _describe_predictions(run: Run) -> Iterator[str]:
    size, answers = run.manifest["documents"], run.answers
    yield f"Classified {pluralise(size, 'document')}."
    # A malformed record has a row with no answer, and is not among the documents.
    unanswered = answers.labels[None] - run.manifest["skipped"].get("malformed", 0)
    if unanswered > 0:
        yield f"The model gave no answer for {unanswered:,} of them ({percent(unanswered / size)})."
    if answers.expected_right and "drift" not in run.manifest:
        share = percent(answers.expected_right / (answers.labels.total() - answers.labels[None]))
        yield f"It expects {share} of its answers to be right, if these are like its training data."
    yield "The answers are in the folder predictions."


def _describe_unevaluated(run: Run) -> tuple[str, str]:
    """Return the headline and the next sentence for `train` or `audit`."""
    documents = pluralise(run.manifest.get("documents", 0), "document")
    if "winner" in run.manifest:
        return f"Trained a model on {documents}.", "It was not evaluated in this run."
    headline = f"Scored {pluralise(run['terms'].size(), 'term')} in {documents}."
    findings = len(_findings(run))
    found = f"{pluralise(findings, 'kind')} of problem, listed below" if findings else "no problem"
    return headline, f"The checks that ran found {found}. No classifier was tried."


def _format(metric: str, value: float) -> str:
    return percent(value) if metric in SHARES else f"{value:.3f}"


def _score_tile(run: Run, metric: str, scores: Scores) -> Tile:
    score, details = scores[metric], []
    if "coverage" in scores and metric in ("accuracy", "balanced_accuracy", "macro_f1"):
        details.append("unanswered counts as wrong")
    elif metric.endswith("calibration_error"):
        details.append("0 is perfect")
    # The commonest class answers everything, so it is no yardstick for a model that holds back.
    elif "coverage" not in scores and score.baseline is not None:
        details.append(f"{run.wording.baseline_name}: {_format(metric, score.baseline)}")
    if score.low is not None and score.high is not None:
        details.append(
            f"95% interval: {_format(metric, score.low)} to {_format(metric, score.high)}"
        )
    title = run.wording.accuracy if metric == "accuracy" else metric_name(metric)
    return Tile(title[0].upper() + title[1:], _format(metric, score.value), "\n".join(details))


def _size_tiles(run: Run) -> Iterator[Tile]:
    manifest = run.manifest
    skipped = sum(manifest.get("skipped", {}).values())
    yield Tile(
        "Documents", f"{manifest.get('documents', 0):,}", f"{skipped:,} skipped" * (skipped > 0)
    )
    if manifest.get("classes"):
        yield Tile("Classes", f"{manifest['classes']:,}")
    if "model_terms" in manifest:
        yield Tile("Terms in the model", f"{manifest['model_terms']:,}")
