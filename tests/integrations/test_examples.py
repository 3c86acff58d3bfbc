"""The manual's examples of the integrations run."""

import runpy

import pytest

from tests import manual
from tests.test_docs import run_examples


@pytest.fixture
def sample(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(manual.ROOT / "scripts/make_sample.py"), run_name="__main__")


def with_absolute_paths(monkeypatch, folder):
    """The tests' JVM was started in another folder, so it would look for relative paths there."""
    read = manual.read

    def absolute(page):
        return read(page).replace('"data/', f'"{folder}/data/').replace('"out/', f'"{folder}/out/')

    monkeypatch.setattr(manual, "read", absolute)


@pytest.mark.slow
def test_the_page_of_integrations_runs(spark, tracking, sample, tmp_path, monkeypatch):
    with_absolute_paths(monkeypatch, tmp_path)
    monkeypatch.setenv("TEXTCLF_ENGINE", "local")
    run_examples("docs/integrations.md")
    assert len(tracking.search_runs()) == 2


@pytest.mark.slow
def test_the_readmes_stage_runs(spark, sample, tmp_path, capsys):
    rows = spark.read.csv(f"{tmp_path}/data/sample/week-2.csv", header=True)
    reviews = rows.toDF("id", "review", "rating")
    ((_, code),) = manual.blocks("README.md", "py")
    exec(code, {"reviews": reviews, "new": reviews.select("review")})
    assert "|prediction|" in capsys.readouterr().out
