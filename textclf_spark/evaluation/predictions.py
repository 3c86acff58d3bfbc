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
    work = {fold: [winner] for fold in [*plan.first_repeat, *plan.of_split("test")]}
    known = {"label": pa.string(), "split": pa.string(), "fold": pa.int32()}
    known[plan.mode.truth_column] = plan.mode.label_type
    answers = [*prediction_table.schema(rules.final), *pa.schema(known)]
    rows = vectorised.blocks.map_partitions(partial(_held_out_rows, vectorised.spec, work, rules))
    corpus.engine.write_table(rows, predictions_schema(answers, corpus.passthrough_schema), folder)


def _held_out_rows(
    spec: ScoringSpec, work: CandidatesByFold, rules: CrossFittedRules, blocks: Tables
) -> Tables:
    plan = spec.plan
    for piece in spec.pieces(work, blocks):
        docs, fold, size = piece.held.docs, piece.held.fold, len(piece.held.docs)
        answers = prediction_table.table(
            spec.grid[piece.candidate], rules.final, plan.classes, piece.scored, piece.decide(rules)
        )
        known = {"label": pa.nulls(size, pa.string()), "split": pa.repeat(fold.split, size)}
        known["fold"] = pa.repeat(pa.scalar(fold.number, pa.int32()), size)
        known[plan.mode.truth_column] = docs["label"]
        yield prediction_rows(docs, [*answers.columns, *known.values()])
