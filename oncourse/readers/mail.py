"""Reads an e-mail message: its header fields, then its text."""

import email
from collections.abc import Iterator
from email.message import MIMEPart
from email.policy import EmailPolicy
from typing import Any

from oncourse.readers.document import Document
from oncourse.readers.html import check_size, decode_page, from_markup
from oncourse.readers.plain_text import read_plain
from oncourse.text.bounded import count

_FIELDS = ("Subject", "From", "To", "Cc", "Date")
_LONGEST_FIELD = 20_000


class _Policy(EmailPolicy):
    def header_fetch_parse(self, name: str, value: str) -> Any:
        """Cut short, since the parser's time and memory grow with the square of its length."""
        cut = "…" if len(value) > _LONGEST_FIELD else ""
        return super().header_fetch_parse(name, value[:_LONGEST_FIELD] + cut)


def read_mail(data: bytes) -> Document:
    message = email.message_from_bytes(data.removeprefix(b"\xef\xbb\xbf"), policy=_Policy())
    assert isinstance(message, MIMEPart)
    parts = list(_parts(message))
    read = [part for part in parts if part]
    left = len(parts) - len(read)
    return Document(
        "\n\n".join(part.text.strip() for part in read if part.text.strip()),
        str(message.get("Subject", "")),
        unread=(f"{count(left, 'attachment')} not read; save each as a file",) if left else (),
        encoding=next((part.encoding for part in read if part.encoding), ""),
    )


def _parts(part: MIMEPart) -> Iterator[Document | None]:
    """Each piece of text, those of a forwarded message too, and None for each attachment."""
    if fields := [f"{name}: {part[name]}" for name in _FIELDS if part[name]]:
        yield Document("\n".join(fields))
    kind = part.get_content_type()
    if part.is_multipart():
        inner = [each for each in part.get_payload() if isinstance(each, MIMEPart)]
        # Alternatives go from the plainest to the richest, which has the tables.
        if kind == "multipart/alternative":
            inner = [each for each in inner if each.get_content_subtype() != "calendar"][-1:]
        for each in inner:
            yield from _parts(each)
    elif kind in ("text/plain", "text/html") and not part.is_attachment():
        yield _body(part)
    elif part.is_attachment() or not (part["Content-ID"] or kind.endswith("signature")):
        yield None


def _body(part: MIMEPart) -> Document:
    data = part.get_payload(decode=True)
    assert isinstance(data, bytes)
    is_plain = part.get_content_subtype() == "plain"
    if is_plain and not part.get_content_charset():
        return read_plain(data)
    check_size(data)
    text, assumed = decode_page(data, str(part["Content-Type"]))
    text = text.replace("\r\n", "\n")
    return Document(text if is_plain else from_markup(text).text, encoding=assumed)
