"""What any classifier makes of some documents."""

from __future__ import annotations

from dataclasses import dataclass, fields

from textclf_spark.core.arrays import Bools, Floats, Ints, log_softmax


@dataclass(frozen=True)
class Scores:
    """A task has one problem over all classes, or if multi-label a (no, yes) problem per class."""

    scores: Floats
    """(documents, problems, answers). Their softmax is the raw probability."""
    length: Floats
    """(documents, problems): the sum of the document's values for the selected terms."""
    known: Ints
    """(documents,): distinct selected terms; with several problems, the most in any one."""

    def take(self, rows: Bools | Ints) -> Scores:
        return Scores(*(getattr(self, part.name)[rows] for part in fields(self)))

    @property
    def log_posterior(self) -> Floats:
        return log_softmax(self.scores)


def row_slices(documents: int, classes: int) -> list[slice]:
    """Runs of documents whose scores take a few tens of MB. There is always at least one."""
    step = max(1, 2**21 // classes)
    return [slice(start, start + step) for start in range(0, max(documents, 1), step)]
