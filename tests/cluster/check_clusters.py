"""Other versions of Spark, clusters and the local engine all write what Spark's local mode does.

`make test-cluster` makes the environments and runs this. `make test` does not collect it. No test
of spark-submit or Connect names an engine, so `auto` must choose Spark there.
"""

import json
import re
import signal
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from tests.cluster.processes import Programs, free_port, kill
from tests.cluster.tables import assert_same_predictions, assert_same_run, read_manifest, write_data
from textclf_spark import Model

CHECKOUT = Path(__file__).resolve().parents[2]
DRIVER, JOB = CHECKOUT / "tests/cluster/driver.py", CHECKOUT / "jobs/run.py"
ZIP = CHECKOUT / "dist/textclf_spark.zip"
OLDEST, NEWEST, LEAN = (
    CHECKOUT / ".venv-cluster" / name / "bin/python" for name in ("oldest", "newest", "lean")
)
QUICK_START = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
OUR_LOG_LINE = re.compile(r"\d{4}-\d\d-\d\d [\d:,]+ (INFO|WARNING) ")


def conf_options(**settings):
    """Return spark-submit's options for these settings, in whose names _ stands for a dot."""
    settings = {"ui_enabled": "false", "driver_extraJavaOptions": QUICK_START, **settings}
    return [f"--conf=spark.{key.replace('_', '.')}={value}" for key, value in settings.items()]


def read_facts(out):
    return json.loads((out / "facts.json").read_text())


def assert_same_results(out, reference, engine):
    """Compare what the driver writes on either engine with the reference. Return its facts."""
    facts = read_facts(out)
    assert_same_run(out / "run", reference / "run", engine)
    assert read_manifest(out / "predict")["engine"] == engine
    assert_same_predictions(out / "predict/predictions", reference / "predict/predictions")
    assert_same_run(out / "evaluate", reference / "evaluate", engine, ["metrics", "predictions"])
    assert facts["version"] == 2
    versions = Path(facts["retrained"]), Path(read_facts(reference)["retrained"])
    assert_same_run(*versions, engine, ["model/weights"])
    for kind in ("svm", "logistic"):
        # A solver that runs in one task takes no step on the driver.
        stages_by_step = facts["solver_stages"][kind]
        assert len(stages_by_step) >= 3, f"{kind} did not take the distributed route"
        assert min(stages_by_step) >= 1, f"a step of {kind} ran on the driver alone"
        assert_same_run(out / kind, reference / kind, engine, ["model/weights"])
    return facts


def assert_same_on_spark(out, reference):
    """Also check what the driver does with DataFrames. Return its facts."""
    facts = assert_same_results(out, reference, "spark")
    for name in ("lazy", "stream", "sql", "sql-stream"):
        assert_same_predictions(out / name, reference / "predict/predictions")
    assert_same_run(out / "memory", reference / "memory", "spark", ["model/weights"])
    assert facts["stage_log_loss"] == pytest.approx(read_facts(reference)["stage_log_loss"])
    staged = [pq.read_table(folder / "stage-stream").sort_by("id") for folder in (out, reference)]
    assert staged[0].to_pylist() == staged[1].to_pylist()
    assert facts["settings_after"] == facts["settings_before"]
    assert "bytes that are not utf-8" in facts["refusal"]
    assert "Traceback" not in facts["refusal"]
    return facts


def foreign_log_lines(program):
    """Return the lines on standard error that the package did not log."""
    return [line for line in program.log.splitlines() if not OUR_LOG_LINE.match(line)]


