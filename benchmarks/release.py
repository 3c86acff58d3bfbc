"""The first release as a contender, exported from git. It runs on Spark, its only engine."""

import os
import subprocess
import sys
import tarfile
from collections.abc import Callable
from io import BytesIO
from pathlib import Path

from benchmarks.harness import Bench, Work

COMMIT = "8c2dbe6"


def export(bench: Bench) -> Path:
    """Return a folder that holds the release's package."""

    def extract(folder: Path) -> None:
        command = "git", "archive", COMMIT, "textclf_spark"
        archive = subprocess.check_output(command, cwd=Path(__file__).parents[1])
        with tarfile.open(fileobj=BytesIO(archive)) as files:
            files.extractall(folder, filter="data")
        subprocess.run([sys.executable, "-m", "compileall", "-q", folder], check=True)

    return bench.derived_corpus(COMMIT, extract)


def _in_release(package: Path, contender: Callable[..., Work], *arguments: object) -> Work:
    assert "textclf_spark" not in sys.modules
    sys.path.insert(0, str(package))
    os.chdir(package)  # Spark's workers would otherwise import the checkout's package.
    work = contender(*arguments, engine=None)
    assert str(package) in str(sys.modules["textclf_spark"].__file__)
    return work


def release_warm(corpus: Path, package: Path) -> Work:
    from benchmarks.evaluation import textclf_warm

    return _in_release(package, textclf_warm, corpus)


def release_run(corpus: Path, package: Path, max_n: int) -> Work:
    from benchmarks.shapes import textclf_run

    return _in_release(package, textclf_run, corpus, max_n)
