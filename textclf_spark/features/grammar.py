"""Part-of-speech n-grams and named entities, by spaCy."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.core import extras, values
from textclf_spark.core.buffers import factorize, offsets_of
from textclf_spark.core.stored import Stored
from textclf_spark.errors import InputError, listed
from textclf_spark.features import characters, marks
from textclf_spark.features.batch import Family, TextBatch, Texts
from textclf_spark.features.ngrams import Postings, count_ngrams, count_terms
from textclf_spark.kernel.structures import Tokens

# spaCy's memory grows with the characters in a batch, so long texts are split, at a space if any.
_SEGMENT = re.compile(r"(?=\S)(?:.{1,5000}$|.{1,5000}(?= )|.{5000})")
_MAX_SEGMENT_LENGTH, _BATCH_CHARACTERS = 5_000, 100_000


@dataclass(frozen=True)
class Grammar(Family):
    model: Annotated[str, Stored("model")]  # the spaCy model's name or path
    pos_n: Annotated[int, Stored("pos_n")]  # the longest n-gram of tags, or 0 for none
    entities: Annotated[bool, Stored("entities")]

    def __post_init__(self) -> None:
        extras.require("spacy", "spacy", "features.pos_n" if self.pos_n else "features.entities")

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> Family | None:
        if not (settings["pos_n"] or settings["entities"]):
            return None
        family = cls(settings["spacy_model"], settings["pos_n"], settings["entities"])
        _load_pipeline(family)  # Reject an unusable spaCy model before the job starts.
        return family

    def postings(self, batch: TextBatch) -> Iterator[Postings]:
        for texts in batch.texts:
            tags, entities = self._annotate(texts)
            if self.pos_n:
                for postings in count_ngrams(tags, texts.doc_ids, 1, self.pos_n, marks.SPACE):
                    yield postings.prefixed(texts.mark + marks.prefix("pos"))
            yield entities.prefixed(texts.mark + marks.prefix("entity"))

    def _annotate(self, texts: Texts) -> tuple[Tokens, Postings]:
        """Run spaCy. Return the part-of-speech tags as tokens, and the entities' postings."""
        nlp = _load_pipeline(self)
        segments = (
            (segment, row)
            for row, text in enumerate(texts.strings.to_pylist())
            for segment in _SEGMENT.findall(" ".join(characters.nfkc(text).split()))
        )
        tags, sizes = [np.zeros(0, np.uint64)], np.zeros(len(texts.doc_ids), np.int64)
        entities: list[str] = []
        entity_rows: list[int] = []
        longest = min(pc.max(pc.utf8_length(texts.strings)).as_py() or 1, _MAX_SEGMENT_LENGTH)
        for doc, row in nlp.pipe(segments, as_tuples=True, batch_size=_BATCH_CHARACTERS // longest):
            tags.append(doc.to_array("POS"))
            sizes[row] += len(doc)
            for entity in doc.ents if self.entities else ():
                terms = entity.label_, f"{entity.label_}={values.fold_text(entity.text)}"
                entities += map(marks.escape_spaces, terms)
                entity_rows += row, row
        codes, code_ids = factorize(pa.array(np.concatenate(tags)))
        code_names = [nlp.vocab.strings[code] or "X" for code in codes.to_pylist()]
        tag_names, tag_ids = factorize(pa.array(code_names, pa.large_string()))
        tokens = Tokens(tag_names, tag_ids[code_ids], offsets_of(sizes))
        return tokens, count_terms(entities, texts.doc_ids[entity_rows])


@cache
def _load_pipeline(family: Grammar) -> Any:
    """Load the spaCy model, once per process, and check that it has the components needed."""
    import spacy

    unused = ["parser", "senter", "lemmatizer", *(() if family.entities else ["ner"])]
    try:
        nlp = spacy.load(family.model, exclude=unused)
    except OSError as error:
        raise InputError(
            f"spaCy cannot load {listed([family.model])} (features.spacy_model). On the driver "
            f"and the executors, run: python -m spacy download {family.model}"
        ) from error
    assigned = {attr for name in nlp.pipe_names for attr in nlp.get_pipe_meta(name).assigns}
    needs = {"pos_n": {"token.tag", "token.pos"}, "entities": {"doc.ents"}}
    for setting, any_of in needs.items():
        if getattr(family, setting) and not any_of & assigned:
            raise InputError(
                f"The spaCy model {listed([family.model])} has no component for "
                f"features.{setting}. Set features.spacy_model to one that has."
            )
    return nlp
