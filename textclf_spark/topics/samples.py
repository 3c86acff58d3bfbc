"""A bounded sample of each training set's texts, from one pass."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.corpus import label_counts
from textclf_spark.corpus.documents import Corpus, texts, usable
from textclf_spark.corpus.fold_plan import FoldPlan
from textclf_spark.engine.dataset import Tables, text_names

_LONGEST = 5_000  # characters of each text, so that the sample is bounded in bytes too


def sample_trainings(
    corpus: Corpus, plan: FoldPlan, trainings: Sequence[Sequence[int]], size: int
) -> Iterator[list[pa.ChunkedArray]]:
    """For each set of parts, the columns of its `size` documents with the lowest hashes."""
    marked, lowest = partial(_marked, plan, trainings), partial(_lowest, len(trainings), size)
    sample = corpus.docs.total(marked, lowest, corpus.scratch("topics"))
    assert sample is not None, "a plan has training documents"
    for number in range(len(trainings)):
        yield texts(sample.filter(sample[f"in_{number}"]).slice(0, size))


def _marked(plan: FoldPlan, trainings: Sequence[Sequence[int]], tables: Tables) -> Tables:
    for docs in filter(len, map(usable, tables)):
        parts = plan.parts(docs)
        members = {f"in_{i}": np.isin(parts, own).any(axis=0) for i, own in enumerate(trainings)}
        cut = {name: pc.utf8_slice_codeunits(docs[name], 0, _LONGEST) for name in text_names(docs)}
        yield pa.table({"draw": label_counts.draw(docs), **members, **cut})


def _lowest(trainings: int, size: int, docs: pa.Table) -> pa.Table:
    docs = docs.sort_by([(name, "ascending") for name in ("draw", *text_names(docs))])
    members = np.array([docs[f"in_{number}"].to_numpy() for number in range(trainings)])
    return docs.filter((members & (members.cumsum(axis=1) <= size)).any(axis=0))
