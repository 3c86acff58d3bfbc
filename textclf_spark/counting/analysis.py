"""The corpus as terms. Kept, it serves counting and then vectorising, so text is analysed once."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from textclf_spark.core import arrays
from textclf_spark.core.arrays import Ints
from textclf_spark.core.hashing import short_hashes
from textclf_spark.corpus.documents import Corpus, texts, usable
from textclf_spark.corpus.fold_plan import TEST, FoldPlan
from textclf_spark.engine.dataset import Dataset, Tables
from textclf_spark.engine.scratch_files import Shelf, decode, encode, text_names
from textclf_spark.features.analyser import Analyser
from textclf_spark.features.ngrams import Postings
from textclf_spark.model import rule_outputs
from textclf_spark.model.grid import Candidate

# A batch is one row of lists. As a shelf sets text apart, the hashes and df can be read alone.
_NUMBERS = "df", "text_documents", "text_counts"


def for_contest(corpus: Corpus, analyser: Analyser, grid: Sequence[Candidate]) -> Dataset:
    return corpus.docs.map(partial(_analyse, analyser, grid)).keep(corpus.scratch("terms"))


def for_counting(corpus: Corpus, plan: FoldPlan, analyser: Analyser) -> Dataset:
    """Only the training documents, and not kept."""
    return corpus.docs.map(partial(_training, plan)).map(partial(_analyse, analyser, ()))


def opened(analysed: Tables) -> Iterator[tuple[pa.Table, Postings, Ints]]:
    """Each batch's documents without their text, its terms, and their `short_hashes`."""
    for row in analysed:
        docs, terms = decode(row["text_docs"][0].as_buffer()), row["text_terms"][0].values
        numbers = (arrays.flat(row[name]).astype(np.int32) for name in _NUMBERS)
        yield docs, Postings(terms, *numbers), arrays.flat(row["hashes"])


def hashed(analysed: Shelf) -> Iterator[tuple[Ints, Ints]]:
    """The hashes and df of each batch's terms. Nothing else is read."""
    for row in replace(analysed, with_text=False).read():
        yield arrays.flat(row["hashes"]), arrays.flat(row["df"])


def _training(plan: FoldPlan, tables: Tables) -> Tables:
    for docs in map(usable, tables):
        training = plan.parts(docs)[0] != TEST
        yield docs if training.all() else docs.filter(training)


def _analyse(analyser: Analyser, grid: Sequence[Candidate], tables: Tables) -> Tables:
    for docs in filter(len, map(usable, tables)):
        terms, *numbers = analyser.postings(texts(docs))
        rest = docs.drop_columns(text_names(docs))
        for name, column in rule_outputs.read(grid, analyser, texts(docs)).items():
            rest = rest.append_column(name, pa.array(column))
        found = {"hashes": short_hashes(terms), "text_terms": terms}
        found |= zip(_NUMBERS, map(arrays.narrow, numbers), strict=True)
        row = {name: pa.LargeListArray.from_arrays([0, len(v)], v) for name, v in found.items()}
        yield pa.table(
            {**row, "text_docs": pa.array([encode(rest).to_pybytes()], pa.large_binary())}
        )
