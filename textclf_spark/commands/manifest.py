"""Build a run's manifest from what its steps returned. Every key here is public and permanent."""

from __future__ import annotations

import platform
from collections import Counter
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any, NamedTuple

from textclf_spark import __version__
from textclf_spark.config import Config, recorded
from textclf_spark.context import RunContext
from textclf_spark.corpus.documents import Corpus
from textclf_spark.corpus.fold_plan import FoldPlan
from textclf_spark.corpus.label_counts import LabelCounts
from textclf_spark.corpus.unlabelled import NO_LABEL
from textclf_spark.evaluation.steps import Evaluation
from textclf_spark.kernel.library import fallback_warning
from textclf_spark.model.predictor import Predictor
from textclf_spark.report.page import write_report
from textclf_spark.storage.location import Location
from textclf_spark.storage.run_folder import FORMAT_VERSION


class DocumentCounts(NamedTuple):
    """What became of the input's rows."""

    usable: int
    skipped: dict[str, int]  # By reason.
    malformed_messages: int | None
    multilabel: bool | None = None

    @classmethod
    def of(cls, corpus: Corpus, counts: LabelCounts) -> DocumentCounts:
        usable = sum(counts.splits.values())
        return cls(usable, counts.skipped, corpus.malformed_messages, corpus.mode.multilabel)


@dataclass(frozen=True)
class StepResults:
    """What a command's steps returned. A step that it did not take is None."""

    config: Config
    documents: DocumentCounts
    plan: FoldPlan | None = None
    evaluation: Evaluation | None = None
    findings: dict[str, int] | None = None
    trained: Predictor | None = None
    applied: Location | None = None  # The model that `predict` used.
    drift: dict[str, Any] | None = None
    retrain: dict[str, Any] | None = None
    filter: dict[str, Any] | None = None
    clean: dict[str, Any] | None = None
    from_stored_counts: bool = False  # A store's counts do not include test documents.


def finish_run(
    context: RunContext, command: str, source: str, results: StepResults
) -> dict[str, Any]:
    """Draw the report, and return the manifest."""
    kernels = context.engine.kernels
    if warning := fallback_warning(kernels):
        context.log.warn(warning)
    versions = {"textclf_spark": __version__, "spark": context.engine.spark_version}
    versions |= {name: version(name) for name in ("numpy", "scipy", "pyarrow")}
    manifest = {
        "format_version": FORMAT_VERSION,
        "command": command,
        "input": source,
        "engine": context.engine.name,
        "io": context.engine.io,
        "kernel": min(kernels) if len(kernels) == 1 else "mixed",
        "started": context.log.started.isoformat(timespec="seconds"),
        **{key: value for key, value in _step_entries(results).items() if value is not None},
        "warnings": context.log.warnings,
        "seconds": context.log.seconds,
        "settings": results.config.model_dump(mode="json"),
        "given_settings": recorded.explicit_settings(results.config),
        "versions": versions | {"python": platform.python_version()},
    }
    write_report(context.results, manifest)
    return manifest


def _step_entries(results: StepResults) -> dict[str, Any]:
    documents, plan, evaluation = results.documents, results.plan, results.evaluation
    entries: dict[str, Any] = {
        "documents": documents.usable,
        "skipped": documents.skipped,
        "malformed_messages": documents.malformed_messages,
        "multilabel": documents.multilabel,
    }
    if plan:
        entries |= {"training_documents": plan.size, "classes": len(plan.classes)}
        entries["test_documents"] = None if results.from_stored_counts else plan.test_size
    if plan and plan.unlabelled_size:
        entries["unlabelled_documents"] = plan.unlabelled_size
        skipped = Counter(documents.skipped) - Counter({NO_LABEL: plan.unlabelled_size})
        entries["skipped"] = dict(skipped)
    if plan and plan.scheme:
        entries["folds"] = {"scheme": plan.scheme, "count": len(plan.folds_of_split("cv"))}
    if evaluation:
        entries["folds"] |= {"overlap": evaluation.overlap, "digests": evaluation.digests}
    if winner := results.trained or evaluation:
        entries["winner"] = winner.candidate.name
        entries["calibrated"] = winner.rule.calibration is not None
    return entries | {
        "findings": results.findings,
        "model_terms": results.trained and len(results.trained.terms),
        "model": results.applied and str(results.applied),
        "drift": results.drift,
        "retrain": results.retrain,
        "filter": results.filter,
        "clean": results.clean,
    }
