"""A quote as the page is sent it, with an address that never passes to another quote.

The address has the hashes of the stored text and of its source's name, then the quote's start and
length in that text. So it outlasts a live report's numbers.
"""

import re
from collections.abc import Iterable

from oncourse.ledger.ledger import Ledger
from oncourse.records.artifact import MAX_TEXT, Citation, Quote
from oncourse.records.record import Json, digest
from oncourse.text.bounded import clip

_QUOTE = 2_000
_HASH = 10
_ADDRESS = re.compile(r"(\w{10})(\w{4})-(\d{1,10})-(\d{1,6})")


def quoted(quote: Quote) -> Json:
    """With its `length` in the source, since its text may be cut."""
    texts = {k: clip(v, _QUOTE) for k, v in vars(quote).items() if isinstance(v, str)}
    address = {"address": address_of(quote)} if isinstance(quote, Citation) else {}
    return vars(quote) | texts | address | {"length": len(quote.text)}


def address_of(quote: Citation) -> str:
    return f"{quote.stored[:_HASH]}{_name_hash(quote)}-{quote.start}-{len(quote.text)}"


def quote_at(ledger: Ledger, address: str, cited: Iterable[Citation]) -> Citation | None:
    """The quote with this address, which must overlap one that is `cited`.

    It need not be the same as that, since a report narrows and joins its findings' quotes.
    """
    if not (parts := _ADDRESS.fullmatch(address)) or int(parts[4]) > 2 * MAX_TEXT:
        return None
    start, end = int(parts[3]), int(parts[3]) + int(parts[4])
    near = [
        each
        for each in cited
        if each.stored.startswith(parts[1])
        and _name_hash(each) == parts[2]
        and max(start, each.start) < min(end, each.start + len(each.text))
    ]
    if not near:
        return None
    known = min(near, key=lambda each: (abs(each.start - start), address_of(each) != address))
    text = ledger.text(known.stored)

    def moved(number: int | None, separator: str) -> int | None:
        shift = text.count(separator, known.start, start) - text.count(
            separator, start, known.start
        )
        return number and number + shift

    place = {"start": start, "line": moved(known.line, "\n"), "page": moved(known.page, "\f")}
    return known.model_copy(update={"text": text[start:end], **place})


def _name_hash(quote: Citation) -> str:
    return digest(quote.uri + quote.call)[:4]
