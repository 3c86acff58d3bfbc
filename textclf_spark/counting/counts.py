"""counts[term, class, part] -> (tf, df): the one table that everything count-based comes from.

Each count is stored as the complex number tf + df*i. The two then share one sparsity pattern and
one matrix product, and doubles hold whole numbers exactly up to 2**53.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy import sparse

from textclf_spark.core import arrays
from textclf_spark.core.arrays import Floats, Ints
from textclf_spark.core.buffers import factorize, offsets_of
from textclf_spark.core.hashing import hash_strings
from textclf_spark.features.analyser import TermMatrix, ngram_length

# Up to so many, most terms occur in most classes, and a dense product is the faster.
_FEW_CLASSES = 3


@dataclass(frozen=True)
class Counts:
    terms: pa.Array
    sums: sparse.csr_array
    """(terms, cells). `CellLayout` says which class and part a cell is."""

    @classmethod
    def of(cls, found: TermMatrix, cells: sparse.csr_array) -> Counts:
        """Count a batch. `cells` is (documents, cells), with a one where a document belongs."""
        # Both sums of a batch fit one integer, and its product is twice as fast.
        packed = arrays.with_values(found.counts, found.counts.data + np.int64(1 << 32)) @ cells
        tf_and_df = packed.data.astype("<i8", copy=False).view("<u4").astype(float)
        counts = cls(found.terms, arrays.with_values(packed, tf_and_df.view(np.complex128)))
        counted = np.diff(packed.indptr) > 0
        return counts if counted.all() else counts.take(np.flatnonzero(counted))

    @classmethod
    def stack(cls, parts: Sequence[Counts]) -> Counts:
        """One after the other. A term may then have several rows, until `merged`."""
        if len(parts) == 1:
            return parts[0]
        terms = pa.concat_arrays([part.terms for part in parts])
        return cls(terms, sparse.csr_array(sparse.vstack([part.sums for part in parts], "csr")))

    @cached_property
    def lengths(self) -> Ints:
        return ngram_length(self.terms)

    def merged(self, weights: Floats | None = None, least: float = 0) -> Counts:
        """With the rows of each term summed.

        Given a weight for each cell, it leaves out the terms whose weighted df is under `least`.
        """
        terms, term = factorize(self.terms)
        rows = np.arange(len(self))
        if weights is not None:
            df = arrays.with_values(self.sums, self.sums.data.imag.copy()) @ weights
            common = np.bincount(term, df) >= least
            rows = np.flatnonzero(common.take(term))
            terms, term = terms.filter(pa.array(common)), common.cumsum().take(term.take(rows)) - 1
        return Counts(terms, arrays.indicator(term, rows, (len(terms), len(self))) @ self.sums)

    def buckets(self, count: int) -> Ints:
        """Each term's bucket, by a hash that is the same on every machine."""
        return (hash_strings(self.terms) % np.uint64(count)).astype(np.min_scalar_type(count))

    def by_bucket(self, count: int) -> Iterator[tuple[int, pa.Table]]:
        """The rows of each bucket that has any, as `to_table` gives them."""
        buckets = self.buckets(count)
        table = self.to_table().take(np.argsort(buckets, kind="stable"))
        for bucket, (start, end) in enumerate(pairwise(offsets_of(np.bincount(buckets)).tolist())):
            if end > start:
                yield bucket, table.slice(start, end - start)

    def size(self) -> int:
        """Bytes in memory."""
        return int(self.terms.nbytes + 20 * self.sums.nnz + 4 * len(self))

    def __len__(self) -> int:
        return len(self.terms)

    def take(self, rows: Ints) -> Counts:
        return Counts(self.terms.take(rows), self.sums[rows])

    def sorted(self) -> Counts:
        """In code-point order of the terms, which is the order of their UTF-8 bytes."""
        return self.take(pc.sort_indices(self.terms).to_numpy())

    def to_table(self) -> pa.Table:
        sums = self.sums
        values = {"cell": sums.indices, "tf": sums.data.real, "df": sums.data.imag}
        entries = pa.StructArray.from_arrays(list(map(arrays.downcast, values.values())), [*values])
        lists = pa.ListArray.from_arrays(pa.array(sums.indptr, pa.int32()), entries)
        return pa.table({"term": self.terms, "sums": lists})

    @classmethod
    def from_table(cls, table: pa.Table, cells: int) -> Counts:
        lists = arrays.as_array(table["sums"])
        cell, tf, df = (part.to_numpy() for part in lists.flatten().flatten())
        values = np.empty(len(tf), np.complex128)
        values.real, values.imag = tf, df
        return cls(arrays.as_array(table["term"]), arrays.csr_like(lists, values, cell, cells))


