import os
from contextlib import contextmanager

import pytest

from textclf_spark.kernel import library


@pytest.fixture(scope="session", autouse=True)
def compiled():
    if not library.load():
        assert not os.environ.get("CI"), "CI must run the compiled kernel"
        pytest.skip("the kernel is not built")


@pytest.fixture(scope="session")
def reference():
    """Gives a context in which this process has no kernel, and so runs the NumPy reference."""

    @contextmanager
    def without_kernel():
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(library, "_try_loading", lambda: (None, "it was turned off"))
            yield

    return without_kernel
