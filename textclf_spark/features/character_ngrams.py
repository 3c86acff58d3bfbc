"""Character n-grams, counted as integer ids.

They have far more occurrences than word n-grams and far fewer distinct values, so a hash table
that stays in the processor's cache assigns their ids faster than the sorting in `ngrams` would.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.core import buffers
from textclf_spark.core.arrays import Ints
from textclf_spark.core.stored import Stored
from textclf_spark.features import characters, marks
from textclf_spark.features.batch import Family, TextBatch
from textclf_spark.features.ngrams import Postings, count_ids
from textclf_spark.features.tokenizers import TOKENIZERS, Tokens
from textclf_spark.features.words import join_tokens


@dataclass(frozen=True)
class CharacterNgrams(Family):
    max_n: Annotated[int, Stored("max_n")]

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> Family | None:
        return cls(settings["char_n"]) if settings["char_n"] else None

    def postings(self, batch: TextBatch) -> Iterator[Postings]:
        for texts in batch.texts:
            # Tokenizing folds each distinct word only once, and collapses white space.
            words = TOKENIZERS["whitespace"].tokenize(texts.strings, batch.options.keep_case)
            chars = _split_characters(join_tokens(words))
            for postings in _count_ngrams(chars, texts.doc_ids, self.max_n):
                yield postings.prefixed(texts.mark + marks.prefix("char"))


def _count_ngrams(tokens: Tokens, doc_ids: Ints, max_n: int) -> Iterator[Postings]:
    """Yield the postings of the n-grams of one-character tokens, for each n from 1 to max_n."""
    alphabet, last_chars, offsets = tokens
    terms, term_ids, sizes = alphabet, last_chars, buffers.sizes_of(offsets)
    yield count_ids(terms, term_ids, doc_ids.repeat(sizes))
    for _ in range(1, max_n):
        # Extend each n-gram, except a text's last, by the last character of the next n-gram.
        not_first = np.ones(len(term_ids) + 1, np.bool_)
        not_first[buffers.offsets_of(sizes)] = False
        last_chars, sizes = last_chars[not_first[:-1]], np.maximum(sizes - 1, 0)
        keys = term_ids[not_first[1:]].astype(np.int64)
        keys *= len(alphabet)
        keys += last_chars
        distinct, term_ids = buffers.factorize(pa.array(keys))
        prefix_ids, char_ids = np.divmod(distinct.to_numpy(), len(alphabet))
        terms = buffers.concat_strings(terms.take(prefix_ids), alphabet.take(char_ids))
        yield count_ids(terms, term_ids, doc_ids.repeat(sizes))


def _split_characters(texts: pa.Array) -> Tokens:
    """Make each code point a token, with `marks.SPACE` in place of a space."""
    codes = characters.code_points(str(buffers.string_buffers(texts)[1].data, "utf-8"))
    distinct, ids = characters.factorize_codes(codes)
    chars = pa.array([chr(code).replace(" ", marks.SPACE) for code in distinct], pa.large_string())
    return Tokens(chars, ids.astype(np.int32), buffers.offsets_of(pc.utf8_length(texts).to_numpy()))
