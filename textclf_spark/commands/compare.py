"""Test the winners of two finished runs against each other."""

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
    _row: pa.Table
    _means: Floats

    @property
    def tables(self) -> list[str]:
        return ["comparisons"]

    def table(self, name: str = "comparisons") -> pa.Table:
        """One row, with the columns of a run's `comparisons`."""
        if name not in self.tables:
            raise InputError(f"A comparison has no table {name}. It has {listed(self.tables)}.")
        return self._row

    def pandas(self, name: str = "comparisons") -> Any:
        return self.table(name).to_pandas()

    def __str__(self) -> str:
        return summarise_comparison(self._row.to_pylist()[0], self._means)


def compare(
    first: PathLike, second: PathLike, config: ConfigLike = None, *, engine: str | None = None
) -> Comparison:
    """The runs must share their folds. `evaluate.metric` is the first run's, unless it is set."""
    requested_engine(engine)  # Only checked: comparing runs no pass.
    asked, runs = load(config).evaluate, (Result(first), Result(second))
    _require_same_folds(*runs)
    own = runs[0].manifest["settings"]["evaluate"]["metric"]
    metric = asked.metric if "metric" in asked.model_fields_set else own
    _require_same_meaning(metric, *runs)
    values = np.array([_by_fold(run, metric) for run in runs])
    discordant = None
    if runs[0].manifest["test_documents"]:
        a, b = map(_right_on_test, runs)
        discordant = int((a & ~b).sum()), int((b & ~a).sum())
    names = [f"{run.path}: {run.manifest['winner']}" for run in runs]
    overlap = runs[0].manifest["folds"]["overlap"]
    row = comparisons(names, metric, values, overlap, [discordant], asked.tails)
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


def _require_same_meaning(metric: str, first: Result, second: Result) -> None:
    defining = [("evaluate", "beta")] if metric.endswith("f_beta") else []
    if metric.endswith("cost"):
        defining = [("decision", name) for name in ("costs", "class_weights", "reject_cost")]
    for section, name in defining:
        if first.manifest["settings"][section][name] != second.manifest["settings"][section][name]:
            raise InputError(
                f"The runs differ in {section}.{name}, so their {metric} is not one measure. "
                "Set evaluate.metric to another."
            )


def _by_fold(run: Result, metric: str) -> Floats:
    rows = run.table("metrics").filter(
        (pc.field("candidate") == run.manifest["winner"])
        & (pc.field("split") == "cv")
        & (pc.field("metric") == metric)
    )
    values: Floats = rows.sort_by("fold")["value"].to_numpy()
    return values


def _right_on_test(run: Result) -> Bools:
    """In an order that both runs share: by id and label."""
    mode = label_mode(run.manifest["multilabel"])
    true, predicted = mode.truth_column, mode.predicted_column
    rows = (Location.of(run.path) / "predictions").read_table(
        columns=["id", true, predicted], filters=pc.field("split") == "test"
    )
    if mode.multilabel:
        sets = {n: ["\n".join(sorted(r)) for r in rows[n].to_pylist()] for n in (true, predicted)}
        rows = pa.table({"id": rows["id"], **sets})
    rows = rows.sort_by([("id", "ascending"), (true, "ascending")])
    answers = rows.group_by(["id", true]).aggregate([(predicted, "count_distinct")])
    if pc.max(answers[f"{predicted}_count_distinct"]).as_py() > 1:
        raise InputError(
            f"Different test documents in {run.path} share an id, so they cannot be paired. "
            "Set input.id to a column of unique values."
        )
    right: Bools = pc.equal(rows[true], rows[predicted]).fill_null(False).to_numpy()
    return right
