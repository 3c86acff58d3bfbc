import os
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]
ROUNDS = 2000


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="it preloads GCC's sanitizer runtime")
def test_fuzzing_finds_no_bad_access_and_no_undefined_behaviour(tmp_path):
    build, sources = tmp_path / "kernel.so", CHECKOUT.glob("textclf_spark/kernel/src/*.cpp")
    sanitize = "-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-D_GLIBCXX_ASSERTIONS"
    compile_flags = "-std=c++17", "-O1", "-g", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC"
    subprocess.run(["g++", *compile_flags, *sanitize, *sources, "-o", build], check=True)
    runtimes = [
        subprocess.check_output(["g++", f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libstdc++.so")
    ]
    # Python itself does not free everything before it exits.
    variables = {"LD_PRELOAD": " ".join(runtimes), "ASAN_OPTIONS": "detect_leaks=0"}
    variables |= {"PYTHONMALLOC": "malloc", "ARROW_DEFAULT_MEMORY_POOL": "system"}
    command = sys.executable, "-m", "tests.kernel.fuzz", build, str(ROUNDS)
    done = subprocess.run(
        command, cwd=CHECKOUT, env=os.environ | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-3000:]
    assert 0.75 * ROUNDS <= int(done.stdout) < ROUNDS  # The others held invalid UTF-8.
