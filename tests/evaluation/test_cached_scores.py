"""Caching the held-out scores and scoring again in each pass give the same tables."""

import pytest

import textclf_spark
from tests.samples import in_order, plain, tagged, topical
from textclf_spark.evaluation.blocks import CachedScoresSpec, ScoringSpec
from textclf_spark.evaluation.vectorised import VectorisedCorpus

HOLDOUT = {"folds": 3, "holdout": 0.2}
CASES = {
    "grid": (topical, plain(model={"alpha": [0.1, 1]}, evaluate=HOLDOUT)),
    "multi-label": (tagged, plain(model={"alpha": [0.1, 1]}, evaluate=HOLDOUT)),
    "fitted on the matrix": (topical, plain(model={"kind": "svm"}, evaluate=HOLDOUT)),
    "learning curve": (topical, plain(evaluate=HOLDOUT | {"learning_curve": True})),
}


def evaluate_by_route(source, folder, config, *, cache):
    """Force the route. Return the result, and the types of spec that its passes used."""
    specs, count_outcomes = set(), VectorisedCorpus.count_outcomes

    def record_spec(vectorised, *arguments):
        specs.add(type(vectorised.spec))
        return count_outcomes(vectorised, *arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(VectorisedCorpus, "should_cache_scores", lambda *_: cache)
        patch.setattr(VectorisedCorpus, "count_outcomes", record_spec)
        return textclf_spark.evaluate(source, folder, config), specs


@pytest.mark.slow
@pytest.mark.parametrize(("make_data", "config"), CASES.values(), ids=CASES)
def test_both_routes_give_the_same_tables(corpus, out, make_data, config):
    source = corpus(**make_data())
    cached, cached_specs = evaluate_by_route(source, out(), config, cache=True)
    rescored, rescored_specs = evaluate_by_route(source, out(), config, cache=False)

    assert (cached_specs, rescored_specs) == ({CachedScoresSpec}, {ScoringSpec})
    assert cached.tables == rescored.tables
    assert {"candidates", "metrics", "comparisons", "curves", "predictions"} <= set(cached.tables)
    for name in cached.tables:
        assert in_order(cached, name) == in_order(rescored, name), name
    assert cached.manifest["folds"] == rescored.manifest["folds"]
