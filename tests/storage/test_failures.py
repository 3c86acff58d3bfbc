"""A failure's one line and exit status. The clouds' messages are worded as pyarrow words them."""

import errno
from types import SimpleNamespace

import pytest
from pyarrow import fs

import textclf_spark
from textclf_spark import InputError
from textclf_spark.cli import main
from textclf_spark.errors import file_error
from textclf_spark.failures import describe_failure
from textclf_spark.storage.location import Location

SLOW_DOWN = "When reading key 'a': AWS Error SLOW_DOWN during GetObject operation: Slow down"
DENIED = "When reading key 'a': AWS Error ACCESS_DENIED during HeadObject operation: No body."


def from_spark(last_line):
    lines = "An exception was thrown from the Python worker.", "Traceback:", '  File "x"', last_line
    return RuntimeError("\n".join(lines))


@pytest.mark.parametrize(
    ("error", "is_users"),
    [
        (OSError(SLOW_DOWN), False),
        (OSError("AWS Error UNKNOWN (HTTP status 503) during HeadObject operation"), False),
        (OSError("google::cloud::Status(UNAVAILABLE: Retry policy exhausted)"), False),
        (OSError("Azure Error: [ServerBusy] 503"), False),
        (OSError(errno.EIO, "Input/output error"), False),
        (MemoryError(), False),
        (OSError(DENIED), True),
        (OSError("google::cloud::Status(PERMISSION_DENIED: no)"), True),
        (OSError("Azure Error: [AuthorizationPermissionMismatch] 403"), True),
        (FileNotFoundError(errno.ENOENT, "No such file"), True),
        (OSError("Not a gzipped file"), True),
    ],
)
def test_only_what_the_user_must_change_is_an_input_error(error, is_users):
    assert isinstance(file_error("Cannot read a", error), InputError) == is_users


@pytest.mark.parametrize(
    ("error", "status", "cause"),
    [
        (OSError(errno.ENOSPC, "No space left on device"), 1, "disk is full"),
        (from_spark("OSError: [Errno 122] Disk quota exceeded"), 1, "disk is full"),
        (from_spark(f"OSError: {SLOW_DOWN}"), 1, "try again later. When reading key 'a'"),
        (from_spark(f"OSError: {DENIED}"), 2, "credentials"),
        (from_spark("KeyError: 'x'"), 1, "KeyError: 'x'. Pass --verbose"),
        (RuntimeError("Job failed\n: java.lang.OutOfMemoryError: Java heap"), 1, "out of memory"),
        (RuntimeError("Job failed\n: lost\n\tat org.X.y(X.scala:1)"), 1, "lost. Pass --verbose"),
    ],
)
def test_a_failure_is_one_line_that_names_its_cause(error, status, cause):
    message, actual = describe_failure(error)
    assert actual == status
    assert cause in message
    assert "\n" not in message


@pytest.mark.parametrize("options", [[], ["--verbose"]])
def test_only_verbose_shows_the_traceback(options, monkeypatch, capsys):
    monkeypatch.setattr(textclf_spark, "_load", lambda name: lambda **arguments: 1 / 0)
    with pytest.raises(SystemExit) as stop:
        main(["history", "--store", "s", *options])
    *traceback, line = capsys.readouterr().err.splitlines()
    assert (stop.value.code, bool(traceback)) == (1, bool(options))
    assert line.startswith("textclf: ZeroDivisionError: division by zero")


@pytest.mark.parametrize("type_name", ["s3", "gcs", "abfs"])
def test_no_folder_or_bucket_is_made_on_an_object_store(type_name, monkeypatch):
    made = []
    system = SimpleNamespace(type_name=type_name, create_dir=made.append)
    monkeypatch.setattr(Location, "resolve", lambda location: (system, location.path))
    Location("any", "box/run").make_folder()
    assert not made


def test_azure_publishes_without_pyarrows_copy(tmp_path, monkeypatch):
    names = "get_file_info", "open_input_stream", "open_output_stream"
    system = SimpleNamespace(
        type_name="abfs", **{n: getattr(fs.LocalFileSystem(), n) for n in names}
    )
    monkeypatch.setattr(Location, "resolve", lambda location: (system, location.path))
    (tmp_path / "a.gz").write_bytes(b"as it is")
    Location.of(tmp_path / "a.gz").move_to(Location.of(tmp_path / "b.gz"))
    assert (tmp_path / "b.gz").read_bytes() == b"as it is"
