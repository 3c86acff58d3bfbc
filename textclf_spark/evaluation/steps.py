"""Score the grid on the folds, pick the winner, look at it closely, and write the tables."""

from __future__ import annotations

import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.classifiers.rules import DEFAULT_RULE_NAME
from textclf_spark.context import RunContext
from textclf_spark.corpus.documents import Corpus
from textclf_spark.decision.costs import Costs
from textclf_spark.decision.cross_fitting import CrossFittedRules
from textclf_spark.decision.rule import DecisionPolicy, DecisionRule
from textclf_spark.engine.dataset import Checkpoint
from textclf_spark.errors import listed
from textclf_spark.evaluation import curve_tables
from textclf_spark.evaluation.fit_scheduling import FitScheduler
from textclf_spark.evaluation.held_out import CandidatesByFold
from textclf_spark.evaluation.metric_counts import MEMBERS, TALLIES, MetricCounts
from textclf_spark.evaluation.metrics import OVERALL
from textclf_spark.evaluation.predictions import write_held_out_predictions
from textclf_spark.evaluation.results import BASELINE, EvaluationResults
from textclf_spark.evaluation.rule_counts import count_rules
from textclf_spark.evaluation.rule_fitting import fit_rules
from textclf_spark.evaluation.vectorised import VectorisedCorpus
from textclf_spark.model.grid import Candidate
from textclf_spark.selection.selected import SelectedTerms
from textclf_spark.storage.location import Location

if TYPE_CHECKING:
    from textclf_spark.config import Config


@dataclass(frozen=True)
class Evaluation:
    candidate: Candidate
    """The winner."""
    rule: DecisionRule
    """The winner's, fitted on all out-of-fold scores."""
    overlap: float
    """Held-out documents over training documents, for the corrected t-test of `compare`."""
    digests: dict[str, str]
    """By fold: a digest of its documents, by which two runs can tell that they share it."""


def vectorise(
    context: RunContext,
    corpus: Corpus,
    analysed: Checkpoint,
    selected: SelectedTerms,
    grid: Sequence[Candidate],
    config: Config,
) -> VectorisedCorpus:
    """Restrict the analysed documents to the selected terms. One pass needs no checkpoint."""
    with context.step("vectorise", "Vectorising"):
        vectorised = VectorisedCorpus.vectorise(corpus, analysed, selected, grid)
        one_pass = vectorised.can_settle(dict.fromkeys(selected.plan.folds, range(len(grid))))
        one_pass &= not any(candidate.needs_matrix or candidate.rule_sets for candidate in grid)
        if not one_pass or config.evaluate.learning_curve:
            vectorised = vectorised.kept()
            analysed.release()
    return vectorised


