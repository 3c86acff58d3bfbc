"""Term and document frequencies (tf, df) by term, class and part, in sparse matrices.

Privately, each count is the complex number tf + df*i. The two then share one sparsity pattern and
one matrix product, and doubles hold whole numbers exactly up to 2**53.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy import sparse

from textclf_spark.core import arrays
from textclf_spark.core.arrays import Bools, Floats, Ints
from textclf_spark.core.buffers import factorize
from textclf_spark.core.hashing import hash_strings
from textclf_spark.corpus.cell_layout import CellLayout
from textclf_spark.corpus.label_modes import LabelMode, SingleLabel
from textclf_spark.features import marks
from textclf_spark.features.analyser import TermMatrix, ngram_length
from textclf_spark.kernel.structures import CountArrays

_MAX_DENSE_CLASSES = 3  # With so few, most terms occur in most classes, and dense is faster.


def _pack(tf: NDArray[Any], df: NDArray[Any]) -> NDArray[np.complex128]:
    packed = np.empty(tf.shape, np.complex128)
    packed.real, packed.imag = tf, df
    return packed


@dataclass(frozen=True)
class SparseCounts:
    """A CSR matrix of counts with a row for each term. `tf` and `df` are views of its entries."""

    _packed: sparse.csr_array

    def __len__(self) -> int:
        return int(self._packed.shape[0])

    @property
    def tf(self) -> Floats:
        return np.asarray(self._packed.data.real)

    @property
    def df(self) -> Floats:
        return np.asarray(self._packed.data.imag)

    @cached_property
    def term_of(self) -> Ints:
        """The row of each entry."""
        return arrays.row_of_entries(self._packed)

    @property
    def column_of(self) -> Ints:
        """The cell, or the class, of each entry."""
        return np.asarray(self._packed.indices)

    def matrix(self, values: Floats) -> sparse.csr_array:
        """Return a value for each entry, such as `df`, as a sparse matrix. Nothing is copied."""
        return arrays.with_values(self._packed, values)


@dataclass(frozen=True)
class Counts(SparseCounts):
    """Counts by term and cell. `CellLayout` says which class and part a cell is."""

    terms: pa.Array

    @classmethod
    def from_arrays(
        cls, terms: pa.Array, tf: Ints, df: Ints, cells: Ints, offsets: Ints, n_cells: int
    ) -> Counts:
        """Build from CSR arrays: the entries of term i are those from offsets[i] to the next."""
        return cls(sparse.csr_array((_pack(tf, df), cells, offsets), (len(terms), n_cells)), terms)

    @classmethod
    def empty(cls, n_cells: int) -> Counts:
        return cls(sparse.csr_array((0, n_cells), dtype=complex), pa.array([], pa.string()))

    @classmethod
    def of(cls, matrix: TermMatrix, cells: sparse.csr_array) -> Counts:
        """Count a table of documents. `cells` is their indicator matrix (documents, cells)."""
        # tf in the low 32 bits and df in the high: an integer product is twice as fast.
        packed = arrays.with_values(matrix.counts, matrix.counts.data + np.int64(1 << 32)) @ cells
        tf_and_df = packed.data.astype("<i8", copy=False).view("<u4").astype(float)
        counts = cls(arrays.with_values(packed, tf_and_df.view(np.complex128)), matrix.terms)
        has_counts = np.diff(packed.indptr) > 0
        return counts if has_counts.all() else counts.take(np.flatnonzero(has_counts))

    @classmethod
    def stack(cls, chunks: Sequence[Counts]) -> Counts:
        """Concatenate the rows. A term may then have several rows, until they are summed."""
        if len(chunks) == 1:
            return chunks[0]
        packed = sparse.vstack([chunk._packed for chunk in chunks], "csr")
        return cls(sparse.csr_array(packed), pa.concat_arrays([chunk.terms for chunk in chunks]))

    @cached_property
    def ngram_lengths(self) -> Ints:
        return ngram_length(self.terms)

    @cached_property
    def is_character_ngram(self) -> Bools:
        return np.asarray(pc.match_substring(self.terms, marks.CHARACTERS))

    def sum_duplicates(self, cell_weights: Floats, min_df: float) -> Counts:
        """Sum each term's rows, and drop the terms whose weighted df is under `min_df`."""
        terms, term_ids = factorize(self.terms)
        frequent = np.bincount(term_ids, self.matrix(self.df.copy()) @ cell_weights) >= min_df
        rows = np.flatnonzero(frequent.take(term_ids))
        terms = terms.filter(pa.array(frequent))
        term_ids = frequent.cumsum().take(term_ids.take(rows)) - 1
        row_to_term = arrays.indicator(term_ids, rows, (len(terms), len(self)))
        return Counts(row_to_term @ self._packed, terms)

    def buckets(self, count: int) -> Ints:
        return bucket_of_terms(self.terms, count)

    def size_in_bytes(self) -> int:
        """Return the approximate bytes in memory."""
        return int(self.terms.nbytes + 20 * self._packed.nnz + 4 * len(self))

    def take(self, rows: Ints) -> Counts:
        return Counts(self._packed[rows], self.terms.take(rows))

    def sorted(self) -> Counts:
        """Sort the terms in code-point order, which is the order of their UTF-8 bytes."""
        return self.take(pc.sort_indices(self.terms).to_numpy())

    def weighted_totals(self, cell_weights: Floats) -> tuple[Floats, Floats]:
        """Return each term's tf and df, as weighted sums over the cells."""
        totals = self._packed @ cell_weights
        return totals.real, totals.imag

    def sum_parts(self, layout: CellLayout, parts: Sequence[int]) -> SparseCounts:
        """Sum over `parts`, keeping every column of the layout, so also a multi-label total."""
        width = layout.width
        cells = np.arange(layout.docs.size).reshape(layout.docs.shape)[list(parts)].ravel()
        cell_to_column = arrays.indicator(cells, cells % width, (layout.docs.size, width))
        if width > _MAX_DENSE_CLASSES:
            sums = self._packed @ cell_to_column
            # Float sums along a row must not depend on the order in which tasks finished.
            sums.sort_indices()
        else:
            values = (self._packed @ cell_to_column.toarray().astype(np.complex128)).ravel()
            labels = np.tile(np.arange(width, dtype=np.int32), len(self))
            starts = np.arange(0, len(values) + 1, width, dtype=np.int32)
            sums = sparse.csr_array((values, labels, starts), (len(self), width))
            sums.eliminate_zeros()
        return SparseCounts(sums)

    def by_class(self, layout: CellLayout, parts: Sequence[int]) -> ClassCounts:
        """Return the counts of the documents in `parts`."""
        sums = self.sum_parts(layout, parts)._packed
        totals = sums @ layout.cell_weights(np.ones(1))
        if layout.width > layout.n_classes:
            sums = sums[:, : layout.n_classes]
        docs = layout.class_sizes(parts).astype(float)
        return ClassCounts(sums, totals, docs, float(layout.size(parts)), layout.mode)

    def to_arrays(self) -> CountArrays:
        tf, df = self.tf.astype(np.int64), self.df.astype(np.int64)
        return CountArrays(self.terms, self._packed.indptr, self.column_of, tf, df)

    def to_table(self) -> pa.Table:
        values = {"cell": self.column_of, "tf": self.tf, "df": self.df}
        entries = pa.StructArray.from_arrays(list(map(arrays.downcast, values.values())), [*values])
        lists = pa.ListArray.from_arrays(pa.array(self._packed.indptr, pa.int32()), entries)
        return pa.table({"term": self.terms, "sums": lists})

    @classmethod
    def from_table(cls, table: pa.Table, n_cells: int) -> Counts:
        lists = arrays.as_array(table["sums"])
        cell, tf, df = (field.to_numpy() for field in lists.flatten().flatten())
        packed = arrays.csr_like(lists, _pack(tf, df), cell, n_cells)
        return cls(packed, arrays.as_array(table["term"]))


