"""Add and subtract count files. Each file's counts go to one part of a plan."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from textclf_spark.corpus.cell_layout import CellLayout
from textclf_spark.corpus.fold_plan import Fold, FoldPlan
from textclf_spark.corpus.label_counts import constant_key
from textclf_spark.corpus.label_modes import LabelMode
from textclf_spark.counting import count_files
from textclf_spark.counting.buckets import CountMerger, TermBuckets
from textclf_spark.counting.counts import Counts
from textclf_spark.engine.base import Engine
from textclf_spark.engine.checkpoint_files import OutputFile
from textclf_spark.engine.partitioning import Tables
from textclf_spark.storage.location import Location

# A byte of stored counts takes as much merging as this many bytes of text, for one n-gram length.
_TEXT_BYTES_PER_BYTE = 6


class Sizes(NamedTuple):
    """The number of training documents in a set, and in each of its classes."""

    documents: int
    classes: Mapping[str, int]

    @classmethod
    def of(cls, plan: FoldPlan | None, parts: Sequence[int] = (0,)) -> "Sizes":
        if plan is None or not (parts := [part for part in parts if part in plan.final.train]):
            return cls(0, {})
        sizes = plan.layout.class_sizes(parts).tolist()
        return cls(plan.layout.size(parts), dict(zip(plan.classes, sizes, strict=True)))

    def plus(self, other: "Sizes", sign: int = 1) -> "Sizes":
        """Add or subtract another set. Classes that have no documents are left out."""
        labels = sorted({*self.classes, *other.classes})
        sums = {c: self.classes.get(c, 0) + sign * other.classes.get(c, 0) for c in labels}
        return Sizes(self.documents + sign * other.documents, {c: n for c, n in sums.items() if n})


def plan_of_parts(parts: Sequence[Sizes], mode: LabelMode, folds: Sequence[Fold]) -> FoldPlan:
    """Return a plan for counts alone: it cannot assign documents to its parts."""
    classes = tuple(sorted({label for part in parts for label in part.classes}))
    rows = [mode.with_total((p.classes.get(c, 0) for c in classes), p.documents) for p in parts]
    layout = CellLayout(np.array(rows, np.int64), len(classes), mode)
    keys, part_of_key = pa.array([0]), np.zeros((1, 1), np.int64)
    return FoldPlan(classes, classes, layout, tuple(folds), 0, constant_key, keys, part_of_key)


def add_files(
    engine: Engine, files: Sequence[tuple[Location, int]], labels: set[str], merger: CountMerger
) -> TermBuckets:
    """Sum each (file, part) into its part. `labels` has all the labels of the files."""
    cells = {part: _cell_of_label(merger.plan, part, labels) for part in {p for _, p in files}}
    work = [_TEXT_BYTES_PER_BYTE * file.info().size for file, _ in files]
    rows = engine.read_files([(file, cells[part]) for file, part in files], work, count_files.read)
    return merger.run(rows, partial(map, count_files.to_arrays), sum(work))


def subtract(buckets: TermBuckets, layout: CellLayout, part: int, whole: int) -> TermBuckets:
    """Take the counts of `part` out of those of `whole`, whose documents include its own."""
    cells, size = np.arange(layout.width), layout.docs.size
    positions = part * layout.width + cells, whole * layout.width + cells
    taken = sparse.csr_array((np.ones(layout.width), positions), (size, size))
    transform = sparse.csr_array(sparse.identity(size)) - taken
    return replace(buckets, tables=buckets.tables.map_partitions(partial(_transform, transform)))


def write_part(buckets: TermBuckets, plan: FoldPlan, part: int, folder: Location) -> None:
    """Write one part's counts as count files. A term that it lacks is not written."""
    folder.make_folder()
    write = partial(_write_buckets, plan, part, buckets.count, folder)
    buckets.tables.map_partitions(write).checkpoint().release()


def _cell_of_label(plan: FoldPlan, part: int, labels: set[str]) -> count_files.CellOfLabel:
    """Map labels to a part's cells. Those that the plan lacks go to its first.

    No model reads such counts: they have either left the window, or cancel out.
    """
    first, width = part * plan.layout.width, plan.layout.width
    cells: dict[str | None, int] = dict.fromkeys(labels, first)
    cells.update((label, first + i) for i, label in enumerate(plan.classes))
    return cells | {None: first + width - 1}


def _transform(cell_to_cell: sparse.csr_array, tables: Tables) -> Tables:
    size = cell_to_cell.shape[0]
    for table in tables:
        counts = Counts.from_table(table, size)
        sums = counts.matrix(counts.tf + 1j * counts.df) @ cell_to_cell
        sums.eliminate_zeros()
        sums.sort_indices()
        tf, df = sums.data.real, sums.data.imag
        assert min(tf.min(initial=0), df.min(initial=0)) >= 0, "subtracted what was never added"
        yield Counts.from_arrays(counts.terms, tf, df, sums.indices, sums.indptr, size).to_table()


def _write_buckets(
    plan: FoldPlan, part: int, n_buckets: int, folder: Location, tables: Tables
) -> Tables:
    for table in tables:
        counts = Counts.from_table(table, plan.layout.docs.size)
        if len(counts.sum_parts(plan.layout, [part]).df):
            bucket = counts.take(np.array([0])).buckets(n_buckets)[0]
            content = count_files.encode(counts, plan, [part])
            yield OutputFile(folder / f"part-{bucket:05}.parquet", content)
