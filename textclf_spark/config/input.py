"""The [input] and [limits] sections."""

import codecs
import io
import re
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, PositiveFloat, PositiveInt

from textclf_spark.config.base import Axis, OneOrMany, Section, either, one_of
from textclf_spark.core.values import clean_label, to_text
from textclf_spark.errors import InputError
from textclf_spark.features import mail
from textclf_spark.features.analyser import Analyser
from textclf_spark.formats.registry import FORMATS

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "space": " "}


def _parse_encoding(name: str) -> str:
    """Return Python's name for an encoding, also accepting editors' and Java's spellings."""
    spelling = re.sub(r"^(windows|win|cp)[-_ ]?(?=\d+$)", "cp", name.strip().lower())
    spelling = re.sub(r"[-_ ]*(with )?(bom|sig)$", "", spelling)
    spelling = re.sub(r"^utf[-_ ]?(16|32)[-_ ]?([lb]e)$", r"utf-\1-\2", spelling)
    try:
        io.TextIOWrapper(io.BytesIO(), spelling)  # refuses codecs that are not for text
    except (LookupError, ValueError):
        raise ValueError(
            'is not a known encoding. Usual ones are "utf-8", "cp1252", "latin-1" and "utf-16"'
        ) from None
    return codecs.lookup(spelling).name


def _parse_separator(text: str) -> str:
    separator = _SEPARATOR_NAMES.get(text.lower(), text)
    if len(separator) != 1 or separator in '"\r\n\0':
        raise ValueError('must be one character, such as "," or ";", or the word "tab"')
    return separator


def _clean_label_map(names: dict[str, str]) -> dict[str, str]:
    """Trim and normalise the names, as the labels that they must match are."""
    return {clean_label(old) or "": clean_label(new) or "" for old, new in names.items()}


def _parse_label_separator(text: str) -> str:
    return _SEPARATOR_NAMES.get(text.lower(), text)


def _parse_character(text: str) -> str:
    character = "\\" if text in ("backslash", "\\\\") else text  # Shells make the count unclear.
    if len(character) != 1 or character.isspace() or character.isalnum() or character in ",;\0":
        raise ValueError("must be one character, such as a quote or a backslash")
    return character


def _check_names(names: Any) -> Any:
    """Refuse a list of classes that is empty, or has a blank or repeated name."""
    if not isinstance(names, tuple):
        return names
    if not names or not all(map(clean_label, names)) or len(set(names)) < len(names):
        raise ValueError("must have at least one name, and no blank or repeated one")
    return names


def _clean_names(names: Any) -> Any:
    return tuple(map(clean_label, names)) if isinstance(names, tuple) else names


def _flatten_conditions(conditions: Any, *, prefix: str = "") -> Any:
    """Give each path a list of texts. TOML reads the key `meta.lang` as a table in a table."""
    if not isinstance(conditions, Mapping):
        return conditions
    flat: dict[str, list[str]] = {}
    for name, value in conditions.items():
        if isinstance(value, Mapping):
            flat |= _flatten_conditions(value, prefix=f"{prefix}{name}.")
        else:
            values = value if isinstance(value, list | tuple | set) else [value]
            flat[f"{prefix}{name}"] = [to_text(each) or "" for each in values]
    return flat


_Character = Annotated[str, AfterValidator(_parse_character)]
_LabelColumns = Annotated[
    str | tuple[str, ...], either("a column, or a list of columns"), AfterValidator(_check_names)
]
_LabelNames = Annotated[
    bool | tuple[str, ...],
    either("true, or a list of names in brackets"),
    AfterValidator(_check_names),
    AfterValidator(_clean_names),
]
_Conditions = Annotated[dict[str, tuple[str, ...]], BeforeValidator(_flatten_conditions)]


