"""Train from rows, as `train` does: for a new store, and wherever counts are not enough."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.commands import flows
from textclf_spark.commands.job import Job
from textclf_spark.config import Config, settings
from textclf_spark.core.arrays import as_array
from textclf_spark.core.hashing import hash_strings
from textclf_spark.corpus import steps
from textclf_spark.corpus.documents import Corpus
from textclf_spark.drift import measures
from textclf_spark.evaluation.steps import winners_confusion
from textclf_spark.model.predictor import Predictor
from textclf_spark.report.run import Scan
from textclf_spark.retraining import gate_tests
from textclf_spark.retraining.update import StoreUpdate, reading
from textclf_spark.storage.location import Location

_MARGINS = 20_000


class Built(NamedTuple):
    """A model, and what later batches are measured against."""

    predictor: Predictor
    errors: gate_tests.Errors
    low_margin: float | None


def build(shop: StoreUpdate, config: Config, corpus: Corpus) -> Built:
    """Into the job's results. Even one candidate is evaluated, for its error rate."""
    job = _job(shop, config, corpus, shop.job.results)
    found = flows.survey_classes(job)
    evaluated = len(job.grid) > 1 or steps.can_fold(job, found)
    if evaluated:
        flows.contest(job, found, audit=False, save=True)
    else:
        flows.train_only_candidate(job, found)
    shop.job.facts = job.facts | shop.job.facts
    shop.job.warnings += [warning for warning in job.warnings if warning not in shop.job.warnings]
    predictor = shop.load(job.results)
    if not evaluated:
        return Built(predictor, {}, None)
    confusion = winners_confusion(job).filter(pc.field("split") == "cv")
    # Only where the score is a log posterior does the table give the margins.
    low = _low_margin(job.results / "predictions") if predictor.candidate.kind.posterior else None
    return Built(predictor, gate_tests.errors_of(confusion, corpus.multilabel), low)


def challenger(shop: StoreUpdate, config: Config, corpus: Corpus) -> Predictor | None:
    """The one candidate of `config`, in scratch. None if the corpus has too few classes."""
    job = _job(shop, config, corpus, shop.scratch("challenger"))
    found = steps.survey(job)
    if len(found.training["label"].unique().drop_null()) < (1 if found.multilabel else 2):
        return None
    flows.train_only_candidate(job, found)
    return shop.load(job.results)


def _job(shop: StoreUpdate, config: Config, corpus: Corpus, results: Location) -> Job:
    job = Job(config, reading(shop.state, settings.analyser(config)), results)
    job.corpus, job.seconds = corpus, shop.job.seconds
    return job


def _low_margin(predictions: Location) -> float | None:
    """From a sample that does not depend on the order of the rows."""
    kept = np.zeros(0), np.zeros(0, np.uint64)
    for rows in Scan(predictions).batches("id", "score", "known_terms"):
        margins = measures.margins(rows["score"].to_numpy(), rows["known_terms"].to_numpy())
        draws = np.append(kept[1], hash_strings(as_array(rows["id"].cast(pa.string()))))
        margins = np.append(kept[0], margins)
        first = np.lexsort((margins, draws))[:_MARGINS]
        kept = margins[first], draws[first]
    return measures.low_margin(kept[0])
