"""The steps of evaluation: vectorise, rank the grid, measure the winner, write the tables."""

from __future__ import annotations

import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.classifiers.rules import DEFAULT_RULE_NAME
from textclf_spark.context import RunContext
from textclf_spark.corpus.documents import Corpus
from textclf_spark.counting.analysis import AnalysedCorpus
from textclf_spark.decision.costs import Costs
from textclf_spark.decision.cross_fitting import CrossFittedRules
from textclf_spark.decision.rule import DecisionPolicy, DecisionRule
from textclf_spark.errors import listed
from textclf_spark.evaluation import curve_tables
from textclf_spark.evaluation.blocks import ScoringSpec
from textclf_spark.evaluation.fit_scheduling import FitScheduler
from textclf_spark.evaluation.held_out import CandidatesByFold
from textclf_spark.evaluation.metric_counts import COUNTERS, DIGEST, MetricCounts
from textclf_spark.evaluation.metrics import OVERALL
from textclf_spark.evaluation.predictions import write_held_out_predictions
from textclf_spark.evaluation.results import BASELINE, EvaluationResults
from textclf_spark.evaluation.rule_counts import count_rules
from textclf_spark.evaluation.rule_fitting import fit_rules
from textclf_spark.evaluation.vectorised import VectorisedCorpus
from textclf_spark.evaluation.winner import HeldOutWinner
from textclf_spark.model.grid import Candidate, with_members
from textclf_spark.selection.selected import SelectedTerms
from textclf_spark.storage.location import Location

if TYPE_CHECKING:
    from textclf_spark.config import Config


@dataclass(frozen=True)
class Evaluation:
    """The outcome of the grid search. `compare` reads `overlap` and `digests` from the manifest."""

    candidate: Candidate  # The winner.
    rule: DecisionRule  # The winner's, fitted on all out-of-fold scores.
    overlap: float  # Held-out documents over training documents, for the corrected t-test.
    digests: dict[str, str]  # By fold, so that two runs can tell whether they share its documents.
    winner: HeldOutWinner


def vectorise(
    context: RunContext,
    corpus: Corpus,
    analysed: AnalysedCorpus,
    selected: SelectedTerms,
    grid: Sequence[Candidate],
    config: Config,
) -> VectorisedCorpus:
    """Turn analysed documents into blocks, checkpointed only if several passes will read them."""
    with context.step("vectorise", "Vectorising"):
        plan, counts = selected.plan, corpus.engine.broadcast(selected.to_tables())
        spec = ScoringSpec(plan, with_members(grid), len(grid), selected.selections, counts)
        nonzeros = int(selected.counts.df.sum() / plan.layout.repeats)
        size = 5 * nonzeros + corpus.docs.without_bulky_columns().nbytes
        blocks = analysed.tables.map_partitions(partial(spec.vectorise, analysed.for_vectorising))
        vectorised = VectorisedCorpus(corpus, blocks, spec, size)
        one_pass = vectorised.should_cache_scores(dict.fromkeys(plan.folds, range(len(grid))))
        one_pass &= not any(c.needs_matrix or c.rule_sets or c.members for c in grid)
        if not one_pass or config.evaluate.learning_curve:
            vectorised = replace(vectorised, blocks=vectorised.blocks.checkpoint())
            analysed.release()
    return vectorised


