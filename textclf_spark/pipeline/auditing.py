"""The audit step: the term tables, then each check of the data that is switched on."""

from __future__ import annotations

import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.models.grid import Candidate
from textclf_spark.models.selected import Selected
from textclf_spark.pipeline import evaluation, selecting
from textclf_spark.pipeline.job import Job
from textclf_spark.spark.auditing import Audited, write_term_tables
from textclf_spark.spark.buckets import Buckets
from textclf_spark.spark.duplicates import write_duplicates
from textclf_spark.spark.leaks import find_leaks
from textclf_spark.spark.mistakes import excerpts, separating_terms, worst_mistakes
from textclf_spark.stats import leaks, mistakes
from textclf_spark.stats.plan import Plan


def audit(
    job: Job,
    plan: Plan,
    buckets: Buckets,
    selected: Selected | None = None,
    winner: Candidate | None = None,
) -> None:
    settings, features = job.config.audit, job.config.features
    buckets = selecting.without_dropped(job, buckets, check=selected is None)
    widest = max(features.max_df, key=lambda most: most * plan.size if most <= 1 else most)
    audited = Audited(plan, min(features.min_df), widest)
    extras = (
        [selected.folds_selected(winner.selection)]
        if selected and winner and not winner.reader
        else []
    )
    if settings.term_strength:
        with job.step("strength", "Measuring term strength"):
            size, related = job.config.select.sample[0], job.config.select.related[0]
            sample = selecting.sample(job, plan, size)
            extras += sample.strengths([(plan.final.train, size, related)])
    with job.step("audit", "Writing the term tables"):
        top = write_term_tables(job.corpus, buckets, audited, extras, leaks.OVERALL, job.results)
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


def _leaks(job: Job, plan: Plan, top: pa.Table) -> dict[str, int]:
    checked, source = leaks.Checked.of(top, len(plan.classes), plan.size), job.config.input
    found = []
    if len(checked.terms):
        found = find_leaks(
            job.corpus, plan, job.analyser, checked, bool(source.time), bool(source.group)
        )
    (job.results / "leaks").write_table(checked.table(found))
    return {"leaks": len({term for term, _, _ in found}), "checked_terms": len(checked.terms)}


def _mistakes(job: Job, buckets: Buckets, audited: Audited, winner: Candidate) -> dict[str, int]:
    confusion = evaluation.winners_confusion(job)
    if job.corpus.multilabel:  # One label does not then stand in for another.
        confusion = confusion.slice(0, 0)
    pairs = mistakes.most_confused(confusion.filter(pc.field("split") == "cv"))
    shares = mistakes.shares(confusion)
    worst = worst_mistakes(job.corpus, job.results / "predictions", list(pairs), shares)
    quote = job.config.audit.examples
    texts = excerpts(job.corpus, worst) if quote and len(worst) else [None] * len(worst)
    worst = worst.append_column("rank", pa.array(range(1, len(worst) + 1), pa.int32()))
    worst = worst.append_column("text", pa.array(texts, pa.string()))
    suspects = worst.drop_columns("pair").slice(0, mistakes.SUSPECTS)
    if not (winner.kind.posterior or job.facts["calibrated"]):  # A margin is no probability.
        at = suspects.column_names.index("label_probability")
        suspects = suspects.set_column(
            at, suspects.field(at), pa.nulls(len(suspects), pa.float64())
        )
    (job.results / "suspects").write_table(suspects)

    terms = separating_terms(job.corpus, buckets, audited, list(pairs)) if pairs else {}
    rows = []
    for number, (pair, count) in enumerate(pairs.items()):
        examples = worst.filter(pc.field("pair") == number)["text"][: mistakes.EXAMPLES]
        quoted = list(dict.fromkeys(examples.drop_null().to_pylist())) if quote else None
        row = *pair, count, terms[pair], terms[pair[1], pair[0]], quoted
        rows.append(dict(zip(mistakes.CONFUSED.names, row, strict=True)))
    (job.results / "confused_pairs").write_table(pa.Table.from_pylist(rows, mistakes.CONFUSED))
    return {"suspects": len(suspects)}
