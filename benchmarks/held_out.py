"""The probabilities behind `suspects`, which no table holds, so that a peer can be given them."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from textclf_spark.auditing.mistakes.label_errors import find_label_errors
from textclf_spark.commands.lifecycle import start_run
from textclf_spark.commands.options import RunOptions
from textclf_spark.commands.training import cross_validate, prepare_task
from textclf_spark.config import Config
from textclf_spark.core.arrays import flat_values
from textclf_spark.decision.rule import Decisions
from textclf_spark.evaluation.held_out import HeldOutScores


def evaluate(source: Path, out: Path) -> tuple[np.ndarray, np.ndarray]:
    """Cross-validate as `run` does by default, on documents whose ids are 0, 1, ...

    Return each document's held-out probabilities (documents, classes), and whether it is flagged.
    """
    with start_run("evaluate", source, out, Config(), False, RunOptions("local")) as run:
        task = prepare_task(run.context, run.corpus, run.config, run.analyser)
        winner = cross_validate(run.context, task, saving=False).evaluation.winner
        rows = pa.concat_tables(winner.map_decisions(_probabilities).collect()).sort_by("id")
        flagged = np.zeros(len(rows), bool)
        for errors in find_label_errors(winner).collect():
            flagged[errors["id"].cast(pa.int64()).to_numpy()] = True
    return flat_values(rows["p"]).reshape(len(rows), -1), flagged


def _probabilities(scores: HeldOutScores, decided: Decisions) -> Iterator[pa.Table]:
    p = pa.FixedSizeListArray.from_arrays(np.exp(decided.log_p).ravel(), decided.log_p.shape[1])
    yield pa.table({"id": scores.held_out.docs["id"].cast(pa.int64()), "p": p})
