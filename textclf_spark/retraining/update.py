"""One update of a store: the settings that it uses, and its batches' rows and counts."""

import hashlib
import itertools
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import pyarrow as pa

from textclf_spark.config import Config, recorded, settings
from textclf_spark.context import RunContext
from textclf_spark.corpus import label_counts, splits
from textclf_spark.corpus.documents import Corpus
from textclf_spark.corpus.fold_plan import FoldPlan
from textclf_spark.counting.term_counting import write_counts
from textclf_spark.engine.file_digests import digest_files
from textclf_spark.errors import InputError, listed
from textclf_spark.features.analyser import Analyser
from textclf_spark.features.topics import Topics
from textclf_spark.model import saving
from textclf_spark.model.predictor import Predictor
from textclf_spark.retraining import stored_rows
from textclf_spark.storage.location import Location
from textclf_spark.storage.store import edits
from textclf_spark.storage.store.change import Change
from textclf_spark.storage.store.state import State, StoredBatch


def store_settings(state: State, given: dict[str, Any]) -> Config:
    """Return the current version's settings, with those given on top."""
    config = recorded.apply_overrides(state.current_version.settings, given)
    return settings.with_multilabel_defaults(config) if state.multilabel else config


def narrowed_settings(state: State) -> Config:
    """Return the current version's settings, with the grid narrowed to its candidate."""
    return recorded.narrow_to_candidate(store_settings(state, {}), state.current_version.params)


def for_stored_rows(state: State, analyser: Analyser) -> Analyser:
    """Adapt an analyser to the store's rows, which may have more columns than it uses."""
    stored = tuple(name for role, name in state.columns.items() if role.startswith("other_"))
    if missing := set(analyser.other_columns) - set(stored):
        raise InputError(
            f"These settings read {listed(sorted(missing))}, which the store's rows do not have. "
            "Start a new store, with every batch."
        )
    return replace(analyser, other_columns=stored)


def store_analyser(state: State, config: Config) -> Analyser:
    """Build the settings' analyser, at an older version if that made the store's counts.

    So an upgrade of this package neither recounts a store nor changes its terms.
    """
    analyser = for_stored_rows(state, settings.build_analyser(config))
    digests = {batch.analyser_digest for batch in state.batches.values()}
    versions = map(analyser.at_version, range(analyser.version, 0, -1))
    return next((v for v in versions if analyser_digest(without_topics(v)) in digests), analyser)


def without_topics(analyser: Analyser) -> Analyser:
    """Return the analyser for stored counts. Counts of topics do not add: each fit differs."""
    families = tuple(family for family in analyser.families if not isinstance(family, Topics))
    return replace(analyser, families=families)


def analyser_digest(analyser: Analyser) -> str:
    """Return a digest that is the same for analysers which give the same terms."""
    described = [analyser.version, replace(analyser, other_columns=()).to_json()]
    return hashlib.sha256(json.dumps(described, sort_keys=True).encode()).hexdigest()[:16]


def plan_as_one_part(corpus: Corpus) -> FoldPlan | None:
    """Plan a corpus's training documents as part 0. Return None if it has none."""
    if not corpus.docs.num_rows:
        return None
    counts = label_counts.count_by(corpus, label_counts.constant_key)
    return splits.k_fold(counts, 0, 1, 0, 0) if counts.training_size else None


def count_into(folder: Location, corpus: Corpus, analyser: Analyser) -> None:
    """Write the count files of a corpus's training documents, if it has any."""
    if plan := plan_as_one_part(corpus):
        write_counts(corpus, plan, analyser, {folder: [0]})


@dataclass
class StoreUpdate:
    """An uncommitted change to a store, with access to its batches' rows and counts."""

    change: Change
    context: RunContext  # Its results go to the next version's folder.
    state: State  # as it will be if the change is committed
    _folder_numbers: Iterator[int] = field(default_factory=itertools.count)

    def __post_init__(self) -> None:
        self.change.digest_files = partial(digest_files, self.context.engine)

    @property
    def schema(self) -> pa.Schema:
        return stored_rows.schema(list(self.state.columns), self.state.multilabel)

    def labels(self, batches: Sequence[str]) -> set[str]:
        return {label for name in batches for label in self.state.batches[name].class_counts}

    def load_model(self, run_folder: Location) -> Predictor:
        predictor = saving.load(run_folder / "model")
        return replace(predictor, analyser=for_stored_rows(self.state, predictor.analyser))

    def row_files(self, batch: StoredBatch) -> list[Location]:
        return self.change.table_files(batch.rows) if batch.rows else []

    def in_scratch(self) -> RunContext:
        """Return a context for a model that only the gate uses. Its warnings are not recorded."""
        engine, log = self.context.engine, replace(self.context.log, warnings=[])
        return RunContext(engine, engine.scratch_folder(), log)

    def corpus_of(self, rows: pa.Table) -> Corpus:
        """Make a corpus of a few stored rows that the driver holds."""
        return stored_rows.as_corpus(self.context.engine.checkpoint_of([rows]), self.schema)

    def row_folders(self, batches: Sequence[str]) -> list[Location]:
        """Return the folders of the batches that still have rows, and check that they are whole."""
        stored = [rows for name in batches if (rows := self.state.batches[name].rows)]
        for rows in stored:
            self.change.table_files(rows)
        return [self.change.store / rows.folder for rows in stored]

    def read_rows(self, batches: Sequence[str]) -> Corpus:
        with self.context.step("read", "Reading stored rows"):
            return stored_rows.read(self.context.engine, self.row_folders(batches), self.schema)

    def count_files(self, batch: str) -> list[Location]:
        counts = self.state.batches[batch].counts
        assert counts
        return self.change.table_files(counts)

    def new_folder(self, area: str, batch: str) -> str:
        """Name a folder for a batch's table. One change may write several editions of it."""
        return self.change.folder_name(area, f"{next(self._folder_numbers)}-{batch}")

    def record_counts(self, batch: str, folder: str, analyser: Analyser) -> None:
        """Note in the state that `folder` now holds the batch's counts by this analyser."""
        counts, digest = self.change.record_table(folder), analyser_digest(analyser)
        stored = replace(self.state.batches[batch], counts=counts, analyser_digest=digest)
        self.state = edits.put_batch(self.state, batch, stored)

    def recount(self, batches: Sequence[str], analyser: Analyser) -> list[str]:
        """Count the batches that have no counts by this analyser, and return their names."""
        digest = analyser_digest(analyser)
        stale = [name for name in batches if self.state.batches[name].analyser_digest != digest]
        for name in stale:
            corpus, folder = self.read_rows([name]), self.new_folder("counts", name)
            with self.context.step("recount", f"Counting the batch {listed([name])}"):
                count_into(self.change.store / folder, corpus, analyser)
            self.record_counts(name, folder, analyser)
        return stale
