"""What to know of how a document was read, in the words that people and models are both given."""

from collections.abc import Iterator, Sequence

from oncourse.text.bounded import line

BY_OCR = "read by OCR"

_PARTS_NAMED = 5


def partly_read(unread: Sequence[str]) -> str:
    """Such as "partly read: page 2 is a scan", or "" if no part is unread."""
    return f"partly read: {first_parts(unread)}" if unread else ""


def first_parts(unread: Sequence[str]) -> str:
    named = "; ".join(line(part, 200) for part in unread[:_PARTS_NAMED])
    more = f"; and {len(unread) - _PARTS_NAMED:,} more" if unread[_PARTS_NAMED:] else ""
    return named + more


def caveats(
    unread: Sequence[str], ocr_pages: Sequence[int], encoding: str, copy_of: str = ""
) -> list[str]:
    notes = [partly_read(unread)]
    if ocr_pages:
        pages = line(", ".join(_ranges(ocr_pages)), 100)
        notes.append(f"{'pages' if ocr_pages[1:] else 'page'} {pages} {BY_OCR}")
    if encoding:
        notes.append(f"encoding assumed to be {line(encoding, 40)}")
    if copy_of:
        notes.append(f"a copy of {line(copy_of, 300)}")
    return list(filter(None, notes))


def _ranges(numbers: Sequence[int]) -> Iterator[str]:
    have = set(numbers)
    firsts = sorted(number for number in have if number - 1 not in have)
    lasts = sorted(number for number in have if number + 1 not in have)
    for first, last in zip(firsts, lasts, strict=True):
        yield str(first) if first == last else f"{first}–{last}"
