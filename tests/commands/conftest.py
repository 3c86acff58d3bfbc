from functools import cache

import pytest

import textclf_spark


@pytest.fixture(scope="session")
def default_run(corpora, tmp_path_factory):
    """A real corpus with a test split, run once with the default settings."""

    @cache
    def run(name):
        out = tmp_path_factory.mktemp(name)
        return textclf_spark.train(corpora / f"{name}.parquet", out, {"input": {"split": "split"}})

    return run
