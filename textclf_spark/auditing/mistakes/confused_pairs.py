"""Find the most confused classes, with their worst mistakes and the terms that tell them apart."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.auditing.mistakes.label_errors import WORST_FIRST
from textclf_spark.auditing.terms.tables import first_k_of_runs
from textclf_spark.core.arrays import Ints
from textclf_spark.selection.filters import top_k_indices
from textclf_spark.selection.term_groups import TermGroups
from textclf_spark.selection.term_scores import ContingencyTable, chi2

MAX_PAIRS, MAX_TERMS, MAX_EXAMPLES = 20, 10, 3

Pair = tuple[str, str]
"""A label, and the class that was predicted in its place."""

_CONFUSED_PAIRS = pa.schema(
    {"label": pa.string(), "predicted": pa.string(), "count": pa.int64()}
    | dict.fromkeys(["label_terms", "predicted_terms", "examples"], pa.list_(pa.string()))
)


def most_confused_pairs(confusion: pa.Table) -> dict[Pair, int]:
    """Return the pairs with the most mistakes, and how many each has."""
    wrong = confusion.filter(pc.field("label") != pc.field("predicted"))
    counts = wrong.group_by(["label", "predicted"]).aggregate([("count", "sum")])
    order = [("count_sum", "descending"), ("label", "ascending"), ("predicted", "ascending")]
    rows = counts.sort_by(order).slice(0, MAX_PAIRS).to_pylist()
    return {(row["label"], row["predicted"]): row["count_sum"] for row in rows}


def mistakes_of_pairs(pairs: Sequence[Pair], mistakes: pa.Table) -> pa.Table:
    """Return the cross-validated mistakes of these pairs, with the index of each one's `pair`."""
    pair_index = np.full(len(mistakes), -1, np.int32)
    for index, pair in enumerate(pairs):
        wanted = zip(("label", "predicted", "split"), (*pair, "cv"), strict=True)
        pair_index[np.all([pc.equal(mistakes[c], value) for c, value in wanted], axis=0)] = index
    return mistakes.append_column("pair", pa.array(pair_index)).filter(pair_index >= 0)


def worst_of_each_pair(mistakes: pa.Table) -> pa.Table:
    mistakes = mistakes.sort_by([("pair", "ascending"), *WORST_FIRST])
    return mistakes.filter(first_k_of_runs(mistakes["pair"].to_numpy(), MAX_EXAMPLES))


def separating_terms(pairs: Ints, groups: TermGroups) -> pa.Table:
    """Return the terms (sorted) that most favour the first class of each of `pairs` (n, 2)."""
    counts, group_of = groups.by_group, groups.group_of
    df, tables = counts.matrix(counts.df).tocsc(), []
    for index, pair in enumerate(pairs):
        (a, c), (first_size, second_size) = df[:, pair].toarray().T, counts.docs[pair]
        favours = a * second_size > c * first_size
        a, c, by_group = a[favours], c[favours], np.zeros(len(counts))
        by_group[favours] = chi2(ContingencyTable(a, first_size - a, c, second_size - c))
        rows = np.flatnonzero(favours[group_of])
        scores = by_group[group_of[rows]]
        top = top_k_indices(scores, MAX_TERMS)
        columns = {"term": groups.terms(rows[top]), "chi2": scores[top]}
        tables.append(pa.table({"pair": np.full(len(top), index), **columns}))
    return pa.concat_tables(tables)


def pairs_table(
    pairs: dict[Pair, int], terms: dict[Pair, list[str]], examples: dict[Pair, list[str]]
) -> pa.Table:
    """Return the table `confused_pairs`. A pair that `examples` lacks has null there."""
    rows = []
    for pair, count in pairs.items():
        row = *pair, count, terms[pair], terms[pair[::-1]], examples.get(pair)
        rows.append(dict(zip(_CONFUSED_PAIRS.names, row, strict=True)))
    return pa.Table.from_pylist(rows, _CONFUSED_PAIRS)
