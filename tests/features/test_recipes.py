"""Each recipe in conf/ runs, and does on a real corpus what it is there for."""

import re
from collections import Counter
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import textclf_spark

CONF = Path(__file__).parents[2] / "conf"


def accuracy(source, out, config=None):
    rows = textclf_spark.evaluate(source, out, config).pandas("predictions")
    return (rows["predicted"] == rows["label"]).mean()


@pytest.mark.slow
@pytest.mark.parametrize("recipe", ["spam", "sentiment", "news", "language", "authorship"])
def test_a_recipe_trains_a_model_that_loads_and_predicts(tmp_path, corpus, out, recipe):
    texts = {"a": "Subject: WIN\n\nCash prizes!", "b": "Subject: lunch\n\nmeeting today"}
    rows = [(label, f"{text} x{n} y{n} z{n}") for label, text in texts.items() for n in range(6)]
    source = corpus(label=[row[0] for row in rows], text=[row[1] for row in rows])
    if recipe == "spam":
        source = tmp_path / "mail"
        for number, (label, text) in enumerate(rows):
            (source / label).mkdir(parents=True, exist_ok=True)
            (source / label / str(number)).write_text(text)
    model = textclf_spark.train(source, out(), CONF / f"{recipe}.toml").model()
    assert model.predict([f"{text} x y z" for text in texts.values()]) == ["a", "b"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "config", "min_accuracy"),
    [
        ("raw/spamassassin", {"input": {"format": "email"}}, 0.96),
        ("raw/spamassassin", CONF / "spam.toml", 0.96),
        ("udhr_langid.parquet", CONF / "language.toml", 0.995),
        ("rt_polarity.parquet", CONF / "sentiment.toml", 0.78),
        ("ag_news_test.parquet", CONF / "news.toml", 0.88),
    ],
)
def test_accuracy_on_real_corpora(corpora, out, name, config, min_accuracy):
    assert accuracy(corpora / name, out(), config) >= min_accuracy


def authored_text(body):
    """Drop quotations, addresses, the signature, and the last lines, which may be a signature."""
    lines = body.split("\n--")[0].splitlines()
    authored = [s for s in lines if s.strip() and not re.match(r"\s*[>|:#]|.*(@|writes|wrote)", s)]
    return "\n".join(authored[:-3])[:1000]


@pytest.mark.slow
def test_the_authorship_recipe_beats_words_on_the_busiest_posters(corpora, corpus, out):
    posts = []
    for text in pq.read_table(corpora / "20newsgroups.parquet")["text"].to_pylist():
        head, _, body = text.partition("\n\n")
        if sender := re.search(r"(?m)^From: .*?([\w.-]+@[\w.-]+)", head):
            posts.append((sender[1], body))
    busiest = dict(Counter(author for author, _ in posts).most_common(20))
    rows = [
        (author, text) for author, b in posts if author in busiest and (text := authored_text(b))
    ]
    source = corpus(label=[row[0] for row in rows], text=[row[1] for row in rows])
    assert accuracy(source, out(), CONF / "authorship.toml") > accuracy(source, out()) + 0.03
