"""conda_forge.py FOLDER PACKAGE...: fetch programs that the machine lacks, into that folder."""

import shutil
import subprocess
import sys
from pathlib import Path


def find_installer() -> str | None:
    """Return the path of micromamba, mamba or conda, if one is installed."""
    return shutil.which("micromamba") or shutil.which("mamba") or shutil.which("conda")


def fetch(package: str, prefix: Path, *others: str) -> bool:
    """Install packages into a new environment at `prefix`. Return whether that worked."""
    installer = find_installer()
    if installer is None:
        return False
    print(f"Fetching {package} from conda-forge into {prefix}.", flush=True)
    # Installers refuse the folder that an interrupted download leaves.
    shutil.rmtree(prefix, ignore_errors=True)
    create = [installer, "create", "--yes", "--quiet", "--prefix", str(prefix)]
    channel = ["--override-channels", "--channel=conda-forge"]
    return subprocess.run([*create, *channel, package, *others]).returncode == 0


if __name__ == "__main__":
    folder, first, *rest = sys.argv[1:]
    if not fetch(first, Path(folder).absolute(), *rest):
        sys.exit(f"Could not fetch {first}. That needs micromamba, mamba or conda.")
