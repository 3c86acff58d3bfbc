"""Logging to a local MLflow store."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import textclf_spark
from tests.samples import metric, plain, tagged, topical
from tests.tiny_encoder import write_encoder
from textclf_spark import cli

# A server has neither Spark nor the driver's libraries. It runs the logged copy of the package.
SERVE = """
import json, sys, mlflow, pandas
sys.modules.update(pyspark=None, plotly=None)
model = mlflow.pyfunc.load_model(sys.argv[1])
answers = model.predict(pandas.DataFrame({"review": json.loads(sys.argv[2])}))
print(json.dumps([answers.to_dict("records"), sys.modules["textclf_spark"].__file__]))
"""


@pytest.mark.slow
def test_a_run_is_logged_and_its_model_predicts_in_a_new_process(tracking, out):
    config = plain(input={"text": "review"}, model={"alpha": [0.1, 1]}, evaluate={"holdout": 0.2})
    result = textclf_spark.run(
        pd.DataFrame(topical()).rename(columns={"text": "review"}), out(), config
    )
    run_id = textclf_spark.mlflow.log_run(result)
    assert tracking.active_run() is None
    run = tracking.get_run(run_id)
    assert run.info.status == "FINISHED"
    assert run.data.params["model.alpha"] == "[0.1, 1.0]"
    assert f"alpha={run.data.params['winner.alpha']}" in result.manifest["winner"]
    assert run.data.metrics["cv_macro_f1"] == pytest.approx(metric(result, "macro_f1"))
    assert run.data.metrics["test_accuracy"] == pytest.approx(metric(result, "accuracy", "test"))
    assert run.data.metrics["documents"] == 300
    report = tracking.artifacts.download_artifacts(f"runs:/{run_id}/report.html", dst_path=out())
    assert Path(report).read_bytes() == Path(result.path, "report.html").read_bytes()

    texts, uri = ["w1 w2 w3", "w45 w46", None], f"runs:/{run_id}/model"
    expected = result.model().predict_table(texts)
    shutil.rmtree(result.path)
    signature = tracking.models.get_model_info(uri).signature
    assert signature.inputs.input_names() == ["review"]
    assert signature.outputs.input_names() == expected.column_names
    printed = subprocess.check_output([sys.executable, "-c", SERVE, uri, json.dumps(texts)])
    answers, package = json.loads(printed.splitlines()[-1])
    assert answers == expected.to_pylist()
    assert package != textclf_spark.__file__


@pytest.mark.slow
def test_the_flag_logs_to_the_active_run(tracking, corpus, out, capsys):
    data, folder = tagged(80), str(out())
    with tracking.start_run() as active:
        cli.main(
            [
                "train",
                str(corpus(**data)),
                "--out",
                folder,
                "--set",
                "features.stem=english",
                "--mlflow",
            ]
        )
        assert tracking.active_run() is active
    assert f"Logged to MLflow as run {active.info.run_id}." in capsys.readouterr().out
    uri = f"runs:/{active.info.run_id}/model"
    assert "PyStemmer==" in Path(tracking.pyfunc.get_model_dependencies(uri)).read_text()
    answers = tracking.pyfunc.load_model(uri).predict({"text": data["text"]})
    assert not [entry for entry in sys.path if Path(entry).name == "code"]
    expected = textclf_spark.Model.load(folder).predict(data["text"])
    assert list(map(list, answers["predicted_labels"])) == expected

    audited = textclf_spark.audit(corpus(**topical(60)), out())
    logged = tracking.get_run(textclf_spark.mlflow.log_run(audited.path))
    assert logged.data.metrics["findings.leaks"] == audited.manifest["findings"]["leaks"]
    assert not logged.outputs.model_outputs
    cleaned = textclf_spark.clean(corpus(**topical(60)), out())
    logged = tracking.get_run(textclf_spark.mlflow.log_run(cleaned))
    assert logged.data.tags["textclf.command"] == "clean"


@pytest.mark.slow
def test_a_blend_with_an_encoder_asks_for_its_runtime(tracking, out, tmp_path):
    data = topical(120)
    config = plain(model={"encoder": write_encoder(tmp_path / "encoder"), "blend": True})
    result = textclf_spark.train(pd.DataFrame(data), out(), config)
    shutil.rmtree(tmp_path / "encoder")
    uri = f"runs:/{textclf_spark.mlflow.log_run(result)}/model"
    assert "onnxruntime==" in Path(tracking.pyfunc.get_model_dependencies(uri)).read_text()
    answers = tracking.pyfunc.load_model(uri).predict({"text": data["text"]})
    assert answers["predicted"].tolist() == result.model().predict(data["text"])


def test_without_mlflow_the_flag_is_refused_before_any_work(corpus, out, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "mlflow", None)
    monkeypatch.delitem(sys.modules, "textclf_spark.mlflow", raising=False)
    with pytest.raises(SystemExit, match="2"):
        cli.main(["train", str(corpus(**topical(60))), "--out", str(folder := out()), "--mlflow"])
    assert 'pip install "textclf-spark[mlflow]"' in capsys.readouterr().err
    assert not folder.exists()
