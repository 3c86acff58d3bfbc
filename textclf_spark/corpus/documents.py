"""The corpus: the input's cleaned rows, read once into a checkpoint.

Its tables have the columns id, fingerprint (a hash of the text) and skip (why the row cannot be
used, or null), and those that the settings name: label, text_0, other_0, keep_0, time and so on.
"""

from dataclasses import dataclass, replace
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.context import RunContext
from textclf_spark.corpus.label_modes import LabelMode, label_mode, mode_of
from textclf_spark.corpus.label_warnings import describe_odd_labels
from textclf_spark.corpus.row_warnings import describe_duplicate_ids, describe_escaped_line_breaks
from textclf_spark.engine.base import Engine
from textclf_spark.engine.dataset import Checkpoint
from textclf_spark.engine.partitioning import Tables
from textclf_spark.errors import InputError, listed
from textclf_spark.formats.input_source import InputSource

TEXT_PREFIXES = "text_", "other_"  # Of the columns that a model reads, which are the bulky ones.


@dataclass(frozen=True)
class Corpus:
    """The one copy of the input that passes read, so that all agree even if it is random."""

    docs: Checkpoint
    passthrough_schema: pa.Schema  # The names and types of the `input.keep` columns.
    mode: LabelMode
    malformed_messages: int | None = None  # A count, or None if the input is not e-mail.

    @property
    def engine(self) -> Engine:
        return self.docs.engine

    def without_text(self) -> Checkpoint:
        """Return the rows for a quick pass that reads no text."""
        return self.docs.without_bulky_columns().on_driver_if_small()


def read_corpus(context: RunContext, source: InputSource, max_classes: int) -> Corpus:
    """Read and clean the input, and warn of what looks wrong in it."""
    with context.step("read", "Reading the input"):
        rows = context.engine.read_input(source)
        checked = rows.docs.map_partitions(partial(_refuse_many_classes, max_classes))
        docs = checked.checkpoint(TEXT_PREFIXES)
        corpus = Corpus(docs, rows.passthrough_schema, label_mode(rows.multilabel))
        duplicates = describe_duplicate_ids(docs, source.has_ids)
        escapes = None if source.options.unescape else describe_escaped_line_breaks(docs)
    for warning in filter(None, [*source.warnings, duplicates, escapes]):
        context.log.warn(warning)
    if not source.options.email:
        return corpus
    total = corpus.without_text().aggregate(partial(map, _count_malformed), _count_malformed)
    if malformed := total["damaged"][0].as_py() if total else 0:
        context.log.warn(
            f"{malformed:,} e-mails are malformed. Each was used as far as it could be read."
        )
    return replace(corpus, malformed_messages=malformed)


def usable(docs: pa.Table) -> pa.Table:
    """Return the rows that are not skipped."""
    return docs if docs["skip"].null_count == len(docs) else docs.filter(docs["skip"].is_null())


def text_names(docs: pa.Table) -> list[str]:
    """Return the names of the columns that a model reads: the texts, then the others."""
    return [name for name in docs.column_names if name.startswith(TEXT_PREFIXES)]


def texts(docs: pa.Table) -> list[pa.ChunkedArray]:
    """Return the columns that a model reads."""
    return [docs[name] for name in text_names(docs)]


def check_class_count(labels: set[str], max_classes: int) -> None:
    if len(labels) > max_classes:
        cause = describe_odd_labels(labels) or "input.label probably names the wrong column."
        raise InputError(
            f"The labels have over {max_classes:,} distinct values, such as "
            f"{listed(sorted(labels)[:3])}. {cause} "
            "If they are right, raise limits.classes."
        )


def _refuse_many_classes(max_classes: int, tables: Tables) -> Tables:
    """Pass the tables on, but refuse a wrong label column before the whole corpus is read."""
    seen: set[str] = set()
    for docs in filter(len, tables):
        if "label" in docs.column_names:
            labels = mode_of(docs["label"]).flatten(docs["label"])
            seen.update(pc.unique(labels).drop_null().to_pylist())
            check_class_count(seen, max_classes)
        yield docs


def _count_malformed(docs: pa.Table) -> pa.Table:
    is_malformed = docs["damaged"] if "damaged" in docs.column_names else [0]
    return pa.table({"damaged": [pc.sum(is_malformed).as_py() or 0]})
