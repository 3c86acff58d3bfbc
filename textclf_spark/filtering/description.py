"""What a cut selects: the distribution of scores, examples, and the terms that set each side apart.

The functions here take the scored documents, with the columns `score` and `kept`.
"""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.auditing.duplicates.copies import normalised_text
from textclf_spark.auditing.excerpts import LONG, excerpts
from textclf_spark.core.arrays import Floats, as_array, ratio
from textclf_spark.core.buffers import sizes_of
from textclf_spark.core.hashing import mix
from textclf_spark.core.tables import sum_by_key
from textclf_spark.corpus.documents import text_names, texts, usable
from textclf_spark.engine.dataset import Dataset
from textclf_spark.features.analyser import Analyser, split_batches
from textclf_spark.filtering.cut import Cut
from textclf_spark.selection.term_scores import ContingencyTable, chi2

SAMPLE_SIZE, SAMPLED_CHARACTERS = 2_000, 10_000  # Documents from each side, and how much of each.
_EXAMPLES, _TERMS, _BINS = 5, 50, 50
_SAMPLE_COLUMNS = ["id", "position", "draw", "margin", "probability", "score", "kept"]


class Side(NamedTuple):
    """The documents on one side of the cut, and the range of their scores."""

    documents: int = 0
    low: float | None = None
    high: float | None = None


def measure_sides(docs: Dataset) -> tuple[Side, Side]:
    """Return the kept side, and the dropped one."""
    totals = docs.aggregate(partial(map, _as_sides), _merge_sides)
    sides = {row.pop("kept"): Side(**row) for row in totals.to_pylist()} if totals else {}
    return sides.get(True, Side()), sides.get(False, Side())


def _as_sides(docs: pa.Table) -> pa.Table:
    docs = usable(docs)
    columns = docs["kept"], np.ones(len(docs), np.int64), docs["score"], docs["score"]
    return _merge_sides(pa.table(list(columns), names=["kept", *Side._fields]))


def _merge_sides(sides: pa.Table) -> pa.Table:
    totals = [("documents", "sum"), ("low", "min"), ("high", "max")]
    merged = sides.group_by("kept", use_threads=False).aggregate(totals)
    names = ["kept", *(f"{name}_{function}" for name, function in totals)]
    return merged.select(names).rename_columns(sides.column_names)


def draw_sample(docs: Dataset, cut: Cut, kept: Side, dropped: Side) -> pa.Table:
    """Return, best first, the ends of each side and a random sample of it, marked `is_random`."""
    rates = [min(SAMPLE_SIZE / max(side.documents, 1), 1) for side in (kept, dropped)]
    sample = docs.aggregate(partial(map, partial(_sample, cut, rates)), partial(_thin, cut))
    assert sample is not None
    return sample


def _sample(cut: Cut, rates: list[float], docs: pa.Table) -> pa.Table:
    docs = usable(docs.select([*_SAMPLE_COLUMNS, "skip", *text_names(docs)]))
    uniform = mix(docs["position"].to_numpy().astype(np.uint64) + np.uint64(1)) / 2.0**64
    is_random = uniform <= np.where(docs["kept"].to_numpy(), *rates)
    docs = _thin(cut, docs.append_column("is_random", pa.array(is_random, pa.bool_())))
    lengths = [pc.utf8_length(docs[name]).fill_null(0).to_numpy() for name in text_names(docs)]
    for name in text_names(docs):
        start = pc.utf8_slice_codeunits(docs[name], 0, SAMPLED_CHARACTERS)
        docs = docs.set_column(docs.column_names.index(name), name, start)
    return docs.append_column("characters", pa.array(np.sum(lengths, axis=0, dtype=np.int64)))


def _thin(cut: Cut, docs: pa.Table) -> pa.Table:
    order, wanted = np.argsort(cut.keys(docs)), docs["is_random"].to_numpy().astype(bool)
    for ranks in _example_ranks(docs).values():
        wanted[order[ranks]] = True
    return docs.take(order[wanted[order]])


def _example_ranks(docs: pa.Table) -> dict[str, slice]:
    """Return which ranks make each group of examples. No document is in two groups."""
    n_kept, size = int(docs["kept"].to_numpy().sum()), len(docs)
    above, below = max(n_kept - _EXAMPLES, 0), min(n_kept + _EXAMPLES, size)
    return {
        "highest": slice(0, min(_EXAMPLES, above)),
        "just_kept": slice(above, n_kept),
        "just_dropped": slice(n_kept, below),
        "lowest": slice(max(size - _EXAMPLES, below), size),
    }


