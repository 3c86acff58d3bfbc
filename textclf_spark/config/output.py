"""The [output] section."""

from typing import Annotated

from pydantic import ValidationInfo, field_validator

from textclf_spark.config.base import Section, one_of
from textclf_spark.errors import listed

_TEXT_CODECS = "none", "gzip", "zstd", "bz2", "xz"
_CODECS = {
    "parquet": ("none", "gzip", "zstd", "snappy"),
    "jsonl": _TEXT_CODECS,
    "csv": _TEXT_CODECS,
    "xlsx": ("none",),
}


class Output(Section):
    format: Annotated[str, one_of(_CODECS)] = "parquet"
    """How `predict` writes its rows: `parquet`, `jsonl`, or as a spreadsheet, `csv` or `xlsx`."""
    compression: Annotated[str, one_of([*_TEXT_CODECS, "snappy"])] | None = None
    """`none`, `gzip` or `zstd`; Parquet's default, `snappy`; or for text, `bz2` or `xz`."""

    @field_validator("compression")
    @classmethod
    def _fits_format(cls, codec: str | None, info: ValidationInfo) -> str | None:
        name = info.data.get("format")
        if name and codec and codec not in _CODECS[name]:
            raise ValueError(f"is not for {name}, which takes {listed(_CODECS[name])}")
        return codec
