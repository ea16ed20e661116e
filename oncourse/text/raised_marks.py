"""Footnote marks and exponents in a text, which are not numbers of their own."""

import re
from decimal import Decimal

# As the readers write one: [^3], or [^1,4].
_NOTE = re.compile(r"\[\^[1-9][\d,– -]{0,20}\]")
_RAISED = re.compile("(?<=\\d)[\u00b2\u00b3\u00b9\u2070-\u207b]{1,4}")
_ON_THE_LINE = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻−–", "0123456789+---")
_POWER = re.compile(
    r"(?<![\d.,])(?:(?P<factor>\d{1,3}(?:\.\d{1,9})?) ?[×x·*] ?)?"
    r"10\^(?P<power>[-−–+]?[12]?\d)(?!\.?\d)"
)


def without_notes(text: str) -> str:
    return _NOTE.sub("", text)


def with_carets(text: str) -> str:
    """10⁶ as 10^6. Unicode's normal forms would make it 106."""
    return _RAISED.sub(lambda raised: f"^{raised[0].translate(_ON_THE_LINE)}", text)


def powers_written_out(text: str) -> str:
    """3×10^4 as 30,000, so that it is not taken for a 3, a 10 and a 4."""

    def written(match: re.Match[str]) -> str:
        power = int(match["power"].translate(_ON_THE_LINE))
        return f"{Decimal(match['factor'] or 1).scaleb(power):,f}"

    return _POWER.sub(written, text) if "^" in text else text
