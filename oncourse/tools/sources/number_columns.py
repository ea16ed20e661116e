"""Finds a table's columns of numbers, however they are written. As text, 1,200 adds up as 1."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from oncourse.text.table_shape import is_missing

_UNIT = r"[%$€£¥₹₩₽]|[A-Z]{1,2}\$|USD|EUR|GBP|CHF|JPY|CNY|INR|kr\.?|zł|Kč"
_AMOUNT = re.compile(
    rf"(?P<open>\()?(?P<sign>[-−–+]?)\s?(?P<before>{_UNIT})?\s?(?P<inner>[-−–]?)"
    r"(?P<digits>[\d.,][\d.,\s'’]*?)(?P<power>[eE][-+]?\d{1,2})?(?P<last>-?)"
    rf"\s?(?P<after>{_UNIT})?(?(open)\))"
)
# No leading zero and no more digits than a float holds: those are codes.
_DIGITS = (
    r"(?:0|[1-9][0-9]{{0,14}}|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}}){{1,4}}"
    r"|[1-9][0-9]?(?:{group}[0-9]{{2}}){{1,5}}{group}[0-9]{{3}})(?:{point}[0-9]+)?|{point}[0-9]+"
)
_WITH_POINT = {
    ".": re.compile(_DIGITS.format(group=r"[,\s'’]", point=r"\.")),
    ",": re.compile(_DIGITS.format(group=r"[.\s'’]", point=",")),
}


class NumberColumn(NamedTuple):
    """`point` is its decimal mark. `note` has its unit, and any guess that reading it took."""

    point: str
    note: str

    def number(self, cell: str) -> str | None:
        """A cell's number as SQLite reads it."""
        if not (amount := _AMOUNT.fullmatch(cell)):
            return None
        digits = re.sub(rf"[^0-9{self.point}]", "", amount["digits"]).replace(",", ".")
        is_negative = any(amount.group("open", "inner", "last")) or amount["sign"].strip("+")
        return ("-" if is_negative else "") + digits + (amount["power"] or "")


@dataclass
class _Seen:
    """The decimal marks that fit every cell so far, and a cell whose value depends on the mark."""

    points: set[str] = field(default_factory=lambda: set(_WITH_POINT))
    units: set[str] = field(default_factory=set)
    in_doubt: str = ""

    def add(self, cell: str) -> None:
        if not self.points or is_missing(cell):
            return
        amount = _AMOUNT.fullmatch(cell) if len(cell) < 60 else None
        digits = amount["digits"] if amount else ""
        self.points = {point for point in self.points if _WITH_POINT[point].fullmatch(digits)}
        if amount:
            self.units.add(amount["before"] or amount["after"] or "")
        if not self.in_doubt and re.search("[.,]", digits):
            self.in_doubt = digits

    @property
    def is_numbers(self) -> bool:
        """Dollars and euros do not add up, and nor do 5% and 0.05."""
        named = self.units - {""}
        return bool(self.points) and len(named) < 2 and self.units != {"%", ""}


def number_columns(
    rows: Iterable[Sequence[str]], width: int, separator: str
) -> list[NumberColumn | None]:
    """How to read each column, or None if it is text. `separator` is a CSV file's."""
    seen = [_Seen() for _ in range(width)]
    for row in rows:
        for column, cell in zip(seen, row, strict=True):
            column.add(cell)
    # 1.250 is read as the table's other columns are. Failing that, semicolons imply commas.
    known = {min(each.points) for each in seen if len(each.points) == 1}
    usual = min(known) if len(known) == 1 else "," if separator == ";" else "."
    is_guess = len(known) != 1 and separator not in ("", ",")
    return [_column(each, usual, is_guess) if each.is_numbers else None for each in seen]


def _column(seen: _Seen, usual: str, is_guess: bool) -> NumberColumn:
    point = usual if usual in seen.points else min(seen.points)
    notes = [f"in {unit}" for unit in seen.units if unit]
    if is_guess and len(seen.points) > 1 and seen.in_doubt:
        notes.append(f"{seen.in_doubt} taken as {NumberColumn(point, '').number(seen.in_doubt)}")
    return NumberColumn(point, "; ".join(notes))
