"""Turns a file's bytes into text."""

from typing import NamedTuple

# With every encoding that chardet knows, a short file is often taken for a rare one.
_ENCODINGS = """
    ascii utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32
    cp1250 cp1251 cp1252 cp1253 cp1254 cp1255 cp1256 koi8-r cp932 euc-jp gb18030 big5 cp949
"""
_CERTAIN = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-32")


class Decoded(NamedTuple):
    """`assumed` is the encoding, if it was a guess."""

    text: str
    assumed: str


def decode(data: bytes) -> Decoded | None:
    """The text of `data` with its line ends as "\\n", or None if it is binary."""
    import chardet

    encoding = chardet.detect(
        data,
        include_encodings=_ENCODINGS.split(),
        max_bytes=len(data) + 1,
        compat_names=False,
        prefer_superset=False,
    )["encoding"]
    # chardet calls a log with colour codes binary.
    encoding = encoding or ("ascii" if data.isascii() else None)
    if encoding is None or "\0" in (text := data.decode(encoding, "replace")):
        return None
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    return Decoded(text, "" if encoding in _CERTAIN else encoding)
