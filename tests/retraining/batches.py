"""Batches for a store, and ways to look into one."""

import pyarrow.parquet as pq

from tests.samples import topical
from textclf_spark.features.analyser import Analyser
from textclf_spark.model import saving
from textclf_spark.storage.location import Location


def week(number, size=200, **options):
    """Return a batch's columns. Its texts all end in a word that no other week has."""
    data = topical(size, seed=number, **{"signal": 0.6, **options})
    data["id"] = [f"{number}-{name}" for name in data["id"]]
    data["text"] = [f"{text} week{number}" for text in data["text"]]
    return data


def flipped(data):
    """Return the batch with every label replaced by the next class."""
    return data | {"label": [f"c{(int(label[1]) + 1) % 3}" for label in data["label"]]}


def part(data, rows):
    """Return some of a batch's rows: a slice, or a list of positions."""
    positions = range(len(data["text"]))[rows] if isinstance(rows, slice) else rows
    return {name: [column[row] for row in positions] for name, column in data.items()}


def joined(*batches):
    return {name: [cell for batch in batches for cell in batch[name]] for name in batches[0]}


def watch_tokenising(monkeypatch):
    """Return a set that collects every text whose terms are counted from now on."""
    seen, prepare = set(), Analyser.prepare

    def spy(self, columns):
        seen.update(columns[0].to_pylist())
        return prepare(self, columns)

    monkeypatch.setattr(Analyser, "prepare", spy)
    return seen


def files_holding(folder, word):
    """Return the files whose name, bytes or decoded content has a word, in any case."""
    found = []
    for path, content in files(folder).items():
        if content.startswith(b"PAR1"):
            table = pq.read_table(path)
            # A dictionary page may hold values that no row uses.
            coded = pq.read_table(path, read_dictionary=table.column_names)
            chunks = [chunk for column in coded.columns for chunk in column.chunks]
            unused = [
                chunk.dictionary.to_pylist() for chunk in chunks if hasattr(chunk, "dictionary")
            ]
            content += str([table.to_pydict(), unused]).encode()
        if word.lower().encode() in content.lower() + str(path.relative_to(folder)).encode():
            found.append(str(path.relative_to(folder)))
    return found


def weights(location):
    """Return a model's classes, terms and weights: all but its decision rule."""
    predictor = saving.load(Location.of(location))
    return list(predictor.classes), [table.to_pydict() for table in saving.to_tables(predictor)]


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
