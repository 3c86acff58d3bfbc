import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from textclf_spark.report.run import Scan
from textclf_spark.storage.location import Location

SCHEMA = pa.schema({"term": pa.string(), "df": pa.int64()})
ROWS = st.lists(st.tuples(st.text("abé", max_size=2), st.integers(0, 4)), max_size=12)


@given(st.lists(ROWS, max_size=4), st.integers(1, 6))
def test_reading_in_parts_gives_the_answers_of_the_whole(tmp_path_factory, parts, limit):
    folder = tmp_path_factory.mktemp("table")
    (folder / "_SUCCESS").touch()
    for i, part in enumerate(parts):
        table = pa.Table.from_pylist([{"term": term, "df": df} for term, df in part], SCHEMA)
        pq.write_table(table, folder / f"part-{i}.parquet")
    scan, rows = Scan(Location.of(folder)), [row for part in parts for row in part]
    assert scan.size() == len(rows)
    best = [{"term": term, "df": df} for term, df in sorted(rows, key=lambda r: (-r[1], r[0]))]
    assert scan.top(limit, ["-df", "term"]) == best[:limit]
    highest = scan.highest(limit, "term", "df", "absent")
    assert {name: table.to_pylist() for name, table in highest.items()} == (
        {"df": best[:limit]} if rows else {}
    )
    assert scan.at_least("df", 2).rows("df") == [{"df": df} for _, df in rows if df >= 2]
    assert (
        scan.where(df=[1, 2, 3]).grouped(["term"], limit, df="sum")
        == [
            {"term": term, "df": sum(dfs), "rows": len(dfs)}
            for term in sorted({term for term, _ in rows})
            if (dfs := [df for other, df in rows if other == term and 1 <= df <= 3])
        ][:limit]
    )


@pytest.mark.parametrize("wanted", ["a", []])
def test_a_missing_table_has_no_rows(tmp_path, wanted):
    assert Scan(Location.of(tmp_path / "absent")).where(term=wanted).rows("df") == []
