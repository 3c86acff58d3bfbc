"""Batches for a store, and ways to look into one."""

from tests.samples import topical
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


def weights(location):
    """Return a model's classes, terms and weights: all but its decision rule."""
    predictor = saving.load(Location.of(location))
    return list(predictor.classes), [table.to_pydict() for table in saving.to_tables(predictor)]


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
