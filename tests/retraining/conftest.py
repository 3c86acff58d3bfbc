import pytest

import textclf_spark
from tests.retraining.batches import week
from tests.samples import plain


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def add(corpus, store):
    """A function that retrains the store on columns, or by default on the week of that number."""

    def add(name, columns=None, config=None, **options):
        source = corpus(**(columns or week(name)))
        return textclf_spark.retrain(source, store, str(name), config, **options)

    return add


@pytest.fixture
def started(add):
    """The outcome of starting the store with week 1."""
    return add(1, config=plain())


@pytest.fixture
def trained(corpus, out):
    """A function that runs `train` on some batches together, and returns the run's path."""

    def trained(batches, config):
        columns = {key: [cell for batch in batches for cell in batch[key]] for key in batches[0]}
        return textclf_spark.train(corpus(**columns), out(), config).path

    return trained
