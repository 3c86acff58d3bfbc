"""Measure how long the training texts are."""

from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.corpus.documents import Corpus, usable


def count_training_characters(corpus: Corpus) -> int:
    """Return the characters in all text columns, of the rows that are not skipped or for test."""
    total = corpus.docs.on_driver_if_small().aggregate(partial(map, _count_characters), _sum)
    return int(total["characters"][0].as_py()) if total else 0


def _count_characters(docs: pa.Table) -> pa.Table:
    docs = usable(docs)
    if "split" in docs.column_names:
        docs = docs.filter(pc.not_equal(docs["split"], "test"))
    columns = (docs[name] for name in docs.column_names if name.startswith("text_"))
    return pa.table({"characters": [pc.sum(pc.utf8_length(c)).as_py() or 0 for c in columns]})


def _sum(counts: pa.Table) -> pa.Table:
    return pa.table({"characters": [pc.sum(counts["characters"]).as_py()]})
