"""What code worked out from the sources, such as a count or a listing, as a text to cite."""

from collections.abc import Iterable

from oncourse.records.artifact import RESULT, Source
from oncourse.records.record import canonical, digest

# Under a passage's 700 characters, so that no line is cut in two.
_BLOCK = 680


def result(tool: str, arguments: Iterable[str], lines: Iterable[str]) -> Source:
    """Its uri is this call's alone, so that a quote leads to the right one of two equal counts."""
    blocks: list[str] = []
    for text in lines:
        if blocks and len(blocks[-1]) + len(text) < _BLOCK:
            blocks[-1] += f"\n{text}"
        else:
            blocks.append(text)
    name = digest(canonical(list(arguments)))[:8]
    return Source(uri=f"{RESULT}{tool}#{name}", text="\n\n".join(blocks))
