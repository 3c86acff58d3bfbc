"""Analyse the corpus for the two passes that need its terms: counting and vectorising.

Tokenising twice is cheaper than storing tokens. Only a slow analyser's output is checkpointed.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import pyarrow as pa

from textclf_spark.context import RunContext
from textclf_spark.corpus.documents import Corpus, text_names, texts, usable
from textclf_spark.corpus.fold_plan import TEST, FoldPlan
from textclf_spark.engine import ipc
from textclf_spark.engine.dataset import Checkpoint, Dataset
from textclf_spark.engine.partitioning import Tables, chunk_by_size
from textclf_spark.features.analyser import AnalysedBatch, Analyser
from textclf_spark.features.ngrams import Postings, TokenizedTexts
from textclf_spark.kernel import library
from textclf_spark.kernel.structures import NgramSpec, Tokens

Batches = Iterator[tuple[pa.Table, AnalysedBatch]]
"""Documents without their text, and what the analyser made of that text."""
ExtraColumns = Callable[[Sequence[pa.Array]], Mapping[str, Any]]
"""A function that computes columns, such as rule outputs, from texts before they are dropped."""

# Counting more text at once leaves fewer repeated terms to shuffle, but misses the cache more.
# Beyond triples the result outgrows the other memory, so the text shrinks in proportion.
_COUNT_BYTES = 22 << 20


@dataclass(frozen=True)
class AnalysedCorpus:
    """A dataset, and the functions with which a task reads it as analysed batches."""

    tables: Dataset
    for_counting: Callable[[Tables], Batches]
    for_vectorising: Callable[[Tables], Batches]
    stored: Checkpoint | None = None

    def release(self) -> None:
        if self.stored:
            self.stored.release()


def analyse_lazily(
    corpus: Corpus, plan: FoldPlan, analyser: Analyser, extra_columns: ExtraColumns | None = None
) -> AnalysedCorpus:
    """Return the corpus as each pass will analyse it for itself."""
    for_counting = partial(_analyse_training, plan, analyser)
    return AnalysedCorpus(corpus.docs, for_counting, partial(_analyse, analyser, extra_columns))


def analyse_for_two_passes(
    context: RunContext,
    corpus: Corpus,
    plan: FoldPlan,
    analyser: Analyser,
    extra_columns: ExtraColumns,
) -> AnalysedCorpus:
    """Return the corpus for counting and then vectorising: analysed now, if that is slow."""
    lazy = analyse_lazily(corpus, plan, analyser, extra_columns)
    if not analyser.is_slow:
        return lazy
    with context.step("count", "Finding terms"):
        stored = corpus.docs.map_partitions(partial(_encode, lazy.for_vectorising)).checkpoint()
    return AnalysedCorpus(stored, _decode, _decode, stored)


def _analyse_training(plan: FoldPlan, analyser: Analyser, tables: Tables) -> Batches:
    training = (_training_rows(plan, docs) for docs in map(usable, tables))
    if library.load() and not analyser.families:
        limit = _COUNT_BYTES * 3 // max(analyser.max_n, 3)
        chunks = chunk_by_size(training, lambda docs: docs.nbytes, limit)
        training = (pa.concat_tables(chunk) for chunk in chunks)
    return _analyse(analyser, None, training)


def _training_rows(plan: FoldPlan, docs: pa.Table) -> pa.Table:
    is_training = plan.parts(docs)[0] != TEST
    return docs if is_training.all() else docs.filter(is_training)


def _analyse(analyser: Analyser, extra_columns: ExtraColumns | None, tables: Tables) -> Batches:
    for docs in filter(len, map(usable, tables)):
        metadata = docs.drop_columns(text_names(docs))
        for name, column in (extra_columns(texts(docs)) if extra_columns else {}).items():
            metadata = metadata.append_column(name, pa.array(column))
        yield metadata, analyser.prepare(texts(docs))


def _encode(analyse: Callable[[Tables], Batches], tables: Tables) -> Tables:
    """Yield each analysed batch as one row: its documents, its postings, and its tokens."""
    for docs, batch in analyse(tables):
        parts = [docs, _as_row(batch.postings)]
        for spec, tokens, doc_ids in batch.tokenized:
            parts += [pa.Table.from_pylist([spec._asdict()]), _as_row([*tokens, doc_ids])]
        yield pa.table(
            {"part": pa.array([ipc.encode(p).to_pybytes() for p in parts], pa.large_binary())}
        )


def _decode(tables: Tables) -> Batches:
    for table in tables:
        docs, postings, *rest = (ipc.decode(part.as_buffer()) for part in table["part"])
        tokenized = []
        for spec, row in zip(rest[::2], rest[1::2], strict=True):
            *tokens, doc_ids = _from_row(row)
            tokenized.append(
                TokenizedTexts(NgramSpec(**spec.to_pylist()[0]), Tokens(*tokens), doc_ids)
            )
        yield docs, AnalysedBatch(len(docs), tokenized, Postings(*_from_row(postings)))


def _as_row(arrays: Sequence[Any]) -> pa.Table:
    """Return strings, followed by arrays of numbers, as one row of lists."""
    lists = [pa.LargeListArray.from_arrays([0, len(array)], array) for array in arrays]
    return pa.table(lists, names=[str(position) for position in range(len(lists))])


def _from_row(row: pa.Table) -> list[Any]:
    strings, *numbers = (column[0].values for column in row.columns)
    return [strings, *(array.to_numpy().copy() for array in numbers)]
