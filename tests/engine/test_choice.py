import json
import os
import runpy
import sys
from pathlib import Path

import pytest

import textclf_spark
from tests.samples import plain, topical
from textclf_spark import InputError, cli
from textclf_spark.commands import lifecycle
from textclf_spark.config.input import Input, Limits
from textclf_spark.engine.choice import choose_engine
from textclf_spark.formats.input_source import locate

JOBS = Path(__file__).parents[2] / "jobs"
TABLE = locate("table:tickets", Input(), Limits(), labelled=True)


@pytest.fixture
def no_sign_of_spark(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("SPARK_", "PYSPARK_", "MASTER", "TEXTCLF_ENGINE")):
            monkeypatch.delenv(name)
    monkeypatch.delitem(sys.modules, "pyspark", raising=False)


def test_auto_is_local_with_no_sign_of_spark(no_sign_of_spark, monkeypatch, tmp_path):
    monkeypatch.setenv("MASTER", "")
    monkeypatch.setenv("SPARK_CONF_DIR", str(tmp_path))
    (tmp_path / "spark-defaults.conf").write_text("# spark.master yarn\nspark.driver.memory 3g\n")
    assert choose_engine(None) == choose_engine("auto") == "local"
    assert choose_engine(None, TABLE) == "spark"
    (tmp_path / "spark-defaults.conf").write_text("spark.master yarn\n")
    assert choose_engine(None) == "spark"


@pytest.mark.parametrize(
    "name", ["PYSPARK_GATEWAY_PORT", "PYSPARK_SUBMIT_ARGS", "SPARK_REMOTE", "MASTER"]
)
def test_auto_is_spark_where_the_environment_shows_it(no_sign_of_spark, monkeypatch, name):
    monkeypatch.setenv(name, "given")
    assert (choose_engine(None), choose_engine("local")) == ("spark", "local")


def test_auto_is_spark_in_a_program_that_has_a_session(spark):
    assert choose_engine("auto") == "spark"


def test_the_variable_sets_only_the_default(no_sign_of_spark, monkeypatch):
    monkeypatch.setenv("TEXTCLF_ENGINE", "spark")
    assert [choose_engine(name) for name in (None, "auto", "local")] == ["spark", "local", "local"]
    monkeypatch.setenv("TEXTCLF_ENGINE", "dask")
    with pytest.raises(InputError, match=r'TEXTCLF_ENGINE is "dask". Choose auto, spark or local'):
        choose_engine(None)


@pytest.mark.parametrize(
    ("words", "expected"),
    [([], "spark"), (["--engine", "auto"], "spark"), (["--engine", "local"], "local")],
)
def test_a_job_script_means_spark(no_sign_of_spark, corpus, out, monkeypatch, words, expected):
    started, start = [], lifecycle.start_engine
    monkeypatch.setattr(
        lifecycle, "start_engine", lambda name, *rest: started.append(name) or start("local", *rest)
    )
    arguments = ["audit.py", str(corpus(**topical(30))), "--out", str(out()), *words]
    monkeypatch.setattr(sys, "argv", arguments)
    runpy.run_path(str(JOBS / "audit.py"), run_name="__main__")
    assert started == [expected]


def test_what_only_spark_can_do_is_refused_on_the_local_engine(corpus, out):
    with pytest.raises(InputError, match=r"Only Spark can read .* TEXTCLF_ENGINE is local"):
        textclf_spark.run("table:tickets", place := out())
    assert not place.exists()
    source = corpus(**topical(30))
    with pytest.raises(InputError, match=r"returns a Spark DataFrame"):
        textclf_spark.predict(source, textclf_spark.train(source, out(), plain()).path)


def test_the_manifest_and_the_summary_name_the_engine(corpus, out, capsys):
    cli.main(
        ["audit", str(corpus(**topical(30))), "--out", str(place := out()), "--engine", "local"]
    )
    manifest = json.loads((place / "manifest.json").read_text())
    assert (manifest["engine"], manifest["versions"]["spark"]) == ("local", None)
    assert "on the local engine" in capsys.readouterr().out


@pytest.mark.parametrize("name", sorted(cli._TEXTCLF.commands))
def test_every_command_takes_an_engine(name, capsys):
    cli.main([name, "--help"])
    assert "--engine [auto|spark|local]" in capsys.readouterr().out
