"""Finds a quote in a text, ignoring whitespace, Unicode forms and line-end hyphens."""

import re
import unicodedata
from bisect import bisect_left

_HYPHENS = "-\u2010"
# Typographic variants of dashes and quotation marks.
_DASHES = "-\u2010\u2012\u2013\u2014\u2212"
_SOFT_HYPHEN = "\u00ad"
_FORMS = {form: forms for forms in (_DASHES + _SOFT_HYPHEN, "'‘’", '"“”') for form in forms}
_LINE_END = r"[^\S\n\f]*[\n\f]\s*"
# A word broken at the end of a line, in the source or in a quote copied from one.
_BREAK = rf"[{_HYPHENS}{_SOFT_HYPHEN}]{_LINE_END}"
_PIECE = re.compile(rf"(?<=[^\W\d])({_BREAK})(?=[^\W\d])|(\s+)|(.)", re.DOTALL)
# Scripts with no spaces wrap between any two characters.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3000-\u30ff\u3400-\u9fff]")
# Korean has spaces, but also wraps within a word, with no hyphen.
_HANGUL = re.compile("[\uac00-\ud7a3]")
# A space may stand for the border of two cells of a table, but not for a blank cell.
_GAP = r"\s*(?:(?<= )\| )?"
# A quote may leave out a footnote's mark, but not an exponent.
_NOTE_MARKS = r"(?:\[\^[^\]\s]{1,20}\])*"
_LONGEST_WORD = 60
# A search holds the interpreter's lock and may copy its text, so it takes a window at a time.
_WINDOW = 200_000
# A quote's spacing may differ, so windows overlap by twice its length and this much more.
_OVERLAP = 10_000
# What a quote may not leave off its ends: half of a broken word, or a number's sign.
_BEFORE = re.compile(rf"[^\W\d]{{1,60}}{_BREAK}\Z")
_AFTER = re.compile(rf"{_BREAK}[^\W\d]{{1,60}}")
_SIGN = re.compile(r"(?<![\w%)-])[-\u2013\u2212]\d")


def find(quote: str, text: str) -> tuple[int, int] | None:
    """Where `quote` is in `text`, widened to whole words so that "able" cannot hide "unable"."""
    quote = quote.strip()
    if not any(character.isalnum() for character in quote):
        return None
    first: tuple[int, int] | None = None
    start = text.find(quote)
    while start >= 0:
        span = (start, start + len(quote))
        if _whole(text, *span) == span:
            return span
        first = first or span
        start = text.find(quote, span[1])
    span_found = first or _loosely(quote, text)
    return span_found and _whole(text, *span_found)


def _plain(text: str) -> str:
    # NFKC alone would turn 10² into 102, which is another number.
    parts = re.split("([\u00b2\u00b3\u00b9\u00bc-\u00be\u2070-\u209f\u2150-\u215f])", text)
    parts[::2] = [unicodedata.normalize("NFKC", part) for part in parts[::2]]
    return "".join(parts)


def _loosely(quote: str, text: str) -> tuple[int, int] | None:
    pattern, overlap = re.compile(_pattern(_plain(quote))), 2 * len(quote) + _OVERLAP
    for start in range(0, len(text), _WINDOW):
        window = text[start : start + _WINDOW + overlap]
        span = _search(pattern, window)
        # One that starts in the overlap may be cut short, and the next window has it whole.
        if span and span[0] < _WINDOW:
            return start + span[0], start + span[1]
    return None


def _search(pattern: re.Pattern[str], text: str) -> tuple[int, int] | None:
    plain = text if text.isascii() else _plain(text)
    match = pattern.search(plain)
    if not match:
        return None
    if plain == text:
        return match.span()
    return _original(text, plain, match.start(), end=False), _original(text, plain, match.end())


def _pattern(quote: str) -> str:
    parts: list[str] = []
    previous = ""
    for piece in _PIECE.finditer(quote):
        broken, space, character = piece.groups()
        following = quote[piece.end() : piece.end() + 1]
        if previous.strip() and not (character or "").isalnum():
            parts.append(_NOTE_MARKS)
        if broken:
            parts.append(rf"(?:[{_HYPHENS}{_SOFT_HYPHEN}]\s*)?")
        elif space:
            parts.append(_GAP if _UNSPACED.search(previous + following) else rf"(?=\s){_GAP}")
        elif character == _SOFT_HYPHEN:
            continue
        else:
            if previous.strip() and _HANGUL.search(previous + character):
                parts.append(f"(?:{_LINE_END})?")
            elif previous.isalpha() and character.isalpha():
                wrap = rf"\s+|{_BREAK}" if _UNSPACED.match(character) else _BREAK
                parts.append(f"(?:{wrap}|{_SOFT_HYPHEN})?")
            elif previous.strip() and _UNSPACED.search(previous + character):
                parts.append(r"\s*")
            parts.append(f"[{_FORMS[character]}]" if character in _FORMS else re.escape(character))
            if character in _DASHES and following.strip():
                parts.append(f"(?:{_LINE_END})?")
        previous = "" if broken else piece.group()[-1]
    return "".join(parts)


def _original(text: str, plain: str, offset: int, end: bool = True) -> int:
    """An offset in `plain` as one in `text`. Normalising keeps the lines, so only one is redone."""
    number = plain.count("\n", 0, offset)
    column = offset - (plain.rfind("\n", 0, offset) + 1)
    lines = text.split("\n", number + 1)
    line = lines[number]
    # The first prefix that is too long ends just past the offset, combining marks and all.
    past = bisect_left(range(len(line) + 1), column + 1, key=lambda n: len(_plain(line[:n])))
    inside_ligature = end and len(_plain(line[: past - 1])) < column
    return sum(map(len, lines[:number])) + number + past - 1 + inside_ligature


def _whole(text: str, start: int, end: int) -> tuple[int, int]:
    def joined(at: int) -> bool:
        if not 0 < at < len(text) or _UNSPACED.search(pair := text[at - 1 : at + 1]):
            return False
        in_number = re.search(r"\d[.,]\d", text[max(at - 2, 0) : at + 2])
        return pair.isalnum() or in_number is not None

    lowest, highest = start - _LONGEST_WORD, end + _LONGEST_WORD
    while start > lowest and joined(start):
        start -= 1
    while end < highest and joined(end):
        end += 1
    if text[start].isalpha() and (rest := _BEFORE.search(text, max(lowest, 0), start)):
        start = rest.start()
    elif start and _SIGN.match(text, start - 1):
        start -= 1
    if text[end - 1].isalpha() and (rest := _AFTER.match(text, end)):
        end = rest.end()
    return start, end
