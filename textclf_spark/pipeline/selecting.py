"""The selection step."""

from __future__ import annotations

from textclf_spark.errors import listed
from textclf_spark.models.selected import Selected
from textclf_spark.pipeline.job import Job
from textclf_spark.spark import dropping
from textclf_spark.spark.buckets import Buckets
from textclf_spark.spark.sampling import Sample
from textclf_spark.spark.selecting import select_terms
from textclf_spark.stats.plan import Plan


def select(job: Job, plan: Plan, buckets: Buckets) -> Selected:
    with job.step("select", "Selecting terms"):
        selections = list(dict.fromkeys(point.selection for point in job.grid))
        sizes = [selection.sample for selection in selections if not selection.from_counts]
        drawn = sample(job, plan, max(sizes)) if sizes else None
        buckets, budget = without_dropped(job, buckets), job.config.limits.vocabulary_mb
        return select_terms(job.corpus, plan, buckets, selections, budget, drawn)


def sample(job: Job, plan: Plan, size: int) -> Sample:
    return Sample.draw(job.corpus, plan, job.analyser, size, job.config.evaluate.seed)


def without_dropped(job: Job, buckets: Buckets, check: bool = True) -> Buckets:
    """Terms go only now, so that stored counts stay valid when `features.drop` changes."""
    if not job.config.features.drop:
        return buckets
    patterns = {entry: dropping.pattern(job.analyser, entry) for entry in job.config.features.drop}
    if check and (unused := dropping.unmatched(job.corpus, buckets, patterns)):
        job.warn(f"features.drop has entries that match no term: {listed(unused, 8)}.")
    return dropping.without(buckets, patterns.values())
