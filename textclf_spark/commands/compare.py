"""The compare command: paired significance tests between the winners of two finished runs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.commands.result import Result
from textclf_spark.config import ConfigLike, load
from textclf_spark.core.arrays import Bools, Floats
from textclf_spark.corpus.label_modes import label_mode
from textclf_spark.engine.choice import requested_engine
from textclf_spark.errors import InputError, listed
from textclf_spark.evaluation.results import comparisons
from textclf_spark.report.summary import summarise_comparison
from textclf_spark.storage.location import Location, PathLike


@dataclass(frozen=True)
class Comparison:
    """The result of `compare`. Print it for a summary."""

    _row: pa.Table
    _means: Floats  # Each winner's mean of the metric over the folds.

    @property
    def tables(self) -> list[str]:
        """The names that `table` accepts."""
        return ["comparisons"]

    def table(self, name: str = "comparisons") -> pa.Table:
        """Return the tests as one Arrow row, with the columns of a run's `comparisons` table."""
        if name not in self.tables:
            raise InputError(f"A comparison has no table {name}. It has {listed(self.tables)}.")
        return self._row

    def pandas(self, name: str = "comparisons") -> Any:
        """Return `table(name)` as a pandas DataFrame."""
        return self.table(name).to_pandas()

    def __str__(self) -> str:
        return summarise_comparison(self._row.to_pylist()[0], self._means)


def compare(
    first: PathLike, second: PathLike, config: ConfigLike = None, *, engine: str | None = None
) -> Comparison:
    """Test whether the winners of two finished runs differ. The runs must share their folds.

    The metric is the first run's, unless `config` sets `evaluate.metric`.
    """
    requested_engine(engine)  # Only checked: comparing runs no pass.
    options, runs = load(config).evaluate, (Result(first), Result(second))
    _require_same_folds(*runs)
    first_metric = runs[0].manifest["settings"]["evaluate"]["metric"]
    metric = options.metric if "metric" in options.model_fields_set else first_metric
    _require_same_definition(metric, *runs)
    values = np.array([_winner_metric_by_fold(run, metric) for run in runs])
    discordant = None  # For McNemar's test: the test documents that only one winner gets right.
    if runs[0].manifest["test_documents"]:
        a, b = map(_correct_on_test, runs)
        discordant = int((a & ~b).sum()), int((b & ~a).sum())
    names = [f"{run.path}: {run.manifest['winner']}" for run in runs]
    overlap = runs[0].manifest["folds"]["overlap"]
    row = comparisons(names, metric, values, overlap, [discordant], options.tails)
    return Comparison(row, values.mean(axis=1))


def _require_same_folds(first: Result, second: Result) -> None:
    for run in (first, second):
        if "metrics" not in run.tables:
            raise InputError(f"{run.path} holds no evaluation. Compare two of `run` or `evaluate`.")
    if first.manifest["folds"]["digests"] != second.manifest["folds"]["digests"]:
        raise InputError(
            f"{first.path} and {second.path} do not share their folds, so a paired test would "
            "mislead. Give both the same documents, ids and labels, and the same evaluate.folds, "
            "evaluate.seed and split settings."
        )


def _require_same_definition(metric: str, first: Result, second: Result) -> None:
    """Refuse runs that differ in a setting on which the metric's definition depends."""
    settings = [("evaluate", "beta")] if metric.endswith("f_beta") else []
    if metric.endswith("cost"):
        settings = [("decision", name) for name in ("costs", "class_weights", "reject_cost")]
    for section, name in settings:
        if first.manifest["settings"][section][name] != second.manifest["settings"][section][name]:
            raise InputError(
                f"The runs differ in {section}.{name}, so their {metric} is not one measure. "
                "Set evaluate.metric to another."
            )


def _winner_metric_by_fold(run: Result, metric: str) -> Floats:
    rows = run.table("metrics").filter(
        (pc.field("candidate") == run.manifest["winner"])
        & (pc.field("split") == "cv")
        & (pc.field("metric") == metric)
    )
    values: Floats = rows.sort_by("fold")["value"].to_numpy()
    return values


def _correct_on_test(run: Result) -> Bools:
    """Return whether each test document was classified correctly, sorted by id and label."""
    mode = label_mode(run.manifest["multilabel"])
    truth, predicted = mode.truth_column, mode.predicted_column
    rows = (Location.of(run.path) / "predictions").read_table(
        columns=["id", truth, predicted], filters=pc.field("split") == "test"
    )
    if mode.multilabel:  # Arrow cannot sort or compare lists, so each set becomes one string.
        for name in (truth, predicted):
            joined = ["\n".join(sorted(labels)) for labels in rows[name].to_pylist()]
            rows = rows.drop_columns(name).append_column(name, pa.array(joined))
    rows = rows.sort_by([("id", "ascending"), (truth, "ascending")])
    answers = rows.group_by(["id", truth]).aggregate([(predicted, "count_distinct")])
    if pc.max(answers[f"{predicted}_count_distinct"]).as_py() > 1:
        raise InputError(
            f"Different test documents in {run.path} share an id, so they cannot be paired. "
            "Set input.id to a column of unique values."
        )
    correct: Bools = pc.equal(rows[truth], rows[predicted]).fill_null(False).to_numpy()
    return correct
