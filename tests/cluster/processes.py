"""Start programs with a log each, and end them with all that they started."""

import os
import socket
import subprocess
import time
from contextlib import ExitStack, suppress

import psutil

# Only a hang takes this long, even on a slow and busy machine.
TIMEOUT_SECONDS = 600


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def process_tree(process):
    with suppress(psutil.NoSuchProcess):
        return [process, *process.children(recursive=True)]
    return []


def kill(process):
    """Kill a process and all its descendants."""
    # Listed first: Spark's Python daemons leave the process group, and orphans cannot be traced.
    tree = process_tree(process)
    for member in tree:
        with suppress(psutil.NoSuchProcess):
            member.kill()
    psutil.wait_procs(tree, timeout=5)


class Program:
    """A running program, with its output in files of `folder`."""

    def __init__(self, command, folder, name, variables):
        # Nothing inherited may lead to the checkout or to another Spark, or choose the engine.
        dropped = ("SPARK_", "PYSPARK_", "PYTHONPATH", "MASTER", "HADOOP_", "YARN_", "TEXTCLF_")
        env = {key: value for key, value in os.environ.items() if not key.startswith(dropped)}
        env |= {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_LOCAL_DIRS": folder / f"{name}-local"}
        self.name, self._log = name, folder / f"{name}.log"
        self.scratch = env["SPARK_LOCAL_DIRS"]
        self._output = folder / f"{name}.out"
        with self._log.open("wb") as log, self._output.open("wb") as out:
            self.process = psutil.Popen(
                [str(word) for word in command],
                cwd=folder,
                env={key: str(value) for key, value in (env | variables).items()},
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=log,
            )

    @property
    def log(self):
        """Its standard error."""
        return self._log.read_text(errors="replace")

    @property
    def output(self):
        """Its standard output. spark-submit sends Python's standard error here too."""
        return self._output.read_text(errors="replace")

    def wait_for(self, condition):
        """Return the first true value of `condition()`, which must come while the program runs."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not (value := condition()):
            assert self.process.poll() is None, self._describe_failure("ended early")
            assert time.monotonic() < deadline, self._describe_failure("hangs")
            time.sleep(0.05)
        return value

    def finish(self, status=0):
        """Wait for the program to exit with this status, and return it."""
        assert self.process.wait(TIMEOUT_SECONDS) == status, self._describe_failure("failed")
        return self

    def failure_line(self, status):
        """Wait for a command to fail with this status, and return its one line about that."""
        *log, line = self.finish(status).log.splitlines()
        assert all(" INFO " in entry or " WARNING " in entry for entry in log), self.log
        assert line.startswith("textclf: ")
        return line

    def _describe_failure(self, how):
        return f"{self.name} {how}:\n{self.log[-5000:]}\n{self.output[-5000:]}"


class Programs(ExitStack):
    """A context that starts programs, and kills those that still run when it ends."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder

    def start(self, name, *command, **variables):
        program = Program(command, self.folder, name, variables)
        self.callback(kill, program.process)
        return program
