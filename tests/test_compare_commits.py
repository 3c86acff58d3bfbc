"""The comparison in scripts/compare_commits.py notices every kind of change, and only those."""

import json
import math

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from scripts import compare_commits

TABLE = {
    "term": ["a", "b", "b", None],
    "df": [1, 2, 2, 2**60],
    "score": [0.5, 2.0, 3.0, None],
    "weights": [[1.0, math.inf], [], [math.nan], None],
}
MANIFEST = {
    "documents": 4,
    "overlap": 0.25,
    "outputs": ["terms"],
    "settings": {"model": {"alpha": 1}},
}


def write(folder, outputs):
    for name, content in outputs.items():
        path = folder / name if name.endswith(".json") else folder / name / "part-0.parquet"
        path.parent.mkdir(parents=True, exist_ok=True)
        if name.endswith(".json"):
            path.write_text(json.dumps(content))
        else:
            pq.write_table(pa.table(content), path)
    return folder


@pytest.fixture
def compare(out):
    def compare(a, b):
        comparison = compare_commits.Comparison()
        comparison.compare_folders("run", write(out(), a), write(out(), b))
        return comparison

    return compare


def reverse_rows(table):
    return {name: column[::-1] for name, column in table.items()}


def test_rows_may_come_in_any_order(compare):
    comparison = compare({"terms": TABLE}, {"terms": reverse_rows(TABLE)})
    assert (comparison.differences, comparison.outputs_compared) == ([], 1)


def test_the_rows_of_a_model_may_not(compare):
    assert compare({"model/terms": TABLE}, {"model/terms": reverse_rows(TABLE)}).differences


def test_a_float_within_tolerance_passes_and_is_reported(compare):
    comparison = compare({"terms": TABLE}, {"terms": TABLE | {"score": [0.5, 2.000001, 3, None]}})
    assert comparison.differences == []
    assert comparison.largest_float_difference == pytest.approx(5e-7, rel=1e-3)
    assert comparison.largest_float_location == "run/terms, column score"


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("term", ["a", "b", "c", None]),
        ("df", [1, 2, 2, 2**60 + 1]),
        ("score", [0.5, 2.000005, 3.0, None]),
        ("score", [0.5, 2.0, math.nan, None]),
        ("score", [0.5, 2.0, 3.0, math.nan]),
        ("weights", [[1.000005, math.inf], [], [math.nan], None]),
        ("weights", [[1.0, -math.inf], [], [math.nan], None]),
        ("weights", [[1.0], [math.inf], [math.nan], None]),
        ("weights", [[1.0, math.inf], [], [math.nan], []]),
    ],
)
def test_a_changed_value_is_named(compare, column, values):
    (difference,) = compare({"terms": TABLE}, {"terms": TABLE | {column: values}}).differences
    assert difference.startswith(f"run/terms, column {column}: ")


@pytest.mark.parametrize(
    ("outputs", "message"),
    [
        ({"terms": {name: column[1:] for name, column in TABLE.items()}}, "4 rows against 3"),
        ({"terms": TABLE | {"tf": [1, 2, 3, 4]}}, "only B has tf int64"),
        ({"terms": TABLE | {"df": [1.0, 2.0, 2.0, 2.0**60]}}, "only A has df int64"),
        ({"terms": dict(reversed(TABLE.items()))}, "the columns are in another order"),
        ({"terms": TABLE, "leaks": TABLE}, "only B has leaks"),
        ({}, "only A has terms"),
    ],
)
def test_a_changed_row_column_or_table_is_named(compare, outputs, message):
    assert message in "\n".join(compare({"terms": TABLE}, outputs).differences)


def test_two_empty_folders_do_not_pass(compare):
    assert compare({}, {}).differences == ["run: neither has any results"]


@pytest.mark.parametrize(
    ("change", "key"),
    [
        ({"documents": 5}, "documents"),
        ({"overlap": 0.250001}, "overlap"),
        ({"outputs": []}, "outputs"),
        ({"settings": {"model": {"alpha": 2}}}, "settings, model, alpha"),
        ({"winner": "svm"}, "only B has winner"),
    ],
)
def test_a_changed_manifest_is_named(compare, change, key):
    comparison = compare({"manifest.json": MANIFEST}, {"manifest.json": MANIFEST | change})
    (difference,) = comparison.differences
    assert key in difference


def test_times_versions_paths_and_the_engine_are_ignored(compare):
    varying = dict.fromkeys(["started", "seconds", "versions", "input", "model", "engine"], "x")
    comparison = compare({"manifest.json": MANIFEST}, {"manifest.json": MANIFEST | varying})
    assert comparison.differences == []


def test_stores_are_matched_despite_their_random_ids(compare):
    def store(change_id, serial, parent=None):
        counts = f"counts/{serial}-monday-{change_id}"
        state = {"counts": counts, "events": [{"id": change_id}], "versions": [{"parent": parent}]}
        return {counts: TABLE, f"versions/000001-{change_id}/state.json": state}

    assert compare(store("a" * 12, 0), store("b" * 12, 7)).differences == []
    assert compare(store("a" * 12, 0), store("b" * 12, 7, parent=1)).differences


@pytest.mark.parametrize(("df", "status"), [(TABLE["df"], 0), ([1, 2, 2, 3], 1)])
def test_the_exit_status_tells_whether_anything_differs(monkeypatch, capsys, out, df, status):
    results = {
        "old": write(out(), {"news/defaults/terms": TABLE}),
        "new": write(out(), {"news/defaults/terms": TABLE | {"df": df}}),
    }
    monkeypatch.setattr(compare_commits, "run_commit", lambda commit, *_: results[commit])
    monkeypatch.setattr(compare_commits, "cases_for", lambda corpus: ["defaults"])
    assert compare_commits.main(["old", "new", "news.parquet"]) == status
    assert ("news/defaults/terms, column df" in capsys.readouterr().out) == bool(status)
