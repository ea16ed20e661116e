"""Checks whether a text still contains a sentence, word for word."""

import re
import unicodedata
from collections.abc import Iterator

from oncourse.text.passages import SENTENCE_END, Span, sentences

_FIELD = re.compile(r"(?m)^[^\n:]{1,40}: ")
_LINE = re.compile(r"\S[^\n]*")
_BULLET = re.compile(r"^(?:[-*•]|\d{1,2}[.)]) ")
_JOINED = re.compile(r"[A-Za-z0-9]{2}|\d[.,]\d")


def flat(text: str) -> str:
    """Normalise Unicode and whitespace, so that rewrapping a text changes nothing."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def has(text: str, sentence: str) -> bool:
    """Whether a `flat` text contains a sentence. "Price: 100" does not contain "Price: 10"."""
    at = text.find(sentence)
    while at >= 0:
        end = at + len(sentence)
        edges = text[max(at - 1, 0) : at + 1], text[end - 1 : end + 2]
        if not any(map(_JOINED.match, edges)):
            return True
        at = text.find(sentence, at + 1)
    return False


def bare(sentence: str) -> str:
    """A flat sentence without its bullet or number, since a list may be reordered."""
    return _BULLET.sub("", flat(sentence))


def units(text: str) -> Iterator[Span]:
    """Sentences, except that each line of a header or a table stands alone."""
    for start, end in sentences(text):
        part = text[start:end]
        if SENTENCE_END.search(part) and len(_FIELD.findall(part)) < 2:
            yield start, end
        else:
            yield from (line.span() for line in _LINE.finditer(text, start, end))
