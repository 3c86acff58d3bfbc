import json

import numpy as np
import pyarrow as pa
import pytest
from scipy import stats
from sklearn import metrics

import textclf_spark
from tests.samples import plain, rows, tagged, topical
from textclf_spark import InputError
from textclf_spark.auditing.slices.association import associate, columns_table


def sliced(size=900):
    """The texts of the source "scan" say nothing. `desk` follows the label, and `month` nothing."""
    data, noise = topical(size, signal=0.5), topical(size, signal=0, seed=1)["text"]
    random = np.random.default_rng(2)
    data["source"] = random.choice(["web", "mail", "scan", None], size, p=[0.5, 0.3, 0.1, 0.1])
    data["text"] = np.where(data["source"] == "scan", noise, data["text"])
    data["desk"] = np.where(random.random(size) < 0.7, data["label"], "shared")
    return data | {"month": random.integers(1, 13, size)}


@pytest.fixture
def evaluate(corpus, out):
    def call(data, slices, command=textclf_spark.evaluate, evaluate=(), **sections):
        config = plain(evaluate={"slices": slices, **dict(evaluate)}, **sections)
        return command(corpus(**data), out(), config)

    return call


def test_each_slice_is_scored_and_tested_as_scikit_learn_and_scipy_do(evaluate):
    columns = ["source", "month"]
    result = evaluate(sliced(), columns, evaluate={"holdout": 0.3}, input={"keep": columns})
    predictions, slices = (
        result.pandas("predictions").fillna({"source": "-"}),
        rows(result, "slices"),
    )
    assert len(slices) == 2 * (4 + 12)
    for row in slices:
        docs = predictions[predictions["split"] == row["split"]]
        inside = docs[row["column"]].astype(str) == (row["value"] or "-")
        right, pair = (
            docs["label"] == docs["predicted"],
            docs[inside][["label", "predicted"]].T.values,
        )
        table = [[sum(side & right), sum(side & ~right)] for side in (inside, ~inside)]
        interval = stats.binomtest(table[0][0], sum(inside)).proportion_ci(method="wilson")
        expected = {
            "documents": sum(inside),
            "accuracy": metrics.accuracy_score(*pair),
            "macro_f1": metrics.f1_score(*pair, average="macro"),
            "rest_accuracy": right[~inside].mean(),
            "low": interval.low,
            "high": interval.high,
            "p": stats.fisher_exact(table, alternative="less").pvalue,
        }
        assert {name: row[name] for name in expected} == pytest.approx(expected)
    worst = min(rows(result, "slices", split="test"), key=lambda row: row["p"])
    assert worst["p_holm"] == pytest.approx(16 * worst["p"])
    assert {(row["column"], row["value"]) for row in slices if row["worse"]} == {("source", "scan")}


@pytest.mark.slow
def test_among_many_slices_none_is_worse_by_chance(evaluate):
    data = topical(3000) | {"shop": np.random.default_rng(0).integers(150, size=3000)}
    slices = evaluate(data, "shop").pandas("slices")
    assert (slices["p"] < 0.05).any()
    assert not slices["worse"].any()


def test_the_audit_says_which_columns_predict_the_label(evaluate):
    result = evaluate(sliced(), ["source", "desk", "month", "desk"], textclf_spark.audit)
    found = {
        row["column"]: (row["values"], row["predicts_label"])
        for row in rows(result, "slice_columns")
    }
    assert found == {"source": (4, False), "desk": (4, True), "month": (12, False)}
    assert "slices" not in result.tables


def test_association_agrees_with_scipy_where_leaving_one_out_makes_no_difference():
    counts = np.array([[9e6, 1e6], [2e6, 4e6]])
    found, shares = associate(counts), counts.sum(axis=0) / counts.sum()
    information = metrics.mutual_info_score(None, None, contingency=counts)
    assert found[:3] == pytest.approx([13 / 16, 11 / 16, information / stats.entropy(shares)], 1e-5)
    small = np.array([[9.0, 3], [4, 8]])
    g_test = stats.chi2_contingency(small, correction=False, lambda_="log-likelihood")
    assert associate(small).p == pytest.approx(g_test.pvalue)


def test_a_column_of_rare_values_does_not_predict_random_labels():
    labels = np.random.default_rng(0).choice(list("abc"), 900)
    docs = pa.table({"value": np.arange(900) // 2, "label": labels})
    counts = docs.group_by(["value", "label"]).aggregate([([], "count_all")])
    counts = counts.select(["value", "label", "count_all"])
    table = columns_table({"pair": counts.rename_columns(["value", "label", "documents"])})
    (row,) = table.to_pylist()
    assert (row["predicts_label"], row["uncertainty_coefficient"]) == (False, 0)
    assert row["accuracy"] < 0.45


def test_one_value_has_no_rest_and_several_labels_are_scored(evaluate):
    result = evaluate(tagged() | {"site": ["x"] * 300}, "site", textclf_spark.run)
    (row,), predictions = rows(result, "slices"), rows(result, "predictions")
    right = np.mean([set(p["labels"]) == set(p["predicted_labels"]) for p in predictions])
    assert (row["documents"], row["accuracy"]) == (300, pytest.approx(right))
    assert (row["rest_accuracy"], row["p"], row["worse"]) == (None, None, False)


def test_a_slice_can_be_a_path_and_prediction_does_not_need_it(tmp_path, out):
    data, config = topical(60), plain(evaluate={"slices": "meta.year"})
    records = [
        {"text": text, "label": label, "meta": {"year": 2020 + number % 2}}
        for number, (text, label) in enumerate(zip(data["text"], data["label"], strict=True))
    ]
    (source := tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, records)))
    (new := tmp_path / "new.jsonl").write_text('{"text": "w1"}')
    result = textclf_spark.run(source, out(), config)
    assert result.table("slices")["value"].to_pylist() == ["2020", "2021"]
    assert len(textclf_spark.predict(new, result.path, out(), config).table("predictions")) == 1


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ("sauce", r'no column "sauce" \(evaluate.slices\)'),
        ("id", "over 50 distinct.*limits.slices"),
    ],
)
def test_a_column_that_cannot_be_sliced_is_refused(evaluate, column, message):
    with pytest.raises(InputError, match=message):
        evaluate(topical(), column, limits={"slices": 50})
