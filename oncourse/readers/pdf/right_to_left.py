"""Puts Arabic and Hebrew in the order in which they are typed.

A PDF has only where each letter is. So a line is read from its right if most of its letters are
written that way, and the numbers and Latin words in it keep their own direction.
"""

import re

_LETTERS = "\u0590-\u065f\u066e-\u06ef\u06fa-\u08ff\ufb1d-\ufdff\ufe70-\ufefc"
RIGHT_TO_LEFT = re.compile(f"[{_LETTERS}]")
_ARABIC = re.compile("[\u0620-\u064a]")
_LATIN = rf"[^\W\d_{_LETTERS}]"
_OTHER_LETTER = re.compile(_LATIN)
_FORWARDS = rf"\[\^[^\]]*\]|{_LATIN}(?:[^{_LETTERS}]*(?:{_LATIN}|\d))?"
# Unicode's algorithm joins a hyphen or a per cent sign to a number after Hebrew, but not Arabic.
_IN_ARABIC = re.compile(rf"{_FORWARDS}|\d+(?:[.,:/^\u066b\u066c]\d+)*|.")
_IN_HEBREW = re.compile(rf"{_FORWARDS}|[$€£₪]?\d+(?:[-+.,:/^]\d+)*[%°]?|.")
_QUOTED = re.compile(rf"[{_LETTERS}](?:[^A-Za-z]*[{_LETTERS}])?")
# Writers differ on whether they store a bracket as it looks or as it was typed.
_OPENING = re.compile(r"(?<!\S)[)\]](?=\w)")
_CLOSING = re.compile(r"(?<=\S)[(\[](?![\w^])")


def is_right_to_left(text: str) -> bool:
    letters = len(RIGHT_TO_LEFT.findall(text))
    return letters > 0 and letters >= len(_OTHER_LETTER.findall(text))


def logical_order(seen: str) -> str:
    """The line whose characters, from left to right, are `seen`."""
    if seen.isascii() or not RIGHT_TO_LEFT.search(seen):
        return seen
    ends_right_to_left = RIGHT_TO_LEFT.match(seen[-1]) and not _OTHER_LETTER.match(seen)
    if ends_right_to_left or is_right_to_left(seen):
        return _from_the_right(seen)
    return _QUOTED.sub(lambda run: _from_the_right(run[0]), seen)


def _from_the_right(seen: str) -> str:
    runs = (_IN_ARABIC if _ARABIC.search(seen) else _IN_HEBREW).findall(seen)
    text = _OPENING.sub(lambda found: "(" if found[0] == ")" else "[", "".join(reversed(runs)))
    return _CLOSING.sub(lambda found: ")" if found[0] == "(" else "]", text)
