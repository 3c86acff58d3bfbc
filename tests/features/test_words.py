import sys
import unicodedata
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import CountVectorizer

from textclf_spark.errors import InputError
from textclf_spark.features import marks


def test_case_can_be_kept(terms):
    assert terms(["Free FREE free Ｆree Émile"], keep_case=True, max_n=1) == [
        {"Free": 2, "FREE": 1, "free": 1, "Émile": 1}
    ]


def test_ngrams_span_the_gaps_left_by_stop_words_in_any_case(terms):
    actual = terms(["The cat is on THE mat", "the", ""], stop_words="English", keep_case=True)
    assert actual == [{"cat": 1, "mat": 1, "cat mat": 1}, {}, {}]


def test_a_stop_word_of_several_tokens_is_removed_only_as_a_whole(terms, tmp_path):
    path = tmp_path / "stop.txt"
    path.write_text("\ufeff# my list\r\ndon't, 为什么\r\nÜBER  # German\r\n", encoding="utf-8")
    texts = ["Don don’t über my list", "为什么不为", "don", "t"]
    assert terms(texts, stop_words=str(path), max_n=1) == [
        {"don": 1, "my": 1, "list": 1},
        {"不": 1, "为": 1},
        {"don": 1},
        {"t": 1},
    ]


def test_stems_are_those_of_porters_paper(terms):
    text = "connect connected connecting connection connections"
    assert terms([text], stem="english") == [{"connect": 5, "connect connect": 4}]


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("one<br />two<P>three</P>", "one two three"),
        ("V<b>ia</b>g<!-- x > y -->ra", "viagra"),
        ('<a href="x" title="a > b">link</a>', "link"),
        ("<style>p {}</style><SCRIPT>if (a<b) {}\n</SCRIPT>seen", "seen"),
        ("caf&eacute; &#x41;&#0066; &lt;b&gt;", "café ab <b>"),
        ("1 < 2 > 0 <3 <me@example.org>", "1 < 2 > 0 <3 <me@example.org>"),
        ("<!DOCTYPE html><o:p>a&#" + "9" * 5000 + ";b", "a b"),
    ],
    ids=range(7),
)
def test_html_is_stripped(terms, text, tokens):
    actual = terms([text, None], strip_html=True, tokenizer="whitespace", max_n=1)
    assert actual == [Counter(tokens.split()), {}]


@given(st.lists(st.text("aBé_1 .\n好", max_size=15), min_size=1, max_size=3))
def test_a_token_pattern_equals_scikit_learns(terms, texts):
    reference = CountVectorizer(ngram_range=(1, 2))
    expected = [Counter(reference.build_analyzer()(text)) for text in texts]
    assert terms(texts, token_pattern=reference.token_pattern) == expected


def test_a_patterns_token_is_its_whole_match_and_never_empty_or_spaced(terms):
    actual = terms(["New  York isn't"], token_pattern=r"new\s+york|[A-Z]*('t)?", max_n=1)
    assert actual == [{"new＿york": 1, "isn't": 1}]


def test_terms_can_be_marked_by_their_column(terms):
    source = {"text": ["subject line", "body"]}
    assert terms(["free"], ["free cash"], input=source, mark_columns=True) == [
        {"［subject＿line］free": 1, "［body］free": 1, "［body］cash": 1, "［body］free cash": 1}
    ]


@pytest.mark.parametrize(
    "options", [{"tokenizer": "whitespace", "keep_case": True}, {"token_pattern": r"\S+"}]
)
def test_no_word_can_pass_for_another_kind_of_term(terms, options):
    spellings = [marks.prefix("char"), marks.column_mark("a"), marks.SPACE, marks.FOLD_TOPIC]
    actual = terms(spellings, **options)
    assert actual == [{unicodedata.normalize("NFKC", text): 1} for text in spellings]
    assert all(term.isascii() for document in actual for term in document)


@pytest.mark.parametrize(
    ("features", "message"),
    [
        ({"stop_words": "klingon"}, 'klingon.*"english"'),
        ({"stop_words": "absent.txt"}, "Cannot read .*absent.txt"),
        ({"stem": "klingon"}, 'klingon.*"english"'),
        ({"token_pattern": "(a"}, "not a regular expression"),
        ({"token_pattern": "\bword"}, "single quotes"),
        ({"token_pattern": "a", "tokenizer": "whitespace"}, "Set only one"),
        ({"words": False}, "leaves no features"),
        ({"categorical": "Label"}, "holds the labels"),
    ],
)
def test_bad_settings_name_their_cause(terms, features, message):
    with pytest.raises(InputError, match=message):
        terms(["a"], **features)


@pytest.mark.parametrize(
    ("module", "features", "extra"),
    [
        ("Stemmer", {"stem": "english"}, "stem"),
        ("stop_words", {"stop_words": "english"}, "stopwords"),
        ("spacy", {"entities": True}, "spacy"),
        ("sklearn", {"topics": 5}, "sklearn"),
    ],
)
def test_a_missing_extra_says_what_to_install(terms, monkeypatch, module, features, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=rf"pip install .textclf-spark\[{extra}\]"):
        terms(["a"], **features)
