"""The analyser, which turns Arrow text columns into a sparse matrix of term counts."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Annotated, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse

from textclf_spark.core import buffers
from textclf_spark.core.arrays import Ints
from textclf_spark.core.buffers import large_strings, string_buffers
from textclf_spark.core.stored import Stored, from_stored, to_stored
from textclf_spark.core.values import to_text
from textclf_spark.errors import InputError, listed
from textclf_spark.features import mail
from textclf_spark.features.batch import Family, TextBatch, lists_to_tuples
from textclf_spark.features.character_ngrams import CharacterNgrams
from textclf_spark.features.families import FAMILIES
from textclf_spark.features.ngrams import Postings, TokenizedTexts
from textclf_spark.features.tokenizers import TOKENIZERS
from textclf_spark.features.words import ANALYSER_VERSION, WordOptions
from textclf_spark.kernel.calls import TERMS_TOO_LARGE
from textclf_spark.kernel.structures import NgramSpec, Tokens

BATCH_BYTES = 8 << 20
BATCH_ROWS = 30_000
_MAX_TERM_BYTES = 2**31 - 1

_NO_POSTINGS = Postings(buffers.from_buffers(np.zeros(1, int), b""), *np.zeros((3, 0), np.int32))
Columns = Sequence[pa.Array | pa.ChunkedArray]


class TermMatrix(NamedTuple):
    terms: pa.Array  # distinct strings, in no particular order
    counts: scipy.sparse.csr_array  # (terms, documents): int32 occurrences


class AnalysedBatch(NamedTuple):
    """A batch's terms: the n-grams of `tokenized`, and those already counted in `postings`."""

    n_documents: int
    tokenized: list[TokenizedTexts]
    postings: Postings

    def all_postings(self) -> Postings:
        ngrams = [part for texts in self.tokenized for part in texts.postings(self.n_documents)]
        terms = self.postings.terms.cast(pa.large_string())
        return _concat_postings([*ngrams, self.postings._replace(terms=terms)])

    def term_matrix(self) -> TermMatrix:
        postings = self.all_postings()
        return TermMatrix(postings.terms, postings.matrix(self.n_documents))


