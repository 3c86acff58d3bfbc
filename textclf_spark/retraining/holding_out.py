"""Draw bounded samples of documents for the gate, and keep them out of a model's training."""

from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.core.arrays import Bools
from textclf_spark.core.sampling import bottom_k
from textclf_spark.corpus import label_counts
from textclf_spark.corpus.documents import TEXT_PREFIXES, Corpus, usable
from textclf_spark.corpus.fold_plan import FoldPlan
from textclf_spark.engine.base import Broadcast
from textclf_spark.engine.dataset import Dataset
from textclf_spark.engine.partitioning import Tables
from textclf_spark.retraining import stored_rows

_SAMPLE_BYTES = 32 << 20


def sample_part(corpus: Corpus, plan: FoldPlan, part: int, max_size: int) -> pa.Table | None:
    """Return a part's documents in random order, or a sample of them that fits the driver."""
    size = fitting_size(max_size, corpus.docs.nbytes / (plan.size + plan.test_size))
    docs = corpus.docs.map_partitions(partial(_inside_part, plan, part))
    return sample(docs, size, plan.layout.size([part]))


def fitting_size(max_size: int, bytes_each: float) -> int:
    """Return `max_size`, or less if that many documents would be too much for the driver."""
    return max(1, min(max_size, int(_SAMPLE_BYTES / bytes_each)))


def sample(docs: Dataset, size: int, population: int) -> pa.Table | None:
    """Return the `size` documents with the lowest hashes, out of about `population`."""
    rate = (1.2 * size + 20) / max(population, 1)  # a surplus, which bottom_k trims
    drawn = docs.aggregate(partial(_draw_documents, rate), partial(bottom_k, size, ["draw", "id"]))
    return drawn and drawn.drop_columns("draw")


def have_copies(docs: pa.Table, corpus: Corpus, plan: FoldPlan, part: int) -> Bools:
    """Return which of a few documents have a copy in `corpus`, outside `part`."""
    others = corpus.docs.without_bulky_columns().map_partitions(partial(_outside_part, plan, part))
    match = partial(_matching_fingerprints, corpus.engine.broadcast([docs.select(["fingerprint"])]))
    copies = pa.concat_tables(others.map_partitions(match).collect())
    return np.isin(docs["fingerprint"], copies["fingerprint"])


def drop_part(corpus: Corpus, plan: FoldPlan, part: int, columns: pa.Schema) -> Corpus:
    """Return the documents outside one part of the plan, as they would be read from a store."""
    others = corpus.docs.map_partitions(partial(_outside_part, plan, part))
    return stored_rows.as_corpus(others, columns)


def without_copies(corpus: Corpus, docs: pa.Table) -> Corpus:
    """Return the corpus without a few documents, or any copy of them."""
    unwanted = corpus.engine.broadcast([docs.select(["fingerprint"])])
    rest = corpus.docs.map_partitions(partial(_other_fingerprints, unwanted))
    return replace(corpus, docs=rest.checkpoint(TEXT_PREFIXES))


def _draw_documents(rate: float, tables: Tables) -> Tables:
    for docs in tables:
        draw = label_counts.text_hash(docs)
        if (chosen := draw <= rate * 2.0**64).any():
            yield docs.append_column("draw", pa.array(draw)).filter(chosen)


def _inside_part(plan: FoldPlan, part: int, tables: Tables) -> Tables:
    for docs in map(usable, tables):
        yield docs.filter(plan.parts(docs)[0] == part)


def _outside_part(plan: FoldPlan, part: int, tables: Tables) -> Tables:
    for docs in map(usable, tables):
        yield docs.filter(plan.parts(docs)[0] != part)


def _other_fingerprints(unwanted: Broadcast, tables: Tables) -> Tables:
    fingerprints = unwanted.tables()[0]["fingerprint"].unique()
    for docs in tables:
        if len(rest := docs.filter(pc.invert(pc.is_in(docs["fingerprint"], fingerprints)))):
            yield rest


def _matching_fingerprints(wanted: Broadcast, tables: Tables) -> Tables:
    sought = wanted.tables()[0]["fingerprint"].unique()
    seen = np.zeros(len(sought), bool)
    for rows in tables:
        seen[pc.index_in(rows["fingerprint"], sought).drop_null().to_numpy()] = True
    yield pa.table({"fingerprint": sought.filter(pa.array(seen))})
