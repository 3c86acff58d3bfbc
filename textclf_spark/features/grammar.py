"""Part-of-speech n-grams and named entities, by spaCy."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.core import extras, values
from textclf_spark.core.buffers import number, offsets_of
from textclf_spark.errors import InputError, listed
from textclf_spark.features import characters, marks
from textclf_spark.features.batch import Family, TextBatch, Texts
from textclf_spark.features.ngrams import Postings, count_ngrams, count_terms
from textclf_spark.features.tokenizers import Tokens

# spaCy's memory grows with the characters in a batch, so long texts go in pieces.
_PIECE = re.compile(r"(?=\S)(?:.{1,5000}$|.{1,5000}(?= )|.{5000})")
_LONGEST_PIECE, _BATCH_CHARACTERS = 5_000, 100_000


@dataclass(frozen=True)
class Grammar(Family):
    model: str
    pos_n: int
    entities: bool

    def __post_init__(self) -> None:
        extras.require("spacy", "spacy", "features.pos_n" if self.pos_n else "features.entities")

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Family | None:
        if not (settings["pos_n"] or settings["entities"]):
            return None
        family = cls(settings["spacy_model"], settings["pos_n"], settings["entities"])
        _pipeline(family)  # so that a model that will not do is refused before Spark starts
        return family

    def postings(self, batch: TextBatch) -> Iterator[Postings]:
        for texts in batch.texts:
            tags, entities = self._annotate(texts)
            if self.pos_n:
                for found in count_ngrams(tags, texts.owners, 1, self.pos_n, marks.SPACE):
                    yield found.prefixed(texts.mark + marks.prefix("pos"))
            yield entities.prefixed(texts.mark + marks.prefix("entity"))

    def _annotate(self, texts: Texts) -> tuple[Tokens, Postings]:
        nlp = _pipeline(self)
        pieces = (
            (piece, at)
            for at, text in enumerate(texts.strings.to_pylist())
            for piece in _PIECE.findall(" ".join(characters.nfkc(text).split()))
        )
        tags, sizes = [np.zeros(0, np.uint64)], np.zeros(len(texts.owners), np.int64)
        entities: list[str] = []
        places: list[int] = []
        longest = min(pc.max(pc.utf8_length(texts.strings)).as_py() or 1, _LONGEST_PIECE)
        for doc, at in nlp.pipe(pieces, as_tuples=True, batch_size=_BATCH_CHARACTERS // longest):
            tags.append(doc.to_array("POS"))
            sizes[at] += len(doc)
            for entity in doc.ents if self.entities else ():
                terms = entity.label_, f"{entity.label_}={values.folded(entity.text)}"
                entities += map(marks.unspaced, terms)
                places += at, at
        codes, ids = number(pa.array(np.concatenate(tags)))
        names = pa.array(
            [nlp.vocab.strings[c] or "X" for c in codes.to_pylist()], pa.large_string()
        )
        names, renumbered = number(names)
        tokens = Tokens(names, renumbered[ids], offsets_of(sizes))
        return tokens, count_terms(entities, texts.owners[places])


@cache
def _pipeline(family: Grammar) -> Any:
    """Loaded once for each worker."""
    import spacy

    unused = ["parser", "senter", "lemmatizer", *(() if family.entities else ["ner"])]
    try:
        nlp = spacy.load(family.model, exclude=unused)
    except OSError as error:
        raise InputError(
            f"spaCy cannot load {listed([family.model])} (features.spacy_model). On the driver "
            f"and the executors, run: python -m spacy download {family.model}"
        ) from error
    assigned = {what for name in nlp.pipe_names for what in nlp.get_pipe_meta(name).assigns}
    needs = {"pos_n": {"token.tag", "token.pos"}, "entities": {"doc.ents"}}
    for setting, any_of in needs.items():
        if getattr(family, setting) and not any_of & assigned:
            raise InputError(
                f"The spaCy model {listed([family.model])} has no component for "
                f"features.{setting}. Set features.spacy_model to one that has."
            )
    return nlp
