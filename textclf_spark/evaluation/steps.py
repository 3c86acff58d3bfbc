"""Score the grid on the folds, pick the winner, look at it closely, and write the tables."""

import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.classifiers.rules import DEFAULT
from textclf_spark.commands.job import Job
from textclf_spark.decision.costs import Costs
from textclf_spark.decision.cross_fitting import CrossFittedRules
from textclf_spark.decision.rule import DecisionPolicy, DecisionRule
from textclf_spark.errors import listed
from textclf_spark.evaluation import curve_tables
from textclf_spark.evaluation.fit_scheduling import FitScheduler
from textclf_spark.evaluation.held_out import CandidatesByFold
from textclf_spark.evaluation.metric_counts import MEMBERS, TALLIES, MetricCounts
from textclf_spark.evaluation.metrics import OVERALL
from textclf_spark.evaluation.results import BASELINE, EvaluationResults
from textclf_spark.evaluation.rule_counts import count_rules
from textclf_spark.evaluation.rule_fitting import fit_rules
from textclf_spark.evaluation.vectorised import VectorisedCorpus
from textclf_spark.model.grid import Candidate
from textclf_spark.prediction.steps import write_held_out


def evaluate(
    job: Job, learning: FitScheduler, policy: DecisionPolicy
) -> tuple[Candidate, DecisionRule]:
    """The winner, and its decision rule."""
    plan, grid = learning.blocks.contest.plan, learning.blocks.contest.grid
    settings = job.config.evaluate
    metric, everyone = OVERALL[settings.metric], list(range(len(grid)))
    grouped = bool(job.config.input.group) or settings.group_near_duplicates

    def board(tallies: pa.Table) -> EvaluationResults:
        names = [candidate.name for candidate in grid]
        return EvaluationResults(
            MetricCounts(tallies),
            plan,
            names,
            settings.metric,
            policy.costs,
            settings.beta,
            grouped,
        )

    rules = dict.fromkeys(everyone, CrossFittedRules(DecisionRule(policy)))
    rules[BASELINE] = CrossFittedRules(
        DecisionRule(DecisionPolicy(Costs([1] * len(plan.classes)), policy.multilabel))
    )
    # Calibration keeps the argmax, so only a rule or a metric that reads it needs it of everyone.
    tune_all = metric.reads_probabilities or not policy.is_argmax
    work = dict.fromkeys(plan.of_split("cv"), everyone)
    blocks = _scored(job, learning, work | {plan.final: everyone})
    if tune_all:
        rules |= tune(job, blocks, everyone, policy)
    with job.step("score", f"Ranking {len(grid)} candidates"):
        basics = sorted({"documents", "confusion", "argmax_confusion", metric.tally})
        contest = blocks.tally(work, rules, dict.fromkeys(everyone, basics))
        winner = board(contest).ranking[0]
    work = {fold: [winner, BASELINE] for fold in plan.folds}
    # On the test split the others are only paired with the winner, for McNemar's test.
    work[plan.final] += [other for other in everyone if other != winner]
    if settings.learning_curve or not blocks.contest.settled:
        blocks = _scored(job, learning, work)
    if not tune_all:
        rules |= tune(job, blocks, [winner], policy)
    with job.step("measure", "Measuring the winner"):
        close = blocks.tally(work, rules, dict.fromkeys([winner, BASELINE], tuple(TALLIES)))
        others = contest.filter(pc.not_equal(contest["candidate"], winner))
        if any(candidate.rule_sets for candidate in grid):
            _write_rules(job, count_rules(learning.blocks))
    with job.step("predict", "Writing the tables"), ThreadPoolExecutor(1) as meanwhile:
        tables = meanwhile.submit(
            _write_tables, job, board(pa.concat_tables([others, close])), grid
        )
        write_held_out(blocks, winner, rules[winner], job.results / "predictions")
        tables.result()
    return grid[winner], rules[winner].final


def winners_confusion(job: Job) -> pa.Table:
    """Each document is in it once: later repeats would pass for more evidence."""
    own, settings = pc.field("candidate") == job.facts["winner"], job.config.evaluate
    if settings.repeats > 1:
        own &= pc.field("fold").is_null() | (pc.field("fold") < settings.folds)
    return (job.results / "confusion").read_table(filters=own)


def _scored(job: Job, learning: FitScheduler, work: CandidatesByFold) -> VectorisedCorpus:
    blocks = learning.ready_for(work)
    with job.step("score", "Scoring held-out documents"):
        return blocks.settled(work)


def tune(
    job: Job, blocks: VectorisedCorpus, candidates: Sequence[int], policy: DecisionPolicy
) -> dict[int, CrossFittedRules]:
    if not (policy.calibrate or policy.tunes_threshold):
        return dict.fromkeys(candidates, CrossFittedRules(DecisionRule(policy)))
    with job.step("calibrate", "Calibrating"):
        return fit_rules(blocks, candidates, policy)


def _write_rules(job: Job, table: pa.Table) -> None:
    (job.results / "rules").write_table(table)
    sums = table.group_by(["candidate", "rule"], use_threads=False).aggregate([("fired", "sum")])
    idle = sums.filter((pc.field("fired_sum") == 0) & (pc.field("rule") != DEFAULT))["rule"]
    if len(idle):
        job.warn(
            f"Some rules never fired: {listed(idle.unique(), 8)}. No document meets all their "
            "conditions, or an earlier rule comes first."
        )


def _write_tables(job: Job, board: EvaluationResults, grid: Sequence[Candidate]) -> None:
    plan, digests = board.plan, {}
    for fold in (*plan.of_split("cv"), *plan.of_split("test")):
        sums = board.sums(board.ranking[0], [fold])
        if (scored := sums.documents[0]) != plan.held_size(fold):
            raise RuntimeError(
                f"{fold} has {plan.held_size(fold)} documents, but {scored} were scored."
            )
        members = board.sums(BASELINE, [fold])[MEMBERS].amount.sum()
        name = "test" if fold.number is None else str(fold.number)
        digests[name] = f"{plan.layout.size(fold.train)}:{plan.held_size(fold)}:{members:x}"
    job.facts["folds"] |= {"overlap": board.overlap, "digests": digests}
    tables = {
        "candidates": board.candidates([json.dumps(candidate.params) for candidate in grid]),
        "metrics": board.metrics(),
        "confusion": board.confusion(),
        "comparisons": board.comparisons(job.config.evaluate.tails),
        "curves": curve_tables.curves(board),
        "reliability": curve_tables.reliability(board),
        "coverage": curve_tables.coverage(board),
    }
    if job.config.evaluate.learning_curve:
        tables["learning_curve"] = curve_tables.learning_curve(board)
    for name, table in tables.items():
        (job.results / name).write_table(table)
