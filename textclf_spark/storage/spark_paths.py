"""What an active Spark session adds to paths: Hadoop's file systems, and its default one.

Nothing here imports pyspark or starts it. Without a session, or under Connect, it adds nothing.
"""

import glob
import logging
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import fs

from textclf_spark.errors import InputError, is_access_denied
from textclf_spark.storage.hadoop import HadoopFiles, as_os_errors

logger = logging.getLogger("textclf_spark")

HADOOP = "py::hadoop"  # The `type_name` of a file system that goes through the JVM.
# The schemes that pyarrow opens, some only with a library that the machine may lack.
ARROW_SCHEMES = ("file", "s3", "s3a", "s3n", "gs", "gcs", "abfs", "abfss", "hdfs")
# The settings with which Hadoop reaches a store as another user, or elsewhere, than pyarrow would.
_S3_SETTINGS = r"fs\.s3a\.(bucket\..+\.)?(access\.key|endpoint|assumed\.role\.arn)$"
_AZURE_SETTINGS = r"fs\.azure\.(account\.(key|oauth2)|sas\.fixed)"
_OWN_CREDENTIALS = {
    "s3a": _S3_SETTINGS,
    "s3": _S3_SETTINGS,
    "gs": r"(fs\.gs|google\.cloud)\.auth\..*(keyfile|private\.key|impersonation)",
    "abfs": _AZURE_SETTINGS,
    "abfss": _AZURE_SETTINGS,
}

_SESSION_REMEDY = (
    "If Spark can, choose the engine spark or auto. To open results from Python, start a "
    "SparkSession first."
)
_CONNECT_REMEDY = (
    "Under Spark Connect, this machine must open paths itself. Pass the input as a DataFrame or "
    "as table:NAME, and use a shared mount or an s3a, gs or abfss URI for the other paths; or run "
    "this with spark-submit."
)

local_copies: dict[tuple[str, str], str] = {}
"""In a task: by scheme and path, the local copy of each file that Spark has read for it."""
_chosen: dict[tuple[Any, str, str], fs.FileSystem | None] = {}


class NeedsSpark(InputError):
    """Only a Spark session can open this, and none is active."""


def active_context() -> Any:
    """Return this process's SparkContext, or None."""
    context_class = getattr(sys.modules.get("pyspark"), "SparkContext", None)
    return getattr(context_class, "_active_spark_context", None)


def active_session() -> Any:
    """Return this process's SparkSession, classic or Connect, or None."""
    for module in ("pyspark.sql.session", "pyspark.sql.connect.session"):
        with suppress(Exception):  # It is not imported, or has no session.
            return sys.modules[module].SparkSession.active()
    return None


def literal_pattern(uri: str) -> str:
    """Escape a path for Spark's readers, which take patterns."""
    return re.sub(r"[\\*?\[\]{}]", r"\\\g<0>", uri)


def hadoop_file_system(scheme: str, authority: str) -> fs.FileSystem:
    """Return Hadoop's file system. Raise an OSError if there is no session, or Spark lacks it."""
    if not (context := active_context()):
        raise OSError("the driver has no JVM")
    return fs.PyFileSystem(HadoopFiles(context, scheme, authority))


def resolve(
    scheme: str, path: str, with_arrow: Callable[[], tuple[fs.FileSystem, str]]
) -> tuple[fs.FileSystem, str]:
    """Return a location's file system and its path there: pyarrow's own, or else Hadoop's."""
    if copy := local_copies.get((scheme, path)):
        return fs.LocalFileSystem(), copy
    if scheme == "file":
        return with_arrow()
    if not (context := active_context()):
        return _without_jvm(scheme, with_arrow)
    authority, _, below = path.partition("/")
    if (key := (context, scheme, authority)) not in _chosen:
        _chosen[key] = _choose(context, scheme, path, with_arrow)
    return (system, f"/{below}") if (system := _chosen[key]) else with_arrow()


