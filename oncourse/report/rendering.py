"""Writing checked statements out as Markdown again."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from itertools import groupby, zip_longest
from textwrap import indent

from oncourse.records.draft import Element, Mark, Sentence
from oncourse.report.parsing import rule_under
from oncourse.text.markdown import as_line

# The text that stands for some of a sentence's marks.
Marker = Callable[[Sentence, Sequence[Mark]], str]

_INDENT = "    "


def markdown_of(elements: Iterable[Element], marker: Marker) -> str:
    """The elements as Markdown, under a heading of the second level."""
    text, last, numbers = "", None, list[int | None]()
    for element in _with_whole_tables(list(elements)):
        is_item = element.kind == "item"
        # What it was nested in may have been left out.
        depth = min(element.depth, len(numbers) + is_item)
        if element.kind == "code":  # Its marks are those of the sentence before it.
            body = str(element.sentences[0].parts[0])
        else:
            body = " ".join(line_of(sentence, marker) for sentence in element.sentences)
        before = numbers[depth - 1] if 0 < depth <= len(numbers) else None
        del numbers[depth - is_item :]
        if is_item:
            number = element.number if before is None or element.number is None else before + 1
            numbers.append(number)
            body = f"- {body}" if number is None else f"{number}. {body}"
        elif element.kind == "heading":
            body = f"{'#' * min(max(element.number or 3, 3), 4)} {body}"
        elif element.kind == "header":
            body = f"| {body} |\n{rule_under(element.sentences[0])}"
        elif element.kind == "row":
            body = f"| {body} |"
        # With no blank line, a list that opens at another number than 1 is the last item's text.
        opens_late = before is None and element.number not in (None, 1)
        is_tight = element.kind == "row" or (is_item and last == "item" and not opens_late)
        text += ("\n" if is_tight else "\n\n") + indent(body, _INDENT * (depth - is_item))
        last = element.kind
    return text.lstrip("\n")


def line_of(sentence: Sentence, marker: Marker) -> str:
    text = ""
    for is_mark, parts in groupby(sentence.parts, lambda part: isinstance(part, Mark)):
        if not is_mark:
            # Before a bracket, a mark would be a link. Before a colon, it could define one.
            piece = reduce(_followed_by, map(str, parts), "")
            opens_line = re.fullmatch(r" ?\[.+\]", text)
            if (text and piece.startswith("(")) or (opens_line and piece.startswith(":")):
                text += "\\"
            text = _followed_by(text, piece)
        elif marks := marker(sentence, [part for part in parts if isinstance(part, Mark)]):
            text = f"{text.rstrip()} {marks}"
        else:
            text = text.rstrip()
    return as_line(text)


def _followed_by(text: str, piece: str) -> str:
    """If two spans of code touched, their backticks would be one run, and close neither."""
    return f"{text} {piece}" if text.endswith("`") and piece.startswith("`") else text + piece


def _with_whole_tables(elements: list[Element]) -> Iterator[Element]:
    """Less any header that has lost its rows, and any heading that has lost its text."""
    for element, following in zip_longest(elements, elements[1:]):
        if element.kind == "header" and not (following and following.kind == "row"):
            continue
        if element.kind == "heading" and (
            not following
            or (following.kind == "heading" and (following.number or 0) <= (element.number or 0))
        ):
            continue
        yield element
