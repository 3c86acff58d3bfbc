"""One pass to mark which documents have which top terms, then the sums that expose leaks."""

from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from textclf_spark.auditing.leaks.checks import CONFINED, Checked, Leak
from textclf_spark.core import arrays
from textclf_spark.core.arrays import Floats, Ints
from textclf_spark.core.hashing import hash_strings
from textclf_spark.core.tables import sum_by_key
from textclf_spark.corpus.documents import texts, usable
from textclf_spark.corpus.fold_plan import TEST, FoldPlan
from textclf_spark.corpus.label_counts import time_edges
from textclf_spark.counting.term_counting import CountedCorpus
from textclf_spark.engine.partitioning import KeyedTables, Tables, hash_partition, reduce_tables
from textclf_spark.features.analyser import Analyser
from textclf_spark.features.vocabulary import Vocabulary

_PERIODS = 240


def find_leaks(counted: CountedCorpus, checked: Checked, time: bool, group: bool) -> list[Leak]:
    corpus, plan, analyser, width = (
        counted.corpus,
        counted.plan,
        counted.analyser,
        len(checked.terms),
    )
    marks = corpus.docs.map_partitions(partial(_marks, plan, analyser, checked.terms))
    if time or group:
        marks = stored = marks.checkpoint()
    both = marks.aggregate(partial(_together, checked.df), sum_by_key)
    leaks = list(checked.twins(_matrix(both, (width, width))))
    if time:
        edges = time_edges(corpus)
        starts = edges[:: 1 + len(edges) // _PERIODS]
        docs = marks.aggregate(partial(_by_period, width, starts), sum_by_key)
        leaks += checked.periods(_matrix(docs, (width + 1, len(starts))), starts)
    if group:
        # There may be as many groups as documents, so they too are summed on the executors.
        tasks = max(corpus.engine.parallelism, stored.nbytes >> 26)
        scatter, merge = partial(_by_group, width, 8 * tasks), partial(_confined, checked.df)
        for rows in marks.shuffle(scatter, merge, tasks).collect():
            leaks += checked.groups(rows)
    return leaks


def _marks(plan: FoldPlan, analyser: Analyser, terms: pa.Array, tables: Tables) -> Tables:
    vocabulary = Vocabulary(terms)
    for docs in filter(len, map(usable, tables)):
        if len(docs := docs.filter(plan.parts(docs)[0] != TEST)):
            x = vocabulary.vectorise(analyser, texts(docs))
            own = {name: docs[name] for name in ("time", "group") if name in docs.column_names}
            if "given_group" in docs.column_names:
                own["group"] = docs["given_group"]
            yield pa.table({"terms": arrays.csr_to_lists(x, x.indices), **own})


def _presence(marks: pa.Table, width: int) -> sparse.csr_array:
    ones = np.ones(len(arrays.flat_values(marks["terms"])), np.int64)
    return arrays.lists_to_csr(ones, marks["terms"], width)


def _together(df: Ints, tables: Tables) -> Tables:
    for marks in tables:
        x = _presence(marks, len(df))
        both = (x.T @ x).tocoo()
        alike = 2 * np.minimum(df[both.row], df[both.col]) > np.maximum(df[both.row], df[both.col])
        yield _rows(both).filter(alike)


def _by_key(marks: pa.Table, width: int, key: Ints, keys: int) -> pa.Table:
    """Documents by term and key. The term after the last stands for every document."""
    x = sparse.hstack([_presence(marks, width), np.ones((len(marks), 1), np.int64)])
    return _rows((x.T @ arrays.indicator(np.arange(len(key)), key, (len(key), keys))).tocoo())


def _by_period(width: int, starts: Floats, tables: Tables) -> Tables:
    for marks in tables:
        period = np.searchsorted(starts[1:], marks["time"].to_numpy(), "right")
        yield _by_key(marks, width, period, len(starts))


def _by_group(width: int, keys: int, tables: Tables) -> KeyedTables:
    for marks in tables:
        if len(marks := marks.filter(marks["group"].is_valid())):
            groups = arrays.as_array(marks["group"]).dictionary_encode()
            rows = _by_key(marks, width, groups.indices.to_numpy(), len(groups.dictionary))
            names = groups.dictionary.take(arrays.as_array(rows["key"]))
            yield from hash_partition(rows.set_column(1, "key", names), hash_strings(names), keys)


def _confined(df: Ints, key: int, tables: Tables) -> Tables:
    for rows in reduce_tables(tables, sum_by_key):
        term, docs = rows["term"].to_numpy(), rows["docs"].to_numpy()
        sizes = rows.filter(term == len(df))
        if len(most := rows.filter(docs >= CONFINED * np.append(df, np.inf)[term])):
            size = sizes["docs"].take(pc.index_in(most["key"], arrays.as_array(sizes["key"])))
            yield most.append_column("size", size)


def _rows(docs: sparse.coo_array) -> pa.Table:
    term, key = docs.row.astype(np.int32), docs.col.astype(np.int32)
    return pa.table({"term": term, "key": key, "docs": docs.data})


def _matrix(rows: pa.Table, shape: tuple[int, int]) -> sparse.csr_array:
    term, key, docs = (column.to_numpy() for column in rows.columns)
    return sparse.csr_array((docs, (term, key)), shape=shape)
