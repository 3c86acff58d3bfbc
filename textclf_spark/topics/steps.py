"""Fit a topic model for each training set, so that one count serves every fold."""

from dataclasses import replace

from textclf_spark.commands.job import Job
from textclf_spark.corpus.fold_plan import FoldPlan
from textclf_spark.features.topics import TopicModel, Topics
from textclf_spark.topics.ownership import owner
from textclf_spark.topics.samples import sample_trainings


def fit(job: Job, plan: FoldPlan) -> None:
    """Replaces `job.analyser`, if it has topics."""
    families = job.analyser.families
    topics = next((family for family in families if isinstance(family, Topics)), None)
    if topics is None:
        return
    with job.step("topics", "Fitting topics"):
        trainings = {owner(plan.layout, fold.train): fold.train for fold in plan.folds}
        samples = sample_trainings(job.corpus, plan, list(trainings.values()), topics.sample)
        models = [TopicModel.fit(job.analyser.batch(own), topics.count) for own in samples]
    if (found := len(models[-1].names)) < topics.count:
        job.warn(f"The documents share too few words for {topics.count} topics. There are {found}.")
    fitted = replace(topics, models=tuple(zip(trainings, models, strict=True)))
    families = tuple(fitted if family is topics else family for family in families)
    job.analyser = replace(job.analyser, families=families)
