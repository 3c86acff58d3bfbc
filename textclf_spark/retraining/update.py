"""What the steps of one change to a store share: its settings, its rows and its counts."""

import hashlib
import itertools
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow as pa

from textclf_spark.commands.job import Job
from textclf_spark.config import Config, recorded, settings
from textclf_spark.corpus import label_counts, splits
from textclf_spark.corpus.documents import Corpus
from textclf_spark.counting import term_counting
from textclf_spark.engine.spark.session import session
from textclf_spark.errors import InputError, listed
from textclf_spark.features.analyser import ANALYSER_VERSION, Analyser
from textclf_spark.features.topics import Topics
from textclf_spark.model import saving
from textclf_spark.model.predictor import Predictor
from textclf_spark.retraining import stored_rows
from textclf_spark.storage.location import Location
from textclf_spark.storage.store import edits
from textclf_spark.storage.store.change import Change
from textclf_spark.storage.store.state import State


def settings_of(state: State, given: dict[str, Any]) -> Config:
    """The current version's, with those given on top."""
    config = recorded.overlaid(state.serving.settings, given)
    return settings.for_multilabel(config) if state.multilabel else config


def other_columns(state: State) -> tuple[str, ...]:
    return tuple(name for role, name in state.columns.items() if role.startswith("other_"))


def reading(state: State, analyser: Analyser) -> Analyser:
    """For the stored rows, which may have more columns than it uses."""
    if lacking := set(analyser.other_columns) - set(other_columns(state)):
        raise InputError(
            f"These settings read {listed(sorted(lacking))}, which the store's rows do not have. "
            "Start a new store, with every batch."
        )
    return replace(analyser, other_columns=other_columns(state))


def counter(analyser: Analyser) -> Analyser:
    """Without topics, which are fitted afresh for each model, so that their counts do not add."""
    families = tuple(family for family in analyser.families if not isinstance(family, Topics))
    return replace(analyser, families=families)


def digest(analyser: Analyser) -> str:
    """The same for analysers that give the same terms."""
    described = [ANALYSER_VERSION, replace(analyser, other_columns=()).to_json()]
    return hashlib.sha256(json.dumps(described, sort_keys=True).encode()).hexdigest()[:16]


@dataclass
class StoreUpdate:
    change: Change
    job: Job
    state: State
    """As it will be if the change is committed."""
    _numbers: Iterator[int] = field(default_factory=itertools.count)

    @property
    def schema(self) -> pa.Schema:
        return stored_rows.schema(list(self.state.columns), self.state.multilabel)

    def scratch(self, name: str) -> Location:
        return self.change.scratch / f"{name}-{next(self._numbers)}"

    def load(self, folder: Location) -> Predictor:
        predictor = saving.load(folder / "model")
        return replace(predictor, analyser=reading(self.state, predictor.analyser))

    def rows(self, names: Sequence[str]) -> list[Location]:
        stored = [rows for name in names if (rows := self.state.batches[name].rows)]
        for rows in stored:
            self.change.files(rows)
        return [self.change.store / rows.folder for rows in stored]

    def corpus(self, folders: Sequence[Location]) -> Corpus:
        with self.job.step("read", "Reading stored rows"):
            spark = self.job.corpus.spark if hasattr(self.job, "corpus") else session()
            return stored_rows.read(spark, folders, self.schema, self.scratch("rows"))

    def counts_folder(self, name: str) -> str:
        return self.change.folder("counts", f"{next(self._numbers)}-{name}")

    def counted(self, name: str, folder: str, analyser: Analyser) -> None:
        counts = self.change.written(folder)
        batch = replace(self.state.batches[name], counts=counts, analyser=digest(analyser))
        self.state = edits.with_batch(self.state, name, batch)

    def recount(self, names: Sequence[str], analyser: Analyser) -> list[str]:
        """Count the batches that have no counts by this analyser, and name them."""
        stale = [name for name in names if self.state.batches[name].analyser != digest(analyser)]
        for name in stale:
            corpus, folder = self.corpus(self.rows([name])), self.counts_folder(name)
            with self.job.step("recount", f"Counting the batch {listed([name])}"):
                plan = splits.k_fold(corpus.survey(label_counts.as_one), 0, 1, 0, 0)
                term_counting.write_counts(
                    corpus, plan, analyser, {self.change.store / folder: [0]}
                )
            self.counted(name, folder, analyser)
        return stale

    def count_files(self, name: str) -> list[Location]:
        counts = self.state.batches[name].counts
        assert counts
        return self.change.files(counts)
