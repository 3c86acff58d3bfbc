import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from textclf_spark.errors import InputError

CLEAN = [("pos", "good, fun"), ("neg", "dull")]
SAME_AS_CLEAN = {
    "clean": 'label,text\npos,"good, fun"\nneg,dull\n',
    "byte-order mark": '\ufeff"label",text\npos,"good, fun"\nneg,dull\n',
    "CRLF": 'label,text\r\npos,"good, fun"\r\nneg,dull\r\n',
    "CR": 'label,text\rpos,"good, fun"\rneg,dull\r',
    "mixed ends": 'label,text\r\npos,"good, fun"\rneg,dull\n',
    "no final newline": 'label,text\npos,"good, fun"\nneg,dull',
    "blank rows": '\nlabel,text\n\npos,"good, fun"\n  \n,\n"",""\n,,,\nneg,dull\n\n',
    "semicolons": "label;text\npos;good, fun\nneg;dull\n",
    "tabs": "label\ttext\npos\tgood, fun\nneg\tdull\n",
    "bars": "label|text\npos|good, fun\nneg|dull\n",
    "space after separators": 'label, text\npos, "good, fun"\nneg, dull\n',
    "all quoted": '"label","text"\n"pos","good, fun"\n"neg","dull"\n',
    "all quoted, tabs": '"label"\t"text"\n"pos"\t"good, fun"\n"neg"\t"dull"\n',
    "all quoted, spaced": '"label", "text"\n"pos", "good, fun"\n"neg", "dull"\n',
    "loose names": ' LABEL ,Text.\npos,"good, fun"\nneg,dull\n',
    "other order": 'text,label\n"good, fun",pos\ndull,neg\n',
    "extra columns": ',label,n,n,text\n0,pos,1,1,"good, fun"\n1,neg,2,2,dull\n',
    "empty unnamed columns": 'label,text,,\npos,"good, fun",,\nneg,dull\n',
    "a full unnamed column": 'label,text,\npos,"good, fun",note\nneg,dull,other\n',
    "trailing separators": 'label,text\npos,"good, fun",\nneg,dull,\n',
    "spaces around labels": 'label,text\n pos\u00a0,"good, fun"\nneg  ,dull\n',
    "title": 'Reviews\n\nlabel,text\npos,"good, fun"\nneg,dull\n',
    "padded title": "Reviews, 2024;\n;\nlabel;text\npos;good, fun\nneg;dull\n",
    "sep line": "sep=:\nlabel:text\npos:good, fun\nneg:dull\n",
    "repeated header": 'label,text\npos,"good, fun"\n\ufeffLabel,Text\nneg,dull\n',
    "spill": "label,text,,\npos,good, fun,\nneg,dull,,\n",
}


@pytest.mark.parametrize("form", SAME_AS_CLEAN)
def test_untidy_files_read_as_the_clean_one(read, write, form):
    assert read(write("a.csv", SAME_AS_CLEAN[form])) == CLEAN


def test_doubled_quotes_line_breaks_and_backslashes(read, write):
    path = write("a.csv", 'label,text\npos,"said ""wow"", twice"\nneg,"one\ntwo"\nneg,"a\\"\n')
    assert read(path) == [("pos", 'said "wow", twice'), ("neg", "one\ntwo"), ("neg", "a\\")]


def test_labels_that_look_like_other_things_stay_text(read, write):
    labels = ["NA", "null", "01", "1", "nan", "None"]
    path = write("a.csv", "label,text\n" + "".join(f"{label},x\n" for label in labels))
    assert read(path, "label") == labels


def test_each_file_has_its_own_column_order(read, write):
    paths = [write("a.csv", "label,text\npos,good\n"), write("b.CSV", "text;label\ndull;neg\n")]
    assert read(paths) == [("pos", "good"), ("neg", "dull")]


@pytest.mark.parametrize(
    "content",
    [
        'pos,"good, fun"\nneg,dull\n',
        'pos, "good, fun"\nneg, dull\n',
        "pos;good, fun\nneg;dull\n",
        "pos\tgood, fun\nneg\tdull\n",
        "sep=;\npos;good, fun\nneg;dull\n",
    ],
)
def test_without_a_header_columns_are_numbered(read, write, content):
    assert read(write("a.csv", content), header=False, label=1, text=2) == CLEAN


