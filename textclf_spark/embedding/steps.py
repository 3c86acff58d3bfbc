"""Encode each document once, into a column that serves every fold and candidate."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from textclf_spark.context import RunContext
from textclf_spark.core.text import pluralise
from textclf_spark.corpus import label_counts
from textclf_spark.corpus.documents import Corpus, texts, usable
from textclf_spark.embedding.encoder import Encoder, document_texts, vector_column
from textclf_spark.embedding.loading import load_encoder
from textclf_spark.engine.base import Broadcast
from textclf_spark.engine.dataset import Checkpoint
from textclf_spark.engine.partitioning import KeyedTables, Tables, hash_partition
from textclf_spark.features.analyser import Analyser

_TASK_ROWS = 1_000  # Some seconds of encoding, so that cores share the work and progress shows.
_TASKS_PER_CORE = 100


def load_encoders(context: RunContext, names: Iterable[str | None]) -> dict[str, Encoder]:
    """Return each distinct encoder that is named, by its name."""
    encoders = {}
    for name in dict.fromkeys(filter(None, names)):
        with context.step("encode", "Loading the encoder"):
            encoders[name] = load_encoder(name)
    return encoders


def encode_corpus(
    context: RunContext,
    corpus: Corpus,
    size: int,
    analyser: Analyser,
    encoders: Mapping[str, Encoder],
) -> Corpus:
    """Return the corpus, of `size` usable documents, with a column of vectors per encoder."""
    engine, docs = corpus.engine, corpus.docs
    n_keys = math.ceil(size / _TASK_ROWS)
    for name, encoder in encoders.items():
        with context.step("encode", f"Encoding {pluralise(size, 'text')}"):
            sent = engine.broadcast([pa.table(encoder.to_columns())])
            encode = partial(_encode, vector_column(name), sent, analyser)
            tasks = min(n_keys, _TASKS_PER_CORE * engine.parallelism)
            docs = docs.shuffle(partial(_by_text, n_keys), encode, tasks).checkpoint()
    return replace(corpus, docs=docs)


def in_short_tables(docs: Checkpoint) -> Checkpoint:
    """Return the rows in order, in tables short enough for all cores to share their encoding."""
    return docs.map_partitions(_slices).checkpoint()


def _slices(tables: Tables) -> Tables:
    for docs in tables:
        yield from (docs.slice(start, _TASK_ROWS) for start in range(0, len(docs), _TASK_ROWS))


def _by_text(n_keys: int, tables: Tables) -> KeyedTables:
    """Key documents by their text, so that copies meet and are encoded once."""
    for docs in filter(len, map(usable, tables)):
        yield from hash_partition(docs, label_counts.text_hash(docs), n_keys)


def _encode(column: str, sent: Broadcast, analyser: Analyser, _: int, tables: Tables) -> Tables:
    docs = pa.concat_tables(tables).combine_chunks()
    vectors = Encoder.from_table(*sent.tables()).encode(document_texts(analyser, texts(docs)))
    lists = pa.FixedSizeListArray.from_arrays(np.ravel(vectors), vectors.shape[1])
    yield docs.append_column(column, lists)
