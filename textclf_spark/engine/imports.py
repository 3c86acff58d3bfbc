"""Import libraries quickly, in processes that run nothing but this package."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def without_garbage_collection() -> Iterator[None]:
    """Pause the collector for a block of imports, and hide what they made from it afterwards.

    Modules are never garbage, and searching them for it makes their import a fifth slower.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
