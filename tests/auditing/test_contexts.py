from collections import Counter

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import textclf_spark
from tests.samples import rows, tagged, topical
from textclf_spark.auditing.contexts.locating import LocatedTokens
from textclf_spark.features.analyser import Analyser

QUICK = {"duplicates": False, "term_strength": False}


@pytest.fixture
def audit(corpus, out):
    return lambda columns, **config: textclf_spark.audit(
        corpus(**columns), out(), {"audit": QUICK} | config
    )


def excerpts(result, term):
    return [(r["before"], r["match"], r["after"]) for r in rows(result, "contexts", term=term)]


@pytest.mark.parametrize(
    ("features", "text", "term", "expected"),
    [
        ({}, "Opinions on my PIN, please", "pin", ("Opinions on my ", "PIN", ", please")),
        ({}, "to New-\nYork!", "new york", ("to ", "New-\nYork", "!")),
        ({}, "die STRAßE hier", "strasse", ("die ", "STRAßE", " hier")),
        ({}, "😀 ｆｒｅｅ cafe\u0301.", "free café", ("😀 ", "ｆｒｅｅ cafe\u0301", ".")),
        ({}, "这家酒店很好", "酒 店", ("这家", "酒店", "很好")),
        ({"keep_case": True}, "us and US", "US", ("us and ", "US", "")),
        ({"stem": "english"}, "He was Running", "run", ("He was ", "Running", "")),
        (
            {"stop_words": "english"},
            "a Lord of the Rings fan",
            "lord rings",
            ("a ", "Lord of the Rings", " fan"),
        ),
        ({"strip_html": True}, "<i>buy</i> V<b>ia</b>gra", "viagra", ("buy ", "Viagra", "")),
        ({"tokenizer": "whitespace"}, "good. Good", "good", ("good. ", "Good", "")),
        ({"token_pattern": r"#\w+"}, "tag #Tag end", "#tag", ("tag ", "#Tag", " end")),
        ({"char_n": 3}, "xA  By", "char：a＿b", ("x", "A  B", "y")),
    ],
)
def test_the_match_is_the_term_as_it_is_written(audit, features, text, term, expected):
    columns = {"text": [text, "zzz"], "label": ["a", "b"]}
    assert excerpts(audit(columns, features={"min_df": 1} | features), term) == [expected]


@pytest.mark.parametrize(("marked", "term"), [(False, "late"), (True, "［body］late")])
def test_a_term_is_found_in_its_own_column(audit, marked, term):
    columns = {"title": ["Late" if marked else None, "x"], "body": ["so late", "y"]}
    features = {"min_df": 1, "mark_columns": marked}
    result = audit(
        columns | {"label": ["a", "b"]}, input={"text": ["title", "body"]}, features=features
    )
    assert excerpts(result, term) == [("so ", "late", "")]


@pytest.mark.parametrize("data", [topical(3000), tagged()], ids=["single", "multi"])
def test_every_top_term_has_a_few_true_excerpts_from_its_class(audit, data):
    result = audit(data)
    docs = dict(zip(data["id"], zip(data["text"], data["label"], strict=True), strict=True))
    contexts = rows(result, "contexts")
    for row in contexts:
        text, label = docs[row["id"]]
        assert row["match"] == row["term"]
        assert f" {row['before']}{row['match']}{row['after']} " in f" {text} "
        assert max(len(row["before"]), len(row["after"])) <= 60
        assert row["label"] in label
    sizes = Counter((row["term"], row["label"]) for row in contexts)
    assert sizes.keys() == {(row["term"], row["label"]) for row in rows(result, "top_terms")}
    assert max(sizes.values()) == 3


def test_a_term_of_one_much_copied_text_is_quoted_once(audit):
    data = topical(600)
    data["text"][:500], data["label"][:500] = ["Sent from Acme"] * 500, ["c0"] * 500
    result = audit(data)
    assert rows(result, "leaks", term="acme")
    assert excerpts(result, "acme") == [("Sent from ", "Acme", "")]


def test_test_documents_are_not_quoted_and_order_does_not_matter(audit):
    data = topical() | {"split": ["train", "test"] * 150}
    result = audit(data, input={"split": "split"})
    backwards = audit({k: v[::-1] for k, v in data.items()}, input={"split": "split"})
    assert {row["id"] for row in rows(result, "contexts")} <= set(data["id"][::2])
    assert rows(result, "contexts") == rows(backwards, "contexts")


@pytest.mark.parametrize("tokenizer", ["words", "whitespace", "punctuation"])
@given(st.lists(st.text("aB1é好.'\n 👍\ufe0f", max_size=12), min_size=1, max_size=4))
def test_located_tokens_are_the_analysers_own(tokenizer, strings):
    texts = Analyser(tokenizer).batch([pa.array(strings)]).pooled
    located, tokens = LocatedTokens(texts), texts.tokens
    assert located.words.take(located.ids).equals(tokens.words.take(tokens.ids))
    assert located.offsets.tolist() == tokens.offsets.tolist()
