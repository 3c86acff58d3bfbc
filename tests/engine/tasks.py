"""Functions for tasks to run. Workers import them, so this file imports little."""

import os
import signal
import time
from pathlib import Path

import pyarrow as pa

from textclf_spark.engine.checkpoint_files import OutputFile
from textclf_spark.errors import InputError


def number(n):
    yield pa.table({"n": [n]})


def with_text(n):
    return (pa.table({"text": ["x" * 200_000], "n": [n]}) for _ in range(2))


def random_number(_):
    yield pa.table({"n": [os.urandom(8).hex()]})


def nothing(*_):
    return iter([])


def add(table):
    return pa.table({"n": [sum(table["n"].to_pylist())]})


def count_tables(tables):
    yield pa.table({"n": [sum(1 for _ in tables)]})


def times(broadcast, tables):
    first, second = (table["n"][0].as_py() for table in broadcast.tables())
    return (pa.table({"n": [table["n"][0].as_py() * first + second]}) for table in tables)


def read_all(reader, _):
    return reader.read()


def by_remainder(divisor, tables):
    return ((table["n"][0].as_py() % divisor, table) for table in tables)


def listed(key, tables):
    yield pa.table({"key": [key], "members": [sorted(t["n"][0].as_py() for t in tables)]})


def summed(_, tables):
    yield add(pa.concat_tables(tables))


def keys_of_task(tables):
    yield pa.table({"keys": [[table["key"][0].as_py() for table in tables]]})


def refuse(n):
    if n == 1:
        raise InputError("Row 7 is bad.")
    return number(n)


def divide(n):
    return number(1 // n)


class Unpicklable(Exception):
    def __init__(self, first, second):
        super().__init__(f"{first} and {second}")


def raise_unpicklable(_):
    raise Unpicklable("this", "that")


def process_id(_):
    return number(os.getpid())


def die(_):
    os.kill(os.getpid(), signal.SIGKILL)


def sleep(folder, _):
    Path(folder, str(os.getpid())).touch()
    time.sleep(600)


def fail_after_writing(mark, n):
    """The first attempt at task 1 writes two tables, and then fails."""
    yield from number(n)
    yield from number(n + 10)
    if n == 1 and not Path(mark).exists():
        Path(mark).touch()
        raise OSError("The disk failed.")


def with_file(folder, n):
    yield OutputFile(folder / f"{n}.txt", pa.py_buffer(f"file {n}".encode()))
    yield from number(n)


def read_file(location):
    yield pa.table({"n": [location.read_bytes().decode()]})
