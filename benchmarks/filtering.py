"""`textclf filter` against datatrove with its fastText filter, on shards of gzip JSON Lines.

Both models are trained on the even rows of the real corpus, with words and pairs, and both keep a
tenth of the documents on every core. datatrove cannot cut at a share, so it is given the
probability that does, which is worked out beforehand from a sample and is not timed.
"""

import gzip
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from benchmarks.harness import Work
from benchmarks.saved_model import half

SHARE = 0.1
# datatrove takes only this build, whose module has the same name as that of the other benchmarks.
_DATATROVE_FASTTEXT = "fasttext-numpy2-wheel==0.9.2"


def filter_command(shards: Path, folder: Path) -> Work:
    """Time `textclf filter` on the local engine. `folder` is from `saved_model.train_model`."""
    from textclf_spark.cli import main

    model = folder / "out"
    label = json.loads((model / "model/model.json").read_text())["classes"][-1]
    with tempfile.TemporaryDirectory() as out:
        start = time.perf_counter()
        options = f"--label={label}", f"--top={SHARE}", "--engine=local"
        main(["filter", str(shards), "--model", str(model), "--out", out, *options])
        steps = json.loads(Path(out, "manifest.json").read_text())["seconds"]
        return Work(time.perf_counter() - start, steps=steps)


def fasttext_training(corpus: Path, folder: Path, shards: Path) -> Work:
    """Save fastText's model with its default dimension, and the probability that keeps `SHARE`."""
    import fasttext
    import numpy as np

    start, rows = time.perf_counter(), half(corpus, 0).to_pylist()
    np.random.default_rng(0).shuffle(rows)
    last = max(row["label"] for row in rows)
    lines = (f"__label__{int(r['label'] == last)} {' '.join(r['text'].split())}\n" for r in rows)
    (folder / "fasttext.txt").write_text("".join(lines))
    model = fasttext.train_supervised(str(folder / "fasttext.txt"), wordNgrams=2, lr=0.5, verbose=0)
    model.save_model(str(folder / "fasttext.bin"))
    sample = []
    for shard in shards.iterdir():  # All of each, since a corpus may be sorted by label.
        with gzip.open(shard) as file:
            sample += [_probability(model, line) for line in islice(file, 0, None, 25)]
    (folder / "threshold").write_text(str(np.quantile(sample, 1 - SHARE)))
    return Work(time.perf_counter() - start)


def datatrove_setup(corpus: Path, folder: Path) -> Work:
    """Install datatrove's fastText in a folder of its own, and let it cache the model."""
    start, options = time.perf_counter(), ["--no-deps", "--target", str(folder / "packages")]
    subprocess.run(
        [sys.executable, "-m", "pip", "install", *options, _DATATROVE_FASTTEXT], check=True
    )
    shutil.rmtree(folder / "cache", ignore_errors=True)
    assert _datatrove_step(folder).model
    return Work(time.perf_counter() - start)


def _datatrove_step(folder: Path) -> Any:
    os.environ |= {"HF_HOME": str(folder / "cache"), "HF_HUB_OFFLINE": "1"}
    sys.path.insert(0, str(folder / "packages"))
    from datatrove.pipeline.filters import FastTextClassifierFilter

    return FastTextClassifierFilter(
        str(folder / "fasttext.bin"),
        keep_labels=[("1", float((folder / "threshold").read_text()))],
        save_labels_in_metadata=False,
        newline_replacement=" ",
    )


def datatrove_filter(shards: Path, folder: Path) -> Work:
    classifier = _datatrove_step(folder)
    from datatrove.executor import LocalPipelineExecutor
    from datatrove.pipeline.readers import JsonlReader
    from datatrove.pipeline.writers import JsonlWriter

    with tempfile.TemporaryDirectory() as out:
        start = time.perf_counter()
        steps = [JsonlReader(str(shards)), classifier, JsonlWriter(f"{out}/kept")]
        cores = os.cpu_count() or 1  # A task for each core, so that each loads the model once.
        LocalPipelineExecutor(steps, tasks=cores, workers=cores, logging_dir=f"{out}/logs").run()
        assert any(Path(out, "kept").iterdir()), "datatrove kept nothing"
        return Work(time.perf_counter() - start)


def fasttext_loop(shards: Path, folder: Path) -> Work:
    """Time a plain loop over the lines, in a process for each core."""
    files, cores = sorted(shards.iterdir()), os.cpu_count() or 1
    with tempfile.TemporaryDirectory() as out, ProcessPoolExecutor(cores) as pool:
        start = time.perf_counter()
        shares = (files[core::cores] for core in range(cores))
        list(pool.map(partial(_filter_files, folder, Path(out)), shares))
        return Work(time.perf_counter() - start)


def _filter_files(folder: Path, out: Path, files: list[Path]) -> None:
    import fasttext

    model = fasttext.load_model(str(folder / "fasttext.bin"))
    threshold = float((folder / "threshold").read_text())
    for file in files:
        with gzip.open(file) as lines, gzip.open(out / file.name, "wb", 6) as kept:
            kept.writelines(line for line in lines if _probability(model, line) >= threshold)


def _probability(model: Any, line: bytes) -> float:
    labels, p = model.predict(json.loads(line)["text"].replace("\n", " "), k=-1)
    return float(p[labels.index("__label__1")])
