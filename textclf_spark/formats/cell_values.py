"""Parse and check single cell values: split names, times and labels."""

from collections.abc import Collection

from textclf_spark.core.values import ParsedTime, canonical_text, clean_label, parse_timestamp
from textclf_spark.errors import InputError, listed

SPLITS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["validation", "validate", "valid", "val", "dev", "development"], "validation"),
    **dict.fromkeys(["test", "testing"], "test"),
}


def parse_split(text: str) -> str | None:
    """Return "train", "validation" or "test" for any usual spelling, or None for a blank."""
    if (name := clean_label(text)) is None:
        return None
    if name.lower() not in SPLITS:
        raise ValueError('Mark each row "train", "validation" or "test"')
    return SPLITS[name.lower()]


def parse_time(text: str) -> float | None:
    """Return seconds since 1970, in UTC unless the text has an offset. Numbers are unchanged."""
    parsed = parse_timestamp(text)
    return parsed.when.timestamp() if isinstance(parsed, ParsedTime) else parsed


def check_labels(labels: Collection[str]) -> None:
    """Refuse labels that are probably one class spelled in two ways."""
    seen: dict[str, str] = {}
    for label in sorted(labels):
        key = canonical_text(label.rstrip("., ") or label)
        if (other := seen.setdefault(key, label)) != label:
            raise InputError(
                f"The labels {listed([other])} and {listed([label])} differ only in case, width, "
                "spacing, a final full stop or comma, or a decimal zero. Spell each class in one "
                "way, as input.label_map can, or set "
                "input.exact_labels = true if they are different classes."
            )


def comparable(text: str) -> str:
    """Return a value as input.where compares it: trimmed, and with True as true and 1.0 as 1."""
    canonical = canonical_text(text)
    is_typed = canonical in ("true", "false") or canonical.lstrip("-").isdecimal()
    return canonical if is_typed else clean_label(text) or ""
