"""Flip bits in a model's files, one at a time. As a script, it runs where a crash can be seen."""

import json
import random
import shutil
import sys
import tempfile
import warnings
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

from textclf_spark import InputError, Model


@contextmanager
def flipped(file: Path, generator: random.Random):
    """Flip one random bit of a file for the length of the block."""
    whole = file.read_bytes()
    damaged = bytearray(whole)
    damaged[generator.randrange(len(whole))] ^= 1 << generator.randrange(8)
    file.write_bytes(damaged)
    yield
    file.write_bytes(whole)


def outcomes(folder: Path, records: list, flips: int) -> Counter:
    """Count how often the damaged model is refused, gives the same answers, or gives others."""
    expected, generator = Model.load(folder).predict_table(records), random.Random(0)
    counts = Counter()
    for file in sorted(path for path in folder.rglob("*") if path.is_file()):
        for _ in range(flips):
            with flipped(file, generator):
                try:
                    same = Model.load(folder).predict_table(records).equals(expected)
                    counts["same" if same else "different"] += 1
                except InputError:
                    counts["refused"] += 1
    return counts


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # A flipped exponent overflows.
    flips, *folders = sys.argv[1:]
    total = Counter()
    for folder in map(Path, folders):
        records = json.loads((folder.parent / "expected.json").read_text())["records"]
        with tempfile.TemporaryDirectory() as scratch:
            total += outcomes(shutil.copytree(folder, Path(scratch, "model")), records, int(flips))
    print(json.dumps(total))