def examples(sample: pa.Table, quote: bool) -> pa.Table:
    """Return the highest and lowest documents, and those next to the cut. `quote` adds texts."""
    groups = {name: sample[ranks] for name, ranks in _example_ranks(sample).items()}
    rows = pa.concat_tables(groups.values())
    names = pa.array([name for name, docs in groups.items() for _ in range(len(docs))], pa.string())
    text = excerpts(rows, normalised_text(rows), LONG, quote)
    rows = rows.select(_SAMPLE_COLUMNS).append_column("group", names)
    return rows.append_column("text", text)


def random_sides(sample: pa.Table) -> tuple[pa.Table, pa.Table]:
    """Return the random sample of kept documents, and that of dropped ones."""
    sample = sample.filter(sample["is_random"])
    return sample.filter(sample["kept"]), sample.filter(pc.invert(sample["kept"]))


def separating_terms(kept: pa.Table, dropped: pa.Table, analyser: Analyser) -> pa.Table:
    """Return the terms that most favour each side, by chi-squared over the two samples."""
    counts = [pa.schema({"term": pa.string(), "kept": pa.int64(), "all": pa.int64()}).empty_table()]
    for docs in (kept, dropped) if len(kept) and len(dropped) else ():
        for batch in split_batches(texts(docs)):
            terms, occurrences = analyser.analyse(batch)
            df = sizes_of(occurrences.indptr).astype(np.int64)
            counts.append(pa.table([terms, df * (docs is kept), df], schema=counts[0].schema))
    sums = pa.concat_tables(counts).group_by("term").aggregate([("kept", "sum"), ("all", "sum")])
    sums = sums.filter(pc.greater(sums["all_sum"], 1))
    in_kept, df = (sums[name].to_numpy().astype(float) for name in ("kept_sum", "all_sum"))
    size = len(kept) + len(dropped)
    cells = ContingencyTable.from_margins(in_kept, df, np.array(float(len(kept))), size)
    scored = pa.table(
        {
            "term": as_array(sums["term"]),
            "side": pa.array(["dropped", "kept"]).take(cells.favours.astype(np.int8)),
            "chi2": chi2(cells),
            "kept_share": ratio(cells.a, len(kept)),
            "dropped_share": ratio(cells.c, len(dropped)),
        }
    ).filter(pc.field("chi2") > 0)
    best = (scored.filter(pc.field("side") == side) for side in ("kept", "dropped"))
    order = [("chi2", "descending"), ("term", "ascending")]
    return pa.concat_tables(terms.take(pc.sort_indices(terms, order)[:_TERMS]) for terms in best)


def distribution(docs: Dataset, sample: pa.Table, kept: Side, dropped: Side) -> pa.Table:
    """Count all documents in bins of their score. The two outer bins take in the tails."""
    ends = [end for side in (kept, dropped) for end in side[1:] if end is not None]
    at_cut = max(ends) if kept.low is None else kept.low
    low, high = np.quantile(sample["score"].to_numpy(), [0.01, 0.99], method="nearest")
    width = (max(high, at_cut) - min(low, at_cut)) / _BINS or 1
    inner = at_cut + width * np.arange(-_BINS, _BINS + 1)
    inner = inner[((inner > low) & (inner < high)) | (inner == at_cut)]
    edges = np.concatenate([[min(ends)], inner[inner > min(ends)], [max(ends)]])
    counts = docs.aggregate(partial(map, partial(_count_by_bin, edges)), sum_by_key)
    assert counts is not None
    by_side = np.zeros((2, len(edges) - 1), np.int64)
    by_side[counts["kept"].to_numpy().astype(int), counts["bin"].to_numpy()] = counts["documents"]
    return pa.table(
        {"low": edges[:-1], "high": edges[1:], "kept": by_side[1], "dropped": by_side[0]}
    )


def _count_by_bin(edges: Floats, docs: pa.Table) -> pa.Table:
    docs = usable(docs)
    bins = np.searchsorted(edges[1:-1], docs["score"].to_numpy(), "right")
    ones = np.ones(len(docs), np.int64)
    return sum_by_key(pa.table({"bin": bins, "kept": docs["kept"], "documents": ones}))
