"""The selection step."""

from textclf_spark.commands.job import Job
from textclf_spark.corpus.fold_plan import FoldPlan
from textclf_spark.counting import dropping
from textclf_spark.counting.buckets import TermBuckets
from textclf_spark.errors import listed
from textclf_spark.selection.selected import SelectedTerms
from textclf_spark.selection.shortlists import select_terms
from textclf_spark.selection.training_sample import TrainingSample


def select(job: Job, plan: FoldPlan, buckets: TermBuckets) -> SelectedTerms:
    with job.step("select", "Selecting terms"):
        selections = list(dict.fromkeys(point.selection for point in job.grid))
        sizes = [selection.sample for selection in selections if not selection.from_counts]
        drawn = sample(job, plan, max(sizes)) if sizes else None
        buckets, budget = without_dropped(job, buckets), job.config.limits.vocabulary_mb
        return select_terms(job.corpus, plan, buckets, selections, budget, drawn)


def sample(job: Job, plan: FoldPlan, size: int) -> TrainingSample:
    return TrainingSample.draw(job.corpus, plan, job.analyser, size, job.config.evaluate.seed)


def without_dropped(job: Job, buckets: TermBuckets, check: bool = True) -> TermBuckets:
    """Terms go only now, so that stored counts stay valid when `features.drop` changes."""
    if not job.config.features.drop:
        return buckets
    patterns = {entry: dropping.pattern(job.analyser, entry) for entry in job.config.features.drop}
    if check and (unused := dropping.unmatched(job.corpus, buckets, patterns)):
        job.warn(f"features.drop has entries that match no term: {listed(unused, 8)}.")
    return dropping.without(buckets, patterns.values())
