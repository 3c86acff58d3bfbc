"""The columns that a model reads: their names in the input, and their cleaned values."""

from collections.abc import Iterable

import pyarrow as pa

from textclf_spark.corpus.documents import texts
from textclf_spark.formats.options import Column
from textclf_spark.model.predictor import Predictor


def argument_names(columns: Iterable[Column]) -> list[str]:
    """Return the input columns that a model needs, in order. All fields of an e-mail share one."""
    return list(dict.fromkeys(column.source_name for column in columns if column.required))


def model_columns(predictor: Predictor, tables: Iterable[pa.Table]) -> list[list[pa.Array]]:
    """Return the columns that the model reads, of each clean table. There is at least one."""
    return list(map(texts, tables)) or [
        [pa.array([], pa.string())] * len(predictor.analyser.columns)
    ]
