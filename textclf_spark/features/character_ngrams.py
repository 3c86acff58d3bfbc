"""Character n-grams: the n-grams of tokens that are single characters."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.core import buffers
from textclf_spark.core.stored import Stored
from textclf_spark.features import characters, marks
from textclf_spark.features.batch import Family, TextBatch
from textclf_spark.features.ngrams import TokenizedTexts
from textclf_spark.features.tokenizers import TOKENIZERS
from textclf_spark.features.words import join_tokens
from textclf_spark.kernel.structures import NgramSpec, Tokens


@dataclass(frozen=True)
class CharacterNgrams(Family):
    max_n: Annotated[int, Stored("max_n")]

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> Family | None:
        return cls(settings["char_n"]) if settings["char_n"] else None

    def tokenized(self, batch: TextBatch) -> Iterator[TokenizedTexts]:
        for texts in batch.texts:
            # Tokenizing folds each distinct word only once, and collapses white space.
            words = TOKENIZERS["whitespace"].tokenize(texts.strings, batch.options.keep_case)
            spec = NgramSpec(texts.mark + marks.CHARACTERS, "", 1, self.max_n)
            yield TokenizedTexts(spec, _split_characters(join_tokens(words)), texts.doc_ids)


def _split_characters(texts: pa.Array) -> Tokens:
    """Make each code point a token, with `marks.SPACE` in place of a space."""
    codes = characters.code_points(str(buffers.string_buffers(texts)[1].data, "utf-8"))
    distinct, ids = characters.factorize_codes(codes)
    chars = pa.array([chr(code).replace(" ", marks.SPACE) for code in distinct], pa.large_string())
    return Tokens(chars, ids.astype(np.int32), buffers.offsets_of(pc.utf8_length(texts).to_numpy()))
