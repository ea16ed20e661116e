"""Rewrites other languages' numbers as English writes them, so that they can be compared."""

import re
from decimal import Decimal

_DECIMAL_COMMA = """
    af az be bg bs ca cs da de el eo es et eu fi fr gl hr hu hy id is it ka kk lt lv mk nl nn no pl
    pt ro ru sk sl sq sr sv tr uk uz vi
"""
# Stands for a language that is known only by its decimal commas.
WITH_COMMAS = "und"
DECIMAL_COMMA = frozenset([*_DECIMAL_COMMA.split(), WITH_COMMAS])
# A whole cell that can be read in only one way: 2,5 and 1.200,50, but not 1,250.
_PLAIN_CELL = re.compile(
    r'(?m)(?:^|(?<=[;|"]))[^\w;|"\n]{0,3}'
    r"(?:\d[\d. ]{0,20}(?P<comma>,)|\d[\d, ]{0,20}\.)(?:\d\d?|\d{4,15})"
    r'[^\w;|"\n]{0,3}(?=[;|"]|$)'
)
# Not a part of a date, a version or a list such as "1,2,3".
_COMMA_NUMBER = re.compile(
    r"(?<!\d)(?<!\w[.,])"
    r"(?P<whole>[1-9]\d{0,2}(?P<gap>[. '’])\d{3}(?:(?P=gap)\d{3}){0,5}|\d{1,30})"
    r"(?:,(?P<part>\d{1,30}))?(?![.,]?\d)"
)
_INDIAN = re.compile(r"(?<![\d,.])[1-9]\d?(?:,\d\d){1,6},\d{3}(?!,?\d)")

# The long scale's "Billion" is an English trillion, so that word depends on the language.
_LONG_SCALE = frozenset(["da", "de", "fi", "fr", "nl", "nn", "no", "sv"])
_SCALE_WORDS = {
    "trillion": r"billionen|billón|billones|bio\.|biljoen|trilh(?:ão|ões)|трлн\.?|триллион\w{0,3}",
    "billion": r"mrd\.?|mld\.?|mds?(?= ?€| d['’]euros)|mil millones|mill?iard\w{0,3}|miljard\w{0,2}"
    r"|bilh(?:ão|ões)|mil milhões|milyar|млрд\.?|миллиард\w{0,3}|अरब",
    "million": r"mio\.?|mln\.?|million(?:en|er|s)|mill(?:ón|ones)|milion\w{0,2}|milh(?:ão|ões)"
    r"|miljoen|miljon(?:er)?|milyon|млн\.?|миллион\w{0,3}",
    "thousand": r"tsd\.?|tausend|tys\.|тыс\.?|тысяч\w{0,3}|हज़ार|हजार",
    "lakh": r"lakhs|lacs?|लाख",
    "crore": r"crores|करोड़",
}
_SCALE = re.compile(
    rf"(?i)(?<=\d) ?(?:{'|'.join(f'(?P<{name}>{w})' for name, w in _SCALE_WORDS.items())})(?!\w)"
)
_BILLION = re.compile(r"(?i)(?<=\d) billions?\b")

_HAN_DIGITS = dict(zip("零〇一二两兩三四五六七八九", "0012223456789", strict=True))
_TENS = {"十": 10, "百": 100, "千": 1000, "십": 10, "백": 100, "천": 1000}
_MYRIADS = dict.fromkeys("万萬만", 10**4) | dict.fromkeys("亿億억", 10**8)
_MYRIADS |= dict.fromkeys("兆조", 10**12)
_DIGITS = (
    rf"(?:\d{{1,3}}(?:,\d{{3}}){{1,4}}|\d{{1,15}}(?:\.\d{{1,9}})?|零?[{''.join(_HAN_DIGITS)}])"
)
# Before these characters a scale is a part of a unit: 千克 is a kilogram, and 百分 a percentage.
_STEP = rf"[{''.join([*_TENS, *_MYRIADS])}](?![克瓦赫帕]|(?<=千)[米卡]|(?<=百)分|(?<=兆)字)"
# A space is within one number only if a smaller scale follows, as in "1억 2천만".
_GAP = (
    rf"(?<=[兆조]) (?={_DIGITS} ?[千천百백]?[亿億억])"
    rf"|(?<=[亿億억]) (?={_DIGITS} ?[千천百백]?[万萬만])"
    rf"|(?<=만) (?={_DIGITS}[천백](?!만))"
)
_EAST_ASIAN = re.compile(
    rf"(?<![\d.제第])(?<!제 )"
    rf"(?:(?:{_DIGITS} ?|(?=十[万萬亿億一二三四五六七八九]))(?:{_STEP}){{1,3}}"
    rf"(?:{_GAP})?){{1,8}}(?:{_DIGITS})?"
)
_EAST_ASIAN_PART = re.compile(rf"{_DIGITS}|\S")


def as_english(text: str, language: str) -> str:
    """`text` with a German "1,250" as "1.250", and "3 Mio." or "300万" as "3 million"."""
    if language in DECIMAL_COMMA:
        text = _COMMA_NUMBER.sub(_with_point, text)
    else:
        text = _INDIAN.sub(lambda match: match[0].replace(",", ""), text)
    if language in _LONG_SCALE:
        text = _BILLION.sub(" trillion", text)
    text = _SCALE.sub(lambda match: f" {match.lastgroup}", text)
    return text if text.isascii() else _EAST_ASIAN.sub(_in_millions, text)


def decimal_marks(table: str) -> set[str]:
    """The decimal marks of those cells of a table that can be read in only one way."""
    return {cell["comma"] or "." for cell in _PLAIN_CELL.finditer(table)}


def _with_point(match: re.Match[str]) -> str:
    whole = match["whole"].replace(match["gap"] or ".", "")
    # Without a comma between its thousands, "1.990" would become a year.
    whole = f"{int(whole):,}" if match["gap"] else whole
    return f"{whole}.{match['part']}" if match["part"] else whole


def _in_millions(match: re.Match[str]) -> str:
    """Such as 1億2000万. The scale is kept as a word, since it says how precise the number is."""
    total = group = digits = Decimal()
    for part in _EAST_ASIAN_PART.findall(match[0]):
        if part in _TENS:
            group, digits = group + (digits or 1) * _TENS[part], Decimal()
        elif part in _MYRIADS:
            scale = _MYRIADS[part]
            # 万亿 multiplies what has been read, and 亿 then 万 adds to it.
            amount = (group + digits) * scale
            total = total * scale + amount if total < scale else total + amount
            group = digits = Decimal()
        else:
            digits = Decimal(_HAN_DIGITS.get(part[-1], part.replace(",", "")))
    value = total + group + digits
    for name, scale in (("trillion", 10**12), ("billion", 10**9), ("million", 10**6)):
        if value >= scale:
            return f" {(value / scale).normalize():f} {name} "
    return f" {value.normalize():,f} "
