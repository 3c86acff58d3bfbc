"""What a store holds, as each change writes it to state.json. Folders are relative to the store."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Annotated, Any

from textclf_spark.core.stored import Stored, from_stored, stored_names, to_stored
from textclf_spark.errors import InputError, listed

# Version 2 added editions, erasure and digests. Their keys have defaults, which read version 1.
FORMAT_VERSION = 2


@dataclass(frozen=True)
class StoredTable:
    """A folder of Parquet files. Their count makes a lost file an error, not a smaller batch."""

    folder: Annotated[str, Stored("folder")]
    file_count: Annotated[int, Stored("files")]
    digests: Annotated[list[str], Stored("sha256")] = field(default_factory=list)
    """Each file's digest, in order of name. Release 0.1.0 recorded none."""


@dataclass(frozen=True)
class StoredBatch:
    """One edition of a batch, whether accepted or rejected. Editing its rows makes another.

    `digest` is of the input as it was given, so that giving it again changes nothing.
    """

    digest: Annotated[str, Stored("digest")]
    documents: Annotated[int, Stored("documents")]
    training_documents: Annotated[int, Stored("training_documents")]
    class_counts: Annotated[dict[str, int], Stored("classes")]  # training documents by label
    rows: Annotated[StoredTable | None, Stored("rows")]  # None if pruned, or if none were new
    counts: Annotated[StoredTable | None, Stored("counts")] = None
    analyser_digest: Annotated[str, Stored("analyser")] = ""  # identifies what made the counts
    rejection: Annotated[str | None, Stored("rejection")] = None  # the report's folder
    optional_columns: Annotated[list[str], Stored("optional_columns")] = field(default_factory=list)
    """The columns that its rows have beyond those of every batch. Release 0.1.0 wrote none."""


@dataclass(frozen=True)
class Version:
    """One model in the store, with the batches and settings that it was trained on."""

    number: Annotated[int, Stored("number")]
    folder: Annotated[str, Stored("folder")]
    parent: Annotated[int | None, Stored("parent")]  # the version that it replaced
    accepted: Annotated[list[str], Stored("accepted")]  # all accepted batches, oldest first
    batches: Annotated[list[str], Stored("batches")]  # the batches that it was trained on
    params: Annotated[dict[str, Any], Stored("params")]
    settings: Annotated[dict[str, Any], Stored("settings")]
    error_counts: Annotated[
        dict[str, list[int]], Stored("errors")
    ]  # held-out [wrong, all] by label
    low_margin: Annotated[float | None, Stored("low_margin")]  # 5th percentile of held-out margins
    forgotten: Annotated[list[str], Stored("forgotten")] = field(default_factory=list)
    """The batches that it was trained on and that the store has deleted since."""
    editions: Annotated[dict[str, StoredBatch], Stored("editions")] = field(default_factory=dict)
    """Its batches as they were, where the store now has another edition."""
    label_map: Annotated[dict[str, str], Stored("label_map")] = field(default_factory=dict)
    """The combined effect of every `input.label_map` so far."""


@dataclass(frozen=True)
class Event:
    """One committed change in the store's history."""

    id: Annotated[str, Stored("id")]
    time: Annotated[str, Stored("time")]
    command: Annotated[str, Stored("command")]
    batch: Annotated[str | None, Stored("batch")]
    verdict: Annotated[str, Stored("verdict")]
    reasons: Annotated[list[str], Stored("reasons")]
    version: Annotated[int, Stored("version")]  # the current version afterwards
    row_counts: Annotated[dict[str, int], Stored("rows")] = field(default_factory=dict)
    """How many rows were new, unchanged, corrected or erased."""


@dataclass(frozen=True)
class State:
    """A store's batches, model versions and history after one change."""

    columns: Annotated[dict[str, str], Stored("columns")]  # stored name: name in the first batch
    multilabel: Annotated[bool, Stored("multilabel")]
    current: Annotated[int, Stored("current")] = 0  # a version's number, or 0 before the first
    versions_made: Annotated[int, Stored("versions_made")] = 0
    batches: Annotated[dict[str, StoredBatch], Stored("batches")] = field(default_factory=dict)
    versions: Annotated[list[Version], Stored("versions")] = field(default_factory=list)
    events: Annotated[list[Event], Stored("events")] = field(default_factory=list)
    tombstones: Annotated[list[StoredTable], Stored("tombstones")] = field(default_factory=list)
    """Hashes of the erased documents, by which later batches are kept from bringing them back."""

    @property
    def current_version(self) -> Version:
        return self.version(self.current)

    def version(self, number: int) -> Version:
        for version in self.versions:
            if version.number == number:
                return version
        available = ", ".join(str(version.number) for version in self.versions[-30:])
        raise InputError(f"The store has no version {number}. It has {available}.")

    def batch(self, name: str) -> StoredBatch:
        if name not in self.batches:
            available = listed(reversed(self.batches))
            raise InputError(f"The store has no batch {listed([name])}. It has {available}.")
        return self.batches[name]

    def editions(self) -> list[tuple[str, StoredBatch]]:
        """Return every batch by name, and then the other editions that versions still need."""
        earlier = [pair for version in self.versions for pair in version.editions.items()]
        return [*self.batches.items(), *earlier]

    def last_event(self, batch: str) -> Event | None:
        return next((event for event in reversed(self.events) if event.batch == batch), None)

    def batch_status(self, name: str) -> str:
        """Return whether the current version was trained on a batch, or else why not."""
        if name in self.current_version.accepted:
            if not (self.batches[name].rows or self.batches[name].documents):
                return "no new rows"
            return "in the model" if name in self.current_version.batches else "outside the window"
        event = self.last_event(name)
        return "rejected" if event and event.verdict == "rejected" else "rolled back"

    def referenced_folders(self) -> set[str]:
        tables = [table for _, b in self.editions() for table in (b.rows, b.counts) if table]
        return {table.folder for table in (*tables, *self.tombstones)} | set(self.run_folders())

    def run_folders(self) -> list[str]:
        """Return the folders that have a manifest and a report: of versions, and of rejections."""
        rejections = [batch.rejection for batch in self.batches.values() if batch.rejection]
        return [*(version.folder for version in self.versions), *rejections]

    def to_json(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION, **to_stored(self)}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> State:
        def read_batch(batch: dict[str, Any]) -> StoredBatch:
            tables = {
                key: from_stored(StoredTable, batch[key])
                for key in ("rows", "counts")
                if batch[key]
            }
            return from_stored(StoredBatch, batch | tables)

        def read_version(version: dict[str, Any]) -> Version:
            editions = {name: read_batch(b) for name, b in version.get("editions", {}).items()}
            return from_stored(Version, version, editions=editions)

        saved = {"tombstones": [], **saved}  # Release 0.1.0 could not erase.
        # Every other key is required: a default in place of a lost one would hide the damage.
        values = {key: saved[key] for key in stored_names(State).values()}
        values["batches"] = {name: read_batch(batch) for name, batch in saved["batches"].items()}
        values["versions"] = [read_version(version) for version in saved["versions"]]
        values["tombstones"] = [from_stored(StoredTable, table) for table in saved["tombstones"]]
        values["events"] = [from_stored(Event, event) for event in saved["events"]]
        return from_stored(cls, values)
