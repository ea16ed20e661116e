"""Characters for which a font gives no Unicode.

PDFium then gives the font's own code. In TeX's bitmap fonts that is ASCII, and in most others it is
any number. So a font's codes are believed only if they read as words, and are otherwise unknown.
"""

import re
from collections import defaultdict
from collections.abc import Callable

from oncourse.readers.pdf.geometry import UNKNOWN

_LIGATURES = ("ff", "fi", "fl", "ffi", "ffl")
# In TeX's two usual encodings.
_TEX = {
    **dict(zip("\x0b\x0c\r\x0e\x0f", _LIGATURES, strict=True)),
    **dict(zip("\x1b\x1c\x1d\x1e\x1f", _LIGATURES, strict=True)),
    **dict(zip("\x10\x11\x15\x16", "“”–—", strict=True)),
}
# Word stores the Symbol font's characters in the private use area, from U+F020.
_SYMBOL = dict(
    enumerate(
        " !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾αβχδεφγηιϕκλμνοπθρστυϖωξψζ{|}∼",
        0xF020,
    )
) | dict(enumerate("ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…", 0xF0A1))
_NO_MEANING = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\ue000-\uf8ff\ufffe\uffff]")
_SPACES = re.compile("[\t\xa0\u2002-\u200a]")


def decoded(
    text: str, unmapped: list[int], font_at: Callable[[int], str]
) -> tuple[str, dict[int, str]]:
    """`text` with plain spaces, and what to read in place of the characters at some indexes."""
    spellings = {}
    for found in _NO_MEANING.finditer(text):
        is_symbol = ord(found[0]) in _SYMBOL and "symbol" in font_at(found.start()).lower()
        spellings[found.start()] = _SYMBOL[ord(found[0])] if is_symbol else UNKNOWN
    fonts = defaultdict(list)
    for at in unmapped:
        fonts[font_at(at)].append(at)
    for indexes in fonts.values():
        if _reads_as_words("".join(text[at] for at in indexes)):
            spellings |= {at: _TEX[text[at]] for at in indexes if text[at] in _TEX}
        else:
            spellings |= dict.fromkeys(indexes, UNKNOWN)
    return _SPACES.sub(" ", text), spellings


def _reads_as_words(codes: str) -> bool:
    small = len(re.findall("[a-z]", codes))
    vowels = len(re.findall("[aeiou]", codes))
    return small > max(10, len(codes) / 3) and 0.28 < vowels / small < 0.55
