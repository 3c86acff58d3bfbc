"""A network namespace that has only loopback, with a MinIO server in it."""

import itertools
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cluster.bucket import ADDRESS, REGION, URL
from tests.cluster.processes import kill

CHECKOUT = Path(__file__).resolve().parents[2]
MINIO = CHECKOUT / ".venv-cluster/tools/bin/minio"
HOSTS = "localhost", "first", "second"
USER, PASSWORD = "tester", "not-a-secret"
CLIENT = {
    "AWS_ACCESS_KEY_ID": USER,
    "AWS_SECRET_ACCESS_KEY": PASSWORD,
    "AWS_ENDPOINT_URL": URL,
    "AWS_REGION": REGION,
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "SPARK_LOCAL_HOSTNAME": "localhost",
}
SERVER = {"MINIO_ROOT_USER": USER, "MINIO_ROOT_PASSWORD": PASSWORD}
SERVER |= dict.fromkeys(["MINIO_UPDATE", "MINIO_CALLHOME_ENABLE", "MINIO_BROWSER"], "off")
_SET_UP = 'ip link set lo up && mount --bind "$0" /etc/hosts && echo ready && exec sleep infinity'


def require_namespaces():
    """Skip the test for a user who may not make namespaces, but never in CI."""
    trial = ["unshare", "--net", "--mount", "ip", "link", "set", "lo", "up"]
    if not shutil.which("unshare") or subprocess.run(trial, capture_output=True).returncode:
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop("This needs `ip`, and the right to make network and mount namespaces.")


class Namespace:
    """Starts programs inside the namespace. They end with `programs`."""

    def __init__(self, programs):
        require_namespaces()
        self._programs, self._numbers = programs, itertools.count()
        hosts = programs.folder / "hosts"
        hosts.write_text("".join(f"127.0.0.1 {name}\n" for name in (*HOSTS, os.uname().nodename)))
        holder = programs.start("holder", "unshare", "--net", "--mount", "sh", "-c", _SET_UP, hosts)
        holder.wait_for(lambda: "ready" in holder.output)
        pid = holder.process.pid
        devices = Path(f"/proc/{pid}/net/dev").read_text().splitlines()[2:]
        assert [line.split(":")[0].strip() for line in devices] == ["lo"]
        self._enter = ["nsenter", f"--target={pid}", "--net", "--mount", "env"]
        self._enter += [f"--chdir={programs.folder}"]
        self.start_server()

    def start(self, name, *command, **variables):
        variables = CLIENT | variables
        inherited = [n for n in os.environ if n.startswith("AWS_") or n.lower().endswith("_proxy")]
        unset = [f"--unset={n}" for n in inherited if n not in variables]
        name = f"{next(self._numbers)}-{name}"
        return self._programs.start(name, *self._enter, *unset, *command, **variables)

    def textclf(self, *arguments, engine="local", **variables):
        """Start the checkout's command line."""
        command = sys.executable, "-m", "textclf_spark", *arguments, f"--engine={engine}"
        return self.start(arguments[0], *command, PYTHONPATH=CHECKOUT, **variables)

    def bucket(self, *arguments):
        """Call a function of bucket.py as the server's administrator, and return its result."""
        script = CHECKOUT / "tests/cluster/bucket.py"
        return json.loads(self.start("bucket", sys.executable, script, *arguments).finish().output)

    def start_server(self):
        folder = self._programs.folder
        command = MINIO, "server", folder / "objects", "--address", ADDRESS
        self._server = self.start("minio", *command, "--certs-dir", folder / "certs", **SERVER)
        self.bucket("wait")

    def kill_server(self):
        kill(self._server.process)
