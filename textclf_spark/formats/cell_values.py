"""Parse and check single cell values: split names, times and labels."""

import re
from collections.abc import Collection

from textclf_spark.core.values import ParsedTime, canonical_text, clean_label, parse_timestamp
from textclf_spark.errors import InputError, listed
from textclf_spark.formats.options import Options

_LOOKS_LIKE_A_LIST = re.compile(r"[,;|]|^\s*\[")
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
        key = canonical_text(label.rstrip(". ") or label)
        if (other := seen.setdefault(key, label)) != label:
            raise InputError(
                f"The labels {listed([other])} and {listed([label])} differ only in case, width, "
                "spacing, a full stop or a decimal zero. Spell each class in one way, or set "
                "input.exact_labels = true if they are different classes."
            )


def as_label_list(label: str, where: object, options: Options) -> list[str] | None:
    """Wrap one label in a list. A blank is None (missing), since [] would mean "no class"."""
    if _LOOKS_LIKE_A_LIST.search(label) and not options.exact_labels:
        raise InputError(
            f"{where} has {listed([label])}, which could be one label or several. Give several as "
            "a list, in JSON or Parquet. If it is one, set input.exact_labels = true."
        )
    return [label] if label.strip() else None


def unexpected_list_error(where: str) -> InputError:
    return InputError(
        f"{where} has a list of labels, where the input's first records have one label each. "
        "Set input.multilabel = true."
    )
