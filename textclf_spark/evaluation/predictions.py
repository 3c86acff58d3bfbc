"""Write the winner's out-of-fold and test predictions."""

from functools import partial

import pyarrow as pa

from textclf_spark.decision.cross_fitting import CrossFittedRules
from textclf_spark.engine.partitioning import Tables
from textclf_spark.evaluation.blocks import ScoringSpec
from textclf_spark.evaluation.held_out import CandidatesByFold
from textclf_spark.evaluation.vectorised import VectorisedCorpus
from textclf_spark.model import prediction_table
from textclf_spark.prediction.steps import prediction_rows, predictions_schema
from textclf_spark.storage.location import Location


def write_held_out_predictions(
    vectorised: VectorisedCorpus, winner: int, rules: CrossFittedRules, folder: Location
) -> None:
    plan, corpus = vectorised.spec.plan, vectorised.corpus
    to_score = {fold: [winner] for fold in [*plan.first_repeat, *plan.folds_of_split("test")]}
    extra = {"label": pa.string(), "split": pa.string(), "fold": pa.int32()}
    extra[plan.mode.truth_column] = plan.mode.label_type
    fields = [*prediction_table.schema(rules.final), *pa.schema(extra)]
    # Where Spark writes the files, the rows must be in its tasks.
    blocks = vectorised.blocks if corpus.engine.io == "spark" else vectorised.for_quick_pass()
    rows = blocks.map_partitions(partial(_predict, vectorised.spec, to_score, rules))
    corpus.engine.write_table(rows, predictions_schema(fields, corpus.passthrough_schema), folder)


def _predict(
    spec: ScoringSpec, to_score: CandidatesByFold, rules: CrossFittedRules, blocks: Tables
) -> Tables:
    plan = spec.plan
    for item in spec.score(to_score, blocks):
        docs, fold = item.held_out.docs, item.held_out.fold
        candidate, decisions, size = spec.grid[item.candidate], item.decide(rules), len(docs)
        table = prediction_table.table(candidate, rules.final, plan.classes, item.scored, decisions)
        extra = {"label": pa.nulls(size, pa.string()), "split": pa.repeat(fold.split, size)}
        extra["fold"] = pa.repeat(pa.scalar(fold.number, pa.int32()), size)
        extra[plan.mode.truth_column] = docs["label"]
        yield prediction_rows(docs, [*table.columns, *extra.values()])
