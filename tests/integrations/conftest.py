import pytest


@pytest.fixture
def tracking(tmp_path, monkeypatch):
    """The module `mlflow`, with a new local store and no telemetry, here and in child processes."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri := f"sqlite:///{tmp_path}/mlflow.db")
    import mlflow

    mlflow.set_tracking_uri(uri)
    yield mlflow
    mlflow.set_tracking_uri(None)
