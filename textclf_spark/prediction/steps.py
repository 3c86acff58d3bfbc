"""The `predictions` table: each row's id, the model's answers, and the `input.keep` columns."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.corpus.documents import texts
from textclf_spark.engine.base import Broadcast
from textclf_spark.engine.dataset import Dataset
from textclf_spark.engine.partitioning import Tables
from textclf_spark.model import prediction_table, saving
from textclf_spark.model.predictor import Predictor


def predict_rows(
    docs: Dataset, passthrough: pa.Schema, predictor: Predictor
) -> tuple[Dataset, pa.Schema]:
    """Return the lazy predictions for cleaned rows, and their schema.

    The model is broadcast now, so the answers do not change when its folder does.
    """
    model = docs.engine.broadcast(saving.to_tables(predictor))
    rows = docs.map_partitions(partial(_predict, saving.describe(predictor), model))
    return rows, predictions_schema(prediction_table.schema(predictor.rule), passthrough)


def predictions_schema(answers: Iterable[pa.Field], passthrough: pa.Schema) -> pa.Schema:
    """Return the table's schema. A passed-through column whose name is taken gets a prefix."""
    fields = [pa.field("id", pa.string()), *answers]
    for column in passthrough:
        name = column.name
        while name.lower() in (field.name.lower() for field in fields):
            name = f"input_{name}"
        fields.append(column.with_name(name))
    return pa.schema(fields)


def prediction_rows(docs: pa.Table, answers: Sequence[Any]) -> pa.Table:
    """Return the table's columns for some documents. They match the schema by position."""
    passthrough = [docs[name] for name in docs.column_names if name.startswith("keep_")]
    columns = [docs["id"], *answers, *passthrough]
    return pa.table(columns, names=[str(position) for position in range(len(columns))])


def _predict(description: dict[str, Any], model: Broadcast, tables: Tables) -> Tables:
    predictor = saving.restore(description, model.tables())
    for docs in filter(len, map(_without_left_out_rows, tables)):
        answers = predictor.table(texts(docs))
        # A record that could not be read keeps its row, with null predictions.
        malformed = pc.equal(docs["skip"], "malformed").fill_null(False).to_numpy()
        if malformed.any():
            answers = answers.take(pa.array(np.arange(len(docs)), mask=malformed))
        yield prediction_rows(docs, answers.columns)


def _without_left_out_rows(docs: pa.Table) -> pa.Table:
    """Drop the rows that input.where leaves out. Every other row gets a row of predictions."""
    left_out = pc.equal(docs["skip"], "where").fill_null(False)
    return docs.filter(pc.invert(left_out)) if pc.any(left_out).as_py() else docs
