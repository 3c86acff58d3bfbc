import bz2
import gzip
import io
import lzma
import zipfile

import pyarrow as pa
import pytest
from pydantic import ValidationError

from textclf_spark.config.input import Input
from textclf_spark.errors import InputError

CSV = "label,text\npos,café\n"


def zipped(content):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as writer:
        writer.writestr("a.csv", content)
    return archive.getvalue()


PACKERS = {
    "GZ": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": lambda content: pa.compress(content, "zstd", asbytes=True),
    "zip": zipped,
}


@pytest.mark.parametrize("ending", PACKERS)
def test_compressed_files_are_read_and_truncated_ones_refused(read, write, ending):
    packed = PACKERS[ending](CSV.encode())
    assert read(write(f"a.csv.{ending}", packed)) == [("pos", "café")]
    with pytest.raises(InputError, match=f"Cannot read .*b.csv.{ending}"):
        read(write(f"b.csv.{ending}", packed[:-6]))


@pytest.mark.parametrize("name", ["a.parquet", "a.orc", "a.xlsx", "a.csv.gz"])
def test_a_file_that_is_not_what_its_name_says_is_refused(read, write, name):
    with pytest.raises(InputError, match=name):
        read(write(name, CSV))


@pytest.mark.parametrize(
    ("spelling", "codec"),
    [
        ("UTF8", "utf-8"),
        ("utf-8-sig", "utf-8-sig"),
        ("UTF-8 with BOM", "utf-8-sig"),
        ("Windows-1252", "cp1252"),
        ("win1252", "cp1252"),
        ("ISO-8859-1", "latin-1"),
        ("Latin1", "latin-1"),
        ("UTF-16", "utf-16"),
        ("utf16le", "utf-16"),
        ("UTF-16BE", "utf-16-be"),
    ],
)
def test_encodings_go_by_their_usual_names(read, write, spelling, codec):
    assert read(write("a.csv", CSV.encode(codec)), encoding=spelling) == [("pos", "café")]


@pytest.mark.parametrize(
    "settings", [{"encoding": "utf-9"}, {"encoding": "hex"}, {"separator": ";;"}]
)
def test_unusable_settings_are_refused(settings):
    with pytest.raises(ValidationError, match=next(iter(settings))):
        Input(**settings)


def test_bytes_that_do_not_decode_name_their_line_even_when_skipping(read, write):
    path = write("a.csv", b"label,text\n" + b"a,plain\n" * 5000 + b"a,caf\xe9\n")
    with pytest.raises(InputError, match=r"a.csv, line 5002, is not utf-8.*input\.encoding"):
        read(path, on_error="skip")


@pytest.mark.parametrize("codec", ["utf-16", "utf-16-le", "utf-16-be"])
def test_utf16_is_never_read_as_utf8(read, write, codec):
    with pytest.raises(InputError, match=r"input\.encoding"):
        read(write("pos.txt", "plain words\n".encode(codec)), format="lines")
