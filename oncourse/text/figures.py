"""Parses the numbers and dates in a text, however they are written."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

YEAR = "(year)"

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_ORDINALS = (
    "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth "
    "fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_SPELT = (
    {word: value for value, word in enumerate(_SMALL.split())}
    | {word: value for value, word in enumerate(_ORDINALS.split(), 1)}
    | {word: 10 * value for value, word in enumerate(_TENS.split(), 2)}
    | {"thirtieth": 30, "twice": 2, "a": 1}
)
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}
_SCALES |= {"trillion": 10**12, "lakh": 10**5, "crore": 10**7, "bn": 10**9, "mn": 10**6}
# These may be units instead, as in "5m".
_LETTERS = {"k": 10**3, "m": 10**6, "b": 10**9}
_SCALE = "|".join(_SCALES)
_OPENINGS = "|".join(sorted({word[:3] for word in _SPELT if word != "a"}))
_NUMBER = re.compile(
    # Only for speed: at most places in a text no number can start.
    rf"(?=[-−–$€£¥.\d]|\b(?:{_OPENINGS}|a\b))"
    r"(?P<currency>[$€£¥] ?)?(?P<minus>(?<![\w)°])[-−–])?(?P<written>"
    r"(?:(?<!\d)(?P<digits>(?:\d{1,3}(?:,\d{3}){1,9}(?!\d)|\d{1,30})(?:\.\d{1,30})?"
    r"|(?<![\w.])\.\d{1,30})(?:st\b|nd\b|rd\b|th\b)?"
    rf"|\b(?P<spelt>(?:(?:{_TENS.replace(' ', '|')})[- ])?(?:{'|'.join(_SPELT)}))\b)"
    rf"(?P<scale>(?:\s?(?:{_SCALE})\b){{0,3}}))"
    r"(?=(?:[\s-]?(?P<unit>per cent|[^\W\d_]{1,30}|%|°\s?[CF]?))?)",
    re.IGNORECASE,
)
# Each group is one unit of measure, with its several names.
_MEASURES = """
    % percent per_cent pct|$ dollar usd|€ euro eur|°c celsius|°f fahrenheit
    ms millisecond|sec second|min minute|h hr hour|day|week|month|yr year
    mg milligram|g gram|kg kilogram|tonne ton|nm nanometre nanometer|mm millimetre millimeter
    μg microgram mcg|ng nanogram|μm micrometre micrometer micron|μs microsecond
    l litre liter|ml millilitre milliliter|μl microlitre microliter
    cm centimetre centimeter|m metre meter|km kilometre kilometer|mi mile|ft foot feet
    kb kilobyte|mb megabyte|gb gigabyte|tb terabyte|kw kilowatt|mw megawatt|gw gigawatt
