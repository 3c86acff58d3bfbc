"""Input that tasks cannot read alone: which of Spark's readers opens each file."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession

from textclf_spark.engine.spark import uris
from textclf_spark.engine.spark.fetching import WHOLE_FILE_BYTES, Fetch
from textclf_spark.errors import InputError
from textclf_spark.formats import columnar
from textclf_spark.formats.files import File
from textclf_spark.formats.input_source import InputSource
from textclf_spark.formats.options import Options
from textclf_spark.formats.registry import FORMATS, RecordFormat
from textclf_spark.storage.location import Location

_MAX_WHOLE_FILE_BYTES = 2**31 - 2**20


def plan_fetch(file: File, options: Options) -> Fetch:
    whole = Fetch(file, file.location, file.size)
    if file.has_spark_codec:
        return _by_lines(file)
    if file.size <= WHOLE_FILE_BYTES:
        return whole
    # Rows that are to be written back must keep their types, which a trip through Spark changes.
    if file.format in ("parquet", "orc") and not options.originals:
        schema = columnar.needed_columns(file, options)
        return whole._replace(
            item=replace(file, format="parquet"),
            reader=file.format,
            columns=(*schema.names,),
            types=str([(field.name, field.type) for field in schema]),
            metadata=schema.metadata,
        )
    is_text = isinstance(FORMATS[file.format], RecordFormat) and file.format != "excel"
    spark_decompresses = file.compression is None or file.name.endswith((".gz", ".bz2"))
    ends_lines_with_lf = "a\n".encode(options.encoding).endswith(b"a\n")
    if is_text and spark_decompresses and ends_lines_with_lf:
        return _by_lines(file)
    if file.size > _MAX_WHOLE_FILE_BYTES:
        parquet = "" if options.originals else "as Parquet or "
        raise InputError(
            f"Only Spark reaches {file}, and it reads such a file whole, up to 2 GB. "
            f"Split it, or save it {parquet}as UTF-8 text, plain or with gzip."
        )
    return whole


def _by_lines(file: File) -> Fetch:
    return Fetch(replace(file, name=file.uncompressed_name), file.location, file.size, "text")


def open_as_frame(spark: SparkSession, source: InputSource) -> DataFrame:
    """Open files in a format that only Spark reads."""
    assert source.spark_format
    try:
        return _load(spark, source.spark_format, source.locations)
    except Exception as error:  # Py4J's, Spark's and Connect's exceptions share no class.
        reason = str(getattr(error, "java_exception", error)).strip().splitlines()[0]
        if "data source" in reason:
            scala = "2.12" if spark.version.startswith("3.") else "2.13"
            raise InputError(
                f"Spark needs a module to read {source.description}. Start it with --packages "
                f"org.apache.spark:spark-{source.spark_format}_{scala}:{spark.version}"
            ) from error
        if isinstance(error, AnalysisException):
            raise InputError(f"Spark cannot read {source.description}: {reason}") from error
        raise


def reads_delta(spark: SparkSession, folder: Location) -> bool:
    """Return whether Spark has Delta Lake's jars, and opens this table with them."""
    with suppress(Exception):
        return bool(_load(spark, "delta", [folder]).columns)
    return False


def _load(spark: SparkSession, format_name: str, locations: Sequence[Location]) -> DataFrame:
    reader = spark.read.format(format_name).options(ignoreCorruptFiles=False)
    if format_name == "delta":  # It takes one path, which is no pattern.
        frame = reader.load(uris.of(locations[0]))
    else:
        frame = reader.load([uris.literal_pattern(location) for location in locations])
    frame.schema  # noqa: B018  (Connect opens the files only now)
    return frame
