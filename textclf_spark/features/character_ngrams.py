"""Character n-grams: counted as integers, like words.

There are far more occurrences than with words, and far fewer distinct n-grams, so a hash table
that stays in the processor's cache numbers them faster than the word kernel's sorting would.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.core.arrays import Ints
from textclf_spark.core.buffers import joined, number, offsets_of, sizes_of, string_buffers
from textclf_spark.features import characters, marks
from textclf_spark.features.batch import Family, TextBatch
from textclf_spark.features.ngrams import Postings, count_ids
from textclf_spark.features.tokenizers import TOKENIZERS, Tokens
from textclf_spark.features.words import spaced


@dataclass(frozen=True)
class CharacterNgrams(Family):
    max_n: int

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Family | None:
        return cls(settings["char_n"]) if settings["char_n"] else None

    def postings(self, batch: TextBatch) -> Iterator[Postings]:
        for texts in batch.texts:
            # This folds each distinct word once, and leaves one space for any white space.
            words = TOKENIZERS["whitespace"].tokenize(texts.strings, batch.options.keep_case)
            for found in _count(_characters(spaced(words)), texts.owners, self.max_n):
                yield found.prefixed(texts.mark + marks.prefix("char"))


def _count(tokens: Tokens, owners: Ints, max_n: int) -> Iterator[Postings]:
    letters, last_letters, offsets = tokens
    terms, grams, sizes = letters, last_letters, sizes_of(offsets)
    yield count_ids(terms, grams, owners.repeat(sizes))
    for _ in range(1, max_n):
        # Each n-gram but a text's last grows by the last letter of the n-gram after it.
        not_first = np.ones(len(grams) + 1, np.bool_)
        not_first[offsets_of(sizes)] = False
        last_letters, sizes = last_letters[not_first[:-1]], np.maximum(sizes - 1, 0)
        keys = grams[not_first[1:]].astype(np.int64)
        keys *= len(letters)
        keys += last_letters
        distinct, grams = number(pa.array(keys))
        prefixes, endings = np.divmod(distinct.to_numpy(), len(letters))
        terms = joined(terms.take(prefixes), letters.take(endings))
        yield count_ids(terms, grams, owners.repeat(sizes))


def _characters(texts: pa.Array) -> Tokens:
    codes = characters.code_points(str(string_buffers(texts)[1].data, "utf-8"))
    distinct, ids = characters.number_codes(codes)
    names = pa.array([chr(code).replace(" ", marks.SPACE) for code in distinct], pa.large_string())
    return Tokens(names, ids.astype(np.int32), offsets_of(pc.utf8_length(texts).to_numpy()))
