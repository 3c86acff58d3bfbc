"""The [input] and [limits] sections."""

import codecs
import io
import re
from typing import Annotated

from pydantic import AfterValidator, Field, PositiveFloat, PositiveInt

from textclf_spark.config.base import Axis, OneOrMany, Section, one_of
from textclf_spark.core.values import clean_label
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


class Input(Section):
    text: Axis[str] = ("text",)
    """The column of text, or a list of columns that are analysed side by side."""
    label: str = "label"
    """The column of labels. A column of lists makes the task multi-label."""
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
    """Columns to pass through to `predictions`."""
    format: Annotated[str, one_of([*FORMATS, "table"])] | None = None
    """The files' format, or `table`. Default: from each file's extension."""
    encoding: Annotated[str, AfterValidator(_parse_encoding)] = "utf-8"
    """The encoding of text files and of binary columns."""
    separator: Annotated[str, AfterValidator(_parse_separator)] | None = None
    """The character between CSV fields. Default: the comma, tab, semicolon or bar that fits."""
    header: bool = True
    """Whether a CSV file or a sheet names its columns. If not, they are `1`, `2`, ..."""
    quotes: bool | None = None
    """Whether `"` quotes CSV fields. Default: yes, except in a TSV file that uses it as text."""
    sheet: str | None = None
    """The sheet of a workbook. Default: the only one that has the columns."""
    email: str | None = None
    """A column of raw e-mails, parsed into subject, body, sender, sender_domain and date."""
    email_headers: OneOrMany[str] = ()
    """More e-mail headers to take as columns. They often leak the label."""
    multilabel: bool = False
    """Take labels as lists even if the first records have one label each."""
    label_map: Annotated[dict[str, str], AfterValidator(_clean_label_map)] = Field(default={})
    """New names for labels, as `{ old = "new" }`. An empty name drops the label."""
    exact_labels: bool = False
    """Accept labels such as `Spam` and `spam`, or `1` and `1.0`, as different classes."""
    on_error: Annotated[str, one_of(["stop", "skip"])] = "stop"
    """What to do at a malformed record: `stop` the run, or `skip` it and count it."""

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
        roles = self.label, self.id, self.fold, self.group, self.split, self.time, *self.keep
        used = {mail.key(name) for name in roles if name}
        headers = [name for name in self.email_headers if mail.key(name) not in used]
        return "subject", "body", *headers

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
