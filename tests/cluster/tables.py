"""The corpus that every kind of Spark is given, and the comparison of what they write."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

SETTINGS = """
select.k = [300, 20_000]
model.alpha = [0.1, 1.0]
evaluate = {folds = 3, holdout = 0.2}
"""


def write_data(folder):
    """Just over what one task reads, so that every step has several."""
    rng = np.random.default_rng(0)
    words = np.array([f"{'wort' * 4}{i}" for i in range(1500)] + ["café", "ПРИВЕТ", "猫", "don’t"])
    common = 1 / rng.permutation(np.arange(1, len(words) + 1))
    leanings = {label: common * rng.lognormal(0, 0.3, len(words)) for label in ("a", "b", "süß")}

    def documents(count, prefix):
        labels = rng.choice(list(leanings), count, p=[0.5, 0.3, 0.2])
        texts = [
            " ".join(rng.choice(words, rng.integers(5, 90), p=leanings[y] / leanings[y].sum()))
            for y in labels
        ]
        texts[:2] = None, 'a "quoted", broken\nline'
        return pd.DataFrame({"id": [f"{prefix}{i}" for i in range(count)], "text": texts}), labels

    for name in ("corpus", "new"):
        (folder / name).mkdir()
    for part in "xy":
        rows, labels = documents(4800, part)
        rows = rows.assign(label=labels)
        rows.to_csv(folder / "corpus" / f"{part}.csv", index=False)
        rows[:600].to_csv(folder / f"day-{part}.csv", index=False)
        rows = pa.Table.from_pandas(documents(150, part)[0])
        rows = rows.append_column("at", pa.array(range(len(rows)), pa.timestamp("ms", "UTC")))
        pq.write_table(rows, folder / "new" / f"{part}.parquet")
    (folder / "settings.toml").write_text(SETTINGS)


def read(folder):
    """Sorted, since the order of rows is Spark's to choose."""
    table = pq.read_table(folder)
    if "at" in table.column_names:
        # Where Spark itself writes an instant, it uses INT96, which names no zone and means UTC.
        instants = table["at"].cast(pa.timestamp("us", "UTC"))
        table = table.set_column(table.column_names.index("at"), "at", instants)
    exact = [f.name for f in table.schema if not pa.types.is_nested(f.type)]
    exact.sort(key=lambda name: pa.types.is_floating(table[name].type))
    return table.sort_by([(name, "ascending") for name in exact]) if exact else table


def assert_same_table(found, expected):
    ours, theirs = read(found), read(expected)
    assert ours.column_names == theirs.column_names, found
    assert len(ours) == len(theirs), found
    for name in theirs.column_names:
        _assert_same_column(ours[name], theirs[name], f"{name} in {found}")


def _assert_same_column(ours, theirs, where):
    ours, theirs = (column.combine_chunks() for column in (ours, theirs))
    while pa.types.is_list(theirs.type) or pa.types.is_large_list(theirs.type):
        assert ours.value_lengths().equals(theirs.value_lengths()), where
        ours, theirs = ours.flatten(), theirs.flatten()
    assert ours.type == theirs.type, where
    if pa.types.is_floating(theirs.type):
        # Sums come in another order, and releases of numpy round differently.
        values = (column.to_numpy(zero_copy_only=False) for column in (ours, theirs))
        np.testing.assert_allclose(*values, rtol=1e-6, atol=1e-9, err_msg=where)
    else:
        assert ours.equals(theirs), where


def assert_same_run(found, expected, least=("terms", "metrics", "predictions", "model/weights")):
    """Every table, the model's too. `least` must be among them."""

    def tables(run):
        return sorted({file.parent.relative_to(run) for file in run.rglob("*.parquet")})

    assert tables(found) == tables(expected), set(tables(found)) ^ set(tables(expected))
    assert set(least) <= set(map(str, tables(found)))
    for name in tables(expected):
        assert_same_table(found / name, expected / name)
