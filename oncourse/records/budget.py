"""`Budget`: the limits on a run's spend, and parsing them from text."""

import re
import reprlib
from collections.abc import Mapping
from datetime import timedelta
from decimal import Decimal
from typing import Annotated, Any

import pytimeparse2
from pydantic import Field, ValidationError, ValidationInfo, field_validator

from oncourse.records.errors import InputError
from oncourse.records.record import Record

_FORMS = 'write it like "$20", "2M tokens", "500 calls", "3 days" or "$20, 8h"'
_MAX_TEXT = 200
_SCALES = {"": 1, "k": 10**3, "thousand": 10**3, "m": 10**6, "million": 10**6}
_SCALES |= {"b": 10**9, "billion": 10**9}
_AMOUNT = re.compile(
    r"(?P<sign>(?:us ?)?\$|usd)? ?"
    r"(?P<number>(?:[1-9]\d{0,2}(?:[,_]\d{3})+|\d+)(?:\.\d+)?|\.\d+)(?P<power>e[+-]?\d{1,3})? ?"
    rf"(?P<scale>{'|'.join(_SCALES)}) ?"
    r"(?:(?P<dollars>\$|usd|(?:us )?dollars?)|(?P<tokens>tokens?)|(?P<calls>(?:model )?calls?))?",
    re.IGNORECASE | re.ASCII,
)
# A comma between digits is part of a number.
_SEPARATOR = re.compile(r"(?:(?<!\d),|,(?!\d)|;| and | or )+", re.IGNORECASE)
# "1,50", "1.500" and "1:30" mean different things to different people.
_AMBIGUOUS = re.compile(r"\d,(?!\d{3}(?!\d))|(?<![\d.,])[1-9]\d{0,2}\.\d\d0(?!\d)|^\d+:\d+$")

_Amount = Annotated[float, Field(gt=0, allow_inf_nan=False)]
_Count = Annotated[int, Field(gt=0, lt=2**63)]


# For each unit that changes, its new limit, or None to drop it.
LimitChanges = dict[str, int | float | None]


class Budget(Record):
    """Limits on a run. Each is positive, or None for no limit, and may be given as text.

    Attributes:
        dollars: US dollars.
        tokens: Input and output together.
        calls: Model calls.
        time: Seconds of work, or a `timedelta`.

    Example:
        ```python
        from oncourse import Budget

        assert Budget.parse("$20, 8h") == Budget(dollars=20, time=8 * 3600)
        ```
    """

    dollars: _Amount | None = None
    tokens: _Count | None = None
    calls: _Count | None = None
    time: _Amount | None = None

    def __init__(
        self,
        dollars: float | str | None = None,
        tokens: int | str | None = None,
        calls: int | str | None = None,
        time: float | str | timedelta | None = None,
        **unknown: Any,
    ) -> None:
        given = {"dollars": dollars, "tokens": tokens, "calls": calls, "time": time}
        super().__init__(**given, **unknown)

    @field_validator("*", mode="before")
    @classmethod
    def _as_number(cls, value: Any, info: ValidationInfo) -> Any:
        unit = str(info.field_name)
        if isinstance(value, bool):
            raise ValueError("it is not an amount")
        if isinstance(value, timedelta) and unit == "time":
            return value.total_seconds()
        if isinstance(value, str):
            limits = _read(value, unit)
            if set(limits) != {unit}:
                raise ValueError(f"it is not an amount of {unit}")
            return limits[unit]
        return value

    @classmethod
    def parse(cls, value: object, unit: str = "dollars") -> "Budget":
        """Read a budget from `value`: text, a mapping, or a bare number that counts `unit`."""
        units = ", ".join(cls.model_fields)
        if unit not in cls.model_fields:
            raise InputError(f"{unit!r} is not a budget unit; use one of {units}.")
        if isinstance(value, Budget):
            return value
        try:
            if isinstance(value, str):
                limits: Mapping[Any, Any] = _read(value, unit)
            elif isinstance(value, Mapping):
                limits = value
            elif value is None:
                raise ValueError("it is empty")
            else:
                limits = {"time" if isinstance(value, timedelta) else unit: value}
            if not limits.keys() <= cls.model_fields.keys():
                raise ValueError(f"its keys can only be {units}")
            return cls(**limits)
        except ValidationError as error:
            first = error.errors()[0]
            cause = f"{first['loc'][0]}: {first['msg'].removeprefix('Value error, ').lower()}"
        except ValueError as error:
            cause = str(error)
        raise InputError(f"{reprlib.repr(value)} is not a budget ({cause}); {_FORMS}.")

    def updated(self, other: "Budget") -> "Budget":
        """This budget with the limits that `other` sets laid over it."""
        return self.model_copy(update=other.model_dump(exclude_none=True))

    def __bool__(self) -> bool:
        return any((self.dollars, self.tokens, self.calls, self.time))

    def __str__(self) -> str:
        parts = (
            self.dollars and f"${_money(self.dollars)}",
            self.tokens and f"{self.tokens:,} tokens",
            self.calls and f"{self.calls:,} calls",
            self.time and _duration(self.time),
        )
        return ", ".join(part for part in parts if part) or "unlimited"


