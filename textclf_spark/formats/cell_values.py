"""Single values: labels, splits and times, as users write them."""

from collections.abc import Collection

from textclf_spark.core.values import Moment, canonical, moment, tidy
from textclf_spark.errors import InputError, listed

SPLITS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["validation", "validate", "valid", "val", "dev", "development"], "validation"),
    **dict.fromkeys(["test", "testing"], "test"),
}


def split(text: str) -> str | None:
    if (name := tidy(text)) is None:
        return None
    if name.lower() not in SPLITS:
        raise ValueError('Mark each row "train", "validation" or "test"')
    return SPLITS[name.lower()]


def seconds(text: str) -> float | None:
    """Seconds since 1970, in UTC unless the text gives an offset. A number stays as it is."""
    found = moment(text)
    return found.when.timestamp() if isinstance(found, Moment) else found


def check_labels(labels: Collection[str]) -> None:
    """Refuse labels that are probably one class spelled in two ways."""
    seen: dict[str, str] = {}
    for label in sorted(labels):
        key = canonical(label.rstrip(". ") or label)
        if (other := seen.setdefault(key, label)) != label:
            raise InputError(
                f"The labels {listed([other])} and {listed([label])} differ only in case, width, "
                "spacing, a full stop or a decimal zero. Spell each class in one way, or set "
                "input.exact_labels = true if they are different classes."
            )
