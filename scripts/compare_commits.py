"""Run two commits on the same corpora, and compare every table, manifest and model they write.

    python scripts/compare_commits.py COMMIT_A COMMIT_B CORPUS... [--engines A B] [--work DIR]

A corpus is a Parquet file as in docs/development.md. Integers and text must be equal, and floats
within one part in a million. The exit status is 1 if anything differs, and 2 if a commit fails.
"""

import argparse
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

REPOSITORY = Path(__file__).resolve().parents[1]
TOLERANCE = 1e-6
SMALLEST_SCALE = 1e-3
"""Smaller floats are measured against this, since rounding noise near zero is relatively large."""
SAMPLE_ROWS = 900

BAYES = {"kind": "multinomial", "alpha": 1}
SAMPLE_DEFAULTS = {"select": {"k": 300}, "model": BAYES, "evaluate": {"folds": 2}}
SAMPLE_CASES: dict[str, tuple[str, dict[str, Any]]] = {
    "learners": (
        "train",
        {"input": {"split": "split"}, "model": {"kind": ["svm", "knn"], "weighting": "tfidf"}},
    ),
    "selection": (
        "train",
        {"select": {"method": ["term_strength", "forward"], "k": 8, "shortlist": 30}},
    ),
    "topics": (
        "run",
        {
            "features": {"topics": 4},
            "select": {"significance": 0.2, "correction": "bh"},
            "evaluate": {"folds": 3, "learning_curve": True, "group_near_duplicates": True},
        },
    ),
    "time": ("run", {"input": {"time": "time"}, "evaluate": {"folds": 2, "holdout": 0.2}}),
    "distributed": (
        "train",
        {"model": {"kind": "logistic"}, "limits": {"matrix_mb": 0.001, "iterations": 3}},
    ),
    "store": ("retrain", {"retrain": {"margin": 1}}),
}
"""By name: a command, and the sections of settings that replace those of SAMPLE_DEFAULTS."""

UNCOMPARED_KEYS = {
    "manifest.json": {
        *("started", "seconds", "versions", "input", "model"),
        *("engine", "kernel", "io", "catalog_run"),
    },
    "state.json": {"id", "time", "files", "sha256"},
}
FOLDER_IDS = re.compile(r"-[0-9a-f]{12}\b|(?<=counts/)\d+-")
"""The random suffixes and serial numbers that make the folders of a store unique."""


def write_sample(corpus: Path, folder: Path) -> list[Path]:
    """Write random rows of a corpus, with a time and a split, as three batches."""
    table = pq.read_table(corpus)
    table = table.take(np.random.RandomState(0).permutation(len(table))[:SAMPLE_ROWS])
    row_numbers = np.arange(len(table))
    table = table.append_column("time", pa.array(row_numbers))
    if "split" not in table.column_names:
        table = table.append_column("split", pa.array(np.where(row_numbers % 5, "train", "test")))
    batches = [folder / f"batch-{number}.parquet" for number in (1, 2, 3)]
    for batch, rows in zip(batches, np.array_split(row_numbers, 3), strict=True):
        pq.write_table(table.take(rows), batch)
    return batches


def cases_for(corpus: Path) -> dict[str, tuple[str, dict[str, Any]]]:
    """Return the command and settings of each case that suits this corpus, by name."""
    multilabel = "labels" in pq.read_schema(corpus).names
    label = {"label": "labels" if multilabel else "label"}
    cases = {"defaults": ("run", {"input": label}), "predict": ("predict", {})}
    for name, (command, sections) in SAMPLE_CASES.items():
        config = SAMPLE_DEFAULTS | sections
        cases[name] = command, config | {"input": config.get("input", {}) | label}
    if multilabel:  # A wrapper would search once for each class, which is slow.
        cases["selection"][1]["select"] = {"method": ["term_strength", "ig"], "k": 8}
    else:
        labels = Counter(pq.read_table(corpus)["label"].to_pylist())
        (first, _), (second, _) = labels.most_common(2)
        cases["time"][1]["decision"] = {"costs": {first: {second: 5}}}
        cases["topics"][1]["decision"] = {"target_precision": 0.7}
    return cases


def run_cases(results: Path, corpus: Path) -> None:
    """Run the importable textclf_spark on every case that `results` does not hold yet."""
    import textclf_spark

    assert Path(textclf_spark.__file__).is_relative_to(Path.cwd()), "not the exported commit"
    results.mkdir(parents=True, exist_ok=True)
    batches = write_sample(corpus, Path.cwd())
    corpus_digest = hashlib.sha256(corpus.read_bytes()).hexdigest()
    for name, (command, config) in cases_for(corpus).items():
        out, marker = results / name, results / f"{name}.done"
        description = json.dumps([corpus_digest, SAMPLE_ROWS, command, config])
        if marker.exists() and marker.read_text() == description:
            continue
        print(f"Running {out}", flush=True)
        marker.unlink(missing_ok=True)
        shutil.rmtree(out, ignore_errors=True)
        if command == "predict":
            textclf_spark.predict(corpus, results / "defaults", out)
        elif command == "retrain":
            textclf_spark.retrain(batches[0], out, "1", config)
            textclf_spark.retrain(batches[1], out, "2", force=True)
            textclf_spark.retrain(batches[2], out, "3", {"features": {"max_n": 1}}, force=True)
            textclf_spark.forget(out, "2")
        else:
            source = batches if name in SAMPLE_CASES else corpus
            getattr(textclf_spark, command)(source, out, config)
        marker.write_text(description)


