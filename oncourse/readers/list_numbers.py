"""A list item's number in the style that it is shown in."""

_ROMAN = {"m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40}
_ROMAN |= {"x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1}
_LARGEST = 3_999


def styled(number: int, style: str, *, doubles: bool = False) -> str:
    """`style` is how 1 is shown: "1", "01", "a", "A", "i" or "I".

    After z and aa comes ab, or in Office, which `doubles`, bb.
    """
    if style.isdigit() or not 0 < number <= _LARGEST:
        return str(number).zfill(len(style))
    if style.lower() == "i":
        text = _roman(number)
    else:
        text = _letter(number - 1) * ((number + 25) // 26) if doubles else _letters(number)
    return text.upper() if style.isupper() else text


def _roman(number: int) -> str:
    text = ""
    for letters, value in _ROMAN.items():
        times, number = divmod(number, value)
        text += letters * times
    return text


def _letters(number: int) -> str:
    return _letters((number - 1) // 26) + _letter(number - 1) if number else ""


def _letter(index: int) -> str:
    return chr(ord("a") + index % 26)
