"""Score the winner on each slice, and test each slice against the rest of the documents."""

from collections.abc import Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy

from textclf_spark.core import significance
from textclf_spark.core.arrays import Floats, ratio
from textclf_spark.core.buffers import run_boundaries
from textclf_spark.decision.rule import Decisions
from textclf_spark.engine.partitioning import Tables
from textclf_spark.evaluation import metric_counts
from textclf_spark.evaluation.held_out import HeldOutScores
from textclf_spark.evaluation.metric_counts import COUNTERS, MetricCounts
from textclf_spark.evaluation.metrics import OVERALL, MetricInputs
from textclf_spark.evaluation.winner import HeldOutWinner

_SPLITS = ["cv", "test"]
_COUNTS = "documents", "confusion", "loss"
_METRICS = ["balanced_accuracy", "macro_f1", "micro_f1", "micro_precision", "coverage"]
_METRICS += ["expected_cost", "log_loss"]
_SLICES = pa.schema(
    dict.fromkeys(["column", "value", "split"], pa.string())
    | {"documents": pa.int64()}
    | dict.fromkeys(["accuracy", "low", "high", *_METRICS], pa.float64())
    | dict.fromkeys(["rest_accuracy", "p", "p_holm"], pa.float64())
    | {"worse": pa.bool_()}
)


class SliceColumn(NamedTuple):
    name: str
    values: pa.Array  # Sorted, with null last if some documents have no value.


def count_outcomes(
    columns: Sequence[SliceColumn], scores: HeldOutScores, decided: Decisions
) -> Tables:
    """Yield tables for `MetricCounts`, with slices for candidates and splits for folds."""
    held_out, first = scores.held_out, 0
    split = _SPLITS.index(held_out.fold.split)
    for position, column in enumerate(columns):
        index = pc.index_in(held_out.docs[f"slice_{position}"], column.values).to_numpy()
        order = np.argsort(index, kind="stable")
        for rows in np.split(order, np.flatnonzero(run_boundaries(index[order]))[1:-1]):
            outcomes = metric_counts.outcomes_of(*(a[rows] for a in (held_out.truth, *decided)))
            entries = [(0, name, COUNTERS[name](outcomes)) for name in _COUNTS]
            yield metric_counts.to_table(first + index[rows[0]], split, entries)
        first += len(column.values)


def slices_table(
    columns: Sequence[SliceColumn], counts: pa.Table, winner: HeldOutWinner
) -> pa.Table:
    """Return the table `slices`, from the sum of the tables of `count_outcomes`."""
    indexed, costs = MetricCounts(counts), winner.rules.final.policy.costs
    slices = [(column.name, value) for column in columns for value in column.values.to_pylist()]
    tables = []
    for split, split_name in enumerate(_SPLITS):
        finders = (cache(partial(indexed.get, number, (split,))) for number in range(len(slices)))
        inputs = {
            key: MetricInputs(find, len(winner.plan.labels), costs)
            for key, find in zip(slices, finders, strict=True)
            if find("documents") is not None
        }
        if inputs:
            tables.append(_rows_of_split(split_name, inputs))
    return pa.concat_tables(tables)


def _rows_of_split(split: str, inputs: dict[tuple[str, str | None], MetricInputs]) -> pa.Table:
    names, values = zip(*inputs, strict=True)
    size, right, _ = np.array([of_slice.documents for of_slice in inputs.values()]).T
    of_first_column = np.array(names) == names[0]  # Each column divides up all the documents.
    total, total_right = size[of_first_column].sum(), right[of_first_column].sum()
    compared = size < total
    p, p_holm = _fisher_lower(right, size, total_right, total), np.ones(len(size))
    p_holm[compared] = significance.holm(p[compared])
    low, high = significance.wilson(right, size)
    table: dict[str, object] = {"column": names, "value": values, "split": [split] * len(size)}
    table |= {"documents": size.astype(np.int64), "low": low, "high": high}
    for name in ("accuracy", *_METRICS):
        table[name] = [float(OVERALL[name].compute(of_slice)) for of_slice in inputs.values()]
    tests = {"rest_accuracy": ratio(total_right - right, total - size), "p": p, "p_holm": p_holm}
    table |= {name: pa.array(column, mask=~compared) for name, column in tests.items()}
    return pa.table(table | {"worse": p_holm < significance.LEVEL}, _SLICES)


def _fisher_lower(right: Floats, size: Floats, total_right: float, total: float) -> Floats:
    """Return Fisher's one-sided p: that `size` random documents have so few right, or fewer."""
    return np.asarray(scipy.stats.hypergeom.cdf(right, total, total_right, size))
