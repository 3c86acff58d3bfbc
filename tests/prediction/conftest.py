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