def run_commit(commit: str, engine: str, corpora: list[Path], work: Path) -> Path:
    """Install a commit, run all cases in one process of its own, and return the results' folder."""
    git = ["git", "-C", str(REPOSITORY)]
    commit_hash = subprocess.check_output([*git, "rev-parse", f"{commit}^{{commit}}"], text=True)
    commit_hash = commit_hash.strip()
    results = work / f"{commit_hash[:12]}-{engine}"
    with tempfile.TemporaryDirectory() as source, tempfile.TemporaryDirectory() as export:
        archive = subprocess.check_output([*git, "archive", commit_hash])
        subprocess.run(["tar", "-x", "-C", source], input=archive, check=True)
        # Installing compiles the commit's kernel. Otherwise only the NumPy reference would run.
        install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps"]
        subprocess.run([*install, "--target", export, source], check=True)
        environment = os.environ | {"PYTHONPATH": export, "TEXTCLF_ENGINE": engine}
        command = [sys.executable, Path(__file__).resolve(), "--run-cases", results, *corpora]
        subprocess.run(command, cwd=export, env=environment, check=True)
    return results


def sort_rows(table: pa.Table) -> pa.Table:
    """Sort by every column, floats last and rounded, so that their noise hardly moves a row."""
    exact_keys, float_keys = {}, {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_floating(column.type):
            float_keys[name] = column.cast(pa.float32())
        elif pa.types.is_nested(column.type):  # Arrow cannot sort by these.
            keys = float_keys if re.search("float|double", str(column.type)) else exact_keys
            keys[name] = pa.array(map(str, column.to_pylist()), pa.large_string())
        else:
            exact_keys[name] = column
    keys = exact_keys | float_keys
    return table.take(pc.sort_indices(pa.table(keys), [(name, "ascending") for name in keys]))


def list_outputs(folder: Path) -> dict[str, Path]:
    """Return the tables and JSON files under `folder`, by a name that is the same in every run."""
    paths = {file.parent for file in folder.rglob("*.parquet")} | set(folder.rglob("*.json"))
    return {FOLDER_IDS.sub("", path.relative_to(folder).as_posix()): path for path in paths}


def read_json(path: Path) -> Any:
    """Read a JSON file without what varies between runs: times, versions, paths and ids."""
    ignored = UNCOMPARED_KEYS.get(path.name, set())
    content = json.loads(FOLDER_IDS.sub("", path.read_text(encoding="utf-8")))
    if path.name == "manifest.json":  # Only at the top: `settings` has its own input and model.
        return {key: value for key, value in content.items() if key not in ignored}
    return drop_keys(content, ignored)


def drop_keys(value: Any, keys: set[str]) -> Any:
    """Return nested dicts and lists without these keys, at any depth."""
    if isinstance(value, dict):
        return {key: drop_keys(item, keys) for key, item in value.items() if key not in keys}
    return [drop_keys(item, keys) for item in value] if isinstance(value, list) else value


class Comparison:
    """The differences between two sets of results. Each method's `where` names what it compares."""

    def __init__(self, ignored_keys: Collection[str] = ()) -> None:
        """`ignored_keys` may have different values, at any depth of any JSON file."""
        self._ignored_keys = ignored_keys
        self.differences: list[str] = []
        self.outputs_compared = 0
        self.largest_float_difference = 0.0
        self.largest_float_location = "none"

    def compare_folders(self, where: str, a: Path, b: Path) -> None:
        outputs_a, outputs_b = list_outputs(a), list_outputs(b)
        if not outputs_a and not outputs_b:
            self.differences.append(f"{where}: neither has any results")
        for name in self._common_names(where, outputs_a, outputs_b):
            self.outputs_compared += 1
            paths = outputs_a[name], outputs_b[name]
            if name.endswith(".json"):
                self.compare_json(f"{where}/{name}", *map(read_json, paths))
            else:
                # A model's weights refer to its terms by position.
                ordered = "model" in name.split("/")
                self.compare_tables(f"{where}/{name}", *map(pq.read_table, paths), ordered)

    def compare_tables(self, where: str, a: pa.Table, b: pa.Table, ordered: bool = False) -> None:
        columns_a, columns_b = ([f"{c.name} {c.type}" for c in table.schema] for table in (a, b))
        if columns_a != columns_b:
            self._common_names(where, columns_a, columns_b)
            if set(columns_a) == set(columns_b):
                self.differences.append(f"{where}: the columns are in another order")
        elif len(a) != len(b):
            self.differences.append(f"{where}: {len(a)} rows against {len(b)}")
        else:
            if not ordered:
                a, b = sort_rows(a), sort_rows(b)
            for name in a.column_names:
                arrays = a[name].combine_chunks(), b[name].combine_chunks()
                self._compare_arrays(f"{where}, column {name}", *arrays)

    def compare_json(self, where: str, a: Any, b: Any) -> None:
        if isinstance(a, dict) and isinstance(b, dict):
            for key in self._common_names(where, a, b):
                if key not in self._ignored_keys:
                    self.compare_json(f"{where}, {key}", a[key], b[key])
        elif isinstance(a, list) and isinstance(b, list) and len(a) == len(b):
            for position, items in enumerate(zip(a, b, strict=True)):
                self.compare_json(f"{where}[{position}]", *items)
        elif isinstance(a, float) and isinstance(b, float):
            self._compare_floats(where, np.array([a]), np.array([b]))
        elif a != b:
            self.differences.append(f"{where}: {a!r:.200} against {b!r:.200}")

    def _common_names(self, where: str, a: Collection[str], b: Collection[str]) -> list[str]:
        """Return the names that both sides have, and record the others as differences."""
        for name in sorted(set(a) ^ set(b)):
            self.differences.append(f"{where}: only {'A' if name in a else 'B'} has {name}")
        return sorted(set(a) & set(b))

    def _compare_arrays(self, where: str, a: pa.Array, b: pa.Array) -> None:
        if a.equals(b):
            return
        is_list = pa.types.is_list(a.type) or pa.types.is_large_list(a.type)
        if is_list and a.value_lengths().equals(b.value_lengths()):
            self._compare_arrays(where, a.flatten(), b.flatten())
        elif pa.types.is_floating(a.type) and a.is_null().equals(b.is_null()):
            self._compare_floats(where, a.drop_null().to_numpy(), b.drop_null().to_numpy())
        else:
            pairs = zip(a.to_pylist(), b.to_pylist(), strict=True)
            first, second = next((x, y) for x, y in pairs if repr(x) != repr(y))
            self.differences.append(f"{where}: {first!r:.200} against {second!r:.200}")

    def _compare_floats(self, where: str, a: np.ndarray, b: np.ndarray) -> None:
        unequal = (a != b) & ~(np.isnan(a) & np.isnan(b))
        if not unequal.any():
            return
        a, b = a[unequal].astype(float), b[unequal].astype(float)
        with np.errstate(invalid="ignore"):
            relative = abs(a - b) / np.maximum(np.maximum(abs(a), abs(b)), SMALLEST_SCALE)
        relative[np.isnan(relative)] = np.inf  # One side is NaN or infinite.
        worst = relative.argmax()
        if relative[worst] > self.largest_float_difference:
            self.largest_float_difference, self.largest_float_location = relative[worst], where
        if relative[worst] > TOLERANCE:
            self.differences.append(f"{where}: {a[worst]} against {b[worst]}")


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("commits", nargs=2, metavar="COMMIT")
    parser.add_argument("corpora", nargs="+", metavar="CORPUS", type=Path)
    parser.add_argument("--engines", nargs=2, choices=["spark", "local"], default=["spark"] * 2)
    work_help = "where results stay for reuse, by commit and engine (default: out/compare)"
    parser.add_argument("--work", type=Path, default=REPOSITORY / "out/compare", help=work_help)
    options = parser.parse_args(arguments)
    corpora = [corpus.resolve() for corpus in options.corpora]
    if len({corpus.stem for corpus in corpora}) < len(corpora):
        parser.error("Results go by a corpus's file name, so the names must differ.")
    try:
        results_a, results_b = (
            run_commit(commit, engine, corpora, options.work.resolve())
            for commit, engine in zip(options.commits, options.engines, strict=True)
        )
    except subprocess.CalledProcessError as error:
        parser.exit(2, f"{error}\n")

    comparison = Comparison()
    for corpus in corpora:
        for name in cases_for(corpus):
            case = f"{corpus.stem}/{name}"
            comparison.compare_folders(case, results_a / case, results_b / case)
    for difference in comparison.differences:
        print(difference)
    print(
        f"{len(comparison.differences)} difference(s) in {comparison.outputs_compared} tables and "
        f"JSON files. Largest relative float difference: {comparison.largest_float_difference:.2g} "
        f"({comparison.largest_float_location})."
    )
    return 1 if comparison.differences else 0


if __name__ == "__main__":
    if sys.argv[1:2] == ["--run-cases"]:  # The process that `run_commit` starts
        for corpus in map(Path, sys.argv[3:]):
            run_cases(Path(sys.argv[2], corpus.stem), corpus)
    else:
        sys.exit(main(sys.argv[1:]))
