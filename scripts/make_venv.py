"""make_venv.py 3.10 FOLDER: make a new virtual environment on that version of Python."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from conda_forge import fetch


def can_make_venv(python: str | Path) -> bool:
    """Try this Python: pyenv puts a name on PATH even for versions that it will not run."""
    trial = [python, "-c", "import ensurepip"]
    return bool(shutil.which(python)) and not subprocess.run(trial, capture_output=True).returncode


def find_python(version: str, fetched: Path) -> str | Path:
    """Return that version of Python from PATH or pyenv, or else fetch it into `fetched`."""
    name = f"python{version}"
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    for python in [name, *sorted(pyenv.glob(f"versions/*/bin/{name}")), fetched / "bin" / name]:
        if can_make_venv(python):
            return python
    if not fetch(f"python={version}", fetched):
        sys.exit(f"Python {version} is needed. Put {name} on PATH, or install micromamba.")
    return fetched / "bin" / name


def main(version: str, folder: Path) -> None:
    python = find_python(version, folder.parent / f"python{version}")
    subprocess.run([python, "-m", "venv", "--clear", folder], check=True)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]).absolute())
