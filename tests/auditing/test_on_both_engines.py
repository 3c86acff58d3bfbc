"""The audit's tables that come from samples, sorts and slices are the same on Spark."""

import pytest

import textclf_spark
from tests.auditing.test_label_errors import with_flips
from tests.auditing.test_unlabelled import with_boilerplate
from tests.samples import in_order, plain

pytestmark = pytest.mark.slow


def assert_same_tables(command, source, out, config, io, names):
    local = command(source, out(), config, engine="local")
    on_spark = command(source, out(), config, engine="spark", io=io)
    for name in names:
        expected = in_order(local, name)
        assert expected
        assert in_order(on_spark, name) == [pytest.approx(row) for row in expected]


@pytest.mark.parametrize("io", ["arrow", "spark"])
def test_label_errors_contexts_and_slices(spark, corpus, out, io):
    source = corpus(**with_flips(600)[0], shop=[n % 3 or None for n in range(600)])
    checks = {"leaks": False, "duplicates": False, "term_strength": False}
    config = plain(evaluate={"slices": "shop", "folds": 2}, audit=checks)
    names = ["suspects", "contexts", "slices", "slice_columns"]
    assert_same_tables(textclf_spark.run, source, out, config, io, names)


@pytest.mark.parametrize("io", ["arrow", "spark"])
def test_an_audit_without_labels(spark, corpus, out, io):
    source, config = (
        corpus(text=[*with_boilerplate(), "copy", "copy"]),
        {"input": {"labelled": False}},
    )
    names = ["terms", "lengths", "boilerplate", "duplicates"]
    assert_same_tables(textclf_spark.audit, source, out, config, io, names)
