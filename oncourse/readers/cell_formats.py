"""A spreadsheet cell's value as its number format shows it."""

import re
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import cache
from typing import NamedTuple

_TOKEN = re.compile(r'"[^"]*"|\\.|[_*].|\[[^\]]*\]|(?i:general)|[eE][-+]0+|.', re.DOTALL)
_CURRENCY = re.compile(r"\[\$([^-\]]*)")
_DIGITS = ("0", "#", "?")
_EXACT = Context(prec=400, rounding=ROUND_HALF_UP)


class NumberStyle(NamedTuple):
    """`digits` is the part of a format such as `#,##0.00`, between its words and symbols."""

    before: str
    digits: str
    after: str
    percent: bool


def shown(value: object, code: str) -> str:
    """Dates are in ISO order and a negative number has a minus sign, whatever the format."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return _number(value, code)
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
        sign = "-" if value < timedelta() else ""
        return f"{sign}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    if isinstance(value, date | time):
        return _moment(value, code)
    return str(value)


def is_rounded(value: object, code: str) -> bool:
    """Whether the format hides some of a number's digits."""
    if not (isinstance(value, int | float) and (style := _style(code)) and style.digits):
        return False
    digits = _digits(abs(Decimal(f"{value:.15g}")) * (100 if style.percent else 1), style.digits)
    kept = re.sub(r"\D", "", digits.partition("E")[0])
    return kept.strip("0") != re.sub(r"\D", "", f"{value:.14e}".partition("e")[0]).strip("0")


def _moment(value: date | time, code: str) -> str:
    letters = set("".join(token for token in _TOKEN.findall(code.lower()) if len(token) == 1))
    clock = "%H:%M:%S" if "s" in letters else "%H:%M"
    if isinstance(value, time):
        return value.strftime(clock)
    day = value.isoformat()[:10]
    if isinstance(value, datetime) and "h" in letters:
        return f"{day} {value.strftime(clock)}"
    if "y" in letters and "d" not in letters:
        return day[:7] if "m" in letters else day[:4]
    return day


def _number(value: float, code: str) -> str:
    # A spreadsheet works to 15 digits, so 0.1 + 0.2 is 0.3.
    plain = str(value) if isinstance(value, int) else f"{value:.15g}"
    if not (style := _style(code)):
        return plain
    amount = abs(Decimal(plain)) * (100 if style.percent else 1)
    digits = _digits(amount, style.digits) if style.digits else plain.lstrip("-")
    sign = "-" if value < 0 and digits.strip("0.,") else ""
    return f"{sign}{style.before}{digits}{style.after}".strip()


def _digits(amount: Decimal, pattern: str) -> str:
    pattern, exponent, _ = pattern.upper().partition("E")
    # Each comma at the end divides by a thousand.
    amount = amount.scaleb(-3 * (len(pattern) - len(pattern.rstrip(","))))
    whole, _, decimals = pattern.rstrip(",").partition(".")
    if exponent:
        return f"{float(amount):.{len(decimals)}E}"
    rounded = amount.quantize(Decimal(1).scaleb(-len(decimals)), context=_EXACT)
    left, _, right = f"{rounded:{',' if ',' in whole else ''}f}".partition(".")
    right = right.rstrip("0").ljust(decimals.count("0"), "0")
    return left.zfill(whole.count("0")) + (f".{right}" if right else "")


@cache
def _style(code: str) -> NumberStyle | None:
    """From the format's first part. None if that has conditions, a fraction or a layout."""
    tokens = _TOKEN.findall(code[:255])
    tokens = tokens[: tokens.index(";")] if ";" in tokens else tokens
    places = [n for n, token in enumerate(tokens) if _is_digits(token)]
    if not places or any(token.startswith(("[<", "[>", "[=")) for token in tokens):
        return None
    start, end = places[0], places[-1] + 1
    if tokens[start - 1 : start] == ["."]:
        start -= 1
    while tokens[end : end + 1] in ([","], ["."]):
        end += 1
    if not all(_is_digits(token) or token in ",." for token in tokens[start:end]):
        return None
    digits = "".join(token for token in tokens[start:end] if token.lower() != "general")
    before, after = ("".join(map(_literal, part)) for part in (tokens[:start], tokens[end:]))
    return NumberStyle(before.lstrip(), digits, after, "%" in tokens)


def _is_digits(token: str) -> bool:
    return token in _DIGITS or token.lower().startswith(("general", "e+", "e-"))


def _literal(token: str) -> str:
    if currency := _CURRENCY.match(token):
        return currency[1]
    if token[0] in "[_*":
        return ""
    return token.strip('"').removeprefix("\\")
