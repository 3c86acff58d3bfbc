"""Check that a task needs no library that only the driver has."""

import io
import pickle
from functools import cache
from types import FunctionType

import grimp

DRIVER_LIBRARIES = "pydantic", "click", "rich", "jinja2", "plotly"


@cache
def driver_modules():
    """Return the package's modules that import one of those libraries, however indirectly."""
    graph = grimp.build_graph(
        "textclf_spark",
        include_external_packages=True,
        exclude_type_checking_imports=True,
        cache_dir=None,
    )
    libraries = graph.modules.intersection(DRIVER_LIBRARIES)
    return set().union(*map(graph.find_downstream_modules, libraries))


class _Checker(pickle.Pickler):
    def reducer_override(self, value):
        if isinstance(value, type | FunctionType):
            module = value.__module__
            assert module not in driver_modules(), f"A task needs {module}.{value.__qualname__}"
            if "<" in value.__qualname__:  # A test's local function, which pickle would refuse.
                return str, ()
        return NotImplemented


def check(task):
    _Checker(io.BytesIO()).dump(task)
