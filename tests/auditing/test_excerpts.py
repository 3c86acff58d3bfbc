import pyarrow as pa
import pytest

from textclf_spark.auditing.duplicates.copies import normalised_text
from textclf_spark.auditing.excerpts import excerpts

HEADERS = "From a@b.c Mon\nReceived: by x\n\tvia y\nTo: me\nDate: today\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("short  enough", "short enough"),
        (None, ""),
        ("one two three four five six", "one two three four…"),
        ("酒" * 21, "酒" * 19 + "…"),
        (f"{HEADERS}Subject: Hi\n\n<p>Buy it</p>", "Subject: Hi\nBuy it"),
        (f"{HEADERS}X-A: b\n\nBuy it".replace("\n", "\r\n"), "\nBuy it"),
        (f"{HEADERS}Subject: Hi\n\n--b\nContent-Type: text/plain\n\nYes", "Subject: Hi\nYes"),
        ("Q: why\nA: so\n\nEnd", "Q: why A: so End"),
    ],
)
def test_an_excerpt_ends_at_a_word_and_skips_mail_headers(text, expected):
    docs = pa.table({"text_0": pa.array([text], pa.string())})
    assert excerpts(docs, normalised_text(docs), 20).to_pylist() == [expected]
