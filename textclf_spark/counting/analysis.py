"""Turn the corpus into postings, which counting and vectorising share to analyse text once."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from textclf_spark.context import RunContext
from textclf_spark.core import arrays
from textclf_spark.core.arrays import Ints
from textclf_spark.core.hashing import short_hashes
from textclf_spark.corpus.documents import Corpus, text_names, texts, usable
from textclf_spark.corpus.fold_plan import TEST, FoldPlan
from textclf_spark.engine import ipc
from textclf_spark.engine.checkpoint_files import CheckpointReader
from textclf_spark.engine.dataset import Checkpoint, Dataset
from textclf_spark.engine.partitioning import Tables
from textclf_spark.features.analyser import Analyser
from textclf_spark.features.ngrams import Postings

# An analysed table is one row of lists. Bulky columns start with text_, so readers can skip them.
_POSTINGS_COLUMNS = "df", "text_documents", "text_counts"
ExtraColumns = Callable[[Sequence[pa.Array]], Mapping[str, Any]]
"""A function that computes columns, such as rule outputs, from texts before they are dropped."""


def analyse_all(
    context: RunContext, corpus: Corpus, analyser: Analyser, extra_columns: ExtraColumns
) -> Checkpoint:
    """Analyse every document now, for counting and then for vectorising."""
    with context.step("count", "Finding terms"):
        analysed = corpus.docs.map_partitions(partial(_analyse, analyser, extra_columns))
        return analysed.checkpoint(bulky=("text_",))


def analyse_training(corpus: Corpus, plan: FoldPlan, analyser: Analyser) -> Dataset:
    """Analyse the training documents lazily, for a single pass that only counts."""
    training = corpus.docs.map_partitions(partial(_keep_training, plan))
    return training.map_partitions(partial(_analyse, analyser, None))


def read_postings(analysed: Tables) -> Iterator[tuple[pa.Table, Postings, Ints]]:
    """Yield each analysed table's documents (without text), postings and term hashes."""
    for row in analysed:
        docs, terms = ipc.decode(row["text_docs"][0].as_buffer()), row["text_terms"][0].values
        postings = (arrays.flat_values(row[name]).astype(np.int32) for name in _POSTINGS_COLUMNS)
        yield docs, Postings(terms, *postings), arrays.flat_values(row["hashes"])


def read_hashes_and_df(analysed: CheckpointReader) -> Iterator[tuple[Ints, Ints]]:
    """Yield the hashes and df of each analysed table's terms, reading nothing else."""
    for row in analysed.without_bulky_columns().read():
        yield arrays.flat_values(row["hashes"]), arrays.flat_values(row["df"])


def _keep_training(plan: FoldPlan, tables: Tables) -> Tables:
    for docs in map(usable, tables):
        training = plan.parts(docs)[0] != TEST
        yield docs if training.all() else docs.filter(training)


def _analyse(analyser: Analyser, extra_columns: ExtraColumns | None, tables: Tables) -> Tables:
    for docs in filter(len, map(usable, tables)):
        terms, *postings = analyser.postings(texts(docs))
        metadata = docs.drop_columns(text_names(docs))
        for name, column in (extra_columns(texts(docs)) if extra_columns else {}).items():
            metadata = metadata.append_column(name, pa.array(column))
        lists = {"hashes": short_hashes(terms), "text_terms": terms}
        lists |= zip(_POSTINGS_COLUMNS, map(arrays.downcast, postings), strict=True)
        row = {name: pa.LargeListArray.from_arrays([0, len(v)], v) for name, v in lists.items()}
        encoded = pa.array([ipc.encode(metadata).to_pybytes()], pa.large_binary())
        yield pa.table({**row, "text_docs": encoded})
