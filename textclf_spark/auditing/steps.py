"""The audit step: the term tables, then each check of the data that is switched on."""

import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.auditing.duplicates.passes import write_duplicates
from textclf_spark.auditing.leaks import checks
from textclf_spark.auditing.leaks.passes import find_leaks
from textclf_spark.auditing.mistakes import ranking
from textclf_spark.auditing.mistakes.passes import excerpts, separating_terms, worst_mistakes
from textclf_spark.auditing.terms.passes import AuditedTerms, write_term_tables
from textclf_spark.commands.job import Job
from textclf_spark.corpus.fold_plan import FoldPlan
from textclf_spark.counting.buckets import TermBuckets
from textclf_spark.evaluation.steps import winners_confusion
from textclf_spark.model.grid import Candidate
from textclf_spark.selection import steps
from textclf_spark.selection.selected import SelectedTerms


def audit(
    job: Job,
    plan: FoldPlan,
    buckets: TermBuckets,
    selected: SelectedTerms | None = None,
    winner: Candidate | None = None,
) -> None:
    settings, features = job.config.audit, job.config.features
    buckets = steps.without_dropped(job, buckets, check=selected is None)
    widest = max(features.max_df, key=lambda most: most * plan.size if most <= 1 else most)
    audited = AuditedTerms(plan, min(features.min_df), widest)
    extras = (
        [selected.folds_selected(winner.selection)]
        if selected and winner and not winner.reader
        else []
    )
    if settings.term_strength:
        with job.step("strength", "Measuring term strength"):
            size, related = job.config.select.sample[0], job.config.select.related[0]
            sample = steps.sample(job, plan, size)
            extras += sample.strengths([(plan.final.train, size, related)])
    with job.step("audit", "Writing the term tables"):
        top = write_term_tables(job.corpus, buckets, audited, extras, checks.OVERALL, job.results)
    if not len(top):
        job.warn("No term marks any class. Check input.text, and features.min_df.")
    found = job.facts["findings"] = {}
    if settings.leaks:
        with job.step("leaks", "Looking for leaks"):
            found |= _leaks(job, plan, top)
    if settings.duplicates:
        with job.step("duplicates", "Looking for duplicates"):
            how = settings.similarity, settings.examples
            found |= write_duplicates(job.corpus, plan, *how, job.results / "duplicates")
    if settings.suspects and winner:
        with job.step("suspects", "Looking into the mistakes"):
            found |= _mistakes(job, buckets, audited, winner)


def _leaks(job: Job, plan: FoldPlan, top: pa.Table) -> dict[str, int]:
    checked, source = checks.Checked.of(top, len(plan.classes), plan.size), job.config.input
    found = []
    if len(checked.terms):
        found = find_leaks(
            job.corpus, plan, job.analyser, checked, bool(source.time), bool(source.group)
        )
    (job.results / "leaks").write_table(checked.table(found))
    return {"leaks": len({term for term, _, _ in found}), "checked_terms": len(checked.terms)}


def _mistakes(
    job: Job, buckets: TermBuckets, audited: AuditedTerms, winner: Candidate
) -> dict[str, int]:
    confusion = winners_confusion(job)
    if job.corpus.multilabel:  # One label does not then stand in for another.
        confusion = confusion.slice(0, 0)
    pairs = ranking.most_confused(confusion.filter(pc.field("split") == "cv"))
    shares = ranking.shares(confusion)
    worst = worst_mistakes(job.corpus, job.results / "predictions", list(pairs), shares)
    quote = job.config.audit.examples
    texts = excerpts(job.corpus, worst) if quote and len(worst) else [None] * len(worst)
    worst = worst.append_column("rank", pa.array(range(1, len(worst) + 1), pa.int32()))
    worst = worst.append_column("text", pa.array(texts, pa.string()))
    suspects = worst.drop_columns("pair").slice(0, ranking.SUSPECTS)
    if not (winner.kind.posterior or job.facts["calibrated"]):  # A margin is no probability.
        at = suspects.column_names.index("label_probability")
        suspects = suspects.set_column(
            at, suspects.field(at), pa.nulls(len(suspects), pa.float64())
        )
    (job.results / "suspects").write_table(suspects)

    terms = separating_terms(job.corpus, buckets, audited, list(pairs)) if pairs else {}
    rows = []
    for number, (pair, count) in enumerate(pairs.items()):
        examples = worst.filter(pc.field("pair") == number)["text"][: ranking.EXAMPLES]
        quoted = list(dict.fromkeys(examples.drop_null().to_pylist())) if quote else None
        row = *pair, count, terms[pair], terms[pair[1], pair[0]], quoted
        rows.append(dict(zip(ranking.CONFUSED.names, row, strict=True)))
    (job.results / "confused_pairs").write_table(pa.Table.from_pylist(rows, ranking.CONFUSED))
    return {"suspects": len(suspects)}
