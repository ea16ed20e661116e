"""The report as Markdown, with each citation as a footnote that has its source and its quote."""

import re
from collections.abc import Container, Iterator
from itertools import count
from textwrap import indent

from oncourse.ledger.ledger import Ledger
from oncourse.records.artifact import Citation
from oncourse.report.citations import name_of, place
from oncourse.report.stored import body_and_quotes
from oncourse.text.bounded import clip, paragraphs
from oncourse.text.markdown import code_block, inline
from oncourse.views.report_page import report_markdown

_QUOTE_BYTES = 2_000
# A note follows its word with no space. After a digit it would read as a power, and after "!" or
# "^" some readers of Markdown would take it for an image or a note of another kind.
_MARK = re.compile(r"(?:(?<=[^\W\d]|[.,;)”]) )?\[(\d{1,9})\]")


def report_with_notes(ledger: Ledger) -> str:
    """The run's report, with footnotes as GitHub and pandoc read them."""
    body, quotes = body_and_quotes(ledger)
    cited, ordinals = set(_citations_among_marks(body, quotes)), count()
    text = _MARK.sub(lambda mark: f"[^{mark[1]}]" if next(ordinals) in cited else mark[0], body)
    notes = (f"[^{n}]: {indent(note_of(quote), '    ').lstrip()}" for n, quote in quotes.items())
    return paragraphs(text.rstrip(), *notes) + "\n"


def note_of(quote: Citation) -> str:
    """A citation's note as Markdown: its source and quote, or a call and its result."""
    words = clip(quote.text, _QUOTE_BYTES)
    if quote.call:
        return paragraphs(name_of(quote), code_block(words))
    return f"{source_of(quote)}: “{inline(words)}”"


def source_of(quote: Citation) -> str:
    """Its source and place, as Markdown."""
    # The name already has the day on which a page was fetched.
    return name_of(quote) + (
        "" if quote.call else place(quote.model_copy(update={"fetched": None}))
    )


def _citations_among_marks(body: str, numbers: Container[int]) -> Iterator[int]:
    """Which of the text's "[1]"s are citations, counted from 0. One in code or escaped is not.

    The parser gives no offsets, so it is shown each with its ordinal in place of its number.
    """
    given = [int(number) for number in _MARK.findall(body)]
    known, ordinals = {at for at, number in enumerate(given) if number in numbers}, count()
    for block in report_markdown(known).parse(_MARK.sub(lambda _: f"[{next(ordinals)}]", body)):
        yield from (
            each.meta["citation"] for each in block.children or () if "citation" in each.meta
        )