def _without_jvm(
    scheme: str, with_arrow: Callable[[], tuple[fs.FileSystem, str]]
) -> tuple[fs.FileSystem, str]:
    try:
        return with_arrow()
    except InputError as error:
        if scheme in ARROW_SCHEMES and scheme != "hdfs":
            raise
        remedy = _CONNECT_REMEDY if active_session() else _SESSION_REMEDY
        raise NeedsSpark(f"{str(error).rstrip('.')}. {remedy}") from error


def _choose(
    context: Any, scheme: str, path: str, with_arrow: Callable[[], tuple[fs.FileSystem, str]]
) -> fs.FileSystem | None:
    """Probe a path, and return Hadoop's file system if the driver should use it and not pyarrow."""
    if not _has_own_credentials(context, scheme) and _answers(with_arrow):
        return None
    authority = path.partition("/")[0]
    try:
        hadoop = hadoop_file_system(scheme, authority)
    except OSError as refusal:
        try:
            _without_jvm(scheme, with_arrow)
        except NeedsSpark:
            message = f"Neither pyarrow nor Spark can open {scheme}://{path}: {refusal.strerror}"
            raise InputError(message) from refusal
        return None
    logger.info(f"Reaching {scheme}://{authority} through Spark's own file system")
    return hadoop


def _answers(with_arrow: Callable[[], tuple[fs.FileSystem, str]]) -> bool:
    """Return whether pyarrow can look the path up, or list it, as rights on a prefix allow."""
    with suppress(InputError, OSError, pa.ArrowException):
        system, path = with_arrow()
        try:
            system.get_file_info(path)
        except OSError as error:
            if not is_access_denied(error):
                raise
            system.get_file_info(fs.FileSelector(path, allow_not_found=True))
        return True
    return False


def _has_own_credentials(context: Any, scheme: str) -> bool:
    pattern = _OWN_CREDENTIALS.get(scheme)
    return bool(pattern and context._jsc.hadoopConfiguration().getValByRegex(f"^{pattern}"))


def on_default_file_system(path: str) -> tuple[str, str] | None:
    """Return the scheme and path that Spark gives `path`, or None if its default is local."""
    if not (context := active_context()):
        return None
    settings = context._jsc.hadoopConfiguration()
    if (settings.get("fs.defaultFS") or "file:").startswith("file:"):
        return None
    with suppress(OSError), as_os_errors():
        hadoop = context._jvm.org.apache.hadoop.fs
        uri = hadoop.FileSystem.get(settings).makeQualified(hadoop.Path(path)).toUri()
        return uri.getScheme(), f"{uri.getAuthority() or ''}{uri.getPath()}".rstrip("/")
    return None


def as_spark_means_it(text: str) -> tuple[str, str] | None:
    """Return the scheme and path of a path with no scheme, or None if it stays local.

    A path that is not here goes to the file system that has more of its leading folders. So a new
    output folder, and a pattern, go where their parents are.
    """
    if not active_context() or text.startswith("~") or _is_here(text):
        return None
    if not (remote := on_default_file_system(text)):
        return None
    authority, _, below = remote[1].partition("/")
    system = hadoop_file_system(remote[0], authority)
    missing_there = _count_missing(
        Path("/", below), lambda path: system.get_file_info(str(path)).type != fs.FileType.NotFound
    )
    missing_here = _count_missing(Path(text).absolute(), _is_here)
    is_pattern = re.search(r"[*?\[{]", text)
    if missing_there > missing_here or (missing_there == missing_here and not is_pattern):
        return None
    _log_once(f"{text} is not on this machine, so it means {remote[0]}://{remote[1]}, as in Spark")
    return remote


def _is_here(path: str | Path) -> bool:
    pattern = re.sub(r"\{[^/]*\}", "*", str(path))
    with suppress(OSError):
        return Path(path).exists() or any(glob.iglob(pattern, recursive=True))  # noqa: PTH207
    return False


def _count_missing(path: Path, exists: Callable[[Path], bool]) -> int:
    """Return how many of a path's last parts name nothing."""
    for count, ancestor in enumerate([path, *path.parents]):
        with suppress(OSError):
            if exists(ancestor):
                return count
    return len(path.parts)


@cache
def _log_once(message: str) -> None:
    logger.info(message)
