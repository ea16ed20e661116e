"""Table cells: their columns, and whether a text states a value."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

import regex

from oncourse.text.raised_marks import without_notes

NOT_REPORTED = "not reported"

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_TOKEN = regex.compile(
    # A dash is a minus sign unless it joins two things, as in a range or a date.
    r"(?V1)(?:(?<![\w%)-])-)?"
    r"(?:10\^-?\d+|\d{1,3}(?:,\d{3})+(?!\d)|\d+|(?<![\w.])(?=\.\d))(?:\.\d+)*"
    rf"|[{_UNSPACED}]|\p{{L}}[[\p{{L}}\p{{M}}\d]--[{_UNSPACED}]]*|[[\p{{S}}%#@]--[`|]]"
)
_RAISED = re.compile("[\u00b2\u00b3\u00b9\u2070-\u207e]+")
_BROKEN_WORD = re.compile(r"(?<=[^\W\d])[-\u2010][^\S\n\f]*[\n\f]\s*(?=[^\W\d])")
_LIST = re.compile(r"[,;]\s+(?:and\s+)?|\s+and\s+")
_SPACED_THOUSANDS = re.compile(r"(?<![\w.,])(\d{1,3})\s(?=(\d{3})(?!\d))")
_ASIDE = re.compile(r"\([^()]*\)|\[[^\[\]]*\]|<[^<>]*>")
_REMARK = re.compile(r"(?<=\w\w\w)\.\s|\s[-–—|]\s")
# A part with more words than this is prose, from which a cell may pick.
_TERM_WORDS = 4
_DENIED = "(?<! not)(?<! non)(?<! never)(?<! without)"
_MARKS = r"[ \t>*_:-]{0,12}"


def named(name: str, columns: Sequence[str]) -> str | None:
    """The column that `name` means, whatever its case and spacing."""
    if name in columns:
        return name
    return next((column for column in columns if _key(column) == _key(name)), None)


def _key(name: str) -> list[str]:
    return unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split()


def spelling(text: str) -> str:
    """The words, numbers and symbols of `text`, without its case, spacing and punctuation."""
    # NFKC alone would turn 10² into 102.
    text = unicodedata.normalize("NFKC", _RAISED.sub(r"^\g<0>", without_notes(text))).casefold()
    text = re.sub("[\u2010-\u2013\u2212]", "-", text.replace("\u00ad", ""))
    return " ".join(_TOKEN.findall(text)).replace(",", "")


def unbroken(text: str) -> str:
    """`text` with each word joined up that a hyphen breaks at a line's end."""
    return _BROKEN_WORD.sub("", text)


def states(texts: Sequence[str], value: str) -> bool:
    """Whether one of `texts` has `value`, or they have each part of a list, not after a "not"."""
    # A space between thousands must be one in the text too, and not the border of two cells.
    groups = _SPACED_THOUSANDS.findall(value)
    if not all(re.search(rf"{a}\s+{b}", "\0".join(texts)) for a, b in groups):
        return False
    forms = {form for text in texts for form in (text, unbroken(text))}
    known = "\n".join(f" {spelling(form)} " for form in forms)

    def has(part: str) -> bool:
        wanted = spelling(part)
        return bool(wanted and re.search(f"{_DENIED} {re.escape(wanted)} ", known))

    return has(value) or all(map(has, _LIST.split(value)))


def shortens(value: str, whole: str) -> bool:
    """Whether `value` leaves out some of a short value or list, other than a unit or an aside."""
    given = set(spelling(value).split())
    parts = _LIST.split(_REMARK.split(_ASIDE.sub(" ", whole))[0])
    terms = [set(spelling(part).split()) for part in parts]
    if any(len(term) > _TERM_WORDS for term in terms):
        return False
    return any(
        given.isdisjoint(term) if any(word[-1].isdigit() for word in term) else term - given
        for term in terms
    )


def labelled(column: str, text: str) -> Iterator[re.Match[str]]:
    """Lines such as "Status: Final". `value` takes in indented lines; `more` is what runs on."""
    name = r"[ _-]".join(map(re.escape, column.replace("_", " ").split()))
    label = rf"{_MARKS}\w[\w -]{{0,40}}[*_]*:"
    return re.finditer(
        rf"(?im)(?:^|(?<=\f)){_MARKS}(?P<line>{name}[*_]*[^\S\n]?[:：][*_]*+(?:[^\S\n]+|(?=\w))"
        rf"(?P<value>\S[^\n\f]*(?:\n(?!{label}\s)[ \t]+\S.*)*))"
        rf"(?=(?P<more>(?:\n(?!{label})\S.*){{0,20}}))",
        text,
    )
