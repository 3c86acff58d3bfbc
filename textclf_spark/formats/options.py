"""What executors need of the settings, as plain data, and how columns are matched to it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import TYPE_CHECKING

from textclf_spark.core.values import folded
from textclf_spark.errors import InputError, listed
from textclf_spark.features import mail

if TYPE_CHECKING:
    from textclf_spark.config.input import Input, Limits


@dataclass(frozen=True)
class Column:
    role: str  # its name in the clean table: label, text_0, keep_1, ...
    name: str  # what the user calls it
    required: bool = True
    message: str | None = None  # for a field of an e-mail, the column that holds the raw message

    @property
    def stored(self) -> str:
        return self.message or self.name

    @property
    def setting(self) -> str:
        return f"input.{self.role.partition('_')[0]}"

    @property
    def purpose(self) -> str:
        """Who asks for it, for messages."""
        if self.message:
            return "input.email"
        return "a feature of the model" if self.setting == "input.other" else self.setting

    def matches(self, names: Sequence[str]) -> list[int]:
        """Where this column is among `names`. An exact name beats a loose one."""
        exact = [i for i, name in enumerate(names) if name == self.stored]
        return exact or [i for i, name in enumerate(names) if loose(name) == loose(self.stored)]


def loose(name: str) -> str:
    """A column's name without its case, stray spaces and stray dots."""
    return folded(name.replace("\ufeff", "")).strip(" .")


@dataclass(frozen=True)
class Options:
    columns: tuple[Column, ...]
    encoding: str
    separator: str | None
    header: bool
    quotes: bool | None
    sheet: str | None
    multilabel: bool
    exact_labels: bool
    skip_malformed: bool
    document_bytes: int
    email: str | None
    headers: tuple[str, ...]
    peeking: bool = False  # on the driver, which must not scan a whole file

    @classmethod
    def of(
        cls, settings: Input, limits: Limits, *, labelled: bool, others: Sequence[str] = ()
    ) -> Options:
        columns = [Column("id", settings.id or "id", required=settings.id is not None)]
        for role in ("label", "fold", "group", "split", "time") if labelled else ():
            if (name := getattr(settings, role)) is not None:
                columns.append(Column(role, name))
        columns += [Column(f"keep_{i}", name) for i, name in enumerate(settings.keep)]
        columns += [Column(f"text_{i}", name) for i, name in enumerate(settings.text_columns)]
        columns += [Column(f"other_{i}", name) for i, name in enumerate(others)]
        if labelled and settings.label in settings.text_columns:
            raise InputError(
                f"input.label and input.text both name {listed([settings.label])}. "
                "The labels need a column of their own."
            )
        fields = {*mail.FIELDS, *map(mail.key, settings.email_headers)}
        return cls(
            columns=tuple(
                replace(c, message=settings.messages) if mail.key(c.name) in fields else c
                for c in columns
            ),
            email=settings.messages,
            headers=settings.email_headers,
            encoding=settings.encoding,
            separator=settings.separator,
            header=settings.header,
            quotes=settings.quotes,
            sheet=settings.sheet,
            multilabel=labelled and settings.multilabel,
            exact_labels=settings.exact_labels,
            skip_malformed=settings.on_error == "skip",
            document_bytes=int(limits.document_mb * 1e6),
        )

    @property
    def roles(self) -> list[str]:
        return [column.role for column in self.columns]

    def named(self, kind: str) -> list[Column]:
        """The columns of one setting: "text", "keep", "label", ..."""
        return [column for column in self.columns if column.setting == f"input.{kind}"]

    def missing(self, names: Sequence[str]) -> list[Column]:
        return [column for column in self.columns if column.required and not column.matches(names)]

    def require(self, names: Sequence[str], where: object, hint: str = "") -> None:
        if missing := self.missing(names):
            wanted = " or ".join({f"{listed([c.stored])} ({c.purpose})": 0 for c in missing})
            if self.email and any(not column.message for column in missing):
                hint += (
                    f" A message gives {listed(mail.FIELDS)}, and what input.email_headers names."
                )
            raise InputError(
                f"{where} has no column {wanted}. "
                f"Its columns are: {listed(filter(None, names), most=60) or 'none'}.{hint}"
            )

    def positions(self, names: Sequence[str], where: object) -> list[int | None]:
        """Where each of `columns` is among `names`, or None."""
        found = [column.matches(names) for column in self.columns]
        for column, places in zip(self.columns, found, strict=True):
            if len(places) > 1 and column.required:
                raise InputError(
                    f"{where} has {len(places)} columns that {column.purpose} could mean: "
                    f"{listed(names[i] for i in places)}. Rename all but one."
                )
        at = dict(zip(self.columns, found, strict=True))
        for label, text in product(self.named("label"), self.named("text")):
            if at[label] and at[label] == at[text] and not (label.message or text.message):
                raise InputError(
                    f"input.label and input.text both name {listed([names[at[label][0]]])} in "
                    f"{where}. The labels need a column of their own."
                )
        return [places[0] if len(places) == 1 else None for places in found]

    def too_large(self, where: object) -> InputError:
        return InputError(
            f"{where} is over the limit of {self.document_bytes / 1e6:g} MB for one document. "
            "Raise limits.document_mb, or cut the document."
        )
