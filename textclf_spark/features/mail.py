"""Parsing of a raw e-mail into a few text fields. A malformed message never raises an error."""

import email
import email.policy
import email.utils
from collections.abc import Iterator, Sequence
from email.message import Message
from typing import Any, NamedTuple

import pyarrow as pa

from textclf_spark.features.markup import strip_html

FIELDS = "subject", "body", "sender", "sender_domain", "date"

_MAX_HEADER_LENGTH = 10_000  # Python takes quadratic time to decode one
# Mail programs often declare a character set and then use a superset of it.
_SUPERSETS = {"us-ascii": "utf-8", "gb2312": "gb18030", "ks_c_5601-1987": "cp949"}


class ParsedMessage(NamedTuple):
    fields: dict[str, str | None]  # by `key` of the field name
    damaged: bool  # True if some of the message was malformed


def key(name: str) -> str:
    return name.strip().lower()


def parse(raw: str | bytes, headers: Sequence[str] = ()) -> ParsedMessage:
    """Extract FIELDS and the extra `headers` from a message, as far as it can be read."""
    reader = _Reader(is_decoded=isinstance(raw, str))
    data = raw.encode(errors="replace") if isinstance(raw, str) else raw
    fields: dict[str, str | None] = dict.fromkeys([*map(key, headers), *FIELDS])
    try:
        fields |= reader.fields(data.removeprefix(b"\xef\xbb\xbf").lstrip(), headers)
    except Exception:  # The parser may raise any type of error on malformed mail.
        fields["body"], reader.damaged = reader.decode(data, None), True
    return ParsedMessage(fields, reader.damaged)


class _Reader:
    """Reads one message, noting any damage. `is_decoded` means it came as a str, not as bytes."""

    def __init__(self, is_decoded: bool) -> None:
        self.is_decoded, self.damaged = is_decoded, False

    def fields(self, data: bytes, headers: Sequence[str]) -> dict[str, str | None]:
        message = email.message_from_bytes(data)
        self.damaged = not message.keys()
        charset = None if self.is_decoded else next(filter(None, message.get_charsets()), None)

        def header(name: str) -> str:
            values = [text for field, text in message.raw_items() if key(field) == key(name)]
            joined = " ".join(values)[:_MAX_HEADER_LENGTH].encode("ascii", "surrogateescape")
            return " ".join(self.decode(joined, None if joined.isascii() else charset).split())

        sender = email.utils.parseaddr(header("from"))[1].lower()
        return {
            **{key(name): self._decode_header(header(name)) for name in (*headers, "subject")},
            "body": "\n".join(self._body_texts(message)),
            "sender": sender or None,
            "sender_domain": sender.rpartition("@")[2] if "@" in sender else None,
            "date": self._parse_date(header("date")),
        }

    def decode(self, data: bytes, charset: str | None) -> str:
        """Decode bytes in their declared character set, or else in Windows-1252."""
        charset = _SUPERSETS.get(charset or "us-ascii", charset or "")
        try:
            # Some codecs yield lone surrogates, which no table can hold.
            return data.decode(charset).encode().decode()
        except (LookupError, ValueError) as error:
            self.damaged |= not data.isascii()
            if isinstance(error, UnicodeDecodeError) and charset != "utf-8":
                return data.decode(charset, "replace").encode(errors="replace").decode()
            return data.decode("cp1252", "replace")

    def _decode_header(self, value: str) -> str | None:
        """Decode RFC 2047 encoded words, such as "=?utf-8?q?caf=C3=A9?=". Empty gives None."""
        if "=?" not in value:
            return value or None
        decoded = str(email.policy.default.header_factory("subject", value))
        self.damaged |= "\ufffd" in decoded
        return decoded.encode(errors="replace").decode()

    def _parse_date(self, value: str) -> str | None:
        try:
            return email.utils.parsedate_to_datetime(value).isoformat(timespec="seconds")
        except (ValueError, OverflowError):
            self.damaged |= bool(value)
            return None

    def _body_texts(self, part: Message) -> Iterator[str]:
        """Yield the text of each MIME part that a reader sees. Attachments are skipped."""
        if part.is_multipart():
            children: Any = part.get_payload()
            texts = ["\n".join(self._body_texts(child)) for child in children]
            texts = list(filter(str.strip, texts))
            # The last alternative is the one that a mail program shows.
            yield from texts[-1:] if part.get_content_subtype() == "alternative" else texts
        elif (
            part.get_content_maintype() in ("text", "multipart")
            and part.get_content_disposition() != "attachment"
        ):
            yield self._decode_part(part)
        self.damaged |= bool(part.defects)

    def _decode_part(self, part: Message) -> str:
        data: Any = part.get_payload(decode=True) or b""
        transfer = key(str(part.get("content-transfer-encoding")))
        # A message given as a str is already in Unicode, except for its transfer-encoded parts.
        is_unicode = self.is_decoded and transfer not in ("base64", "quoted-printable")
        charset = None if is_unicode and not data.isascii() else part.get_content_charset()
        text = self.decode(data, charset)
        if part.get_content_subtype() == "html":
            text = strip_html(pa.array([text], pa.large_string()), keep_links=True)[0].as_py()
        return text
