"""Sets a table's sideways headings upright, each over its column.

Sideways text is taken for headings if most of it stands just above upright text. Any other is laid
out by itself.
"""

from oncourse.readers.pdf.geometry import Box, Phrase, Word

_MAX_HEADINGS = 200
# In ems, from a heading's foot to the baseline of the cell below.
_REACH = 4


def upright_headings(turned: list[Phrase], upright: list[Word]) -> list[Word]:
    """A word for each of the `turned` phrases, or none if they are not headings."""
    if len(turned) > _MAX_HEADINGS:
        return []
    headings = [_upright(phrase) for phrase in turned]
    below = [_cell_below(heading, upright) for heading in headings]
    if sum(cell is not None for cell in below) < max(2, 0.6 * len(headings)):
        return []
    # Headings of different lengths may be centred or hang from the top, but they are one row.
    feet: dict[int, float] = {}
    rows = [
        (heading, round(cell.base)) for heading, cell in zip(headings, below, strict=True) if cell
    ]
    for heading, row in rows:
        feet[row] = max(feet.get(row, heading.base), heading.base)
    for heading, row in rows:
        heading.base = feet[row]
    return headings


def _upright(phrase: Phrase) -> Word:
    seen = Box(phrase.left, phrase.base - 0.75 * phrase.size, phrase.right, phrase.base)
    box = seen.turned(-phrase.words[0].angle)
    return Word(phrase.text, box.left, box.right, box.bottom, phrase.size, apart=True)


def _cell_below(heading: Word, upright: list[Word]) -> Word | None:
    size = heading.size
    cells = [
        word
        for word in upright
        if 0.5 * size < word.base - heading.base < _REACH * size
        and word.left - size < heading.right
        and heading.left < word.right + size
    ]
    return min(cells, key=lambda word: word.base, default=None)
