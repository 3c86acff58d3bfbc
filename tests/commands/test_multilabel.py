import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import f1_score
from sklearn.naive_bayes import MultinomialNB
from sklearn.preprocessing import MultiLabelBinarizer

import textclf_spark
from tests.samples import metric, plain, rows, tagged


def test_each_class_has_a_yes_no_model(corpus, out):
    data = tagged()
    model = textclf_spark.train(corpus(**data), out(), plain(decision={"calibrate": False})).model()
    x = CountVectorizer().fit_transform(data["text"])
    marks = MultiLabelBinarizer().fit_transform(data["label"])
    expected = [MultinomialNB().fit(x, column).predict_proba(x)[:, 1] for column in marks.T]
    assert model.predict_proba(data["text"]) == pytest.approx(np.transpose(expected))


def test_metrics_agree_with_the_predictions(corpus, out):
    data = tagged() | {"split": ["train"] * 200 + ["test"] * 100}
    config = plain(input={"split": "split"}, select={"k": 15})
    result = textclf_spark.run(corpus(**data), out(), config)
    test = sorted(rows(result, "predictions", split="test"), key=lambda row: row["id"])
    assert [row["labels"] for row in test] == data["label"][200:]
    predicted = [row["predicted_labels"] for row in test]
    assert predicted == result.model().predict(data["text"][200:])
    marks = MultiLabelBinarizer().fit(data["label"]).transform
    for average in ("micro", "macro"):
        expected = f1_score(marks(data["label"][200:]), marks(predicted), average=average)
        assert metric(result, f"{average}_f1", "test") == pytest.approx(expected)
        assert expected > 0.75
    # Each class selects for itself.
    assert result.manifest["model_terms"] > 30


def test_a_rule_for_one_label_is_refused(corpus, out):
    with pytest.raises(textclf_spark.InputError, match="min_probability needs one label"):
        textclf_spark.run(corpus(**tagged()), out(), {"decision": {"min_probability": 0.5}})
