"""Install the package as users do, from a wheel and from a git URL, and run the main job.

Each install must run it on Spark, and by default on the local engine where there is no Java.

The tests import from the checkout, so they cannot see a module or a dependency that the
packaging leaves out. Here nothing runs in the checkout or in its virtual environment.
"""

import csv
import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
WORDS = {"fruit": "apple pear plum fig lime kiwi", "metal": "iron zinc tin gold lead copper"}
PREDICT = """
import sys
from textclf_spark import Model

labels = list(Model.load(sys.argv[1]).predict(["plum and fig", "tin or zinc"]))
assert labels == ["fruit", "metal"], labels
"""


def call(*command: str | Path, cwd: Path, **variables: str) -> None:
    """Run a command with these environment variables added, and stop if it fails."""
    # These could lead the driver or the workers back to the checkout, or choose the engine.
    dropped = ("PYTHONPATH", "PYSPARK_", "SPARK_", "MASTER", "TEXTCLF_")
    env = {name: value for name, value in os.environ.items() if not name.startswith(dropped)}
    subprocess.run(command, cwd=cwd, env=env | variables, check=True)


def write_corpus(path: Path) -> None:
    """Write enough text for the local engine to start its worker processes."""
    rng = random.Random(0)
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["text", "label"])
        for label, words in WORDS.items():
            texts = (" ".join(rng.choices(words.split(), k=60)) for _ in range(1000))
            writer.writerows([text, label] for text in texts)


def check_install(name: str, source: str | Path, folder: Path, kernel: str = "native") -> None:
    """Install from `source` into the folder's virtual environment, and try both engines."""
    programs = folder / "venv" / "bin"
    # The version does not change, so pip would otherwise keep the copy that is there.
    call(programs / "pip", "uninstall", "-qq", "--yes", "textclf-spark", cwd=folder)
    pins = (CHECKOUT / "requirements-dev.txt").as_uri()
    compiler = {} if kernel == "native" else {"CC": "absent", "CXX": "absent"}
    install = programs / "pip", "install", "-q", "--use-pep517", "-c", pins
    call(*install, source, cwd=folder, **compiler)
    no_java = {"PATH": str(programs), "JAVA_HOME": ""}
    for engine, options, variables in ("local", [], no_java), ("spark", ["--engine=spark"], {}):
        out = folder / f"{name}-{engine}"
        command = programs / "textclf", "run", "corpus.csv", "--out", out, *options
        call(*command, cwd=folder, **variables)
        manifest = json.loads((out / "manifest.json").read_text(encoding="utf-8"))
        if (used := (manifest["engine"], manifest["kernel"])) != (engine, kernel):
            sys.exit(f"Installed from {name}, textclf run used {used}, not {engine, kernel}.")
        call(programs / "python", "-c", PREDICT, out, cwd=folder, **no_java)
        print(f"From {name}, on {engine}: the main job runs and its model predicts.", flush=True)


def main() -> None:
    head = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=CHECKOUT, text=True).strip()
    with tempfile.TemporaryDirectory(prefix="textclf-install-") as name:
        folder = Path(name)
        write_corpus(folder / "corpus.csv")
        # Not --wheel: by way of the sdist, nothing stale in build/ can get in.
        call(sys.executable, "-m", "build", "--quiet", "--outdir", "dist", CHECKOUT, cwd=folder)
        call(sys.executable, "-m", "venv", "venv", cwd=folder)
        check_install("wheel", next(folder.glob("dist/*.whl")), folder)
        check_install("git", f"git+{CHECKOUT.as_uri()}@{head}", folder)
        check_install("source with no compiler", next(folder.glob("dist/*.gz")), folder, "numpy")


if __name__ == "__main__":
    main()
