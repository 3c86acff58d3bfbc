"""Answer batches of a SQL function's arguments. This runs on executors."""

import json
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

import pyarrow as pa

from textclf_spark.core.arrays import as_array
from textclf_spark.engine.spark.artifacts import SparkBroadcast
from textclf_spark.errors import InputError, listed
from textclf_spark.formats.options import Options
from textclf_spark.formats.tasks import read_batches
from textclf_spark.integrations.columns import argument_names, model_columns
from textclf_spark.model import saving
from textclf_spark.model.predictor import Predictor

Answer = Callable[[Predictor, Sequence[pa.Array]], pa.Table]
"""Returns a row for each document, given the columns that the model reads."""


def answer_batches(
    description: str,
    model: SparkBroadcast,
    options: Options,
    answer: Answer,
    batches: Iterator[list[pa.Array]],
) -> Iterator[pa.Table]:
    """Read each batch as `predict` reads a DataFrame, and yield its answers."""
    predictor, names = _restore(description, model), argument_names(options.columns)
    columns = [column for column in options.columns if column.required]
    for arguments in batches:
        if len(arguments) != len(names):
            raise InputError(
                f"The model reads {len(names)} column(s), {listed(names)}, and was given "
                f"{len(arguments)}. Pass one for each, in that order."
            )
        by_name = dict(zip(names, map(as_array, arguments), strict=True))
        batch = pa.RecordBatch.from_pydict({c.role: by_name[c.source_name] for c in columns})
        tables = read_batches("The input", options, [batch])
        yield pa.concat_tables(answer(predictor, part) for part in model_columns(predictor, tables))


@lru_cache(maxsize=2)
def _restore(description: str, model: SparkBroadcast) -> Predictor:
    """Keep the model in a reused worker, or each task of a stream would index its terms again."""
    return saving.restore(json.loads(description), model.tables())
