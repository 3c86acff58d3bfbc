"""The step that keeps near-duplicates in one fold."""

from textclf_spark.auditing.duplicates.passes import with_near_duplicates_grouped
from textclf_spark.commands.job import Job


def group_near_duplicates(job: Job) -> None:
    with job.step("group", "Grouping near-duplicates"):
        job.corpus = with_near_duplicates_grouped(job.corpus, job.config.audit.similarity)
