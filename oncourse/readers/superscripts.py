"""Writes raised and lowered text so that it cannot join the number before it."""

import re

_ORDINAL = re.compile(r"(?i)st|nd|rd|th|e|er|re|ère|ème|o|º|ª|®|™|tm")
_NOTES = re.compile(r"\[?(\d{1,3}(?: ?[,–-] ?\d{1,3})*|[a-z])[\])]?")
_SIGNED = re.compile(r"[-−–+]\d")
# A small number, a variable, a unit or a bracket. The start of a word is for isotopes.
_BASE = re.compile(r"(?:(?<![\d.,])\d{1,2}|(?<![^\W\d_])[^\W\d_]{1,2}|[)\s]|^)\Z")
_LETTER_BASE = re.compile(r"(?:(?<![\d.,])(?:10|2)|(?<![^\W\d_])[^\W\d_]|\))\Z")
_ONE_TERM = re.compile(r"[-−–+]?(?:\d+(?:\.\d+)?|\w)[-−+]?")
# How much of the text before is needed.
REACH = 8


def raised(before: str, text: str, *, is_link: bool = False) -> str:
    """A superscript as an exponent, `^6`, or as a footnote mark, `[^3]`."""
    before, mark = before[-REACH:], text.strip()
    is_marked = mark.startswith(("^", "[^"))
    if is_marked or not any(map(str.isalnum, mark)) or _ORDINAL.fullmatch(mark):
        return text
    notes = _NOTES.fullmatch(mark)
    if notes and (is_link or not mark.isalnum()) and not _SIGNED.match(mark):
        written = f"[^{notes[1]}]"
    elif _SIGNED.match(mark) or (_BASE if mark[0].isdigit() else _LETTER_BASE).search(before):
        written = f"^{mark}" if _ONE_TERM.fullmatch(mark) else f"^({mark})"
    elif notes or before[-1:].isdigit() or mark[0].isdigit():
        written = f"[^{mark.strip('[]')}]"
    else:
        return text
    return written + text[len(text.rstrip()) :]


def lowered(before: str, text: str) -> str:
    """A subscript. That of H2O needs no mark, but the base of the binary 101_2 does."""
    return f"_{text}" if before[-1:].isdigit() and text[:1].isdigit() else text
