"""Tells a table's header row from the title above it and the data below it."""

import re
from collections import Counter
from collections.abc import Sequence

Row = Sequence[str]

# The rows of a table that are enough to tell its shape.
SAMPLE = 100
MOST_NOTES = 12
NOT_CALCULATED = "(not calculated)"
ROUNDED = "Some numbers are rounded, as the sheet shows them."
_MISSING = frozenset(["", "-", "–", "—", "na", "n/a", "nan", "null", "none"])
_ERRORS = {NOT_CALCULATED, "#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"}
_FIGURE = re.compile(r"[^\w]{0,3}\d[\d\s.,:/'’-]*[^\w]{0,3}")


def is_missing(cell: str) -> bool:
    """Whether a cell is blank, or is a usual mark for no value."""
    return cell.lower() in _MISSING or is_error(cell)


def is_error(cell: str) -> bool:
    """Whether a cell is a formula that gave no value."""
    return cell in _ERRORS


def is_figure(cell: str) -> bool:
    """Whether a cell is a number or a date."""
    return bool(_FIGURE.fullmatch(cell))


def extent(row: Row) -> int:
    """How many columns a row reaches. One cell that is merged across them counts as one."""
    if row and row[0] and set(row) <= {row[0], ""}:
        return 1
    return next((len(row) - n for n, cell in enumerate(reversed(row)) if cell), 0)


def header_index(rows: Sequence[Row]) -> int:
    """Which row is the header. Those above it are a title, notes or blank."""
    extents = [extent(row) for row in rows[:SAMPLE]]
    wide = Counter(each for each in extents if each > 1)
    usual = max(wide, key=lambda each: (wide[each], each), default=1)
    full = next((n for n, each in enumerate(extents) if each >= usual), 0)
    for at in reversed(range(full + 1, min(len(extents) - 1, MOST_NOTES))):
        # Notes such as "Exported,2024" may be as wide as most rows, whose last cells are blank.
        is_widest = extents[at] > max(extents[:at]) and all(rows[at][: extents[at]])
        is_header = is_widest or _is_below_notes(rows[full:at], rows[at][:usual])
        if is_header and not any(map(str.isdigit, "".join(rows[at]))) and _has_figure(rows[at + 1]):
            return at
    # A header may stop short of the data's last columns, but no blank row follows it.
    above = full - 1
    is_short_header = (
        above >= 0
        and 2 * extents[above] > usual
        and _has_figure(rows[full])
        and not any(is_figure(cell) or cell.endswith(":") for cell in rows[above])
    )
    return above if is_short_header else full


def _is_below_notes(above: Sequence[Row], row: Row) -> bool:
    """Whether a row names every column, below several lines of words that have gaps."""

    def is_full(cells: Row) -> bool:
        return len(set(cells[: len(row)]) - {""}) == len(row)

    return len(above) > 1 and is_full(row) and not any(is_full(r) or _has_figure(r) for r in above)


def _has_figure(row: Row) -> bool:
    return any(map(is_figure, row))
