"""The steps for `evaluate.slices`: survey the columns early, and score each slice at the end."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.auditing.slices import association, scores
from textclf_spark.auditing.slices.scores import SliceColumn
from textclf_spark.context import RunContext
from textclf_spark.core.arrays import as_array
from textclf_spark.core.tables import sum_by_key
from textclf_spark.corpus.documents import Corpus, usable
from textclf_spark.corpus.label_modes import LabelMode
from textclf_spark.engine.partitioning import Tables
from textclf_spark.errors import InputError, listed
from textclf_spark.evaluation.steps import Evaluation

if TYPE_CHECKING:
    from textclf_spark.config import Config


def survey_slices(context: RunContext, corpus: Corpus, config: Config) -> list[SliceColumn]:
    """List each column's values, refusing too many, and write the table `slice_columns`."""
    if not (names := config.evaluate.slices):
        return []
    with context.step("slices", "Surveying the slices"):
        add_up = partial(_sum_within_limit, names, config.limits.slices)
        count = partial(_count_by_value_and_label, corpus.mode, len(names), add_up)
        counts = corpus.without_text().aggregate(count, add_up)
        assert counts, "counting the labels refuses a corpus with no usable row"
        by_column = {name: counts.filter(pc.field("column") == i) for i, name in enumerate(names)}
        (context.results / "slice_columns").write_table(association.columns_table(by_column))
    return [SliceColumn(name, pc.unique(rows["value"]).sort()) for name, rows in by_column.items()]


def write_slices(
    context: RunContext, columns: list[SliceColumn], evaluation: Evaluation | None
) -> None:
    """Write the table `slices`, if there are columns to slice by and a winner to score."""
    if not (columns and evaluation):
        return
    with context.step("slices", "Scoring the slices"):
        winner = evaluation.winner
        outcomes = winner.map_decisions(partial(scores.count_outcomes, columns))
        table = scores.slices_table(columns, outcomes.aggregate(iter, sum_by_key), winner)
        (context.results / "slices").write_table(table)


def _count_by_value_and_label(
    mode: LabelMode, n_columns: int, add_up: partial[pa.Table], tables: Tables
) -> Tables:
    """Count each (column, value, label). A null label stands for the documents themselves."""
    for docs in filter(len, map(usable, tables)):
        labels, rows = as_array(docs["label"]), np.arange(len(docs))
        labelled = pc.list_parent_indices(labels).to_numpy() if mode.multilabel else rows
        label = pa.concat_arrays([pa.nulls(len(docs), pa.string()), mode.flatten(labels)])
        ones = np.ones(len(label), np.int64)
        for column in range(n_columns):
            value = docs[f"slice_{column}"].take(np.append(rows, labelled))
            keys = {"column": column * ones, "value": value, "label": label}
            yield add_up(pa.table(keys | {"documents": ones}))


def _sum_within_limit(names: tuple[str, ...], limit: int, counts: pa.Table) -> pa.Table:
    """Add the counts up. Refusing here keeps a column of ids from filling the driver."""
    counts = sum_by_key(counts)
    for column, name in enumerate(names):
        values = pc.unique(counts.filter(pc.field("column") == column)["value"])
        if len(values) > limit:
            raise InputError(
                f"{listed([name])} (evaluate.slices) has over {limit:,} distinct values, such as "
                f"{listed(values.drop_null()[:3].to_pylist())}. Slice by a coarser column, such "
                "as the month in place of the time, or raise limits.slices."
            )
    return counts
