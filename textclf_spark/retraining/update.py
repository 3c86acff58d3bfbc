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
from textclf_spark.storage.store.state import State


def store_settings(state: State, given: dict[str, Any]) -> Config:
    """Return the current version's settings, with those given on top."""
    config = recorded.apply_overrides(state.current_version.settings, given)
    return settings.with_multilabel_defaults(config) if state.multilabel else config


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

    def new_counts_folder(self, batch: str) -> str:
        return self.change.folder_name("counts", f"{next(self._folder_numbers)}-{batch}")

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
            corpus, folder = self.read_rows([name]), self.new_counts_folder(name)
            with self.context.step("recount", f"Counting the batch {listed([name])}"):
                plan = splits.k_fold(
                    label_counts.count_by(corpus, label_counts.constant_key), 0, 1, 0, 0
                )
                write_counts(corpus, plan, analyser, {self.change.store / folder: [0]})
            self.record_counts(name, folder, analyser)
        return stale
