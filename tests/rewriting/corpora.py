"""A model whose answers are obvious, and files to try it on."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

import textclf_spark
from tests.samples import plain

_SPELLINGS = (
    '{{"id": {n}, "text": "{text}", "x": 1.50}}\n',
    '{{"text":"{text} caf\\u00e9 é","id":{n},"meta":{{"a":[1e3,null]}}}}\r\n',
    '{{ "id" : {n} , "text" : "{text}\\n\\/" }}\n',
)


def train_good_or_bad(folder):
    """Train Naive Bayes in which "good" multiplies the odds of hq by 9, and "bad" divides them."""
    rows = pa.table({"text": ["good " * 8, "bad " * 8], "label": ["hq", "lq"]})
    pq.write_table(rows, folder / "train.parquet")
    return textclf_spark.train(folder / "train.parquet", folder / "model", plain()).path


def keep_good(source, model, out, config=None, **options):
    options = {"label": "hq", "min_probability": 0.6, "dropped": True} | options
    return textclf_spark.filter(source, model, out, config, **options)


def lines_of_json(size, first=0):
    """Return lines in several spellings, of which every fourth is good."""
    texts = {n: f"{'bad' if n % 4 else 'good'} w{n}" for n in range(first, first + size)}
    return [_SPELLINGS[n % 3].format(n=n, text=text).encode() for n, text in texts.items()]


def files_in(result, name):
    folder = Path(result.path, name)
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}
