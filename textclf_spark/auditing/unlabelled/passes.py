"""Write `lengths` and `boilerplate`. Passages are found in a sample, and then counted in full."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.auditing.contexts.locating import LocatedTokens
from textclf_spark.auditing.unlabelled import boilerplate
from textclf_spark.auditing.unlabelled.boilerplate import Passage
from textclf_spark.core.arrays import Ints
from textclf_spark.core.buffers import sizes_of
from textclf_spark.core.tables import sum_by_key, table_from_rows
from textclf_spark.corpus.documents import texts, usable
from textclf_spark.counting.term_counting import CountedCorpus
from textclf_spark.engine.partitioning import Tables
from textclf_spark.features.analyser import Analyser
from textclf_spark.selection.training_sample import TrainingSample
from textclf_spark.storage.location import Location

if TYPE_CHECKING:
    from textclf_spark.config import Config

_BOILERPLATE = {"text": pa.string(), "words": pa.int64(), "documents": pa.int64()}
_PASSAGE = "passage"  # In place of a unit of length. The length is then the passage's index.


def write_lengths_and_boilerplate(
    counted: CountedCorpus, config: Config, results: Location
) -> dict[str, int]:
    """Write both tables, or `lengths` alone if audit.leaks is off, and count the passages."""
    options = replace(counted.analyser.options, stop_words=(), stem=None)
    analyser = replace(counted.analyser, options=options)
    passages = _find_in_sample(counted, analyser, config) if config.audit.leaks else []
    counts = counted.corpus.docs.aggregate(partial(_count, analyser, passages), sum_by_key)
    assert counts, "counting the rows refuses a corpus with no usable one"
    counts = counts.sort_by([("unit", "ascending"), ("length", "ascending")])
    (results / "lengths").write_table(counts.filter(pc.field("unit") != _PASSAGE))
    if not config.audit.leaks:
        return {}
    documents = counts.filter(pc.field("unit") == _PASSAGE)["documents"].to_pylist()
    rows = [
        (passage.text if config.audit.examples else None, len(passage.words), size)
        for passage, size in boilerplate.worth_listing(list(zip(passages, documents, strict=True)))
    ]
    rows.sort(key=lambda row: -row[1] * row[2])
    (results / "boilerplate").write_table(table_from_rows(rows, _BOILERPLATE))
    return {"boilerplate": len(rows)}


def _find_in_sample(counted: CountedCorpus, analyser: Analyser, config: Config) -> list[Passage]:
    """Search the sample's distinct texts: a text with many copies belongs in `duplicates`."""
    sample = TrainingSample.draw(counted, config.select.sample[0], config.evaluate.seed)
    (docs,) = sample.docs.collect()
    docs = docs.take(np.unique(docs["fingerprint"].to_numpy(), return_index=True)[1])
    return boilerplate.find_passages(LocatedTokens(analyser.batch(texts(docs)).pooled), len(docs))


def _count(analyser: Analyser, passages: Sequence[Passage], tables: Tables) -> Tables:
    """Count the documents of each length, and those that have each passage."""
    for docs in filter(len, map(usable, tables)):
        batch = analyser.batch(texts(docs))
        tokens, width = batch.pooled.tokens, len(batch.columns)
        characters = np.sum([pc.utf8_length(column).to_numpy() for column in batch.columns], axis=0)
        yield _rows("characters", *np.unique(characters, return_counts=True))
        yield _rows("words", *np.unique(sizes_of(tokens.offsets[::width]), return_counts=True))
        if passages:
            documents = boilerplate.count_documents(passages, tokens, width)
            yield _rows(_PASSAGE, np.arange(len(passages)), documents)


def _rows(unit: str, lengths: Ints, documents: Ints) -> pa.Table:
    columns = {"length": lengths.astype(np.int64), "documents": documents.astype(np.int64)}
    return pa.table({"unit": pa.repeat(unit, len(lengths)), **columns})
