"""A SparkSession with no JVM, which runs the product's real tasks one after another.

A whole run on a few rows takes a fraction of a second here, and several seconds on Spark. It has
only what the product may use, and reads only files. Tests of the wiring use the real one.
"""

import pickle
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyspark import cloudpickle

from textclf_spark.engine.spark import platform


class Frame:
    def __init__(self, session, schema, partitions):
        """`partitions` is a function that gives one table for each task."""
        self.sparkSession, self._schema, self._partitions = session, schema, partitions

    def _each(self, change, schema):
        return Frame(self.sparkSession, schema, lambda: [change(t) for t in self._partitions()])

    def mapInArrow(self, function, schema):
        schema, sent = platform.arrow_schema(schema), cloudpickle.dumps(function)

        def task(table):
            batches = list(pickle.loads(sent)(iter(table.to_batches())))
            assert all(batch.schema.types == schema.types for batch in batches)
            return pa.Table.from_batches(
                [pa.record_batch(b.columns, schema=schema) for b in batches], schema
            )

        return self._each(task, schema)

    def collect(self):
        return [tuple(row.values()) for table in self._partitions() for row in table.to_pylist()]

    def repartition(self, count, column):
        def shuffled():
            # Reversed, since Spark promises no order.
            rows = pa.concat_tables([self._schema.empty_table(), *self._partitions()[::-1]])
            return [rows.filter(rows[column].to_numpy() % count == i) for i in range(count)]

        return Frame(self.sparkSession, self._schema, shuffled)

    def sortWithinPartitions(self, column):
        return self._each(lambda table: table.take(pc.sort_indices(table[column])), self._schema)


class Session:
    version = "stand-in"

    def __init__(self, monkeypatch):
        self._files = {}
        monkeypatch.setattr("pyspark.sql.SparkSession.getActiveSession", lambda: self)
        monkeypatch.setattr(platform, "SparkFiles", self._files)

    def addArtifact(self, path, file=False, pyfile=False):
        self._files[Path(path).name] = path

    def range(self, start, end, step, partitions):
        assert partitions == end - start
        return Frame(self, None, lambda: [pa.table({"id": [i]}) for i in range(start, end)])
