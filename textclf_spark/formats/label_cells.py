"""Find the labels in one cell: a label, joined labels, a list, a multi-hot vector or an object."""

import ast
import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from textclf_spark.core.values import canonical_text, clean_label, to_text
from textclf_spark.errors import InputError, listed
from textclf_spark.formats.options import Options

Cell = str | list[str] | dict[str, Any] | None
FLAGS = {"0": False, "1": True, "false": False, "true": True, "no": False, "yes": True}
_BITS = {"0", "1", "false", "true"}
_SEPARATOR = re.compile(r"[,;|]")
_ITEM = (
    r"""u?'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[-+]?\d[\d.e+-]*(?![\d.e+-])|true|false|null|none"""
)
# NumPy, and so pandas, writes no commas between the items. Python would join 'a' 'b' into 'ab'.
_ITEMS = rf"\s*(?:(?:{_ITEM})(?:\s*,\s*|\s+|(?=[\])}}])))*"
_LIST = re.compile(rf"\[{_ITEMS}\]|(?=.\s*['\"])[({{]{_ITEMS}[)}}]", re.IGNORECASE | re.DOTALL)
_NUMPY_SCALAR = re.compile(rf"np\.\w+\(({_ITEM})\)", re.IGNORECASE)  # as NumPy 2 prints one
_NUMBER = re.compile(r"-?\d+(\.\d+)?(e-?\d+)?")
_NUMBERS_OR_VECTORS = (
    "Set input.multi_hot = true if each position is a class, or false if the values are classes"
)


def as_flag(value: object) -> bool | None:
    """Return the meaning of 0/1, true/false or yes/no, or None for anything else."""
    return FLAGS.get(canonical_text(to_text(value) or "").removesuffix("."))


def parse_cell(value: Any, options: Options) -> Cell:
    """Return a cell as one label, a list or an object, splitting text as the settings say."""
    if isinstance(value, dict) or value is None:
        return value
    separator = options.label_separator
    if not isinstance(value, list):
        if (text := clean_label(to_text(value) or "")) is None:
            return None
        takes_lists = options.multilabel or (options.single_label and not options.exact_labels)
        if (value := _parse_literal(text) if takes_lists else None) is None:
            if not separator:
                return text
            value = [re.sub(r"\A\[([^\[\]]*)\]\Z", r"\1", text)]  # Spark casts a list to "[a, b]".
        if isinstance(value, dict):
            return value
    texts = [to_text(item) or "" for item in value]
    if separator:
        texts = [part for text in texts for part in text.split(separator) if part.strip()]
    return [clean_label(text) or "" for text in texts]  # A blank holds its place in a vector.


def _parse_literal(text: str) -> Any:
    """Return the list or object that `text` spells in JSON or Python, or None."""
    text = _NUMPY_SCALAR.sub(r"\1", text)
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        if _LIST.fullmatch(text):
            return [_parse_item(item) for item in re.findall(_ITEM, text, re.I | re.DOTALL)]
        if text.startswith("{") and isinstance(value := _parse_item(text), dict):
            return {str(key): flag for key, flag in value.items()}
    return None


