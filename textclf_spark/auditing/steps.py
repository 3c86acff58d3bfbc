"""The audit's steps: write the term tables, and run each data check that is switched on."""

from __future__ import annotations

from typing import TYPE_CHECKING

from textclf_spark.auditing.contexts.passes import write_contexts
from textclf_spark.auditing.duplicates.passes import write_duplicates
from textclf_spark.auditing.leaks.checks import CHECKED_OVERALL
from textclf_spark.auditing.leaks.passes import write_leaks
from textclf_spark.auditing.mistakes.passes import write_mistakes
from textclf_spark.auditing.terms.passes import AuditedTerms, write_term_tables
from textclf_spark.context import RunContext
from textclf_spark.counting.dropping import drop_terms
from textclf_spark.counting.term_counting import CountedCorpus
from textclf_spark.evaluation.steps import Evaluation, read_confusion
from textclf_spark.selection.selected import SelectedTerms
from textclf_spark.selection.training_sample import TrainingSample

if TYPE_CHECKING:
    from textclf_spark.config import Config


def audit_corpus(
    context: RunContext,
    counted: CountedCorpus,
    config: Config,
    selected: SelectedTerms | None = None,
    evaluation: Evaluation | None = None,
) -> dict[str, int]:
    """Write the audit's tables, and return the number of findings of each type.

    After cross-validation, pass its `selected` terms and its `evaluation` too.
    """
    settings, plan, results = config.audit, counted.plan, context.results
    buckets = drop_terms(context, counted, config.features.drop, check=selected is None)
    audited = AuditedTerms(plan, config.features.min_df, config.features.max_df)
    findings: dict[str, int] = {}
    # First, so that its large shuffle is gone before the term tables take their room on disk.
    if settings.duplicates:
        with context.step("duplicates", "Looking for duplicates"):
            findings |= write_duplicates(counted, settings.similarity, settings.examples, results)
    lookups = []
    if selected and evaluation and evaluation.candidate.reads_terms:
        lookups.append(selected.folds_selected(evaluation.candidate.selection))
    if settings.term_strength:
        with context.step("strength", "Measuring term strength"):
            size, related = config.select.sample[0], config.select.related[0]
            sample = TrainingSample.draw(counted, size, config.evaluate.seed)
            lookups += sample.strengths([(plan.final.train, size, related)])
    with context.step("audit", "Writing the term tables"):
        top = write_term_tables(buckets, audited, lookups, CHECKED_OVERALL, results)
    if not len(top):
        context.log.warn("No term marks any class. Check input.text, and features.min_df.")
    if settings.leaks:
        with context.step("leaks", "Looking for leaks"):
            by_time, by_group = bool(config.input.time), bool(config.input.group)
            findings |= write_leaks(counted, top, by_time, by_group, results)
    if settings.examples:
        with context.step("contexts", "Quoting the top terms in context"):
            write_contexts(counted, top, results)
    if settings.suspects and evaluation:
        with context.step("suspects", "Looking into the mistakes"):
            confusion = read_confusion(results, evaluation.candidate, config)
            findings |= write_mistakes(
                buckets, audited, evaluation.winner, confusion, settings.examples, results
            )
    return findings
