"""The start of each document, as tables quote it for a reader who is to judge the document."""

import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.auditing.duplicates.copies import normalised_text
from textclf_spark.core.arrays import as_array
from textclf_spark.features.markup import strip_html

SHORT, LONG = 400, 1000
"""Characters: where every document's excerpt is shuffled, and where only some are quoted."""

_MAIL_HEADERS = r"\A(?:From .*\n)?(?:[\w-]+:.*\n(?:[ \t].*\n)*){4,}\r?\n"
_MIME_PARTS = r"(?im)^(?:this is a multi-?part message.*|--.*\n(?:content-.*\n(?:[ \t].*\n)*)+)"
_MAIL_CHARACTERS = 20_000


def excerpts(docs: pa.Table, texts: pa.Array, length: int, quote: bool = True) -> pa.Array:
    """Cut `texts`, the `normalised_text` of `docs`, after a whole word, and add an ellipsis.

    Raw mail is quoted from its subject and body, since its headers would fill the excerpt.
    """
    if not quote:
        return pa.nulls(len(texts), pa.string())
    raw = as_array(docs["text_0"]).cast(pa.large_string()).fill_null("")
    is_mail = pc.match_substring_regex(raw, _MAIL_HEADERS)
    if pc.any(is_mail).as_py():
        texts = pc.replace_with_mask(texts, is_mail, _subject_and_body(raw.filter(is_mail)))
    starts = pc.utf8_slice_codeunits(texts, 0, length).cast(pa.string())
    is_cut = pc.less(pc.binary_length(starts), pc.binary_length(texts))
    whole_words = pc.replace_substring_regex(starts.filter(is_cut), r"(?s)(?: \S{0,30}|.)\z", "")
    return pc.replace_with_mask(starts, is_cut, pc.binary_join_element_wise(whole_words, "…", ""))


def _subject_and_body(messages: pa.Array) -> pa.Array:
    messages = pc.utf8_slice_codeunits(messages, 0, _MAIL_CHARACTERS)
    subjects = pc.extract_regex(messages, r"(?im)^(?P<subject>subject:.*)").flatten()[0]
    bodies = pc.replace_substring_regex(messages, _MAIL_HEADERS, "", max_replacements=1)
    bodies = strip_html(pc.replace_substring_regex(bodies, _MIME_PARTS, ""))
    return normalised_text(pa.table({"text_0": subjects, "text_1": bodies}))
