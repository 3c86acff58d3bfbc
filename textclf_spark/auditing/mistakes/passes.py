"""Gather the worst out-of-fold mistakes, their texts, and the terms between confused classes."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.auditing.duplicates import copies
from textclf_spark.auditing.mistakes import ranking
from textclf_spark.auditing.mistakes.ranking import Pair
from textclf_spark.auditing.terms.passes import AuditedTerms
from textclf_spark.auditing.terms.tables import top_terms
from textclf_spark.core.arrays import Ints, as_array
from textclf_spark.corpus.documents import Corpus, usable
from textclf_spark.counting.buckets import TermBuckets
from textclf_spark.engine.partitioning import Tables
from textclf_spark.storage.location import Location

_COLUMNS = ["id", "label", "predicted", "probability", "score", "split"]


def worst_mistakes(
    corpus: Corpus, predictions: Location, pairs: Sequence[Pair], shares: pa.Table
) -> pa.Table:
    columns = dict.fromkeys([*_COLUMNS, corpus.mode.truth_column])
    rows = corpus.engine.read_table([predictions], list(columns))
    found = rows.aggregate(partial(_mistakes, pairs, shares), ranking.worst)
    return found or ranking.MISTAKES.empty_table()


def _mistakes(pairs: Sequence[Pair], shares: pa.Table, predictions: Tables) -> Tables:
    return (ranking.worst(ranking.mistakes(pairs, shares, rows)) for rows in predictions)


def excerpts(corpus: Corpus, wanted: pa.Table) -> list[str | None]:
    """For each id and label, the start of its text. None if they do not tell which text it is."""
    rows = partial(_excerpts, pc.unique(wanted["id"]))
    found = corpus.docs.aggregate(rows, _ends)
    texts = {
        (row["id"], row["label"]): row["first"]
        for row in (found.to_pylist() if found else [])
        if row["first"] == row["last"]
    }
    return [texts.get((row["id"], row["label"])) for row in wanted.to_pylist()]


def _excerpts(ids: pa.Array, tables: Tables) -> Tables:
    for docs in map(usable, tables):
        if len(docs := docs.filter(pc.is_in(docs["id"], ids))):
            text = copies.excerpts(copies.plain_text(docs), quote=True)
            label = copies.one_label(docs["label"])
            yield pa.table(
                {"id": as_array(docs["id"]), "label": label, "first": text, "last": text}
            )


def _ends(rows: pa.Table) -> pa.Table:
    """A user's ids need not be distinct. Of the texts that share one, two show if they differ."""
    ends = rows.group_by(["id", "label"]).aggregate([("first", "min"), ("last", "max")])
    return ends.select(["id", "label", "first_min", "last_max"]).rename_columns(rows.column_names)


def separating_terms(
    buckets: TermBuckets, audited: AuditedTerms, pairs: Sequence[Pair]
) -> dict[Pair, list[str]]:
    """For each pair, both ways round, the terms that speak for its first class."""
    both = list(dict.fromkeys([*pairs, *((second, first) for first, second in pairs)]))
    sides = np.array([[audited.plan.classes.index(label) for label in pair] for pair in both])
    add = partial(top_terms, ranking.TERMS, by="side")
    top = buckets.tables.aggregate(partial(_separating, audited, sides), add)
    terms: dict[Pair, list[str]] = defaultdict(list)
    for row in top.to_pylist() if top else []:
        terms[both[row["side"]]].append(row["term"])
    return terms


def _separating(audited: AuditedTerms, sides: Ints, buckets: Tables) -> Tables:
    for names, counts in audited.counts(buckets):
        yield ranking.separating(sides, names, counts)
