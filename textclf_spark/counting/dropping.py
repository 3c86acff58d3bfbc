"""Leave the terms of `features.drop` out of the buckets."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.corpus.documents import Corpus
from textclf_spark.counting.buckets import TermBuckets
from textclf_spark.engine.dataset import Tables
from textclf_spark.features.analyser import Analyser
from textclf_spark.features.marks import column_mark, prefix

_MARK_END = column_mark("")[-1]


def pattern(analyser: Analyser, entry: str) -> str:
    """Matches terms that hold the entry, as the audit prints it or as a text would be read."""
    column, end, typed = entry.rpartition(_MARK_END)
    forms = {typed}
    if prefix("") not in entry:
        words, ids, _ = analyser.words(pa.array([typed], pa.large_string()))
        forms.add(" ".join(words.take(ids).to_pylist()) or typed)
    start = f"^{re.escape(column + end)}(?:.* )?" if end else f"(?:^|[ {_MARK_END}])"
    return f"{start}(?:{'|'.join(map(re.escape, sorted(forms)))})(?: |$)"


def without(buckets: TermBuckets, patterns: Iterable[str]) -> TermBuckets:
    return replace(buckets, parcels=buckets.parcels.map(partial(_kept, "|".join(patterns))))


def unmatched(corpus: Corpus, buckets: TermBuckets, patterns: Mapping[str, str]) -> list[str]:
    """The entries that drop nothing, which are probably mistyped."""
    matched = buckets.parcels.total(partial(_matched, patterns), _distinct, corpus.scratch("drop"))
    used = set(matched["entry"].to_pylist() if matched else [])
    return [entry for entry in patterns if entry not in used]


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