def evaluate_grid(
    context: RunContext, fits: FitScheduler, policy: DecisionPolicy, config: Config
) -> Evaluation:
    """Rank the candidates on the folds, measure the winner in full, and write the tables."""
    spec, settings = fits.vectorised.spec, config.evaluate
    plan, grid = spec.plan, spec.grid[: spec.n_competing]
    metric, candidates = OVERALL[settings.metric], list(range(len(grid)))
    grouped = bool(config.input.group) or settings.group_near_duplicates

    def results_of(counts: pa.Table) -> EvaluationResults:
        names = [candidate.name for candidate in grid]
        scoring = settings.metric, policy.costs, settings.beta
        return EvaluationResults(MetricCounts(counts), plan, names, *scoring, grouped)

    rules = dict.fromkeys(candidates, CrossFittedRules(DecisionRule(policy)))
    argmax = DecisionPolicy(Costs([1] * len(plan.classes)), policy.multilabel)
    rules[BASELINE] = CrossFittedRules(DecisionRule(argmax))
    # Calibration keeps the argmax, so it can wait for the winner unless it affects the ranking.
    tune_all = metric.reads_probabilities or not policy.is_argmax
    to_score = dict.fromkeys(plan.folds_of_split("cv"), candidates)
    scored = _prepare_scores(context, fits, to_score | {plan.final: candidates})
    if tune_all:
        rules |= tune_rules(context, scored, candidates, policy)
    with context.step("score", f"Ranking {len(grid)} candidates"):
        names = sorted({"documents", "confusion", "argmax_confusion", metric.counts_name})
        counts = scored.count_outcomes(to_score, rules, dict.fromkeys(candidates, names))
        winner = results_of(counts).ranking[0]

    to_score = {fold: [winner, BASELINE] for fold in plan.folds}
    # On the test split the others are only paired with the winner, for McNemar's test.
    to_score[plan.final] += [other for other in candidates if other != winner]
    if settings.learning_curve or not scored.has_cached_scores:
        scored = _prepare_scores(context, fits, to_score)
    if not tune_all:
        rules |= tune_rules(context, scored, [winner], policy)
    with context.step("measure", "Measuring the winner"):
        all_names = dict.fromkeys([winner, BASELINE], tuple(COUNTERS))
        winner_counts = scored.count_outcomes(to_score, rules, all_names)
        other_counts = counts.filter(pc.not_equal(counts["candidate"], winner))
        if any(candidate.rule_sets for candidate in spec.grid):
            _write_rules(context, count_rules(fits.vectorised))
    with context.step("predict", "Writing the tables"), ThreadPoolExecutor(1) as pool:
        results = results_of(pa.concat_tables([other_counts, winner_counts]))
        tables = pool.submit(_write_tables, context.results, results, grid, config)
        write_held_out_predictions(scored, winner, rules[winner], context.results / "predictions")
        tables.result()
    held_out, digests = HeldOutWinner(scored, winner, rules[winner]), _fold_digests(results)
    return Evaluation(grid[winner], rules[winner].final, results.overlap, digests, held_out)


def read_confusion(results: Location, winner: Candidate, config: Config) -> pa.Table:
    """Return the winner's rows of `confusion`, less later repeats, which recount documents."""
    condition = pc.field("candidate") == winner.name
    if config.evaluate.repeats > 1:
        condition &= pc.field("fold").is_null() | (pc.field("fold") < config.evaluate.folds)
    return (results / "confusion").read_table(filters=condition)


def tune_rules(
    context: RunContext, scored: VectorisedCorpus, candidates: Sequence[int], policy: DecisionPolicy
) -> dict[int, CrossFittedRules]:
    """Return each candidate's decision rules: calibrated and tuned, if the policy asks for it."""
    if not (policy.calibrate or policy.tunes_threshold):
        return dict.fromkeys(candidates, CrossFittedRules(DecisionRule(policy)))
    with context.step("calibrate", "Calibrating"):
        return fit_rules(scored, candidates, policy)


def _prepare_scores(
    context: RunContext, fits: FitScheduler, to_score: CandidatesByFold
) -> VectorisedCorpus:
    """Fit what `to_score` needs, and cache its held-out scores if they are small."""
    vectorised = fits.fit_and_score(to_score)
    with context.step("score", "Scoring held-out documents"):
        return vectorised.cache_scores_if_small(to_score)


def _write_rules(context: RunContext, table: pa.Table) -> None:
    (context.results / "rules").write_table(table)
    sums = table.group_by(["candidate", "rule"], use_threads=False).aggregate([("fired", "sum")])
    never_fired = (pc.field("fired_sum") == 0) & (pc.field("rule") != DEFAULT_RULE_NAME)
    if len(idle := sums.filter(never_fired)["rule"]):
        context.log.warn(
            f"Some rules never fired: {listed(idle.unique(), 8)}. No document meets all their "
            "conditions, or an earlier rule comes first."
        )


def _fold_digests(results: EvaluationResults) -> dict[str, str]:
    """Return each fold's digest, having checked that all its documents were scored."""
    plan, digests = results.plan, {}
    for fold in (*plan.folds_of_split("cv"), *plan.folds_of_split("test")):
        size = plan.held_out_size(fold)
        scored = results.inputs(results.ranking[0], [fold]).documents[0]
        if scored != size:
            raise RuntimeError(f"{fold} has {size} documents, but {scored} were scored.")
        digest = results.inputs(BASELINE, [fold])[DIGEST].amount.sum()
        name = "test" if fold.number is None else str(fold.number)
        digests[name] = f"{plan.layout.size(fold.train)}:{size}:{digest:x}"
    return digests


def _write_tables(
    folder: Location, results: EvaluationResults, grid: Sequence[Candidate], config: Config
) -> None:
    tables = {
        "candidates": results.candidates([json.dumps(candidate.params) for candidate in grid]),
        "metrics": results.metrics(),
        "confusion": results.confusion(),
        "comparisons": results.comparisons(config.evaluate.tails),
        "curves": curve_tables.curves(results),
        "reliability": curve_tables.reliability(results),
        "coverage": curve_tables.coverage(results),
    }
    if config.evaluate.learning_curve:
        tables["learning_curve"] = curve_tables.learning_curve(results)
    for name, table in tables.items():
        (folder / name).write_table(table)
