"""Finds a table's columns of numbers, however they are written. As text, 1,200 adds up as 1."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from oncourse.text.bounded import count, line
from oncourse.text.table_shape import is_error, is_missing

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
_FULL_WIDTH = str.maketrans("０１２３４５６７８９．，－＋％￥", "0123456789.,-+%¥")
_UNSORTED_DATE = re.compile(r"\d\d?([-./])\d\d?\1(?:19|20)\d\d\b|\d\d?/\d\d?/\d\d\b")
_LONGEST = 60


class ColumnKind(NamedTuple):
    """`point` is its decimal mark, or "" if it is text. `notes` say how it was read."""

    point: str
    notes: tuple[str, ...] = ()

    def with_unit(self, unit: str) -> "ColumnKind":
        return self._replace(notes=(f"in {unit.strip('()[]')}", *self.notes)) if unit else self

    def value(self, cell: str) -> str | None:
        """A cell as SQLite is to read it."""
        if not self.point:
            return cell or None
        if not (amount := _amount(cell)):
            return None
        digits = re.sub(rf"[^0-9{self.point}]", "", amount["digits"]).replace(",", ".")
        is_negative = any(amount.group("open", "inner", "last")) or amount["sign"].strip("+")
        return ("-" if is_negative else "") + digits + (amount["power"] or "")

    def amount(self, cell: str) -> float:
        """What a cell adds to a sum."""
        return float(self.value(cell) or 0) if self.point else 0


@dataclass
class _Seen:
    """A column so far: the decimal marks that fit all its numbers, and examples of its cells."""

    points: set[str] = field(default_factory=lambda: set(_WITH_POINT))
    units: set[str] = field(default_factory=set)
    numbers: int = 0
    others: int = 0
    errors: int = 0
    other: str = ""
    with_mark: str = ""

    def add(self, cell: str) -> None:
        if is_error(cell):
            self.errors += 1
        elif not is_missing(cell):
            self._add_value(cell)

    def _add_value(self, cell: str) -> None:
        amount = _amount(cell)
        digits = amount["digits"] if amount else ""
        fitting = {point for point in self.points if _WITH_POINT[point].fullmatch(digits)}
        if not (amount and fitting):
            self.others, self.other = self.others + 1, self.other or cell
            return
        self.points, self.numbers = fitting, self.numbers + 1
        self.units.add(amount["before"] or amount["after"] or "")
        if "." in digits or "," in digits:
            self.with_mark = self.with_mark or digits

    def kind(self, usual: str, is_guess: bool) -> ColumnKind:
        if _UNSORTED_DATE.match(self.other):
            return ColumnKind("", ("text, so its dates do not sort by time",))
        if self.others:
            why = f"text, since it has {line(self.other, 30)!r}"
            is_stray = self.numbers > self.others and not self.other.isdigit()  # 007 is a code.
            return ColumnKind("", (why,) if is_stray else ())
        # Dollars and euros do not add up, and nor do 5% and 0.05.
        if len(self.units - {""}) > 1 or self.units == {"%", ""}:
            return ColumnKind("", ("text, since its units differ",))
        kind = ColumnKind(usual if usual in self.points else min(self.points))
        notes = [f"in {unit}" for unit in self.units if unit]
        if is_guess and len(self.points) > 1 and self.with_mark:
            notes.append(f"{self.with_mark} taken as {kind.value(self.with_mark)}")
        if self.errors:
            notes.append(f"NULL for {count(self.errors, 'formula')} with no value")
        return kind._replace(notes=tuple(notes))


def column_kinds(rows: Iterable[Sequence[str]], width: int, separator: str) -> list[ColumnKind]:
    """How to read each column. `separator` is a CSV file's."""
    seen = [_Seen() for _ in range(width)]
    for row in rows:
        for column, cell in zip(seen, row, strict=True):
            column.add(cell)
    # 1.250 is read as the table's other columns are. Failing that, semicolons imply commas.
    known = {min(each.points) for each in seen if len(each.points) == 1 and not each.others}
    usual = min(known) if len(known) == 1 else "," if separator == ";" else "."
    is_guess = len(known) != 1 and separator not in ("", ",")
    return [each.kind(usual, is_guess) for each in seen]


def _amount(cell: str) -> re.Match[str] | None:
    if len(cell) > _LONGEST:
        return None
    return _AMOUNT.fullmatch(cell if cell.isascii() else cell.translate(_FULL_WIDTH))
