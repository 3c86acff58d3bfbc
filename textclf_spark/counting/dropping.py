"""Leave the terms of `features.drop` out of the buckets."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.context import RunContext
from textclf_spark.counting.buckets import TermBuckets
from textclf_spark.counting.term_counting import CountedCorpus
from textclf_spark.engine.partitioning import Tables
from textclf_spark.errors import listed
from textclf_spark.features.analyser import Analyser
from textclf_spark.features.marks import column_mark, prefix

_MARK_END = column_mark("")[-1]


def pattern(analyser: Analyser, entry: str) -> str:
    """Matches terms that hold the entry, as the audit prints it or as a text would be read."""
    column, end, typed = entry.rpartition(_MARK_END)
    forms = {typed}
    if prefix("") not in entry:
        words, ids, _ = analyser.tokenize(pa.array([typed], pa.large_string()))
        forms.add(" ".join(words.take(ids).to_pylist()) or typed)
    start = f"^{re.escape(column + end)}(?:.* )?" if end else f"(?:^|[ {_MARK_END}])"
    return f"{start}(?:{'|'.join(map(re.escape, sorted(forms)))})(?: |$)"


def drop_terms(
    context: RunContext, counted: CountedCorpus, entries: Sequence[str], *, check: bool = True
) -> TermBuckets:
    """Return the counts without the terms of `features.drop`. `check` warns of unused entries.

    Terms go only after counting, so that a store's counts stay valid when the setting changes.
    """
    if not entries:
        return counted.buckets
    tables = counted.buckets.tables
    patterns = {entry: pattern(counted.analyser, entry) for entry in entries}
    if check:
        matched = tables.aggregate(partial(_matched, patterns), _distinct)
        used = set(matched["entry"].to_pylist() if matched else [])
        if unused := [entry for entry in patterns if entry not in used]:
            context.log.warn(f"features.drop has entries that match no term: {listed(unused, 8)}.")
    remaining = tables.map_partitions(partial(_kept, "|".join(patterns.values())))
    return replace(counted.buckets, tables=remaining)


def _holds(terms: pa.ChunkedArray, words: str) -> pa.ChunkedArray:
    return pc.match_substring_regex(terms, words)


def _kept(words: str, buckets: Tables) -> Tables:
    return filter(len, (table.filter(pc.invert(_holds(table["term"], words))) for table in buckets))


def _matched(patterns: Mapping[str, str], buckets: Tables) -> Tables:
    left = dict(patterns)
    for terms in (table["term"] for table in buckets):
        terms = terms.filter(_holds(terms, "|".join(left.values())))
        found = [entry for entry, words in left.items() if pc.any(_holds(terms, words)).as_py()]
        left = {entry: words for entry, words in left.items() if entry not in found}
        yield pa.table({"entry": pa.array(found, pa.string())})


def _distinct(rows: pa.Table) -> pa.Table:
    return pa.table({"entry": pc.unique(rows["entry"])})
