"""Real files, byte for byte as they are published, against their published counts."""

from collections import Counter

import pytest

RAW = [
    ("spam.csv", {"label": "v1", "text": "v2", "encoding": "latin-1"}, {"ham": 4825, "spam": 747}),
    (
        "SMSSpamCollection",
        {"format": "tsv", "header": False, "label": 1, "text": 2},
        {"ham": 4827, "spam": 747},
    ),
    ("rt-polarity.*", {"format": "lines", "encoding": "cp1252"}, {"pos": 5331, "neg": 5331}),
    ("rt-polarity.*", {"format": "lines", "encoding": "latin-1"}, {"pos": 5331, "neg": 5331}),
    ("spamassassin", {"encoding": "latin-1"}, {"ham": 200, "spam": 200}),
    (
        "ag_news/test.csv",
        {"header": False, "label": 1, "text": [2, 3]},
        dict.fromkeys("1234", 1900),
    ),
]


@pytest.mark.parametrize(("name", "settings", "counts"), RAW)
def test_raw_files_have_their_published_counts(read, corpora, name, settings, counts):
    rows = read(corpora / "raw" / name, "label skip", **settings)
    assert Counter(rows) == {(label, None): count for label, count in counts.items()}


@pytest.mark.parametrize(
    ("raw", "settings", "name", "count"),
    [
        (["banking77/train.csv", "banking77/test.csv"], {"label": "category"}, "banking77", 13_083),
        (["SMSSpamCollection"], RAW[1][1], "sms_spam", 5_574),
        (["rt-polarity.pos", "rt-polarity.neg"], RAW[2][1], "rt_polarity", 10_662),
    ],
)
def test_raw_files_equal_their_parquet_copies(read, corpora, raw, settings, name, count):
    rows = read([corpora / "raw" / path for path in raw], **settings)
    assert len(rows) == count
    assert rows == read(corpora / f"{name}.parquet")


def test_reuters_is_multilabel(read, corpora):
    labels = read(corpora / "reuters21578.parquet", "label", label="labels")
    # The published 1,629 counts one story whose only label, "trade", is listed twice.
    assert (len(labels), sum(len(each) > 1 for each in labels)) == (10_788, 1_629 - 1)
