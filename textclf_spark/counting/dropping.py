"""Leave terms out of the buckets: those of `features.drop`, or character n-grams."""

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
from textclf_spark.features.marks import CHARACTERS, column_mark, prefix

_MARK_END = column_mark("")[-1]


def _entry_regex(analyser: Analyser, entry: str) -> str:
    """Return a regex for terms that contain the entry, either as typed or as tokenised."""
    column, mark_end, typed = entry.rpartition(_MARK_END)
    forms = {typed}
    if prefix("") not in entry:
        words, ids, _ = analyser.tokenize(pa.array([typed], pa.large_string()))
        forms.add(" ".join(words.take(ids).to_pylist()) or typed)
    start = f"^{re.escape(column + mark_end)}(?:.* )?" if mark_end else f"(?:^|[ {_MARK_END}])"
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
    patterns = {entry: _entry_regex(counted.analyser, entry) for entry in entries}
    if check:
        matched = tables.aggregate(partial(_matching_entries, patterns), _distinct)
        used = set(matched["entry"].to_pylist() if matched else [])
        if unused := [entry for entry in patterns if entry not in used]:
            context.log.warn(f"features.drop has entries that match no term: {listed(unused, 8)}.")
    remaining = tables.map_partitions(partial(_drop_matches, "|".join(patterns.values())))
    return replace(counted.buckets, tables=remaining)


def drop_character_ngrams(buckets: TermBuckets) -> TermBuckets:
    remaining = buckets.tables.map_partitions(partial(_drop_matches, CHARACTERS))
    return replace(buckets, tables=remaining)


def _drop_matches(regex: str, buckets: Tables) -> Tables:
    for table in buckets:
        if len(rest := table.filter(pc.invert(pc.match_substring_regex(table["term"], regex)))):
            yield rest


def _matching_entries(patterns: Mapping[str, str], buckets: Tables) -> Tables:
    """Yield the entries that match a term, each only for the first bucket where it does."""
    unmatched = dict(patterns)
    for terms in (table["term"] for table in buckets):
        terms = terms.filter(pc.match_substring_regex(terms, "|".join(unmatched.values())))
        hits = {entry: pc.match_substring_regex(terms, regex) for entry, regex in unmatched.items()}
        matched = [entry for entry in hits if pc.any(hits[entry]).as_py()]
        unmatched = {entry: regex for entry, regex in unmatched.items() if entry not in matched}
        yield pa.table({"entry": pa.array(matched, pa.string())})


def _distinct(rows: pa.Table) -> pa.Table:
    return pa.table({"entry": pc.unique(rows["entry"])})
