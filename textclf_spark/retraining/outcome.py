"""What `retrain` and `forget` return."""

from textclf_spark.commands.result import Result
from textclf_spark.core.text import printable
from textclf_spark.errors import listed
from textclf_spark.model.model import Model
from textclf_spark.storage.location import Location
from textclf_spark.storage.store.state import Event, State


class Outcome(Result):
    """The verdict on a batch. The tables are its rejection's, or else the current version's."""

    def __init__(self, store: Location, state: State, event: Event) -> None:
        batch = state.batches.get(event.batch or "")
        rejection = batch.rejection if batch and event.verdict == "rejected" else None
        super().__init__(str(store / (rejection or state.current_version.folder)))
        self.batch, self.verdict, self.reasons = event.batch, event.verdict, event.reasons
        self.version, self.rows = state.current, event.row_counts
        self._model = store / state.current_version.folder
        self._wrote_results = self._folder.name.endswith(event.id)

    def model(self) -> Model:
        """Load the model that was current after the command."""
        return Model.load(str(self._model))

    def __str__(self) -> str:
        subject = "Documents" if self.batch is None else f"Batch {listed([self.batch])}"
        lines = [
            f"{subject}: {self.verdict}. The current version is {self.version}.",
            *(f"  {reason}" for reason in self.reasons),
        ]
        verdict = "\n".join(map(printable, lines))
        return f"{verdict}\n\n{super().__str__()}" if self._wrote_results else verdict

    def __repr__(self) -> str:
        return f"<Outcome of {self.batch!r}: {self.verdict}, version {self.version}>"
