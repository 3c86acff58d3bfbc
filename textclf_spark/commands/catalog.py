"""Save a command's tables in Spark's catalog too, so that scheduled runs can be charted."""

import hashlib
import json
import re
from functools import partial
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pyarrow as pa

from textclf_spark.commands.result import table_names
from textclf_spark.context import RunContext
from textclf_spark.corpus.documents import Corpus
from textclf_spark.storage.location import Location

if TYPE_CHECKING:
    from textclf_spark.engine.spark.engine import SparkEngine

_IDENTIFYING_KEYS = "command", "input", "settings", "model", "documents", "skipped"


def check_catalog(context: RunContext) -> None:
    """Refuse a catalog that cannot take the tables, before any work is done."""
    prefix = context.table_prefix
    if prefix and (warning := _spark(context).check_table_prefix(prefix)):
        context.log.warn(warning)


def save_tables(context: RunContext, run: str) -> None:
    """Save each table of results as the rows of `run`, in place of any earlier attempt's.

    This comes before publishing, since a finished run is not run again.
    """
    prefix, results = context.table_prefix, context.results
    with context.step("tables", f"Saving the tables {prefix}*, as the run {run}"):
        for name in table_names(results.names()):
            _spark(context).save_table(results / name, f"{prefix}{name}", run, context.log.started)


def _spark(context: RunContext) -> "SparkEngine":
    return cast("SparkEngine", context.engine)


def run_name(label: str, *identity: object) -> str:
    """Name a run by a label, made safe for SQL and paths, and a digest of what sets it apart."""
    digest = hashlib.sha256(json.dumps([label, *identity], sort_keys=True).encode())
    return f"{re.sub(r'[^A-Za-z0-9_.-]', '_', label)[:60]}-{digest.hexdigest()[:12]}"


def name_of_run(out: Location, manifest: dict[str, Any], corpus: Corpus) -> str:
    """Return a name that a retry shares, and that a run on other texts or settings does not."""
    total = corpus.without_text().aggregate(partial(map, _sum_fingerprints), _sum_fingerprints)
    texts = total and total["fingerprint"][0].as_py()
    options = [manifest[command] for command in ("filter", "clean") if command in manifest]
    return run_name(out.name, str(out), texts, *map(manifest.get, _IDENTIFYING_KEYS), *options)


def _sum_fingerprints(docs: pa.Table) -> pa.Table:
    total = docs["fingerprint"].fill_null(0).to_numpy().sum(dtype=np.int64, keepdims=True)
    return pa.table({"fingerprint": total})
