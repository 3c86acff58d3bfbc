"""Extraction of the visible text from HTML."""

import html

import pyarrow as pa
import pyarrow.compute as pc

# Arrow's regular expressions take linear time, and call no Python for each tag.
_TAG_END = r"""(?:=\s*"[^"<]*"|=\s*'[^'<]*'|[^<>])*>"""
_INLINE_TAGS = "a|abbr|b|big|code|em|font|i|mark|s|small|span|strike|strong|sub|sup|tt|u|wbr"
_LINK_RULE = (rf"""<a\s[^<>]*?href\s*=\s*["']?([^\s"'<>]+)["']?{_TAG_END}""", r" \1 ")
_RULES = [
    (r"<!--.*?-->", ""),
    (r"<script\b.*?</script\s*>", " "),
    (r"<style\b.*?</style\s*>", " "),
    # Spam hides words by cutting them with tags that leave no gap: V<b>ia</b>gra.
    (rf"</?(?:{_INLINE_TAGS})(?:>|[\s/]{_TAG_END})", ""),
    # Not <name@example.org> or <http://example.org>, which plain text is full of.
    (rf"</?[a-z][a-z0-9]*(?:[:-][a-z0-9]+)*(?:>|[\s/]{_TAG_END})|<[!?][a-z\[][^<>]*>", " "),
    (r"&#0*[1-9]\d{8,};?", " "),  # Not a character, and Python refuses very long numbers
    (r"&#0+(\d)", r"&#\1"),
]


def strip_html(texts: pa.Array, keep_links: bool = False) -> pa.Array:
    """Remove tags from non-null large strings and decode entities. `keep_links` keeps the URLs."""
    for pattern, replacement in [_LINK_RULE, *_RULES] if keep_links else _RULES:
        texts = pc.replace_substring_regex(texts, f"(?is){pattern}", replacement)
    has_entity = pc.match_substring(texts, "&")
    decoded = pa.array(map(html.unescape, texts.filter(has_entity).to_pylist()), texts.type)
    return pc.replace_with_mask(texts, has_entity, decoded)
