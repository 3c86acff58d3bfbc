"""Install spaCy and conda-forge's en_core_web_sm, which PyPI lacks, for the slow tests.

Run with the virtual environment's Python.
"""

import shutil
import subprocess
import sys
import sysconfig
import tempfile
from importlib.util import find_spec
from pathlib import Path

from conda_forge import find_installer

MODEL, SERIES = "en_core_web_sm", "3.8"
PINS = Path(__file__).resolve().parents[1] / "requirements-dev.txt"


def install_model(installer: str) -> None:
    """Unpack the model in a temporary conda environment, and copy it into this one."""
    with tempfile.TemporaryDirectory() as folder:
        prefix = Path(folder, "env")
        create = [installer, "create", "--yes", "--quiet", "--no-deps", "--prefix", str(prefix)]
        # A package that suits any Python is only unpacked beside one.
        packages = ["python", f"spacy-model-{MODEL}={SERIES}"]
        subprocess.run(
            [*create, "--override-channels", "--channel=conda-forge", *packages], check=True
        )
        package = next(prefix.glob(f"**/site-packages/{MODEL}"))
        for source in package.parent.glob(f"{MODEL}*"):
            target = Path(sysconfig.get_path("purelib"), source.name)
            shutil.copytree(source, target, dirs_exist_ok=True)


def main() -> None:
    if not find_spec(MODEL):
        installer = find_installer()
        if installer is None:
            print(
                f"The tests that need {MODEL} will be skipped. To run them, install micromamba,"
                f" or spaCy and then: python -m spacy download {MODEL}"
            )
            return
        install_model(installer)
    if not find_spec("spacy"):
        pip = [sys.executable, "-m", "pip", "install", "--quiet"]
        subprocess.run([*pip, "--constraint", PINS.as_uri(), f"spacy=={SERIES}.*"], check=True)


if __name__ == "__main__":
    main()
