"""`scratch`, `tables` and `io`, as far as they need no JVM."""

import pytest

import textclf_spark
from textclf_spark import InputError
from textclf_spark.engine.base import Engine
from textclf_spark.storage import spark_paths

FRUIT = {"text": ["red apple", "green pear"] * 3, "label": ["a", "b"] * 3}


def test_checkpoints_go_to_scratch_and_are_deleted(corpus, tmp_path, monkeypatch):
    used, make = [], Engine.scratch_folder

    def recording(engine):
        used.append(make(engine))
        return used[-1]

    monkeypatch.setattr(Engine, "scratch_folder", recording)
    (scratch := tmp_path / "scratch").mkdir()
    (scratch / "mine.txt").touch()
    result = textclf_spark.audit(corpus(**FRUIT), tmp_path / "out", scratch=scratch)
    assert result.manifest["io"] == "arrow"
    with pytest.raises(InputError, match="class"):
        textclf_spark.retrain(corpus(text=["a"], label=["a"]), tmp_path / "s", "1", scratch=scratch)
    assert used
    assert all(folder.path.startswith(f"{scratch}/") for folder in used)
    assert [path.name for path in scratch.iterdir()] == ["mine.txt"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"out": "table:results"}, "--tables reports.textclf_"),
        ({"out": "dbfs:/results"}, "choose the engine spark or auto"),
        ({"scratch": "out/scratch"}, "--scratch is inside"),
        ({"tables": "reports.t_"}, "Only Spark can save tables"),
        ({"tables": "reports.t; --"}, "Give the start of the tables' names"),
        ({"io": "spark"}, "Only Spark can read and write"),
        ({"io": "hadoop"}, "Choose auto, arrow or spark"),
    ],
)
def test_refusals_leave_nothing(corpus, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    for name in ("active_context", "active_session"):  # Another test may have started Spark.
        monkeypatch.setattr(spark_paths, name, lambda: None)
    source = corpus(**FRUIT)
    with pytest.raises(InputError, match=message):
        textclf_spark.audit(source, **{"out": "out"} | arguments)
    assert list(tmp_path.iterdir()) == [source]
