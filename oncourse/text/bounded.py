"""Clips text to a size limit, and marks what was left out."""

from collections.abc import Iterable
from datetime import datetime


def size(text: str) -> int:
    """The unit of every prompt limit: UTF-8 bytes, which track tokens in any script."""
    return len(text) if text.isascii() else len(text.encode(errors="replace"))


def clip(text: str, limit: int) -> str:
    """`text`, cut to `limit` bytes with a mark if it is longer."""
    if size(text) <= limit:
        return text
    kept = text[:limit].encode(errors="replace")[: max(limit - 3, 0)]
    return kept.decode(errors="ignore") + "…"


def line(text: str, limit: int) -> str:
    """`text` on one line, clipped."""
    return clip(" ".join(text.split()), limit)


def section(title: str, lines: Iterable[str], total: int, limit: int) -> str:
    """A heading over as many of `total` lines as fit in `limit`, or "" if there are none."""
    if not total:
        return ""
    kept: list[str] = []
    limit -= size(title) + 40
    for text in lines:
        limit -= size(text) + 1
        if limit < 0:
            break
        kept.append(text)
    if len(kept) < total:
        kept.append(f"({total - len(kept)} more not shown)")
    return "\n".join([f"## {title}", *kept])


def paragraphs(*parts: str) -> str:
    """The parts that are not empty, with a blank line between."""
    return "\n\n".join(part for part in parts if part)


def count(number: int, noun: str) -> str:
    """Such as "1 finding" or "2,000 findings"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def when(moment: datetime) -> str:
    """A moment in local time, with its zone."""
    return f"{moment.astimezone():%Y-%m-%d %H:%M:%S %Z}"