@pytest.fixture(scope="module", autouse=True)
def clean_up_when_terminated():
    """Treat SIGTERM as Ctrl-C, so that the fixtures still kill what they started."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    yield
    signal.signal(signal.SIGTERM, before)


@pytest.fixture
def programs(tmp_path):
    with Programs(tmp_path) as started:
        yield started


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    write_data(folder)
    return folder


@pytest.fixture(scope="module")
def reference(data, tmp_path_factory):
    """The folder of what Spark's local mode writes, with the checkout's code."""
    folder = tmp_path_factory.mktemp("reference")
    with Programs(folder) as programs:
        command = sys.executable, DRIVER, data, folder
        programs.start("driver", *command, PYTHONPATH=CHECKOUT, TEXTCLF_ENGINE="spark").finish()
    return folder


@pytest.fixture(scope="module")
def spark_home():
    program = "import importlib.util as u; print(u.find_spec('pyspark').origin)"
    return Path(subprocess.check_output([NEWEST, "-c", program], text=True).strip()).parent


def test_local_mode_is_a_sound_reference(data, reference):
    assert_same_on_spark(reference, reference)
    new, staged = (
        pq.read_table(f).sort_by("id") for f in (data / "new", reference / "stage-stream")
    )
    assert staged["predictedLabel"].to_pylist() == Model.load(reference / "memory").predict(
        new["text"]
    )
    assert len(pq.read_table(reference / "lazy")) == 300
    held_out = pq.read_table(reference / "run/predictions").to_pandas()
    assert len(held_out) == 9600
    assert 0.6 < (held_out.predicted == held_out.label).mean() < 1
    assert all(map(OUR_LOG_LINE.match, (reference / "driver.log").read_text().splitlines()))


@pytest.mark.parametrize(
    ("python", "spark_version"), [(OLDEST, "3.5."), (NEWEST, "4.")], ids=["oldest", "newest"]
)
def test_other_versions(python, spark_version, programs, data, reference, tmp_path):
    command = python, DRIVER, data, tmp_path
    driver = programs.start("driver", *command, PYTHONPATH=ZIP, TEXTCLF_ENGINE="spark").finish()
    assert assert_same_on_spark(tmp_path, reference)["spark"].startswith(spark_version)
    assert not foreign_log_lines(driver)


@pytest.mark.parametrize("python", [OLDEST, NEWEST], ids=["oldest", "newest"])
def test_local_engine_from_the_zip(python, programs, data, reference, tmp_path):
    """Nothing names an engine, so `auto` must choose the local one."""
    command = python, DRIVER, data, tmp_path, "files"
    driver = programs.start("driver", *command, PYTHONPATH=ZIP).finish()
    facts = assert_same_results(tmp_path, reference, "local")
    assert Path(facts["package"]).is_relative_to(ZIP)
    assert not facts["imported_pyspark"]
    assert not foreign_log_lines(driver)


def test_connect_with_nothing_installed_on_the_server(
    spark_home, programs, data, reference, tmp_path
):
    port = free_port()
    server = programs.start(
        "server",
        spark_home / "bin/spark-submit",
        "--class=org.apache.spark.sql.connect.service.SparkConnectServer",
        "--master=local[2]",
        *conf_options(connect_grpc_binding_address="127.0.0.1", connect_grpc_binding_port=port),
        SPARK_HOME=spark_home,
        PYSPARK_PYTHON=LEAN,
    )
    server.wait_for(lambda: "Spark Connect server started" in server.log)
    command = NEWEST, DRIVER, data, tmp_path, "managed"
    remote = f"sc://127.0.0.1:{port}"
    programs.start("client", *command, PYTHONPATH=ZIP, SPARK_REMOTE=remote).finish()
    assert_same_on_spark(tmp_path, reference)


class Standalone:
    """A standalone cluster: a master, and two workers of one core each."""

    def __init__(self, programs, home):
        self._home, port = home, free_port()
        self.url = f"spark://127.0.0.1:{port}"

        def start_daemon(name, java_class, *arguments):
            command = home / "bin/spark-class", f"org.apache.spark.deploy.{java_class}"
            address = "--host", "127.0.0.1", "--webui-port", 0
            java = f"{QUICK_START} -Dspark.master.rest.enabled=false"
            variables = {"SPARK_HOME": home, "SPARK_DAEMON_JAVA_OPTS": java}
            return programs.start(name, *command, *address, *arguments, **variables)

        master = start_daemon("master", "master.Master", "--port", port)
        master.wait_for(lambda: "I have been elected leader" in master.log)
        size = "--cores", 1, "--memory", "1g"
        self.workers = [
            start_daemon(
                name, "worker.Worker", *size, "--work-dir", programs.folder / name, self.url
            )
            for name in ("first", "second")
        ]
        for worker in self.workers:
            worker.wait_for(lambda worker=worker: "Successfully registered" in worker.log)

    def submit(self, programs, *arguments):
        settings = conf_options(
            pyspark_driver_python=NEWEST,
            pyspark_python=LEAN,
            executor_extraJavaOptions=QUICK_START,
            # Wait for both executors.
            cores_max=2,
            scheduler_minRegisteredResourcesRatio=1,
            scheduler_maxRegisteredResourcesWaitingTime="300s",
        )
        command = self._home / "bin/spark-submit", "--master", self.url, "--py-files", ZIP
        return programs.start("submit", *command, *settings, *arguments, SPARK_HOME=self._home)


class TestStandalone:
    @pytest.fixture(scope="class")
    @staticmethod
    def cluster(spark_home, tmp_path_factory):
        with Programs(tmp_path_factory.mktemp("standalone")) as programs:
            yield Standalone(programs, spark_home)

    def test_two_lean_workers(self, cluster, programs, data, reference, tmp_path):
        submit = cluster.submit(programs, DRIVER, data, tmp_path).finish()
        facts = assert_same_on_spark(tmp_path, reference)
        assert facts["settings_after"]["spark.master"] == cluster.url
        assert "INFO DAGScheduler" not in submit.log
        assert "FutureWarning" not in submit.log + submit.output

    def test_an_executor_killed_in_a_shuffle(self, cluster, programs, data, reference, tmp_path):
        def shuffle_files(worker):
            return {*worker.scratch.glob("*/executor-*/blockmgr-*/*/shuffle_*.index")}

        earlier = {worker: shuffle_files(worker) for worker in cluster.workers}
        arguments = data / "corpus", "--out", tmp_path / "run", "--config", data / "settings.toml"
        submit = cluster.submit(programs, JOB, *arguments)
        # Its counts are lost with it, and most of the run is still to come.
        victim, *_ = submit.wait_for(lambda: [w for w in earlier if shuffle_files(w) - earlier[w]])
        for executor in victim.process.children():
            kill(executor)
        assert "Lost executor" in submit.finish().log
        assert_same_run(tmp_path / "run", reference / "run", "spark")

    def test_a_missing_file_fails_the_submission(self, cluster, programs, tmp_path):
        submit = cluster.submit(programs, JOB, "absent.csv", "--out", tmp_path / "run").finish(2)
        assert "absent.csv" in submit.output
        assert "Traceback" not in submit.log + submit.output
