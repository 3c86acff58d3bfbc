"""With a real S3 server as the only storage, every command writes what Spark's local mode does.

The server and its clients run in a network namespace that has only loopback.
"""

import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake

from tests.cluster.commands import BAYES, RETRAIN
from tests.cluster.namespace import CHECKOUT, Namespace
from tests.cluster.processes import Programs, kill
from tests.cluster.tables import assert_same_run, write_data
from textclf_spark.storage.location import Location
from textclf_spark.storage.run_folder import resolve_store
from textclf_spark.storage.store.log import require_head

COMMANDS, ENVIRONMENTS = CHECKOUT / "tests/cluster/commands.py", CHECKOUT / ".venv-cluster"
QUICK_START = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
DATA = "s3a://box/data"
RUN = "run", f"{DATA}/corpus", f"--config={DATA}/settings.toml"
# Mounts Spark read-only, and an empty private disk over each folder that is named before "--".
ISOLATE = """set -e
mount -t tmpfs none /mnt
mkdir /mnt/spark /mnt/java /mnt/work
mount --bind -o ro "$0" /mnt/spark
if [ -n "$JAVA_HOME" ]; then mount --bind -o ro "$JAVA_HOME" /mnt/java; JAVA_HOME=/mnt/java; fi
cd /mnt/work
while [ "$1" != -- ]; do if [ -d "$1" ]; then mount -t tmpfs none "$1"; fi; shift; done
shift
exec "$@"
"""


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    write_data(folder)
    return folder


@pytest.fixture(scope="module")
def minio(data, tmp_path_factory):
    # Treat SIGTERM as Ctrl-C, so that the servers are still killed.
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    with Programs(tmp_path_factory.mktemp("minio")) as programs:
        namespace = Namespace(programs)
        namespace.bucket("create", "box")
        namespace.bucket("upload", data, "box/data")
        yield namespace
    signal.signal(signal.SIGTERM, before)


@pytest.fixture(scope="module")
def reference(minio, data, tmp_path_factory):
    """The folder of what Spark's local mode writes on a local disk."""
    folder = tmp_path_factory.mktemp("reference")
    command = sys.executable, COMMANDS, data, folder
    minio.start("reference", *command, PYTHONPATH=CHECKOUT, TEXTCLF_ENGINE="spark").finish()
    return folder


def current_version(store):
    return Path(resolve_store(Location.of(store)).path)


def assert_same_results(out, reference, engine):
    assert_same_run(out / "run", reference / "run", engine)
    assert_same_run(out / "predict", reference / "predict", engine, ["predictions"])
    assert len(pq.read_table(out / "predict/predictions")) == 300
    versions = (current_version(folder / "store") for folder in (out, reference))
    assert_same_run(*versions, engine, ["model/weights"])


def test_every_command_with_rights_on_two_prefixes_only(minio, reference, tmp_path):
    user = minio.bucket("credentials", "box", "data", "team/a")
    command = sys.executable, COMMANDS, DATA, "s3://box/team/a"
    minio.start("commands", *command, PYTHONPATH=CHECKOUT, TEXTCLF_ENGINE="local", **user).finish()
    for command in (["history"], ["rollback"], ["rollback", "--to=2"], ["prune", "--keep=1"]):
        minio.textclf(*command, "--store=s3://box/team/a/store", **user).finish()
    minio.bucket("download", "box/team/a", tmp_path)
    assert_same_results(tmp_path, reference, "local")
    assert not list(tmp_path.rglob("_textclf-*"))


def test_spark_writes_to_the_very_prefix_that_it_may_write_to(minio, reference, tmp_path):
    user = minio.bucket("credentials", "box", "data", "team/b")
    minio.textclf(*RUN, "--out=s3a://box/team/b", engine="spark", **user).finish()
    minio.bucket("download", "box/team/b", tmp_path)
    assert_same_run(tmp_path, reference / "run", "spark")


