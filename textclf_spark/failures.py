"""Turn any exception into one line that names its cause, and an exit status for schedulers."""

import re
from collections.abc import Iterator

from textclf_spark.errors import (
    InputError,
    StorageError,
    WorkerDied,
    file_error,
    find_input_error,
    is_refused_by_object_store,
    is_transient,
)

_RETRY, _USERS_TO_FIX = 1, 2
# A failure on Spark arrives as the text of tracebacks, so these are searched for in that text.
_KNOWN_CAUSES = [
    (
        r"No space left on device|Disk quota exceeded|XMinioStorageFull",
        "A disk is full, or its quota is used up. Free some space: a run needs several times its "
        "input's size where it writes, and Spark needs some in spark.local.dir.",
        _RETRY,
    ),
    (
        r"INVALID_DRIVER_MEMORY|System memory \d+ must be at least|Too small \w+ heap",
        "Spark's driver has too little memory to start. Give it 1g or more, with --driver-memory "
        "or spark.driver.memory.",
        _USERS_TO_FIX,
    ),
    (
        r"INVALID_EXECUTOR_MEMORY|Executor memory \d+ must be at least",
        "Spark's executors have too little memory to start. Give them 1g or more, with "
        "--executor-memory or spark.executor.memory.",
        _USERS_TO_FIX,
    ),
    (
        r"java\.lang\.OutOfMemoryError",
        "Spark ran out of memory. Raise spark.driver.memory, or on a cluster "
        "spark.executor.memory.",
        _RETRY,
    ),
    (
        r"(?m)^\s*[\w.]*MemoryError\b",
        "Python ran out of memory. Give it more, or run fewer tasks at once.",
        _RETRY,
    ),
]
_PYTHON_ERROR_LINE = re.compile(r"^\s*((?:[\w.]+\.)?\w*(?:Error|Exception): .+)", re.MULTILINE)
_MAX_LENGTH = 500


def describe_failure(error: BaseException) -> tuple[str, int]:
    """Return a message, and the status 2 if the user must change something or else 1."""
    if refusal := error if isinstance(error, InputError) else find_input_error(error):
        return str(refusal), _USERS_TO_FIX
    text = "\n".join(f"{type(cause).__name__}: {cause}" for cause in _chain(error))
    for pattern, message, status in _KNOWN_CAUSES:
        if re.search(pattern, text):
            return message, status
    if isinstance(error, WorkerDied):
        return str(error), _RETRY
    cause = _root_cause(error)
    if isinstance(error, PermissionError) or is_refused_by_object_store(cause):
        return str(file_error("Access is denied", OSError(_without_type(cause)))), _USERS_TO_FIX
    if re.search("AWS Error NO_SUCH_BUCKET|File name too long", cause):
        return _without_type(cause), _USERS_TO_FIX
    if is_transient(error) or StorageError.__name__ in cause:
        return f"The storage failed, so try again later. {_without_type(cause)}", _RETRY
    return f"{cause.rstrip('. ')}. Pass --verbose to see the traceback.", _RETRY


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__


def _root_cause(error: BaseException) -> str:
    """Return one line about `error`: for a Spark job, the last line of its task's traceback."""
    text = str(error).strip()
    python_part = re.split(r"\n\s+at [\w.$]+\(", text)[0]  # Java's stack follows it.
    if "\n" in text and (lines := _PYTHON_ERROR_LINE.findall(python_part)):
        return str(lines[-1][:_MAX_LENGTH])
    return " ".join(f"{type(error).__name__}: {python_part}".split())[:_MAX_LENGTH].rstrip(":")


def _without_type(line: str) -> str:
    return line.partition(": ")[2] or line
