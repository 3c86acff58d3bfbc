"""The errors that users are meant to see, and helpers that word their messages."""

import difflib
import errno
import json
import re
from collections.abc import Iterable

_TRACEBACK_LINE = re.compile(r"textclf_spark\.errors\.InputError: (.*)")
# pyarrow raises a plain OSError for all that S3, Google Cloud Storage and Azure answer.
_FROM_OBJECT_STORE = re.compile(r"AWS Error|google::cloud::Status|Azure Error")
_ACCESS_DENIED = re.compile(
    r"ACCESS_DENIED|INVALID_ACCESS_KEY_ID|SIGNATURE_DOES_NOT_MATCH|HTTP status 40[13]"
    r"|PERMISSION_DENIED|UNAUTHENTICATED|Authorization\w*(Failure|Mismatch)|AuthenticationFailed"
)
_BAD_ADDRESS = re.compile(
    r"NO_SUCH_BUCKET|NO_SUCH_KEY|InvalidBucketName|PermanentRedirect|HTTP status 301"
    r"|Status\(NOT_FOUND|(Container|Filesystem|Blob)NotFound"
)
_BAD_PATH_ERRNOS = {
    *(errno.ENOENT, errno.ENOTDIR, errno.EISDIR, errno.EEXIST, errno.ELOOP, errno.ENAMETOOLONG),
    *(errno.EACCES, errno.EPERM, errno.EROFS, errno.EINVAL),
}
_CREDENTIALS_HINT = (
    "Give the driver and the executors credentials that may list, read, write and delete under "
    "that path, for example as the AWS_* variables or as the machine's role."
)


class InputError(ValueError):
    """Bad input or settings. The message is one line, and names the cause and the remedy."""

    def __init__(self, message: str) -> None:
        # One line, so that `find_input_error` can find all of it in a traceback.
        super().__init__(" ".join(message.splitlines()))


class WorkerDied(RuntimeError):
    """A worker process of the local engine ended in the middle of a run."""


class StorageError(OSError):
    """A disk or a server failed. The same command may succeed later."""


def is_access_denied(error: BaseException) -> bool:
    return isinstance(error, PermissionError) or is_refused_by_object_store(str(error))


def is_refused_by_object_store(message: str) -> bool:
    return bool(_FROM_OBJECT_STORE.search(message) and _ACCESS_DENIED.search(message))


def is_transient(error: BaseException) -> bool:
    """Return whether the storage or the machine failed, and not the user's path, rights or file."""
    if isinstance(error, StorageError | MemoryError):
        return True
    if isinstance(error, InputError):
        return False
    if _FROM_OBJECT_STORE.search(text := str(error)):
        return not (_ACCESS_DENIED.search(text) or _BAD_ADDRESS.search(text))
    # Parsers report a corrupt file as an OSError with no number.
    return isinstance(error, OSError) and error.errno not in (None, *_BAD_PATH_ERRNOS)


def file_error(failed: str, error: BaseException) -> InputError | StorageError:
    """Return what to raise when reading or writing fails. `failed` is as "Cannot read FILE".

    Schedulers do not retry an InputError, so it is only for what the user must change.
    """
    message = " ".join(f"{failed}: {error}".splitlines())
    if is_transient(error):
        return StorageError(message)
    if is_refused_by_object_store(message) and _CREDENTIALS_HINT not in message:
        return InputError(f"{message.rstrip('. ')}. {_CREDENTIALS_HINT}")
    return InputError(message)


def find_input_error(error: BaseException) -> InputError | None:
    """Return the InputError inside a Spark failure, which holds it only as a traceback's text."""
    match = _TRACEBACK_LINE.search(str(error))
    return InputError(match[1]) if match else None


def check_version(subject: str, version: int, max_version: int, name: str = "format") -> None:
    """Raise an InputError if a later release wrote `subject`, such as "The model in out/"."""
    if version > max_version:
        raise InputError(
            f"{subject} has {name} version {version}, and this release reads up to {max_version}. "
            "Upgrade textclf-spark."
        )


def listed(values: Iterable[object], most: int = 30) -> str:
    """Join users' values for a message: quoted, shortened, and with control characters escaped."""
    texts = [str(value) for value in values]
    shortened = [text if len(text) <= 60 else text[:57] + "..." for text in texts[:most]]
    shown = ", ".join(json.dumps(text, ensure_ascii=False) for text in shortened)
    return shown if len(texts) <= most else f"{shown} and {len(texts) - most:,} more"


def nearest(name: str, valid: Iterable[str]) -> str:
    """Return the valid name that is most similar to `name`."""
    return max(valid, key=lambda other: difflib.SequenceMatcher(None, name.lower(), other).ratio())


def is_near(name: str, valid: str) -> bool:
    """Return whether `name` could be a slip for `valid`, and not another word altogether."""
    return difflib.SequenceMatcher(None, name.lower(), valid).ratio() >= 0.65
