import bz2
import unicodedata
import zlib
from collections import Counter

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import CountVectorizer

from textclf_spark.errors import InputError
from textclf_spark.features.analyser import ngram_length

texts = st.lists(st.text("aAßé e\u0301\t\n\xa0好ﬁ😀_＿¨", max_size=12), min_size=1, max_size=4)


@given(texts, st.integers(1, 4), st.booleans())
def test_character_ngrams_equal_scikit_learns(terms, texts, n, keep_case):
    def normalised(text):
        text = unicodedata.normalize("NFKC", text)
        return " ".join((text if keep_case else text.casefold()).split())

    reference = CountVectorizer(analyzer="char", ngram_range=(1, n), preprocessor=normalised)
    grams = map(reference.build_analyzer(), texts)
    expected = [Counter("char：" + gram.replace(" ", "＿") for gram in row) for row in grams]
    assert terms(texts, words=False, char_n=n, keep_case=keep_case) == expected


def test_character_ngrams_never_span_columns(terms):
    actual = terms(["ab"], ["c"], input={"text": ["x", "y"]}, words=False, char_n=2)
    assert actual == [{"char：a": 1, "char：b": 1, "char：c": 1, "char：ab": 1}]


@pytest.fixture
def signals(terms):
    def signals(text):
        # Between other documents, which must not spill into it.
        _, actual, _ = terms(["Other 12345678901234", text, "!"], words=False, signals=True)
        return [tuple(term.removeprefix("［text］signal：").split("=")) for term in actual]

    return signals


def test_signals_of_words(signals):
    actual = dict(signals("WIN a V1agra4u Now, aaaab é!"))
    assert actual["characters"] == "24-31"  # 28
    assert actual["word_length_sum"] == "16-23"  # 3 + 1 + 8 + 3 + 5 + 1
    assert actual["longest_word"] == "8-11"
    assert actual["capitalised_words"] == "3"
    assert actual["upper_case_words"] == "1"
    assert actual["mixed_words"] == "1"
    assert actual["digit_share"] == "0.2-0.3"  # 2 of 8
    assert actual["diversity"] == "0.4-0.5"  # 2 of 5, on the edge


def test_signals_of_links(signals):
    actual = signals(
        "http://a.org/x, http://a.org/x (https://me@WWW.A.org:80/y) www.b.com. To jo@c.net, @all"
    )
    assert {value for name, value in actual if name == "domain"} == {"a.org", "b.com"}
    expected = {"urls": "4-5", "distinct_urls": "3", "domains": "2", "addresses": "2"}
    assert expected.items() <= dict(actual).items()


@pytest.mark.parametrize("text", ["spam " * 80 + "eggs", "The quick brown fox jumps over it " * 2])
def test_compression_ratios(signals, text):
    data, actual = text.strip().encode(), dict(signals(text))
    for name, library in {"zlib_ratio": zlib, "bz2_ratio": bz2}.items():
        low, high = map(float, actual[name].split("-"))
        assert low <= len(library.compress(data)) / len(data) < high


def test_a_text_without_words_has_no_extremes_and_an_empty_one_no_signals(signals):
    actual = dict(signals("?!"))
    assert (actual["word_length_sum"], actual["characters"]) == ("0", "2")
    assert not actual.keys() & {"longest_word", "digit_share", "diversity"}
    assert signals(None) == signals(" ") == []


def test_signals_do_not_depend_on_how_a_file_was_saved(signals):
    assert signals("e\u0301\r\ne\u0301\r\n") == signals("é\né")


@pytest.mark.parametrize(
    ("time", "expected"),
    [
        ("1969-07-20T20:17:40Z", "weekday=sunday hour=20 minute=10-19"),
        ("2024-02-29 23:59+09:00", "weekday=thursday hour=23 minute=50-59"),
        ("Thu, 22 Aug 2002 07:36:16 -0400 (EDT)", "weekday=thursday hour=07 minute=30-39"),
        ("1000000000", "weekday=sunday hour=01 minute=40-49"),
        ("January 1, 2000", "weekday=saturday"),
        ("17", ""),
        (None, ""),
    ],
)
def test_a_time_gives_the_weekday_and_clock_of_its_utc_offset(terms, time, expected):
    actual = terms([""], [time], input={"time": "at"}, signals=True)
    assert actual == [{f"time：{term}": 1 for term in expected.split()}]


def test_an_unclear_time_is_refused(terms):
    with pytest.raises(InputError, match=r'"at" has "1/2/2024".*year first'):
        terms([""], ["1/2/2024"], time="at")


def test_a_category_is_its_whole_value(terms):
    cities, sizes = ["New York", " new  york", None], ["1", "1.0", " "]
    both = {"［city］is：new＿york": 1, "［size］is：1": 1}
    assert terms([""] * 3, cities, sizes, categorical=["city", "size"]) == [both, both, {}]


@pytest.mark.parametrize("texts", [[], [None], ["Two words http://a.org"]])
def test_every_term_of_a_family_counts_as_one_word(terms, texts):
    on = {"char_n": 3, "signals": True, "categorical": "a b", "mark_columns": True}
    actual = terms(texts, texts, words=False, **on)
    names = pa.array([term for document in actual for term in document], pa.string())
    assert len(actual) == len(texts)
    assert ngram_length(names).tolist() == [1] * len(names)