def evaluate_grid(
    context: RunContext, fits: FitScheduler, policy: DecisionPolicy, config: Config
) -> Evaluation:
    """Rank the candidates on the folds, measure the winner in full, and write the tables."""
    plan, grid, settings = fits.blocks.spec.plan, fits.blocks.spec.grid, config.evaluate
    metric, everyone = OVERALL[settings.metric], list(range(len(grid)))
    grouped = bool(config.input.group) or settings.group_near_duplicates

    def results_of(counts: pa.Table) -> EvaluationResults:
        names = [candidate.name for candidate in grid]
        scoring = settings.metric, policy.costs, settings.beta
        return EvaluationResults(MetricCounts(counts), plan, names, *scoring, grouped)

    rules = dict.fromkeys(everyone, CrossFittedRules(DecisionRule(policy)))
    plain = DecisionPolicy(Costs([1] * len(plan.classes)), policy.multilabel)
    rules[BASELINE] = CrossFittedRules(DecisionRule(plain))
    # Calibration keeps the argmax, so only a rule or a metric that reads it needs it of everyone.
    tune_all = metric.reads_probabilities or not policy.is_argmax
    work = dict.fromkeys(plan.of_split("cv"), everyone)
    scored = _score(context, fits, work | {plan.final: everyone})
    if tune_all:
        rules |= tune_rules(context, scored, everyone, policy)
    with context.step("score", f"Ranking {len(grid)} candidates"):
        basics = sorted({"documents", "confusion", "argmax_confusion", metric.tally})
        of_all = scored.tally(work, rules, dict.fromkeys(everyone, basics))
        winner = results_of(of_all).ranking[0]

    work = {fold: [winner, BASELINE] for fold in plan.folds}
    # On the test split the others are only paired with the winner, for McNemar's test.
    work[plan.final] += [other for other in everyone if other != winner]
    if settings.learning_curve or not scored.spec.settled:
        scored = _score(context, fits, work)
    if not tune_all:
        rules |= tune_rules(context, scored, [winner], policy)
    with context.step("measure", "Measuring the winner"):
        of_winner = scored.tally(work, rules, dict.fromkeys([winner, BASELINE], tuple(TALLIES)))
        of_others = of_all.filter(pc.not_equal(of_all["candidate"], winner))
        if any(candidate.rule_sets for candidate in grid):
            _write_rules(context, count_rules(fits.blocks))
    with context.step("predict", "Writing the tables"), ThreadPoolExecutor(1) as meanwhile:
        results = results_of(pa.concat_tables([of_others, of_winner]))
        tables = meanwhile.submit(_write_tables, context.results, results, grid, config)
        write_held_out_predictions(scored, winner, rules[winner], context.results / "predictions")
        tables.result()
    return Evaluation(grid[winner], rules[winner].final, results.overlap, _fold_digests(results))


def read_confusion(results: Location, winner: Candidate, config: Config) -> pa.Table:
    """Return the winner's rows of `confusion`. Later repeats would pass for more evidence."""
    wanted = pc.field("candidate") == winner.name
    if config.evaluate.repeats > 1:
        wanted &= pc.field("fold").is_null() | (pc.field("fold") < config.evaluate.folds)
    return (results / "confusion").read_table(filters=wanted)


def tune_rules(
    context: RunContext, scored: VectorisedCorpus, candidates: Sequence[int], policy: DecisionPolicy
) -> dict[int, CrossFittedRules]:
    """Return each candidate's decision rules: calibrated and tuned, if the policy asks for it."""
    if not (policy.calibrate or policy.tunes_threshold):
        return dict.fromkeys(candidates, CrossFittedRules(DecisionRule(policy)))
    with context.step("calibrate", "Calibrating"):
        return fit_rules(scored, candidates, policy)


def _score(context: RunContext, fits: FitScheduler, work: CandidatesByFold) -> VectorisedCorpus:
    vectorised = fits.ready_for(work)
    with context.step("score", "Scoring held-out documents"):
        return vectorised.settled(work)


def _write_rules(context: RunContext, table: pa.Table) -> None:
    (context.results / "rules").write_table(table)
    sums = table.group_by(["candidate", "rule"], use_threads=False).aggregate([("fired", "sum")])
    idle = sums.filter((pc.field("fired_sum") == 0) & (pc.field("rule") != DEFAULT_RULE_NAME))[
        "rule"
    ]
    if len(idle):
        context.log.warn(
            f"Some rules never fired: {listed(idle.unique(), 8)}. No document meets all their "
            "conditions, or an earlier rule comes first."
        )


def _fold_digests(results: EvaluationResults) -> dict[str, str]:
    """Return each fold's digest, having checked that all its documents were scored."""
    plan, digests = results.plan, {}
    for fold in (*plan.of_split("cv"), *plan.of_split("test")):
        size, scored = plan.held_size(fold), results.sums(results.ranking[0], [fold]).documents[0]
        if scored != size:
            raise RuntimeError(f"{fold} has {size} documents, but {scored} were scored.")
        members = results.sums(BASELINE, [fold])[MEMBERS].amount.sum()
        name = "test" if fold.number is None else str(fold.number)
        digests[name] = f"{plan.layout.size(fold.train)}:{size}:{members:x}"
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
