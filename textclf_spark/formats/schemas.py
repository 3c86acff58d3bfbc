"""Match the settings' column names and paths with a typed source: Parquet, ORC or a DataFrame."""

from collections.abc import Sequence

import pyarrow as pa

from textclf_spark.formats import paths
from textclf_spark.formats.options import Options


def match_columns(
    schema: pa.Schema, names: Sequence[str], options: Options, source: object
) -> dict[str, tuple[int, str]]:
    """Return each role's index in `names`, and the path inside that column, which may be empty.

    `schema` has the types of the columns. It may leave out those that hold no nested values.
    """
    places = [(index, "") for index in range(len(names))]
    known = list(names)
    for column in options.columns:
        name = column.source_name
        is_path = column.occurrence is None and not column.matches(known)
        step = paths.first_step(name, tuple(names)) if is_path else None
        if step and paths.type_at(schema, name) is not None:
            known.append(name)
            places.append(step)
    options.require(known, source, nested=paths.paths_in_type(pa.struct(list(schema))))
    positions = zip(options.roles, options.positions(known, source), strict=True)
    return {role: places[index] for role, index in positions if index is not None}