def _parse_item(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text if text.isdigit() else ast.literal_eval(text)


def labels_in(cell: Cell, options: Options, class_names: Sequence[str]) -> str | list[str] | None:
    """Return a cell's label, or list of labels if the task is multi-label, or None if it has none.

    `class_names` are those of a Hugging Face ClassLabel column. Raise ValueError with the remedy.
    """
    if cell is None or (class_names and cell in ("-1", ["-1"])):
        return None
    names = class_names if options.label_names is True else options.label_names or ()
    labels: list[str] | None
    if isinstance(cell, dict):
        labels = _true_keys(cell)
    elif isinstance(cell, str):
        _check_is_one_label(cell, options)
        labels = [cell]
    elif not (options.multilabel or options.single_label):
        raise ValueError(
            "a list of labels, where the input's first records have one label each. "
            "Set input.multilabel = true"
        )
    elif options.multi_hot:
        labels = None if _is_unlabelled_vector(cell) else _true_positions(cell, names)
    elif options.multi_hot is None and _can_only_be_vector(cell):
        raise ValueError(f"{_shown(cell)}, which looks like a vector. {_NUMBERS_OR_VECTORS}")
    else:
        labels = [label for label in cell if label and not (class_names and label == "-1")]
    if labels is None:
        return None
    if names:
        labels = [_name_of(label, names, options) for label in labels]
    labels = list(dict.fromkeys(labels))
    return labels if options.multilabel else _only_label(labels, options)


def _shown(cell: Iterable[str]) -> str:
    return f"[{listed(cell, 8)}]"


def _check_is_one_label(label: str, options: Options) -> None:
    if not options.multilabel or options.exact_labels:
        return
    if (separator := _SEPARATOR.search(label)) or label.startswith("["):
        raise ValueError(
            f"{listed([label])}, which could be one label or several. If several, set "
            f"input.label_separator = {listed([separator[0] if separator else ','])}. "
            "If it is one, set input.exact_labels = true"
        )


def _only_label(labels: list[str], options: Options) -> str | None:
    if len(labels) > 1:
        raise ValueError(f"several labels, {listed(labels, 8)}. Set input.multilabel = true")
    if not labels and not options.single_label:
        raise ValueError(
            "no class, where the input's first records have one each. Set input.multilabel = "
            "true to learn from such rows, or false to skip them"
        )
    return labels[0] if labels else None


def _true_keys(cell: dict[str, Any]) -> list[str] | None:
    """Return the keys whose values are true, or None if no key has a value."""
    values = {key: text for key, value in cell.items() if (text := (to_text(value) or "").strip())}
    # Jigsaw's test labels mark a row that was not annotated with -1 throughout.
    if all(canonical_text(value) == "-1" for value in values.values()):
        return None
    for key, value in values.items():
        if as_flag(value) is None:
            raise ValueError(
                f"{listed([value])} under {listed([key])}, where a class needs 0/1 or true/false. "
                "If that is the label itself, give its column or path alone as input.label"
            )
    return list(filter(None, (clean_label(key) for key in values if as_flag(values[key]))))


def _true_positions(vector: list[str], names: Sequence[str]) -> list[str]:
    flags = [as_flag(value or "0") for value in vector]
    if None in flags:
        raise ValueError(
            f"{_shown(vector)}, which is not a vector of 0 and 1. If the values are classes, "
            "set input.multi_hot = false"
        )
    if names and vector and len(vector) != len(names):
        raise ValueError(
            f"a vector of {len(vector)} values, but input.label_names has {len(names)} names. "
            "Give a name for each position"
        )
    return [str(position) for position, flag in enumerate(flags) if flag]


def _name_of(label: str, names: Sequence[str], options: Options) -> str:
    """Return a class number's name. A name, or a number that input.label_map covers, is kept."""
    number = canonical_text(label)
    if label in dict(options.label_map) and label not in names:  # Names can be numbers too.
        return label
    if number.isdecimal() and int(number) < len(names):
        return names[int(number)]
    if label in names:
        return label
    advice = "Name it in input.label_map, where an empty name drops it"
    if number == str(len(names)):  # Naming only this one would leave the other names shifted.
        advice = (
            "If your classes are numbered from 1, name them all in input.label_map instead. "
            "Otherwise add the missing name"
        )
    raise ValueError(
        f"the label {listed([label])}, but input.label_names names the classes 0 to "
        f"{len(names) - 1}. {advice}"
    )


def _is_bits(cell: list[str]) -> bool:
    return all(canonical_text(value) in _BITS for value in cell if value)


def _can_only_be_vector(cell: list[str]) -> bool:
    """A list of classes has no reason to repeat one."""
    return sum(map(bool, cell)) > 2 and _is_bits(cell)


def _is_unlabelled_vector(cell: list[str]) -> bool:
    return len(cell) > 1 and all(canonical_text(value) == "-1" for value in cell)


def settle_label_form(options: Options, sample: Iterable[Any], source: object) -> Options:
    """Decide, from the first label cells, whether the task is multi-label and lists are vectors.

    It is decided once, on the driver, so that every task reads a cell in the same way.
    """
    cells = [parse_cell(value, options) for value in sample]
    lists = [cell for cell in cells if isinstance(cell, list)]
    objects = [
        cell
        for cell in cells
        if isinstance(cell, dict) and set(map(as_flag, cell.values())) - {None}
    ]
    has_exclusive_classes = all(list(map(as_flag, o.values())).count(True) == 1 for o in objects)
    if not options.single_label and (lists or not has_exclusive_classes):
        options = replace(options, multilabel=True)
    filled = [cell for cell in lists if any(cell) and not _is_unlabelled_vector(cell)]
    if options.multi_hot is None and filled:
        options = replace(options, multi_hot=_are_vectors(filled, options, source))
    if options.multi_hot and any(len(cell) != len(options.class_names) for cell in filled):
        options = replace(options, class_names=())  # They name the values, not the positions.
    return options


def _are_vectors(filled: list[list[str]], options: Options, source: object) -> bool:
    """Tell multi-hot vectors from lists of class numbers, or refuse to guess."""
    lengths = set(map(len, filled))
    if not all(map(_is_bits, filled)):
        # A list of classes has no reason to repeat one, nor to have one length throughout.
        repeats = [cell for cell in filled if len(set(cell)) < len(cell)]
        are_numbers = all(_NUMBER.fullmatch(value) for cell in filled for value in cell)
        if are_numbers and len(lengths) == 1 and 2 * len(repeats) > len(filled) > 1:
            example = next(cell for cell in repeats + filled if not _is_bits(cell))
            raise InputError(
                f"{source} has labels such as {_shown(example)}, which look like a score or a "
                "count for each class. Only vectors of 0 and 1 are read by position, so convert "
                "them. If the values are classes, set input.multi_hot = false."
            )
        return False
    flags = [[as_flag(value) for value in cell if value] for cell in filled]
    repeats = [cell for cell, row in zip(filled, flags, strict=True) if len(set(row)) < len(row)]
    if not repeats and (1 in lengths or options.class_names):
        return False
    are_booleans = filled[0][0].isalpha()
    if len(lengths) == 1 and (repeats or are_booleans or options.single_label):
        return True
    raise InputError(
        f"{source} has labels such as {_shown((repeats or filled)[0])}, which could be multi-hot "
        f"vectors or lists of class numbers. {_NUMBERS_OR_VECTORS}."
    )
