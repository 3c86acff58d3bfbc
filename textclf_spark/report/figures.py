"""The evaluation's figures, which the terminal summary and the page both put into words."""

import json
from collections import defaultdict
from collections.abc import Iterator
from math import inf, isclose
from statistics import fmean
from typing import Any, NamedTuple

from textclf_spark.core.significance import LEVEL
from textclf_spark.core.text import pluralise
from textclf_spark.evaluation.metrics import OVERALL
from textclf_spark.report.run import Row, Run, column, group_rows
from textclf_spark.selection.filters import Selection

CLASS_METRICS = ["precision", "recall", "f1"]


class RankedCandidate(NamedTuple):
    """A row of the `candidates` table, with the p-values of its comparison with the winner."""

    short_name: str
    params: Row
    candidate: str
    rank: int
    mean: float
    std: float | None
    majority_baseline: float
    p_nadeau_bengio: float | None = None
    p_holm: float | None = None
    p_mcnemar: float | None = None


class Estimate(NamedTuple):
    """A metric's value and its majority-class baseline, and on a test split its 95% interval."""

    value: float
    baseline: float
    low: float | None
    high: float | None

    def beats_baseline(self, metric: str) -> bool:
        gain = self.value - self.baseline
        return gain < 0 if OVERALL[metric].lower_wins else gain > 0


def rank_candidates(run: Run) -> list[RankedCandidate]:
    """Return every candidate, best first."""
    rows = run["candidates"].rows("candidate", "params", "rank", "mean", "std", "majority_baseline")
    tests = run["comparisons"].rows("baseline", "p_nadeau_bengio", "p_holm", "p_mcnemar")
    p_values = {row.pop("baseline"): row for row in tests}
    rows.sort(key=lambda row: row["rank"])
    grid = [json.loads(row.pop("params")) for row in rows]
    return [
        RankedCandidate(short_name, params, **row, **p_values.get(row["candidate"], {}))
        for short_name, params, row in zip(_short_names(grid), grid, rows, strict=True)
    ]


def _short_names(grid: list[Row]) -> list[str]:
    """Name each candidate by its kind and the axes that vary among candidates of that kind."""
    values, axes = defaultdict(set), {axis for params in grid for axis in params}
    for params in grid:
        for axis in axes:
            values[params["kind"], axis].add(params.get(axis))
    names = []
    for params in grid:
        varied = [axis for axis in params if len(values[params["kind"], axis]) > 1]
        names.append(" ".join([params["kind"], *(f"{axis}={params[axis]}" for axis in varied)]))
    return names


def indistinct_ranks(candidates: list[RankedCandidate]) -> list[int] | None:
    """Return the ranks that are not significantly worse than the winner, or None with one fold."""
    p_values = {other.rank: other.p_holm for other in candidates[1:] if other.p_holm is not None}
    return [rank for rank, p in p_values.items() if p >= LEVEL] if p_values else None


def ranking_criterion(run: Run, metric: str) -> str:
    """Return a phrase such as "by macro_f1 over 5 stratified folds"."""
    folds = run.manifest["folds"]
    return f"by {metric} over " + pluralise(folds["count"], f"{folds['scheme']} fold")


def headline_scores(run: Run) -> dict[str, Estimate]:
    """Return the winner's main metrics, starting with the one that picked it."""
    decision, metrics = run.manifest["settings"]["decision"], [run.metric, *run.wording.metrics]
    reject_options = "reject_cost", "min_probability", "target_precision"
    if any(decision[option] is not None for option in reject_options):
        metrics += ["coverage", "micro_precision"]
    if decision["costs"] or decision["class_weights"] != "equal" or decision["reject_cost"]:
        metrics += ["expected_cost", "argmax_cost"]
    if run.manifest["calibrated"]:
        metrics += ["calibration_error"]
    scores = _average_folds(run, metrics)[None]
    return {metric: scores[metric] for metric in metrics if metric in scores}


