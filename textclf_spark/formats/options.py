"""The input settings as plain data that tasks can load, and the matching of column names."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from textclf_spark.errors import InputError, listed
from textclf_spark.features import mail
from textclf_spark.formats.paths import normalise_name

if TYPE_CHECKING:
    from textclf_spark.config.input import Input, Limits

PATH_LABEL = "(label from the path)"  # The column that input.label_from adds to every file.
ALL_COLUMNS = "*"  # In input.keep. The engine replaces it by the columns that the input has.


@dataclass(frozen=True)
class Column:
    """A column that the job reads."""

    role: str  # its name in the clean table: label, text_0, keep_1, ... or label_0, where_0, ...
    name: str  # what the user calls it
    required: bool = True
    email_column: str | None = (
        None  # for a field of an e-mail, the column that holds the raw message
    )
    path: str = ""  # for a DataFrame, the rest of the path inside the column that Spark selects
    may_be_absent: bool = False  # whether a file may lack it, and give nulls
    # For a column that "*" found: how many before it have its name, which is exact and no path.
    occurrence: int | None = None
    as_json: bool = False  # whether the JSON reader gives its values as JSON text

    @property
    def is_kept(self) -> bool:
        return self.role.startswith("keep_")

    @property
    def source_name(self) -> str:
        return self.email_column or self.name

    @property
    def setting(self) -> str:
        kind = self.role.partition("_")[0]
        return "evaluate.slices" if kind == "slice" else f"input.{kind}"

    @property
    def requested_by(self) -> str:
        """The setting or feature that needs this column, for error messages."""
        if self.email_column:
            return "input.email"
        return "a feature of the model" if self.setting == "input.other" else self.setting

    def path_advice(self, nested: Iterable[str]) -> str:
        """Return advice to name one of the `nested` paths, in place of this whole column."""
        inside = [path for path in nested if path != self.name]
        return f" Name a value inside it: {listed(inside, 8)}." if inside else ""

    def matches(self, names: Sequence[str]) -> list[int]:
        """Return this column's indices in `names`. Exact matches win over normalised ones."""
        exact = [i for i, name in enumerate(names) if name == self.source_name]
        if self.occurrence is not None:
            return exact[self.occurrence : self.occurrence + 1]
        if exact:
            return exact
        normalised = normalise_name(self.source_name)
        return [i for i, name in enumerate(names) if normalise_name(name) == normalised]


def _check_label_is_not_text(columns: list[Column], names: Sequence[str], where: object) -> None:
    labels = [column.matches(names) for column in columns if column.setting == "input.label"]
    for text in (column.matches(names) for column in columns if column.setting == "input.text"):
        if text and text in labels:
            raise InputError(
                f"input.label and input.text both name {listed([names[text[0]]])} in {where}. "
                "The labels need a separate column."
            )


