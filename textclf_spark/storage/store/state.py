"""What a store holds, as the value that each change writes to state.json."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from typing import Any

from textclf_spark.errors import InputError, listed

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Data:
    """A folder of Parquet files. Like every folder here, it is relative to the store."""

    folder: str
    files: int
    """So that a file which goes missing is an error, and not a smaller batch."""


@dataclass(frozen=True)
class StoredBatch:
    digest: str
    documents: int
    training_documents: int
    classes: dict[str, int]
    """Training documents by label."""
    rows: Data | None
    """None once pruned."""
    counts: Data | None = None
    analyser: str = ""
    """A digest of what made the counts."""
    rejection: str | None = None
    """The folder with the report on why it was rejected."""


@dataclass(frozen=True)
class Version:
    number: int
    folder: str
    parent: int | None
    accepted: list[str]
    """The batches accepted so far, oldest first."""
    batches: list[str]
    """Those that it learned from."""
    params: dict[str, Any]
    settings: dict[str, Any]
    errors: dict[str, list[int]]
    """By label: held-out answers that were wrong, and all that were given."""
    low_margin: float | None
    """The margin that one in twenty held-out documents fell below."""
    forgotten: list[str] = field(default_factory=list)
    """Batches that it learned from, and that the store has forgotten since."""


@dataclass(frozen=True)
class Event:
    id: str
    time: str
    command: str
    batch: str | None
    verdict: str
    reasons: list[str]
    version: int
    """The current one afterwards."""


@dataclass(frozen=True)
class State:
    columns: dict[str, str]
    """Those of the stored rows, and what the first batch called them."""
    multilabel: bool
    current: int = 0
    versions_made: int = 0
    batches: dict[str, StoredBatch] = field(default_factory=dict)
    versions: list[Version] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)

    @property
    def serving(self) -> Version:
        return self.version(self.current)

    def version(self, number: int) -> Version:
        for version in self.versions:
            if version.number == number:
                return version
        kept = ", ".join(str(version.number) for version in self.versions[-30:])
        raise InputError(f"The store has no version {number}. It has {kept}.")

    def batch(self, name: str) -> StoredBatch:
        if name not in self.batches:
            raise InputError(
                f"The store has no batch {listed([name])}. It has {listed(reversed(self.batches))}."
            )
        return self.batches[name]

    def last_event(self, batch: str) -> Event | None:
        return next((event for event in reversed(self.events) if event.batch == batch), None)

    def standing(self, name: str) -> str:
        """Of a batch, towards the current version."""
        if name in self.serving.accepted:
            return "in the model" if name in self.serving.batches else "outside the window"
        event = self.last_event(name)
        return "rejected" if event and event.verdict == "rejected" else "rolled back"

    def folders(self) -> set[str]:
        """All that it refers to."""
        batches = self.batches.values()
        data = {part.folder for b in batches for part in (b.rows, b.counts) if part}
        reports = {batch.rejection for batch in batches if batch.rejection}
        return data | reports | {version.folder for version in self.versions}

    def to_json(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION, **asdict(self)}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> State:
        batches = {
            name: StoredBatch(
                **batch | {k: batch[k] and Data(**batch[k]) for k in ("rows", "counts")}
            )
            for name, batch in saved["batches"].items()
        }
        return cls(
            **{name: saved[name] for name in ("columns", "multilabel", "current", "versions_made")},
            batches=batches,
            versions=[Version(**version) for version in saved["versions"]],
            events=[Event(**event) for event in saved["events"]],
        )
