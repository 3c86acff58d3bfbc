"""The corpus that every cluster test uses, and the comparison of their results."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from scripts.compare_commits import Comparison, list_outputs

RUN_TABLES = "terms", "metrics", "predictions", "model/weights"
UNUSUAL_WORDS = "café", "ПРИВЕТ", "猫", "don’t", "soft\u00adhyphen"
SETTINGS = """
select.k = [300, 20_000]
model.alpha = [0.1, 1.0]
evaluate = {folds = 3, holdout = 0.2}
"""


def write_data(folder):
    """Write the inputs. The corpus is larger than one task reads, so every step has several."""
    rng = np.random.default_rng(0)
    words = np.array([f"{'wort' * 4}{i}" for i in range(1500)] + [*UNUSUAL_WORDS])
    zipf = 1 / rng.permutation(np.arange(1, len(words) + 1))
    weights = {label: zipf * rng.lognormal(0, 0.3, len(words)) for label in ("a", "b", "süß")}

    def documents(count, prefix):
        labels = rng.choice(list(weights), count, p=[0.5, 0.3, 0.2])
        texts = [
            " ".join(rng.choice(words, rng.integers(5, 90), p=weights[y] / weights[y].sum()))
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


def read_predictions(folder):
    """Read a table of predictions, with its column `at` as the same type whoever wrote it."""
    table = pq.read_table(folder)
    # Where Spark itself writes an instant, it uses INT96, which names no zone and means UTC.
    instants = table["at"].cast(pa.timestamp("us", "UTC"))
    return table.set_column(table.column_names.index("at"), "at", instants)


def assert_same_predictions(actual, expected):
    comparison = Comparison()
    comparison.compare_tables(str(actual), read_predictions(actual), read_predictions(expected))
    assert not comparison.differences, "\n".join(comparison.differences)


def assert_same_run(actual, expected, engine, required=RUN_TABLES):
    """Check a run's engine and kernel, and compare its tables, which include `required`."""
    manifest = read_manifest(actual)
    assert (manifest["engine"], manifest["kernel"]) == (engine, "native")
    assert set(required) <= list_outputs(actual).keys()
    # Each Python has its own version of Unicode, and a JSON file's digest covers that.
    comparison = Comparison(ignored_keys={"unicode_version", "sha256", "tables_sha256"})
    comparison.compare_folders(str(actual), actual, expected)
    assert not comparison.differences, "\n".join(comparison.differences)


def read_manifest(run):
    return json.loads((run / "manifest.json").read_text())
