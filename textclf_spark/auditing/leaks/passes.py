"""Count the top terms' documents by other term, by period and by group, for the leak checks."""

from collections.abc import Iterator
from functools import partial
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from textclf_spark.auditing.leaks.checks import MIN_CONCENTRATION, Leak, LeakChecker
from textclf_spark.core import arrays
from textclf_spark.core.arrays import Floats, Ints
from textclf_spark.core.hashing import hash_strings
from textclf_spark.core.tables import sum_by_key
from textclf_spark.corpus.documents import texts, usable
from textclf_spark.corpus.fold_plan import TEST, FoldPlan
from textclf_spark.corpus.label_counts import time_edges
from textclf_spark.counting.term_counting import CountedCorpus
from textclf_spark.engine.dataset import Dataset
from textclf_spark.engine.partitioning import KeyedTables, Tables, hash_partition, reduce_tables
from textclf_spark.features.analyser import Analyser
from textclf_spark.features.vocabulary import Vocabulary
from textclf_spark.storage.location import Location

_MAX_PERIODS = 240
_BYTES_PER_TASK = 1 << 26
# One table in this many is the sample that may rule out twins. It pays for its own pass only in a
# corpus of many tables.
_SAMPLE_STEP, _MIN_TABLES_TO_SAMPLE = 6, 24


def write_leaks(
    counted: CountedCorpus, top: pa.Table, by_time: bool, by_group: bool, results: Location
) -> dict[str, int]:
    """Write the `leaks` table, and return how many of the `top` terms were flagged and checked."""
    checker = LeakChecker(top, counted.plan)
    leaks = list(_find_leaks(counted, checker, by_time, by_group)) if len(checker.terms) else []
    (results / "leaks").write_table(checker.to_table(leaks))
    return {"leaks": len({term for term, _, _ in leaks}), "checked_terms": len(checker.terms)}


def _find_leaks(
    counted: CountedCorpus, checker: LeakChecker, by_time: bool, by_group: bool
) -> Iterator[Leak]:
    corpus, n_terms = counted.corpus, len(checker.terms)
    vectorise = partial(_vectorise, counted.plan, counted.analyser, checker.terms)
    blocks = corpus.docs.map_partitions(vectorise)
    if by_time or by_group:
        blocks = checkpoint = blocks.checkpoint()
    elif len(corpus.docs.reader) >= _MIN_TABLES_TO_SAMPLE:
        sample = corpus.docs.map_partitions(_sample_tables).map_partitions(vectorise)
        if not checker.may_have_twins(_cooccurrences(sample, checker.df)):
            return
    yield from checker.cooccurrence_leaks(_cooccurrences(blocks, checker.df))
    if by_time:
        edges = time_edges(corpus)
        starts = edges[:: 1 + len(edges) // _MAX_PERIODS]
        counts = blocks.aggregate(partial(_count_by_period, n_terms, starts), sum_by_key)
        yield from checker.period_leaks(_to_matrix(counts, (n_terms + 1, len(starts))), starts)
    if by_group:
        # There may be as many groups as documents, which is too many to sum on the driver.
        tasks = max(corpus.engine.parallelism, checkpoint.nbytes // _BYTES_PER_TASK)
        count = partial(_count_by_group, n_terms, 8 * tasks)
        for rows in blocks.shuffle(count, partial(_keep_concentrated, checker.df), tasks).collect():
            yield from checker.group_leaks(rows)


def _sample_tables(tables: Tables) -> Tables:
    return islice(tables, None, None, _SAMPLE_STEP)


def _cooccurrences(blocks: Dataset, df: Ints) -> sparse.csr_array:
    counts = blocks.aggregate(partial(_count_cooccurrences, df), sum_by_key)
    shape = len(df), len(df)
    # A sample may hold only test documents.
    return sparse.csr_array(shape, dtype=np.int64) if counts is None else _to_matrix(counts, shape)


def _vectorise(plan: FoldPlan, analyser: Analyser, terms: pa.Array, tables: Tables) -> Tables:
    """Yield blocks: the indices of each training document's `terms`, its time and its group."""
    vocabulary = Vocabulary(terms)
    for docs in filter(len, map(usable, tables)):
        if len(docs := docs.filter(plan.parts(docs)[0] != TEST)):
            x = vocabulary.vectorise(analyser, texts(docs))
            metadata = {name: docs[name] for name in ("time", "group") if name in docs.column_names}
            if "given_group" in docs.column_names:  # Grouping near-duplicates overwrote `group`.
                metadata["group"] = docs["given_group"]
            yield pa.table({"terms": arrays.csr_to_lists(x, x.indices), **metadata})


def _binary_matrix(block: pa.Table, n_terms: int) -> sparse.csr_array:
    ones = np.ones(len(arrays.flat_values(block["terms"])), np.int64)
    return arrays.lists_to_csr(ones, block["terms"], n_terms)


def _count_cooccurrences(df: Ints, blocks: Tables) -> Tables:
    """Count the documents that have both of two terms, if their df are within a factor of 2."""
    for block in blocks:
        x = _binary_matrix(block, len(df))
        both = (x.T @ x).tocoo()
        first, second = df[both.row], df[both.col]
        yield _to_rows(both).filter(2 * np.minimum(first, second) > np.maximum(first, second))


def _count_by_key(block: pa.Table, n_terms: int, key: Ints, n_keys: int) -> pa.Table:
    """Count documents by term and key. An extra term, numbered `n_terms`, is in every document."""
    x = sparse.hstack([_binary_matrix(block, n_terms), np.ones((len(block), 1), np.int64)])
    return _to_rows((x.T @ arrays.indicator(np.arange(len(key)), key, (len(key), n_keys))).tocoo())


def _count_by_period(n_terms: int, starts: Floats, blocks: Tables) -> Tables:
    for block in blocks:
        period = np.searchsorted(starts[1:], block["time"].to_numpy(), "right")
        yield _count_by_key(block, n_terms, period, len(starts))


def _count_by_group(n_terms: int, n_keys: int, blocks: Tables) -> KeyedTables:
    for block in blocks:
        if len(block := block.filter(block["group"].is_valid())):
            groups = arrays.as_array(block["group"]).dictionary_encode()
            rows = _count_by_key(block, n_terms, groups.indices.to_numpy(), len(groups.dictionary))
            names = groups.dictionary.take(arrays.as_array(rows["key"]))
            yield from hash_partition(rows.set_column(1, "key", names), hash_strings(names), n_keys)


def _keep_concentrated(df: Ints, key: int, tables: Tables) -> Tables:
    """Yield the rows whose group has most of the term's documents, adding the group's `size`."""
    for rows in reduce_tables(tables, sum_by_key):
        term, docs = rows["term"].to_numpy(), rows["docs"].to_numpy()
        totals = rows.filter(term == len(df))
        if len(rows := rows.filter(docs >= MIN_CONCENTRATION * np.append(df, np.inf)[term])):
            size = totals["docs"].take(pc.index_in(rows["key"], arrays.as_array(totals["key"])))
            yield rows.append_column("size", size)


def _to_rows(docs: sparse.coo_array) -> pa.Table:
    term, key = docs.row.astype(np.int32), docs.col.astype(np.int32)
    return pa.table({"term": term, "key": key, "docs": docs.data})


def _to_matrix(rows: pa.Table, shape: tuple[int, int]) -> sparse.csr_array:
    term, key, docs = (column.to_numpy() for column in rows.columns)
    return sparse.csr_array((docs, (term, key)), shape=shape)
