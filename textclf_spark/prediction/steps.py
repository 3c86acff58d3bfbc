"""The `predictions` table: of new documents, or out of fold after evaluation."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import StructField, StructType

from textclf_spark.corpus.documents import Corpus, texts
from textclf_spark.decision.cross_fitting import CrossFittedRules
from textclf_spark.engine import parquet
from textclf_spark.engine.dataset import Batches, Tables
from textclf_spark.engine.spark import platform
from textclf_spark.engine.spark.sources import open_source
from textclf_spark.evaluation.blocks import ScoringSpec
from textclf_spark.evaluation.held_out import CandidatesByFold
from textclf_spark.evaluation.vectorised import VectorisedCorpus
from textclf_spark.formats.located import InputSource
from textclf_spark.model import prediction_table, saving
from textclf_spark.model.predictor import Predictor
from textclf_spark.storage.location import Location

_ID = pa.field("id", pa.string())


def write_predictions(corpus: Corpus, predictor: Predictor, place: Location) -> None:
    model = platform.ship(corpus.spark, saving.to_tables(predictor))
    schema = _schema([_ID, *prediction_table.schema(predictor.rule)], corpus.kept)
    answers = corpus.docs.map(partial(_predict, saving.describe(predictor), model))
    parquet.write(answers, schema, place)


def predictions_frame(spark: SparkSession, located: InputSource, predictor: Predictor) -> DataFrame:
    """One pass with no staging, so it also serves a stream.

    The model is sent now, so the frame's answers do not change when its folder does.
    """
    source = open_source(spark, located)
    model = platform.ship(spark, saving.to_tables(predictor))
    answer = partial(_predict, saving.describe(predictor), model)
    schema = _schema([_ID, *prediction_table.schema(predictor.rule)], source.kept)
    task = platform.for_streams(partial(_batches, source.read, answer))
    return source.frame.mapInArrow(task, schema)


def write_held_out(
    blocks: VectorisedCorpus, winner: int, rules: CrossFittedRules, place: Location
) -> None:
    plan = blocks.contest.plan
    work = {fold: [winner] for fold in [*plan.first_repeat, *plan.of_split("test")]}
    known = {"label": pa.string(), "split": pa.string(), "fold": pa.int32()}
    if plan.layout.multilabel:
        known["labels"] = pa.list_(pa.string())
    schema = _schema(
        [_ID, *prediction_table.schema(rules.final), *pa.schema(known)], blocks.corpus.kept
    )
    answers = blocks.parcels.map(partial(_held_out, blocks.contest, work, rules))
    parquet.write(answers, schema, place)


def _schema(ours: list[pa.Field], kept: StructType) -> StructType:
    fields = from_arrow_schema(pa.schema(ours)).fields
    for column in kept:
        name = column.name
        while name.lower() in (field.name.lower() for field in fields):
            name = f"input_{name}"
        fields.append(StructField(name, column.dataType))
    return StructType(fields)


def _row(docs: pa.Table, ours: list[Any]) -> pa.Table:
    kept = [docs[name] for name in docs.column_names if name.startswith("keep_")]
    columns = [docs["id"], *ours, *kept]
    return pa.table(columns, names=[str(position) for position in range(len(columns))])


def _predict(description: dict[str, Any], model: platform.Broadcast, tables: Tables) -> Tables:
    predictor = saving.restore(description, model.tables())
    for docs in tables:
        answers = predictor.table(texts(docs))
        # A record that could not be read keeps its row, but must not look answered.
        unread = pc.equal(docs["skip"], "malformed").fill_null(False).to_numpy()
        if unread.any():
            answers = answers.take(pa.array(np.arange(len(docs)), mask=unread))
        yield _row(docs, answers.columns)


def _held_out(
    contest: ScoringSpec, work: CandidatesByFold, rules: CrossFittedRules, blocks: Tables
) -> Tables:
    plan = contest.plan
    for piece in contest.pieces(work, blocks):
        docs, fold, size = piece.held.docs, piece.held.fold, len(piece.held.docs)
        answers = prediction_table.table(
            contest.grid[piece.candidate],
            rules.final,
            plan.classes,
            piece.scored,
            piece.decide(rules),
        )
        where = [pa.repeat(fold.split, size), pa.repeat(pa.scalar(fold.number, pa.int32()), size)]
        if plan.layout.multilabel:
            yield _row(docs, [*answers.columns, pa.nulls(size, pa.string()), *where, docs["label"]])
        else:
            yield _row(docs, [*answers.columns, docs["label"], *where])


def _batches(
    read: Callable[[Batches], Tables], answer: Callable[[Tables], Tables], rows: Batches
) -> Batches:
    for table in answer(filter(len, read(rows))):
        yield from table.to_batches()
