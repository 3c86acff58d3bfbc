"""fuzz.py LIBRARY ROUNDS: call every function of that build of the kernel on hostile input."""

import ctypes
import sys
from contextlib import suppress

import numpy as np
import pyarrow as pa
from scipy import sparse

from textclf_spark.errors import InputError
from textclf_spark.features.tokenizers import TOKENIZERS
from textclf_spark.kernel import (
    library,
    native,
    native_hashing,
    native_shuffling,
    native_white_space,
)
from textclf_spark.kernel.structures import CountArrays, NgramSpec

PIECES = [
    *(
        text.encode()
        for text in "ab Z9,\0\né中ﷺ\u0301\u00ad\ufeff\u200d\ufe0f😀🏽🇫\U000e0067\U0010ffff"
    ),
    *(b" a b ", b"  ", b"x" * 15, b"y" * 17, b"z" * 4095),
]
INVALID = [
    b"\x80",
    b"\xc3",
    b"\xe4\xb8",
    b"\xf0\x9f\x98",
    b"\xff",
    b"\xed\xa0\x80",
    b"\xf4\x90\x80\x80",
]


def strings(random, pieces, count):
    """Return a slice of an array whose buffer has no padding, so that any overrun is caught."""
    rows = [random.integers(len(pieces), size=random.integers(12)) for _ in range(count)]
    values = [b"".join(pieces[i] for i in row) for row in rows]
    offsets = np.cumsum([0, *map(len, values)], dtype=np.int64)
    data = np.frombuffer(b"".join(values), np.uint8).copy()
    array = pa.LargeStringArray.from_buffers(count, pa.py_buffer(offsets), pa.py_buffer(data))
    return array[random.integers(min(count, 2) + 1) :]


def shuffle(random, counts, cells):
    """Encode counts and sum them: as they are, and with a byte of their numbers changed."""
    scale = np.int64(1) << random.integers(40) if random.integers(2) else 1
    keys = random.integers(3, size=len(counts.terms))
    columns = native_shuffling.encode_counts(counts._replace(tf=counts.tf * scale), keys, 3)
    twice = [pa.concat_arrays([column, column]) for column in columns]
    native_shuffling.sum_counts(twice, np.ones(cells), random.integers(4), True)[1].check_format()
    row = [bytearray(column[0].as_py()) for column in columns]
    damaged = row[random.integers(1, 3)] or bytearray(1)
    damaged[random.integers(len(damaged))] = random.integers(256)
    with suppress(ValueError):
        columns = [pa.array([bytes(content)], pa.large_binary()) for content in row]
        native_shuffling.sum_counts(columns, np.ones(cells), 0, True)


def exercise(random, texts, terms):
    tokenizer = TOKENIZERS[random.choice(sorted(TOKENIZERS))]
    settings, max_n = (
        tokenizer.native_settings(*map(bool, random.integers(2, size=2))),
        int(random.integers(1, 6)),
    )
    prefix, separator = (str(random.choice(values)) for values in (["", "a", "é"], ["", " ", "ab"]))
    spec = NgramSpec(prefix, separator, int(random.integers(1, max_n + 1)), max_n)
    for array in (texts, terms):
        native_hashing.hash_strings(array)
        native.factorize(array)
        native_white_space.fingerprints(array)
        native_white_space.single_space(array)
        ones = np.ones(len(array), np.int32)
        shuffle(random, CountArrays(array, np.arange(len(array) + 1), ones, ones, ones), 2)
    damaged = native.NgramIndex(terms, spec)
    tokens = native.tokenize(settings, texts)
    docs = np.sort([0, len(texts), *random.integers(len(texts) + 1, size=2)])
    groups = sparse.csc_array(random.integers(2, size=(3, random.integers(1, 4))))
    counted = native.count_ngrams(spec, tokens, docs, groups)
    shuffle(random, counted, groups.shape[1])
    native_hashing.min_hashes(settings, texts, np.arange(64))
    for index in (damaged, native.NgramIndex(counted.terms, spec)):
        x = index.vectorise(tokens, docs)
        x.check_format()
        weights, idf = np.ones((index.size, random.integers(1, 4))), np.zeros(index.size)
        native.LinearScorer(index, settings, weights, "log", idf, True)(texts)
        native.LinearScorer(index, settings, weights, "raw", None, False)(texts)
        x.indices[::2] += random.choice([0, -5, 10**6])
        native.score_rows([(x, np.arange(3))], np.arange(index.size), weights, False)


def main(path, rounds):
    build = ctypes.CDLL(path)
    build.release.argtypes = [ctypes.c_void_p]
    library._try_loading = lambda: (build, "")
    random, finished = np.random.default_rng(0), 0
    for number in range(int(rounds)):
        texts = strings(random, PIECES + INVALID * (number % 4 == 0), random.integers(6))
        with suppress(InputError):
            exercise(random, texts, strings(random, PIECES + INVALID, random.integers(20)))
            finished += 1
    many = " ".join(map(str, random.integers(10**5, size=10**5)))
    huge = pa.array(["x" * 3_000_000, "é" * 10**6, "ﷺ" * 10**4, many], pa.large_string())
    exercise(random, huge, huge)
    print(finished)


if __name__ == "__main__":
    main(*sys.argv[1:])