def class_scores(run: Run) -> dict[str, dict[str, Estimate]]:
    """Return the winner's `CLASS_METRICS` by label, lowest F1 first."""
    scores = _average_folds(run, CLASS_METRICS)
    return dict(sorted(scores.items(), key=lambda item: (item[1]["f1"].value, item[0])))


def _average_folds(run: Run, metrics: list[str]) -> dict[Any, dict[str, Estimate]]:
    """Average the winner's metrics over folds, by label. Overall metrics have the label None."""
    columns = "label", "metric", "value", "majority_baseline", "low", "high"
    rows = run.of_winner("metrics").where(metric=metrics).rows(*columns)
    scores: dict[Any, dict[str, Estimate]] = defaultdict(dict)
    for (label, metric), folds in group_rows(rows, "label", "metric").items():
        value, baseline = (fmean(column(folds, name)) for name in ("value", "majority_baseline"))
        scores[label][metric] = Estimate(value, baseline, folds[0]["low"], folds[0]["high"])
    return scores


def grid_edge_advice(run: Run, candidates: list[RankedCandidate]) -> list[str]:
    """Return one line on the settings to extend if the winner is at its grid's edge, else none."""
    edges = list(_find_edges(run, candidates))
    if not edges:
        return []
    settings, phrases, steps = zip(*edges, strict=True)
    step = steps[0] if len(edges) == 1 else "Going further"
    advice = f"{step} may do better: add values to {' and '.join(settings)}."
    return [f"The winner has {' and '.join(phrases)}. {advice}"]


def _find_edges(run: Run, candidates: list[RankedCandidate]) -> Iterator[tuple[str, str, str]]:
    """Yield each setting that could go further, the winner's value in words, and which way."""
    winner = candidates[0]
    # The classifier and the selection method decide which axes a candidate has.
    for key in ("kind", "method"):
        candidates = [c for c in candidates if c.params.get(key) == winner.params.get(key)]
    for setting, (lowest, highest) in _useful_ranges(run).items():
        axis = setting.partition(".")[2]
        # A selection axis is left out of `params` at its default.
        values = [c.params.get(axis, getattr(Selection, axis, 0)) for c in candidates]
        sizes = [_magnitude(run, axis, value) for value in values]
        others = [size for size in sizes if size != sizes[0]]
        if others and max(others) < sizes[0] < highest:
            neighbour, end, step = max(others), "largest", "A larger one"
        elif others and lowest < sizes[0] < min(others):
            neighbour, end, step = min(others), "smallest", "A smaller one"
        else:
            continue
        best_neighbour = candidates[sizes.index(neighbour)]
        if not isclose(best_neighbour.mean, winner.mean, abs_tol=1e-12):
            yield setting, f"the {end} {axis} tried ({values[0]})", step


def _useful_ranges(run: Run) -> dict[str, tuple[float, float]]:
    """Return the limits of each numeric axis: beyond them a value is refused or changes nothing."""
    settings, documents = run.manifest["settings"], run.manifest["training_documents"]
    # A model with fewer than k terms has every term already.
    max_k = min(run.manifest.get("model_terms", inf) + 1, run["terms"].size() or inf)
    return {
        "model.alpha": (0, 1e9),
        "model.c": (0, 1e9),
        "model.interpolation": (0, 1),
        "model.neighbours": (1, 1000),
        "model.max_depth": (1, inf),
        "model.gamma": (0, inf),
        "model.components": (1, 100),
        "select.k": (1, max_k),
        "select.significance": (0, 1),
        "select.shortlist": (2, 5000),
        "select.sample": (10, min(documents, 30_000)),
        "select.related": (0, 100),
        "features.max_n": (settings["features"]["min_n"], settings["limits"]["max_n"]),
        "features.min_df": (1, inf),
        "features.max_df": (0, documents),
    }


def _magnitude(run: Run, axis: str, value: float | str) -> float:
    """Return a number that orders an axis: "all" is the largest k, and max_df may be a share."""
    if isinstance(value, str):
        return inf
    is_share = axis == "max_df" and value <= 1
    return value * int(run.manifest["training_documents"]) if is_share else value
