"""The translations of a report's fixed phrases that come with oncourse, and so need no model."""

import re
import tomllib
from functools import cache
from importlib.resources import files

_NUMBER = re.compile(r"\d+(?:,\d{3})*")
# The plural of a count, so that one entry serves "1 row" and "2 rows".
_PLURAL = re.compile(r"(?<=#)( (?:earlier )?(?:question|row|cell|finding))s\b")
_FORMS = {"criteria": "criterion", "still stands": "still stand"}


def shipped(english: str, language: str) -> str:
    """The phrase in a language, given by its name or code, or "" if there is no such entry."""
    if not (phrases := _phrases().get(re.split(r"[-_ (]", language.casefold())[0])):
        return ""
    key = _PLURAL.sub(r"\1", _NUMBER.sub("#", english))
    for form, usual in _FORMS.items():
        key = key.replace(form, usual)
    # A comma between thousands is a decimal point in many of these languages.
    numbers = (number.replace(",", "") for number in _NUMBER.findall(english))
    return re.sub("#", lambda _: next(numbers), phrases.get(key, ""))


@cache
def _phrases() -> dict[str, dict[str, str]]:
    """By each name of a language. A "#" stands for a number, and numbers keep their order."""
    folder = files(__package__).joinpath("translations")
    tables = (tomllib.loads(each.read_text(encoding="utf-8")) for each in folder.iterdir())
    return {name: table["phrases"] for table in tables for name in table["names"]}
