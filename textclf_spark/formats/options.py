"""The input settings as plain data that tasks can load, and the matching of column names."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from textclf_spark.core.values import fold_text
from textclf_spark.errors import InputError, listed
from textclf_spark.features import mail

if TYPE_CHECKING:
    from textclf_spark.config.input import Input, Limits


@dataclass(frozen=True)
class Column:
    """A column that the job reads."""

    role: str  # its name in the clean table: label, text_0, keep_1, ...
    name: str  # what the user calls it
    required: bool = True
    email_column: str | None = (
        None  # for a field of an e-mail, the column that holds the raw message
    )

    @property
    def source_name(self) -> str:
        return self.email_column or self.name

    @property
    def setting(self) -> str:
        return f"input.{self.role.partition('_')[0]}"

    @property
    def requested_by(self) -> str:
        """The setting or feature that needs this column, for error messages."""
        if self.email_column:
            return "input.email"
        return "a feature of the model" if self.setting == "input.other" else self.setting

    def matches(self, names: Sequence[str]) -> list[int]:
        """Return this column's indices in `names`. Exact matches win over normalised ones."""
        if exact := [i for i, name in enumerate(names) if name == self.source_name]:
            return exact
        normalised = normalise_name(self.source_name)
        return [i for i, name in enumerate(names) if normalise_name(name) == normalised]


def normalise_name(name: str) -> str:
    """Return a column name without its case, stray spaces and stray dots."""
    return fold_text(name.replace("\ufeff", "")).strip(" .")


def _check_label_is_not_text(columns: list[Column], names: Sequence[str], where: object) -> None:
    labels = [column.matches(names) for column in columns if column.role == "label"]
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
    sheet: str | None
    multilabel: bool
    label_map: tuple[tuple[str, str], ...]
    exact_labels: bool
    skip_malformed: bool
    max_document_bytes: int
    email: str | None
    headers: tuple[str, ...]
    peeking: bool = False  # True on the driver, which must not scan a whole file

    @classmethod
    def from_settings(
        cls, settings: Input, limits: Limits, *, labelled: bool, others: Sequence[str] = ()
    ) -> Options:
        columns = [Column("id", settings.id or "id", required=settings.id is not None)]
        for role in ("label", "fold", "group", "split", "time") if labelled else ():
            if (name := getattr(settings, role)) is not None:
                columns.append(Column(role, name))
        columns += [Column(f"keep_{i}", name) for i, name in enumerate(settings.keep)]
        columns += [Column(f"text_{i}", name) for i, name in enumerate(settings.text_columns)]
        columns += [Column(f"other_{i}", name) for i, name in enumerate(others)]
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
            multilabel=labelled and settings.multilabel,
            label_map=tuple(settings.label_map.items()),
            exact_labels=settings.exact_labels,
            skip_malformed=settings.on_error == "skip",
            max_document_bytes=int(limits.document_mb * 1e6),
        )

    @property
    def roles(self) -> list[str]:
        return [column.role for column in self.columns]

    def columns_for(self, setting: str) -> list[Column]:
        """Return the columns that one setting names: "text", "keep", "label", ..."""
        return [column for column in self.columns if column.setting == f"input.{setting}"]

    def missing_columns(self, names: Sequence[str]) -> list[Column]:
        return [column for column in self.columns if column.required and not column.matches(names)]

    def require(self, names: Sequence[str], where: object, hint: str = "") -> None:
        """Refuse `names` if a required column is missing. `where` names the source."""
        if missing := self.missing_columns(names):
            described = [f"{listed([c.source_name])} ({c.requested_by})" for c in missing]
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
