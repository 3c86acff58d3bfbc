import numpy as np
import pytest
from scipy import stats

import textclf_spark
from tests.samples import in_order, plain, rows, tagged, topical


@pytest.fixture
def evaluate(corpus, out):
    def run(k, data=None, **evaluate):
        config = plain(select={"k": k}, evaluate={"holdout": 0.3, **evaluate})
        return textclf_spark.evaluate(corpus(**data or topical(600)), out(), config)

    return run


@pytest.mark.slow
@pytest.mark.parametrize(("tails", "alternative"), [(2, "two-sided"), (1, "greater")])
def test_two_runs_compare_as_two_candidates_do_and_as_scipy_does(evaluate, tails, alternative):
    runs, config = (evaluate("all"), evaluate(3)), {"evaluate": {"tails": tails}}
    comparison = textclf_spark.compare(runs[0].path, runs[1].path, config)
    folds = [
        [r["value"] for r in rows(run, "metrics", split="cv", metric="macro_f1")] for run in runs
    ]
    a, b = (
        np.array(
            [
                r["label"] == r["predicted"]
                for r in in_order(run, "predictions")
                if r["split"] == "test"
            ]
        )
        for run in runs
    )
    t = stats.ttest_rel(*folds, alternative=alternative)
    mcnemar = stats.binomtest((a & ~b).sum(), (a != b).sum(), alternative=alternative)
    for row in rows(comparison, "comparisons") + rows(
        evaluate([3, "all"], tails=tails), "comparisons"
    ):
        assert (row["t"], row["p"]) == pytest.approx((t.statistic, t.pvalue))
        assert row["p_mcnemar"] == pytest.approx(mcnemar.pvalue)
        assert row["p"] < row["p_nadeau_bengio"] == row["p_holm"]
    assert "The first is better." in str(comparison)


def test_multi_label_runs_compare(evaluate):
    comparison = textclf_spark.compare(evaluate(1, tagged()).path, evaluate(15, tagged()).path)
    assert str(comparison).count("The second is better.") == 2


@pytest.mark.parametrize("other", [{"seed": 1}, {"folds": 4}, {"data": topical(600, seed=1)}])
def test_runs_with_other_folds_are_refused(evaluate, other):
    with pytest.raises(textclf_spark.InputError, match="do not share their folds"):
        textclf_spark.compare(evaluate(3).path, evaluate(3, **other).path)


def test_the_summary_names_the_candidates_that_tie(evaluate):
    assert "ranked 2 cannot be told from the winner" in str(evaluate([1, 5000, "all"]))


def test_a_result_in_place_of_its_folder_is_refused(evaluate):
    result = evaluate(20, topical(60))
    with pytest.raises(textclf_spark.InputError, match="not a Result"):
        textclf_spark.compare(result, result)