def test_a_delta_table_in_a_bucket(minio, tmp_path):
    for texts in (["old"] * 4, ["red apple", "red plum", "green pear", "green fig"]):
        rows = pa.table({"text": texts, "label": ["a b", "a b", "c", "c"]})
        write_deltalake(tmp_path / "table", rows, mode="overwrite", partition_by=["label"])
    minio.bucket("upload", tmp_path / "table", "box/lake/table")
    user = minio.bucket("credentials", "box", "lake/table", "delta")
    arguments = "s3://box/lake/table", "--out=s3://box/delta", *BAYES
    assert "4 documents" in minio.textclf("train", *arguments, **user).finish().output


def test_what_the_user_must_change_exits_with_2(minio):
    user = minio.bucket("credentials", "box", "data", "team/c")
    for arguments in (
        ["train", "s3://box/secret/a.csv", "--out=s3://box/team/c"],
        ["train", f"{DATA}/day-x.csv", "--out=s3://box/team/d"],
        ["train", f"{DATA}/day-x.csv", f"--out={DATA}/read-only"],
        ["retrain", f"{DATA}/day-x.csv", "--store=s3://box/team/d", "--batch=x"],
        ["predict", f"{DATA}/day-x.csv", "--model=s3://box/team/d", "--out=s3://box/team/c"],
    ):
        assert "credentials" in minio.textclf(*arguments, **user).failure_line(2)
    for place in (["train", "--out=s3://new/run"], ["retrain", "--store=s3://new/s", "--batch=x"]):
        assert "NO_SUCH_BUCKET" in minio.textclf(*place, f"{DATA}/day-x.csv").failure_line(2)
    assert minio.bucket("buckets") == ["box"]


def test_rival_retrains_lose_no_batch(minio, reference, tmp_path):
    def retrain(day):
        arguments = f"{DATA}/day-{day}.csv", "--store=s3://box/rivals", f"--batch={day}"
        return minio.textclf("retrain", *arguments, *RETRAIN)

    rivals = {day: retrain(day) for day in "xy"}
    losers = [day for day, rival in rivals.items() if rival.process.wait()]
    assert len(losers) < 2
    for day in losers:
        assert "Another run changed the store" in rivals[day].failure_line(2)
        retrain(day).finish()
    minio.bucket("download", "box/rivals", tmp_path)
    events = require_head(Location.of(tmp_path)).state.events
    assert sorted(event.batch for event in events) == ["x", "y"]
    versions = current_version(tmp_path), current_version(reference / "store")
    assert pq.read_table(versions[0] / "model/terms") == pq.read_table(versions[1] / "model/terms")


def test_of_rival_runs_one_publishes(minio, reference, tmp_path):
    rivals = [minio.textclf(*RUN, "--out=s3://box/both") for _ in range(2)]
    (loser,) = (rival for rival in rivals if rival.process.wait())
    assert "Another run wrote" in loser.failure_line(2)
    minio.bucket("download", "box/both", tmp_path)
    assert_same_run(tmp_path, reference / "run", "local")


def test_a_kill_and_an_outage_leave_whole_results(minio, reference, tmp_path):
    minio.bucket("upload", reference / "run", "box/killed")
    arguments = *RUN, "--out=s3://box/killed", "--overwrite"
    run = minio.textclf(*arguments)
    run.wait_for(lambda: "Counting terms" in run.log)
    kill(run.process)
    minio.bucket("download", "box/killed", tmp_path / "killed")
    assert list(tmp_path.glob("killed/_textclf-*"))
    for leftover in tmp_path.glob("killed/_textclf-*"):
        shutil.rmtree(leftover)
    assert_same_run(tmp_path / "killed", reference / "run", "spark")

    run = minio.textclf(*arguments)
    run.wait_for(lambda: "Counting terms" in run.log)
    minio.kill_server()
    time.sleep(8)  # longer than pyarrow waits by itself
    minio.start_server()
    run.finish()
    minio.bucket("download", "box/killed", tmp_path / "rerun")
    assert_same_run(tmp_path / "rerun", reference / "run", "local")
    assert not list(tmp_path.glob("rerun/_textclf-*"))


def test_a_server_that_stays_away_exits_with_1(minio):
    run = minio.textclf(*RUN, "--out=s3://box/away", AWS_MAX_ATTEMPTS=2)
    run.wait_for(lambda: "Counting terms" in run.log)
    minio.kill_server()
    try:
        assert "try again later" in run.failure_line(1)
        for arguments in (
            ["train", f"{DATA}/corpus", "--out=run"],
            [*RUN, "--out=run"],
            ["explain", "text", "--model=s3://box/run"],
            ["history", "--store=s3://box/store"],
        ):
            line = minio.textclf(*arguments, AWS_MAX_ATTEMPTS=2).failure_line(1)
            assert "try again later" in line
    finally:
        minio.start_server()


