"""The audit step: the term tables, then each check of the data that is switched on."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.auditing.duplicates.passes import write_duplicates
from textclf_spark.auditing.leaks import checks
from textclf_spark.auditing.leaks.passes import find_leaks
from textclf_spark.auditing.mistakes import ranking
from textclf_spark.auditing.mistakes.passes import excerpts, separating_terms, worst_mistakes
from textclf_spark.auditing.terms.passes import AuditedTerms, write_term_tables
from textclf_spark.context import RunContext
from textclf_spark.corpus.documents import Corpus
from textclf_spark.counting.buckets import TermBuckets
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
    """Write the audit's tables, and return how many findings of each kind there are.

    After cross-validation, give its `selected` terms and `evaluation` too.
    """
    settings, features, plan = config.audit, config.features, counted.plan
    buckets = drop_terms(context, counted, features.drop, check=selected is None)
    widest = max(features.max_df, key=lambda max_df: max_df * plan.size if max_df <= 1 else max_df)
    audited = AuditedTerms(plan, min(features.min_df), widest)
    extras = []
    if selected and evaluation and not evaluation.candidate.reader:
        extras.append(selected.folds_selected(evaluation.candidate.selection))
    if settings.term_strength:
        with context.step("strength", "Measuring term strength"):
            size, related = config.select.sample[0], config.select.related[0]
            sample = TrainingSample.draw(counted, size, config.evaluate.seed)
            extras += sample.strengths([(plan.final.train, size, related)])
    with context.step("audit", "Writing the term tables"):
        top = write_term_tables(buckets, audited, extras, checks.OVERALL, context.results)
    if not len(top):
        context.log.warn("No term marks any class. Check input.text, and features.min_df.")
    findings: dict[str, int] = {}
    if settings.leaks:
        with context.step("leaks", "Looking for leaks"):
            findings |= _leaks(context, counted, top, config)
    if settings.duplicates:
        with context.step("duplicates", "Looking for duplicates"):
            how = settings.similarity, settings.examples
            findings |= write_duplicates(counted.corpus, plan, *how, context.results / "duplicates")
    if settings.suspects and evaluation:
        with context.step("suspects", "Looking into the mistakes"):
            findings |= _mistakes(context, counted.corpus, buckets, audited, evaluation, config)
    return findings


def _leaks(
    context: RunContext, counted: CountedCorpus, top: pa.Table, config: Config
) -> dict[str, int]:
    checked, found = checks.Checked.of(top, len(counted.plan.classes), counted.plan.size), []
    if len(checked.terms):
        found = find_leaks(counted, checked, bool(config.input.time), bool(config.input.group))
    (context.results / "leaks").write_table(checked.table(found))
    return {"leaks": len({term for term, _, _ in found}), "checked_terms": len(checked.terms)}


def _mistakes(
    context: RunContext,
    corpus: Corpus,
    buckets: TermBuckets,
    audited: AuditedTerms,
    evaluation: Evaluation,
    config: Config,
) -> dict[str, int]:
    confusion = read_confusion(context.results, evaluation.candidate, config)
    if corpus.mode.multilabel:  # One label does not then stand in for another.
        confusion = confusion.slice(0, 0)
    pairs = ranking.most_confused(confusion.filter(pc.field("split") == "cv"))
    shares = ranking.shares(confusion)
    worst = worst_mistakes(corpus, context.results / "predictions", list(pairs), shares)
    quote = config.audit.examples
    texts = excerpts(corpus, worst) if quote and len(worst) else [None] * len(worst)
    worst = worst.append_column("rank", pa.array(range(1, len(worst) + 1), pa.int32()))
    worst = worst.append_column("text", pa.array(texts, pa.string()))
    suspects = worst.drop_columns("pair").slice(0, ranking.SUSPECTS)
    if not (
        evaluation.candidate.kind.posterior or evaluation.rule.calibration
    ):  # A margin is no probability.
        at = suspects.column_names.index("label_probability")
        suspects = suspects.set_column(
            at, suspects.field(at), pa.nulls(len(suspects), pa.float64())
        )
    (context.results / "suspects").write_table(suspects)

    terms = separating_terms(buckets, audited, list(pairs)) if pairs else {}
    rows = []
    for number, (pair, count) in enumerate(pairs.items()):
        examples = worst.filter(pc.field("pair") == number)["text"][: ranking.EXAMPLES]
        quoted = list(dict.fromkeys(examples.drop_null().to_pylist())) if quote else None
        row = *pair, count, terms[pair], terms[pair[1], pair[0]], quoted
        rows.append(dict(zip(ranking.CONFUSED.names, row, strict=True)))
    (context.results / "confused_pairs").write_table(pa.Table.from_pylist(rows, ranking.CONFUSED))
    return {"suspects": len(suspects)}