@dataclass(frozen=True)
class Analyser:
    """The settings that decide which terms a document has. Saved with the model.

    `other_columns` are not running text, and follow the text columns in every batch. `email` names
    the column of raw messages that the others were parsed from, and `headers` its extra headers.
    """

    tokenizer: Annotated[str, Stored("tokenizer")] = "words"
    min_n: Annotated[int, Stored("min_n")] = 1
    max_n: Annotated[int, Stored("max_n")] = 2
    text_columns: Annotated[Sequence[str], Stored("text_columns")] = ("text",)
    other_columns: Annotated[Sequence[str], Stored("other_columns")] = ()
    options: Annotated[WordOptions, Stored("options")] = field(default_factory=WordOptions)
    word_ngrams: Annotated[bool, Stored("word_ngrams")] = True
    families: Annotated[tuple[Family, ...], Stored("families")] = ()
    email: Annotated[str | None, Stored("email")] = None
    headers: Annotated[Sequence[str], Stored("headers")] = ()

    def __post_init__(self) -> None:
        if self.tokenizer not in TOKENIZERS:
            raise InputError(
                f"Unknown tokenizer {listed([self.tokenizer])}. "
                f"Set features.tokenizer to one of {listed(TOKENIZERS)}."
            )
        if not 1 <= self.min_n <= self.max_n:
            raise InputError(
                f"features.min_n is {self.min_n}. Set it from 1 to features.max_n, {self.max_n}."
            )

    @property
    def columns(self) -> list[str]:
        return [*self.text_columns, *self.other_columns]

    @property
    def version(self) -> int:
        return self.options.analyser_version

    def at_version(self, version: int) -> "Analyser":
        return replace(self, options=replace(self.options, analyser_version=version))

    def to_json(self) -> dict[str, Any]:
        """Return the form saved in model.json. A store hashes it, so a new key forces a recount."""
        names = {family_type: name for name, family_type in FAMILIES.items()}
        families = {names[type(family)]: family.to_json() for family in self.families}
        saved = to_stored(replace(self, families=()))
        del saved["options"]["analyser_version"]  # It is saved beside this.
        return {**saved, "families": families}

    @classmethod
    def from_json(cls, saved: dict[str, Any], version: int = ANALYSER_VERSION) -> "Analyser":
        given = lists_to_tuples(saved["options"])
        options = from_stored(WordOptions, given, analyser_version=version)
        by_name = saved["families"]
        if unknown := by_name.keys() - FAMILIES.keys():
            raise InputError(
                f"The model has the features {listed(unknown)}. Upgrade textclf-spark."
            )
        families = [FAMILIES[name].from_json(by_name[name]) for name in FAMILIES if name in by_name]
        return from_stored(cls, lists_to_tuples(saved), options=options, families=tuple(families))

    def prepare_record(self, document: object) -> object:
        """Prepare a Python document as a file reader would: parse e-mail, turn values into text."""
        raw = document.get(self.email) if isinstance(document, Mapping) else document
        if self.email and isinstance(raw, str | bytes):
            fields = mail.parse(raw, self.headers).fields
            keys = {name: mail.key(name) for name in self.columns}
            parsed = {name: fields[key] for name, key in keys.items() if key in fields}
            document = {**document, **parsed} if isinstance(document, Mapping) else parsed
        if not (isinstance(document, Mapping) and self.other_columns):
            return document
        others = {name: to_text(document[name]) for name in self.other_columns if name in document}
        return {**document, **others}

    def tokenize(self, texts: pa.Array) -> Tokens:
        """Tokenize non-null large strings, applying all the word options."""
        return self.options.tokenize(self.tokenizer, self.options.preprocess(texts))

    def batch(self, columns: Columns) -> TextBatch:
        """Wrap the text columns, followed by the other columns, as a `TextBatch`."""
        arrays = [large_strings(column) for column in columns]
        n_text = len(arrays) - len(self.other_columns)
        if n_text != len(self.text_columns) and (self.families or self.options.mark_columns):
            raise InputError(
                f"The model reads the text columns {listed(self.text_columns)}. "
                "Name as many in input.text, in that order."
            )
        others = dict(zip(self.other_columns, arrays[n_text:], strict=True))
        return TextBatch(self.text_columns, arrays[:n_text], others, self.tokenizer, self.options)

    def prepare(self, columns: Columns) -> AnalysedBatch:
        """Do all of one batch's analysis but forming n-grams. A null is an empty text."""
        batch = self.batch(columns)
        tokenized = [
            TokenizedTexts(
                NgramSpec(texts.mark, " ", self.min_n, self.max_n), texts.tokens, texts.doc_ids
            )
            for texts in (batch.texts if self.word_ngrams else ())
        ]
        tokenized += [texts for family in self.families for texts in family.tokenized(batch)]
        others = [postings for family in self.families for postings in family.postings(batch)]
        return AnalysedBatch(batch.rows, tokenized, _concat_postings(others))

    def analyse(self, columns: Columns) -> TermMatrix:
        """Count the terms of one batch, in which a document is a row."""
        return self.prepare(columns).term_matrix()

    @property
    def is_slow(self) -> bool:
        """Whether `prepare` does much more than tokenize, so that its output is worth storing."""
        others = any(not isinstance(family, CharacterNgrams) for family in self.families)
        return others or self.options.strip_html or self.options.token_pattern is not None


def split_batches(columns: Columns) -> Iterator[list[pa.Array]]:
    """Split rows, in order, into batches within BATCH_BYTES and BATCH_ROWS, of one row or more."""
    arrays = [large_strings(column) for column in columns]
    bytes_before = reduce(np.add, (string_buffers(array)[0] for array in arrays))
    start = 0
    while start < len(arrays[0]):
        end = bytes_before.searchsorted(bytes_before[start] + BATCH_BYTES, "right") - 1
        rows = min(max(int(end) - start, 1), BATCH_ROWS)
        yield [array.slice(start, rows) for array in arrays]
        start += rows


def ngram_length(terms: pa.Array) -> Ints:
    """Count the words in each term. A term that is not a word n-gram counts as one word."""
    return np.asarray(pc.count_substring(terms, " ").to_numpy() + 1)


def _concat_postings(parts: list[Postings]) -> Postings:
    """Concatenate postings that share no term."""
    terms, df, documents, counts = zip(*parts or [_NO_POSTINGS], strict=True)
    all_terms = pa.concat_arrays(terms)
    if all_terms.buffers()[2].size > _MAX_TERM_BYTES:
        raise InputError(TERMS_TOO_LARGE)
    return Postings(
        all_terms.cast(pa.string()),
        np.concatenate(df),
        np.concatenate(documents, dtype=np.int32),
        np.concatenate(counts, dtype=np.int32),
    )
