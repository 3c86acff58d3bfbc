"""Batches for a store, and ways to look into one."""

from tests.samples import topical
from textclf_spark.model import saving
from textclf_spark.storage.location import Location


def week(number, size=200, **how):
    """Each has a word of its own."""
    data = topical(size, seed=number, **{"signal": 0.6, **how})
    data["id"] = [f"{number}-{name}" for name in data["id"]]
    data["text"] = [f"{text} week{number}" for text in data["text"]]
    return data


def flipped(data):
    return data | {"label": [f"c{(int(label[1]) + 1) % 3}" for label in data["label"]]}


def weights(place):
    """A model's classes, terms and weights: all but its decision rule."""
    predictor = saving.load(Location.of(place))
    return list(predictor.classes), [table.to_pydict() for table in saving.to_tables(predictor)]


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
