"""Characters for which a font gives no Unicode.

PDFium then gives the font's own code. In TeX's bitmap fonts that is ASCII, and in most others it is
any number. So a font's codes are believed only if they read as words. Otherwise they are unknown,
unless the font is one of the usual ones for symbols.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable

from oncourse.readers.pdf.geometry import UNKNOWN
from oncourse.readers.symbol_font import as_shown

_LIGATURES = ("ff", "fi", "fl", "ffi", "ffl")
# In TeX's two usual encodings.
_TEX = {
    **dict(zip("\x0b\x0c\r\x0e\x0f", _LIGATURES, strict=True)),
    **dict(zip("\x1b\x1c\x1d\x1e\x1f", _LIGATURES, strict=True)),
    **dict(zip("\x10\x11\x15\x16", "“”–—", strict=True)),
}
# TeX's maths fonts and their copies, by name. PDFium knows the names of only some of their glyphs.
_MATHS = {
    r"(?i)cm(b)?sy|[tp]x(b)?sy(?![abcm])|MathSymbols": {
        **dict(enumerate("−·×∗÷⋄±∓⊕⊖⊗⊘⊙◯∘•≍≡⊆⊇≤≥⪯⪰∼≈⊂⊃≪≫≺≻")),
        **dict(enumerate("→↑↓↔↗↘≃⇐⇒⇑⇓⇔↖↙∝′∞∈∋△▽/", 33)),
        **dict(enumerate("{}⟨⟩|∥", 102)),
    },
    r"(?i)cmmi|[tp]x(b)?mi(?!a)|MathItalic": {
        **dict(enumerate("ΓΔΘΛΞΠΣΥΦΨΩαβγδϵζηθικλμνξπρστυϕχ")),
        **dict(enumerate(".,</>⋆∂", 58)),
    },
    r"(?i)cmex|[tp]xex|MathExtension": {
        **dict(enumerate("()[]⌊⌋⌈⌉{}⟨⟩||/")),
        **dict(enumerate("()()[]⌊⌋⌈⌉{}⟨⟩", 16)),
        **dict(zip(b"!PQRXYZpqrs", ")∑∏∫∑∏∫√√√√", strict=True)),
    },
    r"(?i)msam|[tp]xsya": dict(zip(b"&.6>", "≳≲⩽⩾", strict=True)),
}
_NO_MEANING = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\ud800-\uf8ff\ufffe\uffff]")
_SURROGATES = re.compile("[\ud800-\udbff][\udc00-\udfff]")
_SPACES = re.compile("[\t\xa0\u2002-\u200a]")


def decoded(
    text: str, unmapped: list[int], font_at: Callable[[int], str]
) -> tuple[str, dict[int, str]]:
    """`text` with plain spaces, and what to read in place of the characters at some indexes."""
    spellings = {}
    for found in _NO_MEANING.finditer(text):
        spellings[found.start()] = _by_font(found[0], font_at(found.start()))
    for pair in _SURROGATES.finditer(text):
        # Mathematical italics, most often. They are plain letters to whoever quotes them.
        character = pair[0].encode("utf-16", "surrogatepass").decode("utf-16")
        spellings |= {pair.start(): unicodedata.normalize("NFKC", character), pair.start() + 1: ""}
    fonts = defaultdict(list)
    for at in unmapped:
        fonts[font_at(at)].append(at)
    for font, indexes in fonts.items():
        if _reads_as_words("".join(text[at] for at in indexes)):
            spellings |= {at: _TEX[text[at]] for at in indexes if text[at] in _TEX}
        else:
            spellings |= {at: _by_font(text[at], font) for at in indexes}
    return _SPACES.sub(" ", text), spellings


def _by_font(code: str, font: str) -> str:
    """What the code stands for, if its font is a well-known one."""
    for name, characters in _MATHS.items():
        if re.search(name, font):
            return characters.get(ord(code), UNKNOWN)
    # The name of a subset is ABCDEF+Symbol.
    shown = as_shown(code, font.rpartition("+")[2])
    return UNKNOWN if shown == code else shown


def _reads_as_words(codes: str) -> bool:
    small = len(re.findall("[a-z]", codes))
    vowels = len(re.findall("[aeiou]", codes))
    return small > max(10, len(codes) / 3) and 0.28 < vowels / small < 0.55