class Input(Section):
    text: Axis[str] = ("text",)
    """The column of text, or a list of columns that are analysed side by side."""
    label: _LabelColumns = "label"
    """The column of labels, or a list of 0/1 columns, one for each class."""
    labelled: bool = True
    """If false, no labels are read, and `audit` gives frequencies, lengths and boilerplate."""
    id: str | None = None
    """The column that names each document. Default: `id` if there is one, else a text hash."""
    fold: str | None = None
    """A column that assigns each row to a fold."""
    group: str | None = None
    """A column whose equal values share a fold, where folds are drawn at random."""
    split: str | None = None
    """A column that marks each row `train`, `validation` or `test`."""
    time: str | None = None
    """A column of dates, times or numbers. Folds then train on the past and test on later rows."""
    keep: OneOrMany[str] = ()
    """Columns to pass through to `predictions`, or `*` for all. A file may lack some."""
    where: _Conditions = Field(default={})
    """Keep only the rows with these values, as `{ answer = "accept" }`. A list allows several."""
    format: Annotated[str, one_of([*FORMATS, "table"])] | None = None
    """The files' format, or `table`. Default: from each file's extension."""
    encoding: Annotated[str, AfterValidator(_parse_encoding)] = "utf-8"
    """The encoding of text files and of binary columns."""
    separator: Annotated[str, AfterValidator(_parse_separator)] | None = None
    """The character between CSV fields. Default: the comma, tab, semicolon or bar that fits."""
    header: bool = True
    """Whether a CSV file or a sheet names its columns. If not, they are `1`, `2`, ..."""
    quotes: bool | None = None
    """Whether CSV fields can be quoted. Default: yes, unless a TSV file uses quotes as text."""
    quote: _Character = '"'
    """The character that quotes CSV fields."""
    escape: _Character | None = None
    """The character before a quote inside a quoted CSV field. Default: the quote is doubled."""
    unescape: bool = False
    """Turn each `\\n` that is written out in a text into a line break."""
    records: str | None = None
    """The path to the list of records, if a JSON file is one object."""
    sheet: str | None = None
    """The sheet of a workbook. Default: the only one that has the columns."""
    email: str | None = None
    """A column of raw e-mails, parsed into subject, body, sender, sender_domain and date."""
    email_headers: OneOrMany[str] = ()
    """More e-mail headers to take as columns. They often leak the label."""
    multilabel: bool = False
    """Whether a row can have several labels. Unless it is set, the first records decide."""
    multi_hot: bool | None = None
    """Whether lists of 0 and 1 are read by position. Default: as the first records show."""
    label_separator: Annotated[str, AfterValidator(_parse_label_separator)] | None = None
    """The text between several labels in one cell, such as `,` or `#`."""
    label_from: Annotated[str, one_of(["folder", "file"])] | None = None
    """Label each row by the name of its `folder` or its `file`, and not by a column."""
    label_names: _LabelNames = False
    """The names of the classes 0, 1, ..., or `true` for those in a Hugging Face Parquet file."""
    label_map: Annotated[dict[str, str], AfterValidator(_clean_label_map)] = Field(default={})
    """New names for labels, as `{ old = "new" }`. An empty name drops the label."""
    exact_labels: bool = False
    """Accept labels such as `Spam` and `spam`, or `1` and `1.0`, as different classes."""
    on_error: Annotated[str, one_of(["stop", "skip"])] = "stop"
    """What to do at a malformed record: `stop` the run, or `skip` it and count it."""

    @property
    def label_columns(self) -> tuple[str, ...]:
        """The columns that hold the labels."""
        if self.label_from:
            return ()
        return (self.label,) if isinstance(self.label, str) else self.label

    @property
    def asks_for_multilabel(self) -> bool:
        """Whether the settings alone make the task multi-label."""
        if "multilabel" in self.model_fields_set:
            return self.multilabel
        has_class_columns = not (self.label_from or isinstance(self.label, str))
        return bool(self.label_separator or self.multi_hot or has_class_columns)

    @property
    def asks_for_single_label(self) -> bool:
        """Whether `multilabel = false` was given, and is not merely the default."""
        return "multilabel" in self.model_fields_set and not self.multilabel

    @property
    def email_column(self) -> str | None:
        """The column of raw e-mails, if any. For e-mail files it is called `text`."""
        return self.email or ("text" if self.format == "email" else None)

    @property
    def reads_whole_messages(self) -> bool:
        """Whether the input is e-mail, and `input.text` does not name any of its fields."""
        return self.email_column is not None and self.text in (("text",), (self.email_column,))

    @property
    def text_columns(self) -> tuple[str, ...]:
        """The columns to analyse. For whole e-mails: subject, body and the unused headers."""
        if not self.reads_whole_messages:
            return self.text
        roles = self.id, self.fold, self.group, self.split, self.time, *self.keep
        used = {mail.key(name) for name in (*self.label_columns, *roles) if name}
        headers = [name for name in self.email_headers if mail.key(name) not in used]
        return "subject", "body", *headers

    def require_labels(self, command: str) -> None:
        if not self.labelled:
            raise InputError(
                f"{command} learns from labels, but input.labelled is false. Leave that setting "
                "out, or use audit."
            )

    def for_model(self, analyser: Analyser) -> "Input":
        """Return these settings, defaulting to the columns that the model was trained on."""
        text, headers = tuple(analyser.text_columns), tuple(analyser.headers)
        trained = {"text": text, "email": analyser.email, "email_headers": headers}
        explicit = self.model_fields_set - ({"text"} if self.reads_whole_messages else set())
        return self.model_copy(update={name: trained[name] for name in trained.keys() - explicit})


class Limits(Section):
    document_mb: PositiveFloat = 16
    """The largest document, in MB of UTF-8."""
    classes: PositiveInt = 10_000
    """The maximum number of classes."""
    slices: PositiveInt = 1_000
    """The maximum number of values in a column of `evaluate.slices`."""
    candidates: PositiveInt = 1_000
    """The maximum number of candidates in the grid."""
    max_n: PositiveInt = 8
    """The largest `features.max_n`."""
    vocabulary_mb: PositiveFloat = 512
    """The driver's budget, in MB, for the selected terms and their counts, or their weights."""
    matrix_mb: PositiveFloat = 500
    """The largest training matrix for one task, in MB. Larger ones are distributed or refused."""
    kernel_documents: PositiveInt = 12_000
    """The maximum number of training documents for `rbf_svm`, which takes 8 bytes per pair."""
    iterations: PositiveInt = 1_000
    """The maximum number of iterations of a solver."""