def joined(tables: Iterable[pa.Table]) -> pa.Table:
    """What `to_table` gave, end to end. Each has integers as narrow as its own counts allow."""
    return pa.concat_tables(list(tables), promote_options="permissive").combine_chunks()


@dataclass(frozen=True)
class ClassCounts:
    """The counts of one set of training documents."""

    sums: sparse.csr_array
    """(terms, classes)"""
    docs: Floats
    """(classes,)"""
    overall: NDArray[np.complex128]
    """(terms,): over all documents. With several labels each, less than the sum over classes."""
    size: float
    """The number of documents."""
    overlapping: bool = False

    @classmethod
    def of(cls, sums: sparse.csr_array, docs: Floats) -> ClassCounts:
        """For documents with one label each."""
        return cls(sums, docs, sums @ np.ones(len(docs)), float(docs.sum()))

    def __len__(self) -> int:
        return len(self.overall)

    @cached_property
    def term_of(self) -> Ints:
        """The term of each stored entry. Its class is in `sums.indices`."""
        return arrays.row_of_entries(self.sums)

    def take(self, rows: Ints) -> ClassCounts:
        """`rows` is ascending."""
        if len(rows) == len(self):
            return self
        return replace(self, sums=self.sums[rows], overall=self.overall[rows])

    def against_rest(self, label: int) -> ClassCounts:
        """The two-class problem: first the documents without this label, then those with it."""
        yes = np.zeros(len(self), np.complex128)
        entries = np.flatnonzero(self.sums.indices == label)
        yes[self.term_of[entries]] = self.sums.data[entries]
        sums = sparse.csr_array(np.column_stack([self.overall - yes, yes]))
        docs = np.array([self.size - self.docs[label], self.docs[label]])
        return ClassCounts(sums, docs, self.overall, self.size)


@dataclass(frozen=True)
class CellLayout:
    """What the cells of `Counts` mean: cell = part * width + class.

    A part is a set of documents that folds train on or hold out whole. In a multi-label corpus
    the classes overlap, so one more column counts every document.
    """

    docs: Ints
    """(parts, width)"""
    multilabel: bool = False
    repeats: int = 1
    """How many parts each document is in."""

    @property
    def width(self) -> int:
        return int(self.docs.shape[1])

    @property
    def problems(self) -> int:
        """How many classifiers make a model: one, or a yes/no one per class."""
        return self.width - 1 if self.multilabel else 1

    def problem(self, counts: ClassCounts, index: int) -> ClassCounts:
        return counts.against_rest(index) if self.multilabel else counts

    def class_sizes(self, parts: Sequence[int]) -> Ints:
        sizes: Ints = self.docs[list(parts), : self.width - self.multilabel].sum(axis=0)
        return sizes

    def size(self, parts: Sequence[int]) -> int:
        return int(self.docs[list(parts), -1 if self.multilabel else slice(None)].sum())

    def by_cell(self, weights: Floats) -> Floats:
        """Each part's weight, on the cells that hold each of its documents once."""
        once = np.arange(self.width) >= (self.width - 1 if self.multilabel else 0)
        return np.outer(weights, once).ravel()

    def summed(self, counts: Counts, parts: Sequence[int]) -> sparse.csr_array:
        """(terms, width): the sum over `parts`."""
        width = self.width
        cells = np.arange(self.docs.size).reshape(self.docs.shape)[list(parts)].ravel()
        adding = arrays.indicator(cells, cells % width, (self.docs.size, width))
        if width > _FEW_CLASSES:
            sums = counts.sums @ adding
            # Float sums along a row must not depend on the order in which tasks finished.
            sums.sort_indices()
            return sums
        values = (counts.sums @ adding.toarray().astype(np.complex128)).ravel()
        labels = np.tile(np.arange(width, dtype=np.int32), len(counts))
        starts = np.arange(0, len(values) + 1, width, dtype=np.int32)
        sums = sparse.csr_array((values, labels, starts), (len(counts), width))
        sums.eliminate_zeros()
        return sums

    def by_class(self, counts: Counts, parts: Sequence[int]) -> ClassCounts:
        sums = self.summed(counts, parts)
        docs = self.class_sizes(parts).astype(float)
        if self.multilabel:
            overall = sums[:, [-1]].toarray().ravel()
            return ClassCounts(sums[:, :-1], docs, overall, self.size(parts), overlapping=True)
        return ClassCounts.of(sums, docs)
