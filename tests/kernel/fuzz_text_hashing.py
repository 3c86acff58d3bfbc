"""The part of fuzz.py that calls the functions of white_space.cpp, and `min_hashes`."""

import numpy as np

from textclf_spark.kernel import native_hashing, native_white_space


def exercise(settings, *arrays):
    """Pass each array of strings to every function. Only the first need be valid UTF-8."""
    for strings in arrays:
        native_white_space.fingerprints(strings)
        native_white_space.single_space(strings)
    native_hashing.min_hashes(settings, arrays[0], np.arange(64))
