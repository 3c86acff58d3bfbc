"""Hadoop's file systems as pyarrow file systems, for a driver that has Spark's JVM beside it.

Bytes travel through local temporary files, since Py4J would send them as text.
"""

from __future__ import annotations

import errno
import io
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import pyarrow as pa
from pyarrow import fs

_WHOLE_FILE_BYTES = 4 << 20  # A smaller file is fetched at once, rather than range by range.
# By a part of an exception's name. Any other is taken for a failure of the storage, which may pass.
_ERRNOS = {
    "FileNotFound": errno.ENOENT,
    "NotInMountpoint": errno.ENOENT,
    "UnknownStore": errno.ENOENT,
    "AccessControl": errno.EACCES,
    "AccessDenied": errno.EACCES,
    "ParentNotDirectory": errno.ENOTDIR,
    "FileAlreadyExists": errno.EEXIST,
    "IllegalArgument": errno.EINVAL,
    "InvalidPath": errno.EINVAL,
}


@contextmanager
def as_os_errors() -> Iterator[None]:
    """Raise Java's exceptions as the OSError that pyarrow's own file systems would raise."""
    try:
        yield
    except OSError:
        raise
    except Exception as error:
        thrown = getattr(error, "java_exception", None)
        message = str(thrown.toString() if thrown else error).strip().partition("\n")[0]
        java_class = message.partition(":")[0]
        numbers = (number for name, number in _ERRNOS.items() if name in java_class)
        raise OSError(next(numbers, errno.EIO), message) from error


class HadoopFiles(fs.FileSystemHandler):  # type: ignore[misc]
    """One bucket, container or cluster, with the settings and credentials of a SparkContext."""

    def __init__(self, context: Any, scheme: str, authority: str) -> None:
        self._root = scheme, authority or None
        with as_os_errors():
            java = context._jvm
            self._path_class = java.org.apache.hadoop.fs.Path
            self._copy = java.org.apache.hadoop.io.IOUtils.copyBytes
            self._copy_range = java.org.apache.commons.io.IOUtils.copyLarge
            self._local_source = java.java.io.FileInputStream
            self._local_sink = java.java.io.FileOutputStream
            self._system = self._path("/").getFileSystem(context._jsc.hadoopConfiguration())

    def _path(self, path: str) -> Any:
        return self._path_class(*self._root, path)

    def get_type_name(self) -> str:
        return "hadoop"

    def normalize_path(self, path: str) -> str:
        return path

    def get_file_info(self, paths: list[str]) -> list[fs.FileInfo]:
        return [self._info(path) for path in paths]

    def _info(self, path: str) -> fs.FileInfo:
        with suppress(FileNotFoundError), as_os_errors():
            return _describe(path, self._system.getFileStatus(self._path(path)))
        return fs.FileInfo(path, fs.FileType.NotFound)

    def get_file_info_selector(self, selector: fs.FileSelector) -> list[fs.FileInfo]:
        try:
            return list(self._entries(selector.base_dir, selector.recursive))
        except FileNotFoundError:
            if selector.allow_not_found and self._info(selector.base_dir).size is None:
                return []
            raise

    def _entries(self, folder: str, recursive: bool) -> Iterator[fs.FileInfo]:
        with as_os_errors():
            entries = [
                _describe(f"{folder.rstrip('/')}/{status.getPath().getName()}", status)
                for status in self._system.listStatus(self._path(folder))
            ]
        for entry in entries:
            yield entry
            if recursive and entry.type == fs.FileType.Directory:
                yield from self._entries(entry.path, recursive)

    def create_dir(self, path: str, recursive: bool) -> None:
        with as_os_errors():
            if not self._system.mkdirs(self._path(path)):
                raise OSError(f"Hadoop could not make the folder {path}")

    def delete_dir(self, path: str) -> None:
        with as_os_errors():
            self._system.delete(self._path(path), True)

    def delete_file(self, path: str) -> None:
        with as_os_errors():
            self._system.delete(self._path(path), False)

    def delete_dir_contents(self, path: str, missing_dir_ok: bool = False) -> None:
        raise NotImplementedError

    def delete_root_dir_contents(self) -> None:
        raise NotImplementedError

    def move(self, src: str, dest: str) -> None:
        with as_os_errors():
            source, target = self._path(src), self._path(dest)
            # HDFS, like most of Hadoop's file systems, does not rename onto an existing file.
            if self._info(dest).is_file and self._system.exists(source):
                self._system.delete(target, False)
            if not self._system.rename(source, target):
                raise OSError(f"Hadoop could not rename {src} to {dest}")

    def copy_file(self, src: str, dest: str) -> None:
        with as_os_errors():
            source = self._system.open(self._path(src))
            self._copy(source, self._system.create(self._path(dest)), 1 << 20, True)

    def open_input_file(self, path: str) -> pa.NativeFile:
        with as_os_errors():
            size = self._system.getFileStatus(self._path(path)).getLen()
        if size <= _WHOLE_FILE_BYTES:
            return pa.BufferReader(self.download(path, 0, size))
        return pa.PythonFile(_Download(self, path, size), "r")

    def open_input_stream(self, path: str) -> pa.NativeFile:
        return self.open_input_file(path)

    def open_output_stream(self, path: str, metadata: object) -> pa.NativeFile:
        return pa.PythonFile(_Upload(self, path), "w")

    def open_append_stream(self, path: str, metadata: object) -> pa.NativeFile:
        raise NotImplementedError

    def download(self, path: str, start: int, size: int) -> pa.Buffer:
        with tempfile.NamedTemporaryFile(prefix="textclf-") as local, as_os_errors():
            source, sink = self._system.open(self._path(path)), self._local_sink(local.name)
            try:
                source.seek(start)
                self._copy_range(source, sink, 0, size)
            finally:
                source.close()
                sink.close()
            with pa.OSFile(local.name) as copy:
                return copy.read_buffer()

    def upload(self, local: str, path: str) -> None:
        with as_os_errors():
            sink = self._system.create(self._path(path))
            self._copy(self._local_source(local), sink, 1 << 20, True)


def _describe(path: str, status: Any) -> fs.FileInfo:
    modified = status.getModificationTime() * 10**6
    if status.isDirectory():
        return fs.FileInfo(path, fs.FileType.Directory, mtime_ns=modified)
    return fs.FileInfo(path, fs.FileType.File, mtime_ns=modified, size=status.getLen())


class _Download(io.RawIOBase):
    """A large file, of which each read fetches one range, of at least a megabyte."""

    def __init__(self, files: HadoopFiles, path: str, size: int) -> None:
        self._files, self._path, self._size = files, path, size
        self._position, self._start, self._fetched = 0, 0, pa.py_buffer(b"")

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = (0, self._position, self._size)[whence] + offset
        return self._position

    def read(self, size: int = -1) -> bytes:
        start = min(self._position, self._size)
        self._position = self._size if size < 0 else min(start + size, self._size)
        size = self._position - start
        if not self._start <= start <= self._start + len(self._fetched) - size:
            self._start = start
            self._fetched = self._files.download(self._path, start, max(size, 1 << 20))
        return bytes(self._fetched.slice(start - self._start, size))


class _Upload(io.BufferedWriter):
    """A local file that goes to its path when it is closed."""

    def __init__(self, files: HadoopFiles, path: str) -> None:
        self._files, self._path = files, path
        self._local = tempfile.NamedTemporaryFile(prefix="textclf-")  # noqa: SIM115
        super().__init__(io.FileIO(self._local.name, "w"))

    def close(self) -> None:
        if not self.closed:
            with self._local:
                super().close()
                self._files.upload(self._local.name, self._path)