def bucket_of_terms(terms: pa.Array, buckets: int) -> Ints:
    """Return each term's bucket, by a hash that is the same on every machine."""
    if buckets == 1:
        return np.zeros(len(terms), np.uint8)
    return (hash_strings(terms) % np.uint64(buckets)).astype(np.min_scalar_type(buckets))


def concat_count_tables(tables: Iterable[pa.Table]) -> pa.Table:
    """Concatenate tables from `Counts.to_table`, whose integer widths may differ."""
    return pa.concat_tables(list(tables), promote_options="permissive").combine_chunks()


@dataclass(frozen=True)
class ClassCounts(SparseCounts):
    """Counts by term and class, of one set of training documents."""

    _totals: NDArray[np.complex128]
    docs: Floats  # (classes,): the documents in each class.
    size: float  # The number of documents.
    mode: LabelMode

    @classmethod
    def from_arrays(cls, tf: Ints, df: Ints, docs: Floats) -> ClassCounts:
        """Build from dense arrays (terms, classes), for documents with one label each."""
        packed = _pack(tf, df)
        return cls(sparse.csr_array(packed), packed.sum(axis=1), docs, docs.sum(), SingleLabel())

    @property
    def total_tf(self) -> Floats:
        return self._totals.real

    @property
    def total_df(self) -> Floats:
        """Each term's df in all documents. If multi-label, that is not the sum over classes."""
        return self._totals.imag

    def take(self, rows: Ints) -> ClassCounts:
        """Return the counts of the terms at `rows`, which must be ascending."""
        if len(rows) == len(self):
            return self
        return replace(self, _packed=self._packed[rows], _totals=self._totals[rows])

    def problem(self, index: int) -> ClassCounts:
        """Return one problem's counts by answer. Multi-label: without that label, then with it."""
        if not self.mode.multilabel:
            return self
        yes = np.zeros(len(self), np.complex128)
        entries = np.flatnonzero(self.column_of == index)
        yes[self.term_of[entries]] = self._packed.data[entries]
        packed = sparse.csr_array(np.column_stack([self._totals - yes, yes]))
        docs = np.array([self.size - self.docs[index], self.docs[index]])
        return ClassCounts(packed, self._totals, docs, self.size, SingleLabel())
