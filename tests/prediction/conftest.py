import itertools
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import textclf_spark
from tests.samples import plain, tagged, topical


@pytest.fixture(scope="session")
def train(tmp_path_factory):
    """A function that trains textbook Naive Bayes on columns, and returns the model's path."""

    def train(columns, **sections):
        folder = tmp_path_factory.mktemp("model")
        pq.write_table(pa.table(columns), source := folder / "train.parquet")
        return textclf_spark.train(source, folder / "out", plain(**sections), engine="local").path

    return train


@pytest.fixture(scope="session")
def model(train):
    """A calibrated model of the classes c0, c1 and c2."""
    return train(topical(600))


@pytest.fixture(scope="session")
def tagger(train):
    """A multi-label model of the same classes."""
    return train(tagged())


@pytest.fixture
def predict(model, out):
    """A function that applies `model`, given sections of settings."""
    return lambda source, **sections: textclf_spark.predict(source, model, out(), sections)


@pytest.fixture
def shards(tmp_path):
    """A function that writes a folder of files, each given as its text or as its records."""
    numbers = itertools.count()

    def write(**files):
        (folder := tmp_path / f"shards-{next(numbers)}").mkdir()
        for name, content in files.items():
            path = folder / name.replace("_", ".")
            if path.suffix == ".parquet":
                is_table = isinstance(content, pa.Table)
                pq.write_table(content if is_table else pa.Table.from_pylist(content), path)
            elif isinstance(content, str):
                path.write_bytes(content.encode())
            else:
                path.write_text("".join(json.dumps(record) + "\n" for record in content))
        return folder

    return write
