"""Shards and first rows that are unlike the rest, and labels that resemble another form."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from textclf_spark import InputError
from textclf_spark.config.input import Input, Limits
from textclf_spark.corpus.label_warnings import describe_odd_labels
from textclf_spark.formats.input_source import locate


def rows_of(*labels):
    return [{"text": "some text", "label": label} for label in labels]


def jsonl(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def test_a_vector_of_minus_ones_is_no_label(read, typed):
    path = typed(rows_of([-1, -1, -1], [1, 0, 1], [0, 1, 0]))
    assert read(path, "label") == [None, ["0", "2"], ["1"]]


@pytest.mark.parametrize(
    "cells",
    [[[2, 0, 0], [0, 1, 0]], [[1.0, 0.0, 0.0], [0.0, 0.5, 0.0]], [[1, -1, -1], [-1, 1, -1]]],
)
def test_vectors_of_scores_are_not_read_as_classes(read, typed, advised, cells):
    path = typed(rows_of(*cells))
    with pytest.raises(InputError, match="a score or a count") as error:
        read(path)
    assert len(read(path, "label", **advised(error.value))[0]) == 2


@pytest.mark.parametrize(("blank", "label"), [(None, None), ([], [])])
def test_the_form_of_labels_is_found_after_many_rows_without_any(read, typed, blank, label):
    path = typed(rows_of(*[blank] * 4200, [1, 0], [1, 1]))
    assert read(path, "label")[-3:] == [label, ["0"], ["0", "1"]]


def test_rows_that_where_leaves_out_do_not_decide_the_form_of_labels(read, typed):
    rows = rows_of({"a": 0, "b": 0}, {"a": 1, "b": 0})
    path = typed([row | {"ok": bool(number)} for number, row in enumerate(rows)])
    assert read(path, "label", where={"ok": True}) == [None, "a"]


@pytest.mark.parametrize("n_rows", [2, 3000])
@pytest.mark.parametrize("extension", ["jsonl", "parquet"])
def test_a_shard_that_is_not_yet_annotated_has_no_labels(read, write, extension, n_rows):
    def shard(name, notes):
        rows = [{"text": "some text", "notes": each} for each in notes]
        path = write(f"{name}.{extension}", jsonl(rows))
        if extension == "parquet":
            pq.write_table(pa.Table.from_pylist(rows), path)
        return path

    files = [shard("a", [[]] * n_rows), shard("b", [[], [{"choice": "x"}]])]
    assert read(files, "label", label="notes.0.choice") == [None] * (n_rows + 1) + ["x"]
    with pytest.raises(InputError, match=r'no column "notes\.0\.chioce"') as error:
        read(files, label="notes.0.chioce")
    assert "label_from" not in str(error.value)


def test_a_header_of_a_message_that_is_not_utf8_can_be_a_label_or_a_condition(read, write):
    path = write("a/1.eml", b"From: x@y.org\nSubject: hi\n\ncaf\xe9\n")
    settings = {"format": "email", "text": "body"}
    assert read(path, "label", label="sender_domain", **settings) == ["y.org"]
    assert read(path, "skip", label_from="folder", where={"subject": "hi"}, **settings) == [None]


def test_label_map_renames_names_that_are_numbers(read, typed):
    settings = {"label_names": ["1", "2", "3"], "label_map": {"1": "bad", "2": "fair", "3": "good"}}
    assert read(typed(rows_of(0, 1, 2)), "label", **settings) == ["bad", "fair", "good"]


def test_classes_numbered_from_one_are_not_given_shifted_names(read, typed):
    with pytest.raises(InputError, match="numbered from 1, name them all"):
        read(typed(rows_of(1, 2)), label_names=["a", "b"])


def test_the_names_of_a_vectors_values_are_not_offered_for_its_positions(tmp_path):
    feature = {"feature": {"names": ["no", "yes"], "_type": "ClassLabel"}}
    metadata = {"huggingface": json.dumps({"info": {"features": {"label": feature}}})}
    path = tmp_path / "a.parquet"
    pq.write_table(pa.Table.from_pylist(rows_of([0, 1, 0]), metadata=metadata), path)
    assert not locate(path, Input(), Limits(), labelled=True).warnings


@pytest.mark.parametrize(
    ("cells", "last"),
    [
        (["[a]", "[b]", "[a, b]"], ["a", "b"]),
        (["('a',)", "('a', 'b')"], ["a", "b"]),
        (["[]", "['a']"], ["a"]),
        (["[np.str_('a')]", "[np.str_('a'), np.str_('b')]"], ["a", "b"]),
        (["a", "b", "a||b"], ["a", "b"]),
        (["0 1 0", "1 0 1"], ["0", "2"]),
        (["'a'", "'b'"], "b"),
    ],
)
def test_the_advice_in_a_warning_about_labels_works(read, write, advised, cells, last):
    path = write("a.tsv", "text\tlabel\n" + "".join(f"x\t{cell}\n" for cell in cells))
    warning = describe_odd_labels(read(path, "label"))
    assert read(path, "label", **advised(warning))[-1] == last


def test_half_stars_with_a_decimal_comma_are_not_combinations():
    assert describe_odd_labels(["1", "1,5", "2", "2,5", "3", "4", "5"]) is None
