"""Build the optional kernel. Everything else about the package is in pyproject.toml."""

import platform
import sys
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_ext import build_ext

SOURCES = Path("textclf_spark/kernel/src")
# No -march: the build must run on any executor. No fused multiply-add: sums must equal SciPy's.
FLAGS = ["-std=c++17", "-O3", "-g0", "-ffp-contract=off", "-fvisibility=hidden"]


class BuildLibrary(build_ext):
    """Names the file as kernel/library.py expects: ctypes loads it, so any Python can."""

    def get_ext_filename(self, fullname: str) -> str:
        return f"{Path(*fullname.split('.'))}-{sys.platform}-{platform.machine()}.so"


class UniversalWheel(bdist_wheel):
    """Tags the wheel for every platform: where its library does not load, NumPy does the work."""

    def get_tag(self) -> tuple[str, str, str]:
        return "py3", "none", "any"


setup(
    ext_modules=[
        Extension(
            "textclf_spark.kernel.libkernel",
            sorted(map(str, SOURCES.glob("*.cpp"))),
            depends=sorted(map(str, SOURCES.glob("*.h"))),
            extra_compile_args=FLAGS,
            language="c++",
            optional=True,
        )
    ],
    cmdclass={"build_ext": BuildLibrary, "bdist_wheel": UniversalWheel},
)
