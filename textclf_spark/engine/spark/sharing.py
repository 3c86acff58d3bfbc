"""Refuse a local folder that executors do not share with the driver.

Spark would let each write to its own disk, and the driver would find only the rows of the
executors on its machine, with no error.
"""

from collections.abc import Callable
from functools import partial

from textclf_spark.engine.dataset import Batches, Tables
from textclf_spark.errors import InputError
from textclf_spark.storage.location import Location

Read = Callable[[Batches], Tables]


def sharing(scratch: Location, read: Read) -> Read:
    """`read`, which first checks that its task sees `scratch` as the driver does."""
    if scratch.scheme != "file":
        return read
    # Not `scratch` itself, which a task's writer may have made by then.
    mark = scratch / "made-by-the-driver"
    mark.make_folder()
    return partial(_checked, mark, read)


def _checked(mark: Location, read: Read, batches: Batches) -> Tables:
    if not mark.exists():
        raise InputError(
            "An executor cannot see the output folder, which is on the driver's disk. On a "
            "cluster, write to a URI such as hdfs:// or s3a://, or to a folder that every "
            "machine mounts at the same path."
        )
    return read(batches)
