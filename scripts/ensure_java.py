"""Make sure that Spark will find Java 17 or later, fetching a JDK into .jdk/ if it would not.

Run with the virtual environment's Python, which is then told where that JDK is.
"""

import os
import re
import subprocess
import sys
import sysconfig
from pathlib import Path

from conda_forge import fetch

MIN_VERSION = 17
PREFIX = Path(__file__).resolve().parents[1] / ".jdk"
JDK = PREFIX / "lib" / "jvm"
ADVICE = (
    f"Spark needs Java {MIN_VERSION} or later: install a JDK"
    f" (apt install openjdk-{MIN_VERSION}-jre-headless,"
    f" or brew install --cask temurin@{MIN_VERSION}),"
    " and point JAVA_HOME at it or leave that unset."
)


def has_usable_java(home: str | Path | None) -> bool:
    """Return whether the Java in `home`, or with no home the one on PATH, is new enough."""
    java = Path(home, "bin", "java") if home else "java"
    try:
        banner = subprocess.run([java, "-version"], capture_output=True, text=True).stderr
    except OSError:
        return False
    version = re.search(r'version "(\d+)', banner)
    return version is not None and int(version[1]) >= MIN_VERSION


def register_jdk() -> None:
    """Set JAVA_HOME for this environment's Python, in a .pth file that runs at start-up."""
    home = ascii(str(JDK))
    line = f"import os; os.path.isdir({home}) and os.environ.update(JAVA_HOME={home})\n"
    Path(sysconfig.get_path("purelib"), "textclf_jdk.pth").write_text(line)
    print(f'Python in .venv now uses this JDK. For spark-submit: export JAVA_HOME="{JDK}"')


def main() -> None:
    if has_usable_java(os.environ.get("JAVA_HOME")):
        return
    if not has_usable_java(JDK):
        fetched = fetch(f"openjdk={MIN_VERSION}", PREFIX)
        if not (fetched and has_usable_java(JDK)):
            sys.exit(ADVICE)
    register_jdk()


if __name__ == "__main__":
    main()