"""
MEASURES = {
    name.replace("_", " "): names.split()[0]
    for names in re.split(r"[|\n]", _MEASURES)
    for name in names.split()
}
_JOINING = "and or in is to of the a an as at by for was on with from but are were has had it"
_NOT_UNITS = frozenset(_JOINING.split())
# Other ways to read the same digits: "3,5", "1.200" and "1 200".
_READINGS = (
    (re.compile(r"(?<![\d,.])(\d{1,9}),(\d{1,2})(?![\d,])"), r"\1.\2"),
    (re.compile(r"(?<![\d,.])(\d{1,3})[ .'](\d{3})(?:[ .'](\d{3}))?(?!\d)"), r"\1\2\3"),
)
_DEGREES = re.compile(
    r"(?i)(?<=\d)\s?(?:degrees?|°) ?(?:(C)(?:elsius|entigrade)?|(F)(?:ahrenheit)?)\b"
)
_MINUS = re.compile(r"(?i)(?<!plus or )\bminus (?=[\d.]{1,9} ?°)")
_NO_FURTHER = re.compile(r"(?i)\bnot? (?:(more)|less|fewer) than(?= \W?\d)")
_CURRENCIES = {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£"}
_CURRENCY = re.compile(rf"\b({'|'.join(map(re.escape, _CURRENCIES))}) ?(?=\d)")
_SEASON = re.compile(r"\b(1[5-9]|20)(\d\d) ?[-–/] ?(\d\d)\b(?![-/])")

_NAMES = "January February March April May June July August September October November December"
_MONTHS = {name[:3].lower(): number for number, name in enumerate(_NAMES.split(), 1)}
_MONTH = "|".join([*_NAMES.split(), "Sept", *_MONTHS])
_DAY = r"[0-3]?\d(?:st|nd|rd|th)?"
_DATE = re.compile(
    rf"(?=\d|\b(?:{'|'.join(_MONTHS)}))(?:"
    rf"\b(?:(?P<before>{_DAY})(?: of|\.)?[\s-])?(?P<month>{_MONTH})\b"
    rf"(?(before)|(?:\.?\s(?:the )?(?P<after>{_DAY})\b)?)(?P<year>[.,]?[\s-]\d{{4}}\b)?"
    r"|\b\d{4}[-/](?P<iso_month>[01]\d)[-/](?P<iso_day>[0-3]\d)(?!\d)"
    r"|(?<![\d.])(?P<one>[0-3]?\d)[/.-](?P<two>[0-3]?\d)(?:[/.-]\d{4}|/\d\d)\b)",
    re.IGNORECASE,
)


class Number(NamedTuple):
    """A number in a text. `unit` is the next word or a currency. `step` is its precision."""

    written: str
    value: Decimal
    unit: str
    step: Decimal
    start: int
    spelt: bool

    @property
    def readings(self) -> set[Decimal]:
        return {self.value, self.value * _LETTERS.get(self.unit, 1)}

    @property
    def scaled(self) -> "Number":
        """Itself, with the letter of "1.2M" read as a scale."""
        if (scale := _LETTERS.get(self.unit)) is None:
            return self
        return self._replace(value=self.value * scale, step=self.step * scale, unit="")

    @property
    def is_figure(self) -> bool:
        """Whether it is a quantity. The words "one", "first" and "second" seldom are."""
        return self.written.lower() not in ("one", "first", "second")


class Date(NamedTuple):
    """A month and perhaps a day. "5/3/2021" has two such readings. Its year is only a number."""

    written: str
    readings: frozenset[tuple[int, int | None]]

    def fits(self, other: "Date") -> bool:
        return any(
            month == its_month and (day == its_day or None in (day, its_day))
            for month, day in self.readings
            for its_month, its_day in other.readings
        )


def in_one_form(text: str) -> str:
    """`text` with "minus 20 degrees Celsius" as "-20 °C", "EUR 5" as "€5", and the like."""
    # Looking for a word is many times quicker than a pattern, and most text has none of these.
    folded = text.casefold()
    # "No more than" is a bound, not a negation.
    if " than " in folded:
        text = _NO_FURTHER.sub(lambda match: "at most" if match[1] else "at least", text)
    if "°" in text or "degree" in folded:
        text = _DEGREES.sub(lambda match: f" °{(match[1] or match[2]).upper()}", text)
        text = _MINUS.sub("-", text)
    if any(name in text for name in _CURRENCIES):
        text = _CURRENCY.sub(lambda match: _CURRENCIES[match[1]], text)
    return text


def numbers(text: str) -> Iterator[Number]:
    for match in _NUMBER.finditer(text):
        digits, spelt, scales = match["digits"], match["spelt"], match["scale"].casefold().split()
        parts = re.split("[- ]", spelt.casefold()) if spelt else []
        if parts == ["a"] and not scales:
            continue
        value = Decimal(digits.replace(",", "") if digits else sum(_SPELT.get(p, 0) for p in parts))
        unit = (match["unit"] or "").casefold().replace("° ", "°")
        scale = 1
        for name in scales:
            scale *= _SCALES.get(name, 1)
        if match["currency"]:
            scale, unit = scale * _LETTERS.get(unit, 1), match["currency"].strip()
        unit = "" if unit in _NOT_UNITS else MEASURES.get(unit) or unit.removesuffix("s")
        unit = MEASURES.get(unit, unit)
        if digits and re.fullmatch(r"1[5-9]\d\d|20\d\d", digits) and _is_dated(text, match, unit):
            unit = YEAR
        if digits and (century := _century(text, match)):
            value, unit = value + century, YEAR
        # Elsewhere a dash is more often a range, and "fell 5%" is a fair reading of "-5%".
        sign = -1 if match["minus"] and unit.startswith("°") else 1
        step = scale * Decimal(10) ** -len((digits or "").partition(".")[2])
        written = f"-{match['written']}" if sign < 0 else match["written"]
        yield Number(written, sign * value * scale, unit, step, match.start(), bool(spelt))


def _is_dated(text: str, match: re.Match[str], unit: str) -> bool:
    """Whether four digits are a year: "in 2019 alumina lasted", but not "lasted 2000 cycles"."""
    before = text[max(match.start() - 12, 0) : match.start()].casefold()
    counts = unit in MEASURES.values() or (match["unit"] or "").endswith("s")
    return not (match["currency"] or match["scale"]) and (
        not (unit and counts) or bool(re.search(r"\b(?:in|since|until) $", before))
    )


def _century(text: str, match: re.Match[str]) -> int:
    """The century that the end of a range such as "2019-20" omits, or 0."""
    season = _SEASON.search(text, max(match.start() - 7, 0), match.end() + 1)
    ends = season and season.span(3) == match.span("digits") and season[3] > season[2]
    return 100 * int(season[1]) if season and ends else 0


def values(text: str, guess: bool = True) -> set[Decimal]:
    """Every number that a text can be read to state. With `guess`, in any language's format."""
    found = {value for number in numbers(text) for value in number.readings}
    for pattern, digits in _READINGS if guess else ():
        found.update(Decimal(match.expand(digits)) for match in pattern.finditer(text))
    return found | {Decimal(month) for date in dates(text) for month, _ in date.readings}


def dates(text: str) -> Iterator[Date]:
    for match in _DATE.finditer(text):
        readings: set[tuple[int, int | None]]
        if name := match["month"]:
            day = match["before"] or match["after"]
            # With no figure beside it, "May" or "march" may be a verb, and "Jan" a person.
            named = name in _NAMES.split() and text[: match.start()][-2:-1].isalpha()
            if not (match["year"] or named or (day and name[0].isupper())):
                continue
            month = _MONTHS.get(name[:3].lower(), 0)
            readings = {(month, int(re.sub(r"\D", "", day)) if day else None)}
        elif match["iso_month"]:
            readings = {(int(match["iso_month"]), int(match["iso_day"]))}
        else:
            one, two = int(match["one"]), int(match["two"])
            readings = {(month, day) for month, day in ((one, two), (two, one)) if month <= 12}
        if readings:
            yield Date(match[0], frozenset(readings))


def without_dates(text: str) -> str:
    for written in dict.fromkeys(date.written for date in dates(text)):
        text = text.replace(written, "0")
    return text


def without_figures(text: str) -> str:
    """`text` with each number and date as a 0, since each can be written in many ways."""
    return _NUMBER.sub(lambda match: match[0] if match[0] in "aA" else " 0 ", without_dates(text))
