"""Make a new edition of a stored batch, in which some rows have another label or are gone.

Corrections, `input.label_map` and erasure all come down to this. The new counts are the old ones,
less the changed rows as they were, plus those rows as they are. So no other row is tokenised.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from textclf_spark.corpus.documents import TEXT_PREFIXES, Corpus
from textclf_spark.corpus.fold_plan import TEST, Fold
from textclf_spark.counting.buckets import CountMerger
from textclf_spark.engine.dataset import Checkpoint, Dataset
from textclf_spark.errors import listed
from textclf_spark.features.analyser import Analyser
from textclf_spark.retraining import count_arithmetic, relabelling, stored_rows
from textclf_spark.retraining.count_arithmetic import Sizes
from textclf_spark.retraining.update import (
    StoreUpdate,
    analyser_digest,
    count_into,
    plan_as_one_part,
)
from textclf_spark.storage.store.state import StoredBatch, StoredTable

_KEPT, _REMOVED = range(2)  # The parts in which counts are summed.


def read_rows(update: StoreUpdate, batch: StoredBatch) -> Dataset:
    """Read all the columns of a batch's rows. A missing content hash is added."""
    columns = [*update.schema.names, *batch.optional_columns]
    folders = [update.change.store / batch.rows.folder] if batch.rows else []
    update.row_files(batch)  # Checks that they are whole.
    rows = update.context.engine.read_table(folders, columns)
    return rows.map_partitions(partial(map, stored_rows.with_content_hash))


@dataclass(frozen=True)
class Revision:
    name: str
    batch: StoredBatch
    rows: Checkpoint  # All of its rows, with a column `new_label` that is null where one is to go.

    @classmethod
    def by_row(
        cls,
        update: StoreUpdate,
        name: str,
        batch: StoredBatch,
        new_labels: Callable[[pa.Table], pa.Array],
    ) -> "Revision":
        """Revise a batch by a function of its rows."""
        rows = read_rows(update, batch).map_partitions(
            partial(relabelling.with_new_labels, new_labels)
        )
        return cls(name, batch, rows.checkpoint(TEXT_PREFIXES))

    @property
    def changed_rows(self) -> Dataset:
        return self.rows.map_partitions(relabelling.changed_rows)

    def apply(self, update: StoreUpdate, analyser: Analyser) -> StoredBatch:
        """Write the new edition. It has counts if the old one has them by this analyser."""
        context, old = update.context, self.batch
        with context.step("revise", f"Revising the batch {listed([self.name])}"):
            optional = list(dict.fromkeys([stored_rows.CONTENT_HASH, *old.optional_columns]))
            columns = stored_rows.with_optional(update.schema, optional)
            folder = update.new_folder("rows", self.name)
            rows = self.rows.map_partitions(partial(relabelling.as_revised, columns))
            context.engine.write_table(rows, columns, update.change.store / folder)

            before = stored_rows.as_corpus(self.changed_rows, update.schema)
            relabelled = self.changed_rows.map_partitions(partial(relabelling.as_revised, columns))
            after = stored_rows.as_corpus(relabelled, update.schema)
            sizes = Sizes(old.training_documents, old.class_counts)
            sizes = sizes.plus(Sizes.of(plan_as_one_part(after)))
            sizes = sizes.plus(Sizes.of(plan_as_one_part(before)), -1)
            counts = None
            if old.analyser_digest == analyser_digest(analyser):
                counts = self._revise_counts(update, analyser, before, after, sizes)
        return replace(
            old,
            documents=old.documents - before.docs.num_rows + after.docs.num_rows,
            training_documents=sizes.documents,
            class_counts=dict(sizes.classes),
            rows=update.change.record_table(folder),
            counts=counts,
            analyser_digest=old.analyser_digest if counts else "",
            optional_columns=optional,
        )

    def _revise_counts(
        self, update: StoreUpdate, analyser: Analyser, before: Corpus, after: Corpus, sizes: Sizes
    ) -> StoredTable:
        assert self.batch.counts
        engine, folder = update.context.engine, update.new_folder("counts", self.name)
        if not sizes.documents:
            return update.change.record_table(folder)
        files = [(file, _KEPT) for file in update.change.table_files(self.batch.counts)]
        for part, corpus in {_KEPT: after, _REMOVED: before}.items():
            count_into(scratch := engine.scratch_folder(), corpus, analyser)
            files += [(file, part) for file in scratch.parquet_files()]
        final = Fold("test", None, (_KEPT,), TEST)
        plan = count_arithmetic.plan_of_parts([sizes, Sizes(0, {})], before.mode, [final])
        merger = CountMerger(plan, np.ones(2), 1)
        sums = count_arithmetic.add_files(engine, files, set(self.batch.class_counts), merger)
        rest = count_arithmetic.subtract(sums, plan.layout, _REMOVED, _KEPT)
        count_arithmetic.write_part(rest, plan, _KEPT, update.change.store / folder)
        return update.change.record_table(folder)
