"""Warn of ids that several rows share, and of line breaks that are written out as text."""

from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.core.arrays import as_array
from textclf_spark.core.hashing import hash_strings
from textclf_spark.engine.dataset import Checkpoint
from textclf_spark.errors import listed

_CHECKED_IDS = 1_000_000
_SAMPLED_TEXTS = 1_000
_DEFAULT_ID = "^[0-9a-f]{16}$"


def describe_duplicate_ids(docs: Checkpoint, has_ids: bool | None) -> str | None:
    """Describe any repeated ids. In a large corpus a sample of the ids is checked, in every row.

    Copies of a text share their default id, so unless `has_ids`, such ids are not looked at.
    """
    if has_ids is False:
        return None
    step = docs.num_rows // _CHECKED_IDS + 1
    summarise = partial(map, partial(_sample_ids, step, bool(has_ids)))
    counts = docs.without_bulky_columns().on_driver_if_small().aggregate(summarise, _count_ids)
    if counts is None or not len(repeated := counts.filter(pc.greater(counts["rows"], 1))):
        return None
    examples = listed(repeated["id"].take(pc.sort_indices(repeated["id"])[:3]).to_pylist())
    return (
        f"{'About ' if step > 1 else ''}{len(repeated) * step:,} duplicate ids, such as "
        f"{examples}, each name several rows, so a join by id is ambiguous. Remove the repeated "
        "rows, or set input.id to a column that is unique."
    )


def _sample_ids(step: int, has_ids: bool, docs: pa.Table) -> pa.Table:
    ids = as_array(docs["id"]).drop_null()
    ids = ids.filter(pc.not_equal(ids, ""))
    if step > 1:
        ids = ids.filter(pa.array(hash_strings(ids) % np.uint64(step) == 0))
    if not has_ids:
        ids = ids.filter(pc.invert(pc.match_substring_regex(ids, _DEFAULT_ID)))
    return pa.table({"id": ids, "rows": np.ones(len(ids), np.int64)})


def _count_ids(ids: pa.Table) -> pa.Table:
    sums = ids.group_by("id", use_threads=False).aggregate([("rows", "sum")])
    return pa.table({"id": sums["id"], "rows": sums["rows_sum"]})


def describe_escaped_line_breaks(docs: Checkpoint) -> str | None:
    """Describe written line breaks, if many of the first texts have those and no real ones."""
    if (first := next(filter(len, docs.collect()), None)) is None:
        return None
    first = first.slice(0, _SAMPLED_TEXTS)
    is_escaped = np.zeros(len(first), bool)
    for name in (name for name in first.column_names if name.startswith("text_")):
        texts = first[name].fill_null("")
        written, real = pc.match_substring(texts, "\\n"), pc.match_substring(texts, "\n")
        is_escaped |= np.asarray(pc.and_not(written, real))
    if is_escaped.sum() < max(3, len(first) // 20):
        return None
    return (
        f"{is_escaped.sum():,} of the first {len(first):,} texts have \\n written out, which puts "
        'an "n" before the next word. If it stands for a line break, set input.unescape = true.'
    )
