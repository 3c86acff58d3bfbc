"""The passes that give stored rows new labels. Tasks import this, so it needs no settings."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.core.arrays import Bools, as_array
from textclf_spark.engine.partitioning import Tables
from textclf_spark.formats.clean import rename_labels
from textclf_spark.retraining import identity, joins, stored_rows

NEW_LABEL = "new_label"


def with_new_labels(new_labels: Callable[[pa.Table], pa.Array], tables: Tables) -> Tables:
    return (rows.append_column(NEW_LABEL, new_labels(rows)) for rows in tables)


def _is_changed(rows: pa.Table) -> Bools:
    differs = pc.not_equal(*(identity.label_keys(rows[name]) for name in ("label", NEW_LABEL)))
    return np.asarray(pc.or_kleene(rows[NEW_LABEL].is_null(), differs))


def changed_rows(tables: Tables) -> Tables:
    return filter(len, (rows.filter(_is_changed(rows)) for rows in tables))


def as_revised(columns: pa.Schema, tables: Tables) -> Tables:
    sources = [NEW_LABEL if name == "label" else name for name in columns.names]
    for rows in tables:
        kept = rows.filter(rows[NEW_LABEL].is_valid())
        yield kept.select(sources).rename_columns(columns.names).cast(columns)


def renamed_labels(names: dict[str, str], rows: pa.Table) -> pa.Array:
    return rename_labels(as_array(rows["label"]), names)


def rename_documents(names: dict[str, str], tables: Tables) -> Tables:
    for docs in tables:
        labels, position = renamed_labels(names, docs), docs.column_names.index
        skip = pc.if_else(
            pc.and_(docs["skip"].is_null(), labels.is_null()), "label_map", docs["skip"]
        )
        yield docs.set_column(position("label"), "label", labels).set_column(
            position("skip"), "skip", skip
        )


def comparable_training_rows(tables: Tables) -> Tables:
    """Yield the columns that all batches have, whichever others each keeps."""
    for rows in map(stored_rows.training_rows, tables):
        yield rows.drop_columns([n for n in rows.column_names if n.startswith(stored_rows.KEPT)])


def with_corrected_labels(sides: joins.Sides) -> Tables:
    if "rows" not in sides:
        return
    rows = sides["rows"].sort_by([("id", "ascending"), (stored_rows.CONTENT_HASH, "ascending")])
    labels = rows["label"]
    if corrections := sides.get("corrections"):
        found = pc.index_in(identity.document_keys(rows), identity.document_keys(corrections))
        labels = pc.coalesce(corrections["label"].cast(labels.type).take(found), labels)
    yield rows.append_column(NEW_LABEL, labels)
