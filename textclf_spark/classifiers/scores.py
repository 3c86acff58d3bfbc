"""The output of any classifier for a batch of documents."""

from dataclasses import dataclass

from textclf_spark.core.arrays import Bools, Floats, Ints, log_softmax


@dataclass(frozen=True)
class Scores:
    """Scores by problem: one over all classes, or if multi-label one (no, yes) per class."""

    scores: Floats  # (documents, problems, answers). Their softmax is the raw probability.
    length: Floats  # (documents, problems): the sum of a document's values for the selected terms.
    known_terms: Ints  # (documents,): distinct selected terms, in the problem that has the most.

    def take(self, rows: Bools | Ints) -> "Scores":
        return Scores(self.scores[rows], self.length[rows], self.known_terms[rows])

    @property
    def log_posterior(self) -> Floats:
        return log_softmax(self.scores)


def row_slices(n_rows: int, n_columns: int) -> list[slice]:
    """Split rows into slices whose scores take a few tens of MB. There is always at least one."""
    step = max(1, 2**21 // n_columns)
    return [slice(start, start + step) for start in range(0, max(n_rows, 1), step)]
