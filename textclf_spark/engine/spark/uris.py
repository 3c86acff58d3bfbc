"""Locations as Spark's readers and writers name them."""

from pyspark.sql import DataFrameReader, SparkSession

from textclf_spark.storage import spark_paths
from textclf_spark.storage.location import Location


def of(location: Location) -> str:
    """Name a location whatever the default file system is. Hadoop's paths are not encoded."""
    return f"{location.scheme}://{location.path}"


def literal_pattern(location: Location) -> str:
    """Name a location for a reader, which takes patterns."""
    return spark_paths.literal_pattern(of(location))


def reader(spark: SparkSession) -> DataFrameReader:
    """Return a reader that skips no file and adds no column, whatever the session's settings."""
    return spark.read.options(
        ignoreCorruptFiles=False, ignoreMissingFiles=False, recursiveFileLookup=True
    )
