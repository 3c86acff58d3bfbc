"""The steps of `filter`, once the input is scored: find the cut, describe it, and write back."""

from __future__ import annotations

import math
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from textclf_spark.context import RunContext
from textclf_spark.engine.dataset import Checkpoint, Dataset
from textclf_spark.features.analyser import Analyser
from textclf_spark.filtering import description
from textclf_spark.filtering.cut import Cut
from textclf_spark.rewriting.shards import Positions, ShardedCorpus
from textclf_spark.rewriting.writing import write_back

_SCORES = pa.schema(
    {"id": pa.string(), "file": pa.string(), "row": pa.int64()}
    | {"margin": pa.float64(), "probability": pa.float64(), "kept": pa.bool_()}
)


class Request(NamedTuple):
    """What the user asked for. Exactly one of `top` and `min_probability` is set."""

    label: str
    top: float | None
    min_probability: float | None
    score_column: str | None


def find_cut(
    context: RunContext, sharded: ShardedCorpus, request: Request, n_documents: int
) -> Cut:
    if request.top is None:
        assert request.min_probability is not None
        return Cut.at_probability(request.min_probability)
    # In decimal, since 0.35 * 10 is under 3.5 in binary.
    count = math.floor(Fraction(str(request.top)) * n_documents + Fraction(1, 2))
    with context.step("cut", "Finding the cut"):
        rows = sharded.numbered(sharded.corpus.without_text())
        return Cut.after_best(count, rows, sharded.corpus.docs.num_rows)


def write_rows(context: RunContext, sharded: ShardedCorpus, cut: Cut, dropped: bool) -> None:
    """Write the kept rows, the dropped ones if asked, and the table `scores`."""
    docs = sharded.corpus.docs
    with context.step("write", "Writing the kept rows"):
        write_back(context, sharded, _marked(sharded, cut, docs), dropped)
        to_rows = partial(map, partial(_score_rows, sharded.positions))
        rows = _marked(sharded, cut, docs.without_bulky_columns()).map_partitions(to_rows)
        context.engine.write_table(rows, _SCORES, context.results / "scores")


def describe_cut(
    context: RunContext, sharded: ShardedCorpus, cut: Cut, analyser: Analyser, quote: bool
) -> dict[str, Any]:
    """Write the tables that show what the cut selects, and return its figures for the manifest."""
    with context.step("describe", "Comparing the kept documents with the dropped"):
        scores = _marked(sharded, cut, sharded.corpus.without_text())
        kept, dropped = description.measure_sides(scores)
        docs = _marked(sharded, cut, sharded.corpus.docs)
        sample = description.draw_sample(docs, cut, kept, dropped)
        sides = description.random_sides(sample)
        examples = sharded.positions.locate(description.examples(sample, quote))
        tables = {
            "score_distribution": description.distribution(scores, sample, kept, dropped),
            "examples": examples.select(["group", *_SCORES.names, "text"]),
            "separating_terms": description.separating_terms(*sides, analyser),
        }
        for name, table in tables.items():
            (context.results / name).write_table(table)
    lengths = [round(np.median(side["characters"].to_numpy())) if side else None for side in sides]
    return {
        "ranked_by": cut.column,
        "files": len(sharded.shards),
        "kept": kept.documents,
        "dropped": dropped.documents,
        "lowest_kept": kept.low,
        "highest_dropped": dropped.high,
        "kept_characters": lengths[0],
        "dropped_characters": lengths[1],
    }


def _marked(sharded: ShardedCorpus, cut: Cut, docs: Checkpoint) -> Dataset:
    """Return a view of the corpus with the columns `position`, `score` and `kept`."""
    return sharded.numbered(docs).map_partitions(partial(map, partial(_mark, cut)))


def _mark(cut: Cut, docs: pa.Table) -> pa.Table:
    docs = docs.append_column("score", docs[cut.column])
    return docs.append_column("kept", pa.array(cut.keeps(docs), pa.bool_()))


def _score_rows(positions: Positions, docs: pa.Table) -> pa.Table:
    return positions.locate(docs).select(_SCORES.names)
