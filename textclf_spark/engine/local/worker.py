"""The main loop of a worker process."""

import os
import pickle
import threading
import traceback
from multiprocessing.connection import Connection
from queue import SimpleQueue
from typing import NoReturn


def serve(descriptor: int) -> NoReturn:
    """Run the tasks that arrive on a socket, and answer each with (result, error, traceback)."""
    os.set_inheritable(descriptor, False)
    connection, requests = Connection(descriptor), SimpleQueue[bytes]()
    threading.Thread(target=_receive, args=(connection, requests), daemon=True).start()
    while True:
        try:
            pickled_task, argument = pickle.loads(requests.get())
            connection.send((pickle.loads(pickled_task)(argument), None, ""))
        except Exception as error:
            connection.send((None, _sendable(error), traceback.format_exc()))


def _receive(connection: Connection, requests: SimpleQueue[bytes]) -> None:
    """Queue the driver's requests. If the driver is gone, exit, even in the middle of a task."""
    try:
        while True:
            requests.put(connection.recv_bytes())
    finally:
        os._exit(1)


def _sendable(error: Exception) -> Exception:
    """Return the error, or its text in a RuntimeError if it would not survive pickling."""
    try:
        pickle.loads(pickle.dumps(error))
    except Exception:
        return RuntimeError(f"{type(error).__name__}: {error}")
    return error