@dataclass(frozen=True)
class Options:
    """How to read the input. Most fields are the [input] setting of the same name."""

    columns: tuple[Column, ...]
    encoding: str
    separator: str | None
    header: bool
    quotes: bool | None
    quote: str
    escape: str | None
    unescape: bool
    sheet: str | None
    records: str | None
    where: tuple[tuple[str, ...], ...]  # the values to keep, for each of the columns where_0, ...
    multilabel: bool
    single_label: bool  # True if input.multilabel was set to false
    multi_hot: bool | None
    label_separator: str | None
    label_names: tuple[str, ...] | bool
    label_map: tuple[tuple[str, str], ...]
    exact_labels: bool
    skip_malformed: bool
    max_document_bytes: int
    email: str | None
    headers: tuple[str, ...]
    keeps_json_text: bool = False  # whether kept columns stay JSON text, for an exact export
    peeking: bool = False  # True on the driver, which must not scan a whole file
    class_names: tuple[str, ...] = ()  # those in the first files' metadata
    label_advice: str = ""  # what to suggest if the label column is missing
    originals: bool = False  # whether rows bring their whole records, to be written back
    score_column: str | None = None  # a column to add to those records

    @classmethod
    def from_settings(
        cls,
        settings: Input,
        limits: Limits,
        *,
        labelled: bool,
        others: Sequence[str] = (),
        slices: Sequence[str] = (),
    ) -> Options:
        columns = [Column("id", settings.id or "id", required=settings.id is not None)]
        has_labels = labelled and settings.labelled
        if has_labels and settings.label_from:
            columns.append(Column("label", PATH_LABEL))
        elif has_labels and isinstance(settings.label, str):
            columns.append(Column("label", settings.label))
        elif has_labels:
            columns += [Column(f"label_{i}", name) for i, name in enumerate(settings.label)]
        for role in ("fold", "group", "split", "time") if labelled else ():
            if (name := getattr(settings, role)) is not None:
                columns.append(Column(role, name))
        columns += [Column(f"keep_{i}", name) for i, name in enumerate(settings.keep)]
        columns += [Column(f"text_{i}", name) for i, name in enumerate(settings.text_columns)]
        columns += [Column(f"other_{i}", name) for i, name in enumerate(others)]
        columns += [Column(f"slice_{i}", name) for i, name in enumerate(slices) if has_labels]
        columns += [Column(f"where_{i}", name) for i, name in enumerate(settings.where)]
        _check_label_is_not_text(columns, [column.name for column in columns], "the settings")
        email_fields = {*mail.FIELDS, *map(mail.key, settings.email_headers)}
        return cls(
            columns=tuple(
                replace(c, email_column=settings.email_column)
                if mail.key(c.name) in email_fields
                else c
                for c in columns
            ),
            email=settings.email_column,
            headers=settings.email_headers,
            encoding=settings.encoding,
            separator=settings.separator,
            header=settings.header,
            quotes=settings.quotes,
            sheet=settings.sheet,
            quote=settings.quote,
            escape=settings.escape,
            unescape=settings.unescape,
            records=settings.records,
            where=tuple(settings.where.values()),
            multilabel=has_labels and settings.asks_for_multilabel,
            single_label=settings.asks_for_single_label,
            multi_hot=settings.multi_hot,
            label_separator=settings.label_separator,
            label_names=settings.label_names,
            label_map=tuple(settings.label_map.items()),
            exact_labels=settings.exact_labels,
            skip_malformed=settings.on_error == "skip",
            max_document_bytes=int(limits.document_mb * 1e6),
        )

    @property
    def roles(self) -> list[str]:
        return [column.role for column in self.columns]

    @property
    def clean_columns(self) -> list[Column]:
        """The columns of a clean table: without those of input.where, and with one for labels."""
        labels = ", ".join(column.name for column in self.columns_for("label"))
        return [
            Column("label", labels) if column.role == "label_0" else column
            for column in self.columns
            if column.role == "label_0" or not column.role.startswith(("label_", "where_"))
        ]

    def columns_for(self, setting: str) -> list[Column]:
        """Return the columns that one setting names: "text", "keep", "label", ..."""
        return [column for column in self.columns if column.setting == f"input.{setting}"]

    def missing_columns(self, names: Sequence[str]) -> list[Column]:
        needed = (c for c in self.columns if c.required and not c.may_be_absent)
        return [column for column in needed if not column.matches(names)]

    def require(
        self, names: Sequence[str], where: object, hint: str = "", nested: Iterable[str] = ()
    ) -> None:
        """Refuse `names` if a required column is missing. `where` names the source.

        `nested` are the paths to the values inside its columns.
        """
        if missing := self.missing_columns(names):
            described = [f"{listed([c.source_name])} ({c.requested_by})" for c in missing]
            if [column.role for column in missing] == ["label"]:
                unlabelled = " To audit texts that have no labels, set input.labelled = false."
                hint = self.label_advice or hint or unlabelled
            if inside := [path for path in nested if path not in names]:
                hint += f" A setting can also name a path: {listed(inside, 20)}."
            if self.email and any(not column.email_column for column in missing):
                hint += (
                    f" A message gives {listed(mail.FIELDS)}, and what input.email_headers names."
                )
            raise InputError(
                f"{where} has no column {' or '.join(dict.fromkeys(described))}. "
                f"Its columns are: {listed(filter(None, names), most=60) or 'none'}.{hint}"
            )

    def positions(self, names: Sequence[str], where: object) -> list[int | None]:
        """Return each column's index in `names`, or None. Refuse an ambiguous name."""
        matches = [column.matches(names) for column in self.columns]
        for column, indices in zip(self.columns, matches, strict=True):
            if len(indices) > 1 and column.required:
                raise InputError(
                    f"{where} has {len(indices)} columns that {column.requested_by} could mean: "
                    f"{listed(names[i] for i in indices)}. Rename all but one."
                )
        # Two spellings can match one column. E-mail fields share their message's column anyway.
        _check_label_is_not_text([c for c in self.columns if not c.email_column], names, where)
        return [indices[0] if len(indices) == 1 else None for indices in matches]

    def too_large_error(self, where: object) -> InputError:
        return InputError(
            f"{where} is over the limit of {self.max_document_bytes / 1e6:g} MB for one document. "
            "Raise limits.document_mb, or cut the document."
        )