def changes_between(old: Budget | None, new: Budget | None) -> LimitChanges:
    """The units in which `new` differs from `old`."""
    before = dict(old or Budget())
    return {unit: limit for unit, limit in new or Budget() if limit != before[unit]}


def changed(budget: Budget | None, changes: LimitChanges) -> Budget:
    """`budget` with only these units set or dropped."""
    return Budget.model_validate(dict(budget or Budget()) | changes)


def _read(text: str, unit: str) -> dict[str, float | int]:
    if len(text) > _MAX_TEXT:
        raise ValueError(f"it is over {_MAX_TEXT} characters")
    text = " ".join(text.split())
    if text.lower() == "unlimited":
        return {}
    limits: dict[str, float | int] = {}
    for part in filter(None, map(str.strip, _SEPARATOR.split(text))):
        name, amount = _limit(part, unit)
        # "1 day, 6 hours" is one limit in two parts.
        if name in limits and name != "time":
            raise ValueError(f"it gives {name} twice")
        limits[name] = limits.get(name, 0) + amount
    if not limits:
        raise ValueError("it is empty")
    return limits


def _limit(part: str, unit: str) -> tuple[str, float | int]:
    if _AMBIGUOUS.search(part):
        raise ValueError(f"{part!r} can be read in two ways")
    if match := _AMOUNT.fullmatch(part):
        named = {name for name in ("dollars", "tokens", "calls") if match[name]}
        named |= {"dollars"} if match["sign"] else set()
        if len(named) > 1:
            raise ValueError(f"{part!r} has two units")
        # With no unit, "30m" is minutes unless something is being counted.
        if not named and match["scale"] in ("m", "M") and unit in ("dollars", "time"):
            if match["scale"] == "M" and unit == "dollars":
                raise ValueError(f"{part!r} needs a unit")
        else:
            name = named.pop() if named else unit
            digits = match["number"].replace(",", "") + (match["power"] or "")
            amount = Decimal(digits) * _SCALES[match["scale"].lower()]
            counted = name in ("tokens", "calls") and amount == amount.to_integral_value()
            return name, int(amount) if counted else float(amount)
    # pytimeparse2 skips a malformed number such as "1.2.3h" in silence.
    seconds = None if re.search(r"\.\d*\.", part) else pytimeparse2.parse(part)
    if seconds is None:
        raise ValueError(f"{part!r} is not US dollars, tokens, calls or a time")
    if seconds <= 0:
        raise ValueError("a limit must be above zero")
    return "time", seconds


def _money(dollars: float) -> str:
    cents = f"{dollars:,.2f}".removesuffix(".00")
    return cents if round(dollars, 2) == dollars else repr(dollars)


def _duration(seconds: float) -> str:
    for suffix, length in (("d", 86_400), ("h", 3_600), ("min", 60)):
        if seconds % length == 0:
            return f"{seconds // length:.0f}{suffix}"
    return f"{seconds:.6f}".rstrip("0").removesuffix(".") + "s"
