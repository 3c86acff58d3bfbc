"""`predict.drift`: the verdict and tables for unlabelled input."""

import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse, stats

import textclf_spark
from tests.samples import in_order, plain, rows, tagged, topical
from textclf_spark import InputError
from textclf_spark.cli import main
from textclf_spark.drift import two_sample

OLD_MODEL = Path(__file__).parents[1] / "fixtures" / "format-1" / "multinomial"
DRIFT = {"predict": {"drift": True}}


def with_new_topic(texts):
    """Replace every fifth text by one that uses a few of the same words far more often."""
    random = np.random.default_rng(1)
    new = (" ".join(f"w{word}" for word in random.integers(150, 175, 12)) for _ in texts)
    return [next(new) if number % 5 == 0 else text for number, text in enumerate(texts)]


@pytest.fixture
def check(corpus, out):
    return lambda model, texts: textclf_spark.predict(corpus(text=texts), model, out(), DRIFT)


@pytest.fixture
def model(corpus, out):
    return textclf_spark.train(corpus(**topical(1500)), out(), plain()).path


def verdict(result):
    return result.manifest["drift"]["verdict"]


def test_only_changed_input_raises_an_alarm(model, check):
    texts = topical(3000, seed=1)["text"]
    for size in (1, 5, 100, 3000):
        assert verdict(check(model, texts[:size])) == "stable"
    assert verdict(check(model, [f"unknown{n}" for n in range(30)])) == "drifted"
    assert verdict(check(model, [None, ""] * 20)) == "drifted"
    result = check(model, with_new_topic(texts[:500]))
    assert verdict(result) == "drifted"
    risen = [row["term"] for row in rows(result, "drift_terms", change="rose")[:10]]
    assert set(risen) <= {f"w{word}" for word in range(150, 175)}
    for text in (str(result), Path(result.path, "report.html").read_text(encoding="utf-8")):
        assert "The input has drifted from the training data." in text


@pytest.mark.slow
def test_the_tables_count_what_the_documents_hold(model, check):
    old, new = topical(1500), topical(2500, seed=1)
    result = check(model, new["text"])
    predictions = result.table("predictions").to_pydict()
    classes = rows(result, "drift_classes")
    assert {row["label"]: row["documents"] for row in classes} == Counter(predictions["predicted"])
    for row in classes:
        assert row["history_share"] == old["label"].count(row["label"]) / 1500
    for row in rows(result, "drift_terms")[::20]:
        for column, texts in {"share": new["text"], "history_share": old["text"]}.items():
            assert row[column] == np.mean([row["term"] in text.split() for text in texts])
    estimate = result.manifest["drift"]["estimated_accuracy"]
    assert estimate == pytest.approx(np.mean(predictions["probability"]))
    right = np.array(textclf_spark.Model.load(model).predict(new["text"])) == new["label"]
    assert estimate == pytest.approx(right.mean(), abs=0.03)


@pytest.mark.parametrize(
    "kind",
    ["multilabel", "store"]
    + [pytest.param(kind, marks=pytest.mark.slow) for kind in ("svm", "knn", "tree", "mixture")],
)
def test_other_models_are_checked_too(kind, corpus, out, check):
    data = (tagged if kind == "multilabel" else topical)(1200)
    first, second = ({name: data[name][i:800:2] for name in data} for i in (0, 1))
    if kind == "store":
        textclf_spark.retrain(corpus(**first), model := out(), "1", plain())
        textclf_spark.retrain(corpus(**second), model, "2")
    else:
        config = plain() if kind == "multilabel" else plain(model={"kind": kind})
        model = textclf_spark.train([corpus(**first), corpus(**second)], out(), config).path
    same = check(model, data["text"][800:])
    assert verdict(same) == "stable"
    assert rows(same, "drift", measure="documents")[0]["history"] == 800
    assert verdict(check(model, with_new_topic(data["text"][800:]))) == "drifted"


def test_rules_are_checked_by_their_answers(corpus, out, check, tmp_path):
    file = tmp_path / "rules.toml"
    file.write_text('default = "c0"\n[[rule]]\nname = "a"\nlabel = "c1"\nwords = ["w35", "w36"]\n')
    config, source = {"model": {"kind": "rules", "rules": str(file)}}, corpus(**topical(600))
    model = textclf_spark.train(source, out(), config).path
    assert verdict(check(model, topical(600, seed=1)["text"])) == "stable"
    assert verdict(check(model, ["w35"] * 40)) == "drifted"
    model = textclf_spark.train(source, out(), config | {"decision": {"calibrate": False}}).path
    assert verdict(check(model, ["w35"] * 40)) == "untested"


def test_the_exit_status_follows_the_verdict(model, corpus, out, capsys):
    def status(model, texts):
        arguments = [corpus(text=texts), "--model", model, "--out", out(), "--fail-on-drift"]
        try:
            main(["predict", *map(str, arguments)])
        except SystemExit as stop:
            return stop.code
        return 0

    texts = topical(500, seed=1)["text"]
    assert (status(model, texts), status(model, with_new_topic(texts))) == (0, 3)
    assert status(OLD_MODEL, texts) == 2
    assert "Train it again" in capsys.readouterr().err


def test_an_old_model_gives_the_class_mix_but_no_verdict(check):
    result = check(OLD_MODEL, topical(50)["text"])
    assert verdict(result) == "untested"
    assert sum(row["documents"] for row in rows(result, "drift_classes")) == 50


def test_a_damaged_profile_is_refused(model, check, out):
    copy = Path(shutil.copytree(model, out()))
    (copy / "model" / "training" / "part-0.parquet").write_bytes(b"")
    with pytest.raises(InputError, match="is damaged"):
        check(copy, ["w1"])


@pytest.mark.slow
def test_both_engines_agree(model, corpus, out, spark):
    source = corpus(text=with_new_topic(topical(3000, seed=1)["text"]))
    local, on_spark = (
        textclf_spark.predict(source, model, out(), DRIFT, engine=name)
        for name in ("local", "spark")
    )
    assert local.manifest["drift"] == on_spark.manifest["drift"]
    for name in ("drift", "drift_classes", "drift_terms"):
        assert in_order(local, name) == in_order(on_spark, name)


@pytest.mark.slow
def test_the_term_test_holds_its_level_and_ignores_the_batch_size():
    random = np.random.default_rng(0)
    shares = random.uniform(0.01, 0.3, (2, 100))  # Two classes, which skew the statistic.

    def draw(size):
        return random.random((size, 100)) < shares[random.integers(0, 2, size)]

    for size in (20, 100):
        tests = [
            two_sample.term_distance(sparse.csr_array(1.0 * draw(size)), draw(400).mean(0), 400)
            for _ in range(400)
        ]
        sizes, p = np.array(tests).T
        assert abs(sizes.mean()) < 3 * stats.sem(sizes)
        assert 0.02 < (p < 0.05).mean() < 0.08


def test_a_change_of_share_is_tested_as_fisher_would():
    change = two_sample.largest_share_change(np.array([1, 9]), np.array([11, 3]))
    one_sided = stats.fisher_exact([[1, 9], [11, 3]], "less").pvalue
    assert change == pytest.approx((11 / 14 - 1 / 10, 4 * one_sided))
