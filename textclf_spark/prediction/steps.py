"""The `predictions` table: each row's id, the model's answers, and the `input.keep` columns."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.classifiers.scores import row_slices
from textclf_spark.corpus.documents import texts
from textclf_spark.engine.base import Broadcast
from textclf_spark.engine.dataset import Dataset
from textclf_spark.engine.partitioning import Tables
from textclf_spark.model import prediction_table, saving
from textclf_spark.model.prediction_table import Extras
from textclf_spark.model.predictor import Predictor


def predict_rows(
    docs: Dataset, passthrough: pa.Schema, predictor: Predictor, extras: Extras
) -> tuple[Dataset, pa.Schema]:
    """Return the lazy predictions for cleaned rows, and their schema.

    The model is broadcast now, so the answers do not change when its folder does.
    """
    model = docs.engine.broadcast(saving.to_tables(predictor))
    rows = docs.map_partitions(partial(_predict, saving.describe(predictor), model, extras))
    return rows, predictions_schema(prediction_table.answers_schema(predictor, extras), passthrough)


def predictions_schema(answers: Iterable[pa.Field], passthrough: pa.Schema) -> pa.Schema:
    """Return the table's schema. A passed-through column whose name is taken gets a prefix."""
    fields = [pa.field("id", pa.string()), *answers, *passthrough]
    names = prediction_table.distinct_names((field.name for field in fields), "input_{}")
    return pa.schema(map(pa.Field.with_name, fields, names))


def prediction_rows(docs: pa.Table, answers: Sequence[Any]) -> pa.Table:
    """Return the table's columns for some documents. They match the schema by position."""
    kept = [name for name in docs.column_names if name.startswith("keep_")]
    names = [*map(str, range(1 + len(answers))), *kept]
    return pa.table([docs["id"], *answers, *docs.select(kept).columns], names=names)


def _predict(
    description: dict[str, Any], model: Broadcast, extras: Extras, tables: Tables
) -> Tables:
    predictor = saving.restore(description, model.tables())
    # With a column for each of thousands of classes, a whole table's answers would not fit.
    width = len(prediction_table.answers_schema(predictor, extras))
    width += 2 * min(extras.top, len(predictor.classes))
    tables = filter(len, map(_without_left_out_rows, tables))
    for docs in (table[rows] for table in tables for rows in row_slices(len(table), width)):
        answers = prediction_table.answers(predictor, texts(docs), extras)
        # A record that could not be read keeps its row, with null predictions.
        malformed = pc.equal(docs["skip"], "malformed").fill_null(False).to_numpy()
        if malformed.any():
            answers = answers.take(pa.array(np.arange(len(docs)), mask=malformed))
        yield prediction_rows(docs, answers.columns)


def _without_left_out_rows(docs: pa.Table) -> pa.Table:
    """Drop the rows that input.where leaves out. Every other row gets a row of predictions."""
    left_out = pc.equal(docs["skip"], "where").fill_null(False)
    return docs.filter(pc.invert(left_out)) if pc.any(left_out).as_py() else docs
