"""Fetch a program that the machine lacks, into a folder of the checkout."""

import shutil
import subprocess
from pathlib import Path


def find_installer() -> str | None:
    """Return the path of micromamba, mamba or conda, if one is installed."""
    return shutil.which("micromamba") or shutil.which("mamba") or shutil.which("conda")


def fetch(package: str, prefix: Path) -> bool:
    """Install a package into a new environment at `prefix`. Return whether that worked."""
    installer = find_installer()
    if installer is None:
        return False
    print(f"Fetching {package} from conda-forge into {prefix}.", flush=True)
    # Installers refuse the folder that an interrupted download leaves.
    shutil.rmtree(prefix, ignore_errors=True)
    create = [installer, "create", "--yes", "--quiet", "--prefix", str(prefix)]
    channel = ["--override-channels", "--channel=conda-forge"]
    return subprocess.run([*create, *channel, package]).returncode == 0