def test_an_ambiguous_separator_is_refused(read, write):
    path = write("a.csv", "pos;good, fun\nneg;dull, long\n")
    with pytest.raises(InputError, match=r"Set input\.separator"):
        read(path, header=False, label=1, text=2)
    assert read(path, "label", header=False, label=1, text=2, separator=";") == ["pos", "neg"]


def test_one_column_keeps_empty_texts_and_its_own_name(read, write):
    path = write("a.csv", 'text\none; two\n""\ntext\n')
    assert read(path, "text_0", labelled=False) == ["one; two", "", "text"]


def test_a_missing_column_lists_the_header_below_the_title(read, write):
    path = write("a.csv", "Reviews\nstars;review\n5;good\n")
    with pytest.raises(InputError, match=r'"text" \(input.text\).*are: "stars", "review"\.'):
        read(path, label="stars")


def test_an_exact_name_wins_and_two_equal_ones_are_refused(read, write):
    assert read(write("a.csv", "label,Text,text\na,no,yes\n")) == [("a", "yes")]
    with pytest.raises(InputError, match=r"2 columns that input\.text could mean"):
        read(write("b.csv", "label,text,text\na,b,c\n"))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("neg,hello, world", "has 3 fields"),
        ("neg", "has 1 of the 2 fields"),
        ('neg,"never closed', "has a quote that never closes"),
        ('neg,"closed" early', "has a quote that"),
    ],
)
def test_a_malformed_record_stops_the_run_or_is_counted(read, write, line, cause):
    path = write("a.csv", f'label,text\npos,"one\ntwo"\n{line}\npos,next\nneg,last\n')
    with pytest.raises(InputError, match=f"a.csv, line 4, {cause}.*input.on_error"):
        read(path)
    assert read(path, "skip text_0", on_error="skip") == [
        (None, "one\ntwo"),
        ("malformed", None),
        (None, "next"),
        (None, "last"),
    ]


@pytest.mark.parametrize(
    "content",
    [
        "text,label,\ngood, fun,pos\ndull,neg,\n",  # the spill has moved the label
        "label,text,\npos,good,note\nneg,dull,\nneg,bad,note\n",  # too often for a spill
    ],
)
def test_a_spill_that_cannot_be_rejoined_is_refused(read, write, content):
    with pytest.raises(InputError, match="line 2, spills into a column with no name"):
        read(write("a.csv", content))


def test_quotes_are_text_in_a_tsv_that_misuses_one_however_late(read, write):
    path = write("a.tsv", 'label\ttext\na\t"quoted"\n' + "a\tx\n" * 500 + 'b\t"Hi" he said\n')
    texts = read(path, "text_0")
    assert (len(texts), texts[0], texts[-1]) == (502, '"quoted"', '"Hi" he said')


def test_a_tsv_with_ambiguous_quoting_is_refused(read, write):
    path = write("a.tsv", 'label\ttext\na\t"one\nb\ttwo"\n')
    with pytest.raises(InputError, match=r"line 2, opens a quote.*input\.quotes"):
        read(path)
    assert read(path, quotes=False) == [("a", '"one'), ("b", 'two"')]
    assert read(path, quotes=True) == [("a", "one\nb\ttwo")]


# Python 3.10's csv has no way to hold a zero byte.
characters = st.sampled_from(',;\t"\\\r\n \x85\u2028\ufeffé') | st.characters(
    codec="utf-8", exclude_characters="\0"
)


@given(
    rows=st.lists(
        st.tuples(st.text('ab01,;"é', min_size=1, max_size=4), st.text(characters, max_size=12)),
        min_size=1,
        max_size=6,
    ),
    separator=st.sampled_from(",;\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    order=st.sampled_from([1, -1]),
)
def test_what_csv_writes_is_read_back(read, tmp_path_factory, rows, separator, quoting, order):
    content = io.StringIO(newline="")
    writer = csv.writer(content, delimiter=separator, quoting=quoting)
    writer.writerows(row[::order] for row in [("label", "text"), *rows])
    path = tmp_path_factory.getbasetemp() / "round-trip.csv"
    path.write_bytes(content.getvalue().encode())
    # A tab in a text of several lines can make a TSV file read both ways.
    unclear = separator == "\t" and any("\t" in text for _, text in rows)
    assert read(path, quotes=True if unclear else None) == rows
