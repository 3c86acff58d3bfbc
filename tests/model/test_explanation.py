import math

import numpy as np
import pytest

import textclf_spark
from tests.samples import plain, tagged, topical, trained
from textclf_spark import InputError
from textclf_spark.cli import main

REVIEWS = ["the the the good", "the the the bad"], ["pos", "neg"]
TEXT = "w1 w25 w25 w45 w46 w150 unheard"


def test_a_common_word_contributes_nothing(corpus, out):
    explanation = trained(corpus, out, *REVIEWS).explain("the good good bad film")
    assert (explanation.predicted, explanation.label, explanation.rival) == ("pos", "pos", "neg")
    assert explanation.terms["term"].to_pylist() == ["good", "bad", "the"]
    assert explanation.terms["contribution"].to_numpy() == pytest.approx(np.log([4, 0.5, 1]))
    assert explanation.base == pytest.approx(0)


@pytest.mark.parametrize("kind", ["bernoulli", "complement", "logistic", "nbsvm"])
def test_linear_contributions_leave_the_same_base_for_any_text(corpus, out, kind):
    data = topical(shares=(0.7, 0.3))
    sections = {"model": {"kind": kind, "weighting": "tfidf"}, "decision": {"calibrate": False}}
    model = trained(corpus, out, data["text"], data["label"], **sections)
    first, second = model.explain("w1 w2 w2 w150"), model.explain("w3 w4 w5 w6 w45")
    assert first.base == pytest.approx(second.base)
    assert first.lead > 0


def test_other_kinds_show_what_is_lost_without_a_term(corpus, out):
    data, sections = topical(), {"model": {"kind": "knn"}, "decision": {"calibrate": False}}
    model = trained(corpus, out, data["text"], data["label"], **sections)
    explanation = model.explain(TEXT)
    top = explanation.terms.to_pylist()[0]
    log_p = model.predict_log_proba([TEXT, TEXT.replace(f"{top['term']} ", "")])
    leads = log_p[:, int(explanation.label[1])] - log_p[:, int(explanation.rival[1])]
    assert top["contribution"] == pytest.approx(leads[0] - leads[1])
    assert explanation.base is None


def test_the_command_prints_each_term(corpus, out, capsys):
    path = textclf_spark.train(corpus(text=REVIEWS[0], label=REVIEWS[1]), out(), plain()).path
    main(["explain", "--model", path, "the", "bad"])
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert lines[0] == ["Predicted:", "neg"]
    assert ["bad", "1", "+0.6931", "neg"] in lines


@pytest.mark.parametrize(
    ("decision", "opening"),
    [
        ({"min_probability": 0.9}, "Rejected by [decision]"),
        ({"costs": {"pos": {"neg": 9}}}, "Predicted: pos\nneg scores best, but [decision] prefers"),
    ],
)
def test_the_command_says_when_the_decision_rule_acts(corpus, out, capsys, decision, opening):
    source = corpus(text=REVIEWS[0], label=REVIEWS[1])
    path = textclf_spark.train(source, out(), plain(decision=decision)).path
    main(["explain", "--model", path, "bad"])
    assert capsys.readouterr().out.startswith(opening)


def test_the_command_gives_all_of_a_texts_labels_or_none(corpus, out, capsys):
    path = textclf_spark.train(corpus(**tagged()), out(), plain(select={"k": 12})).path
    main(["explain", "--model", path, "c0x1 c0x2 c0x3 c1x1 c1x2 c1x3"])
    assert capsys.readouterr().out.startswith("Predicted: c0, c1\n")
    main(["explain", "--model", path, "unheard"])
    assert capsys.readouterr().out.startswith("No label reaches its threshold.")


def test_the_likelihood_of_a_sentence(corpus, out):
    """Word probabilities of 0.1, 0.1, 0.05, 0.01 and 0.1 give 5e-7."""
    text = "a " * 9 + "b " * 9 + "c " * 4 + "e " * 9 + "f " * 63
    model = trained(corpus, out, [text, "d"], ["x", "y"])
    assert math.exp(model.log_likelihood(["a b c d e"])[0, 0]) == pytest.approx(5e-7)


def test_samples_follow_the_smoothed_counts(corpus, out):
    model = trained(corpus, out, *REVIEWS)
    drawn = model.sample("pos", count=100, length=70)
    words = " ".join(drawn).split()
    shares = [words.count(word) / 7000 for word in ("the", "good", "bad")]
    assert shares == pytest.approx([4 / 7, 2 / 7, 1 / 7], abs=0.02)
    assert drawn == model.sample("pos", count=100, length=70) != model.sample("pos", 100, 70, 1)


def test_only_a_multinomial_model_is_a_language_model(corpus, out):
    with pytest.raises(InputError, match="This model is complement"):
        trained(corpus, out, *REVIEWS, model={"kind": "complement"}).log_likelihood(["the"])