def start_isolated_cluster(minio, home, hidden, user):
    """Start a master, and two workers on which the `hidden` folders are empty. Return its URL."""
    url = "spark://127.0.0.1:7077"
    java = {"SPARK_DAEMON_JAVA_OPTS": f"{QUICK_START} -Dspark.master.rest.enabled=false"}
    launch = home / "bin/spark-class", "org.apache.spark.deploy.master.Master"
    master = minio.start("master", *launch, "--host", "127.0.0.1", SPARK_HOME=home, **java)
    master.wait_for(lambda: "I have been elected leader" in master.log)
    isolate = "unshare", "--mount", "sh", "-c", ISOLATE, home, *hidden, "--"
    launch = "/mnt/spark/bin/spark-class", "org.apache.spark.deploy.worker.Worker"
    options = "--cores", 1, "--memory", "1g", "--work-dir", "/mnt/work", url
    private = {"SPARK_HOME": "/mnt/spark", "SPARK_LOCAL_DIRS": "/mnt/work"} | java | user
    # Spark starts a speculative copy of a task only on a host of another name.
    workers = [
        minio.start(host, *isolate, *launch, *options, SPARK_LOCAL_HOSTNAME=host, **private)
        for host in ("first", "second")
    ]
    for worker in workers:
        worker.wait_for(lambda worker=worker: "Successfully registered" in worker.log)
        seen = Path(f"/proc/{worker.process.pid}/root")
        assert (seen / "mnt/spark/bin").exists()
        assert not (seen / COMMANDS.relative_to("/")).exists()
    return url


def test_workers_that_share_no_folder_and_get_a_packed_environment(minio, reference, tmp_path):
    program = "import importlib.util as u; print(u.find_spec('pyspark').origin)"
    origin = subprocess.check_output([ENVIRONMENTS / "newest/bin/python", "-c", program], text=True)
    home = Path(origin.strip()).parent.resolve()
    hidden = [tmp_path.parent, ENVIRONMENTS.resolve(), CHECKOUT, tempfile.gettempdir(), "/tmp"]
    user = minio.bucket("credentials", "box", "data", "cluster")
    url = start_isolated_cluster(minio, home, hidden, user)
    (tmp_path / "events").mkdir()
    settings = {
        "pyspark.driver.python": ENVIRONMENTS / "packed/bin/python",
        "pyspark.python": "./env/bin/python",
        # Copy any task that outlasts another, so that copies really run.
        "speculation": "true",
        "speculation.multiplier": 0.1,
        "speculation.quantile": 0.1,
        "speculation.minTaskRuntime": "10ms",
        "speculation.interval": "20ms",
        "speculation.efficiency.enabled": "false",
        "locality.wait": 0,
        "cores.max": 2,
        "scheduler.minRegisteredResourcesRatio": 1,
        "scheduler.maxRegisteredResourcesWaitingTime": "300s",
        "eventLog.enabled": "true",
        "eventLog.compress": "false",
        "eventLog.dir": tmp_path / "events",
        "ui.enabled": "false",
        "driver.extraJavaOptions": QUICK_START,
        "executor.extraJavaOptions": QUICK_START,
    }
    submit = home / "bin/spark-submit", "--master", url, f"--archives={ENVIRONMENTS}/env.tar.gz#env"
    options = [f"--conf=spark.{key}={value}" for key, value in settings.items()]
    command = *submit, *options, COMMANDS, DATA, "s3a://box/cluster"
    minio.start("submit", *command, SPARK_HOME=home, **user).finish()

    minio.bucket("download", "box/cluster", tmp_path / "out")
    assert_same_results(tmp_path / "out", reference, "spark")
    events = "".join(file.read_text() for file in tmp_path.glob("events/*/events_*"))
    for fact in ('"Host":"first"', '"Host":"second"', '"Speculative":true'):
        assert fact in events
