"""Text in the Symbol and Wingdings fonts, where a stored `m` is shown as μ."""

from functools import cache

# Word stores some of these characters in Unicode's private area, from here on.
_PRIVATE = 0xF000


def as_shown(text: str, font: str) -> str:
    """The characters that a reader sees. `font` may be a CSS list, of which the first counts."""
    name = font.partition(",")[0].strip("\"' ").title()
    is_symbols = name.startswith(("Symbol", "Wingdings", "Webdings"))
    return text.translate(_characters(name)) if is_symbols else text


@cache
def _characters(font: str) -> dict[int, int]:
    from mammoth.docx.dingbats import dingbats

    own = {code: shown for (name, code), shown in dingbats.items() if name == font}
    return own | {_PRIVATE + code: shown for code, shown in own.items()}
