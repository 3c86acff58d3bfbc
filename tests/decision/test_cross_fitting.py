import numpy as np
from scipy.special import expit

from textclf_spark.classifiers.scores import Scores
from textclf_spark.decision.costs import Costs
from textclf_spark.decision.cross_fitting import (
    FULL_SAMPLE,
    N_SPLITS,
    CrossFittedRules,
    fit_excluding_split,
    sample_table,
)
from textclf_spark.decision.rule import DecisionPolicy


def test_a_documents_label_does_not_affect_the_rule_that_decides_it():
    random, identity = np.random.default_rng(0), np.arange(2000, dtype=np.uint64)
    margin = 4 * random.normal(size=2000)
    scores = np.column_stack([0 * margin, margin])[:, None]
    scored = Scores(scores, np.ones((2000, 1)), np.ones(2000, int))
    truth, in_split = (random.random(2000) < expit(margin)).astype(int), identity % N_SPLITS == 0

    def answers(truth):
        sample = sample_table(scored, truth, identity, identity)
        policy = DecisionPolicy(Costs([1, 1]), target_precision=0.95)
        by_split = [fit_excluding_split(policy, sample, left_out) for left_out in range(N_SPLITS)]
        rules = CrossFittedRules(fit_excluding_split(policy, sample, FULL_SAMPLE), by_split)
        return rules.decide_out_of_fold(scored, identity).predicted

    before, after = answers(truth), answers(np.where(in_split, 1 - truth, truth))
    assert (before[in_split] == after[in_split]).all()
    assert (before[~in_split] != after[~in_split]).any()
