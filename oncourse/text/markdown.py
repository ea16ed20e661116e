"""Putting text from people, sources and models into Markdown so that it stays text."""

import re
from urllib.parse import quote

# Each alternative starts with one literal character, so that `re` can skip the text between.
_CODE = re.compile(r"(`(?<!``)`*)(?!`)[^`]{1,300}?(?<!`)\1(?!`)")
_SPECIAL = re.compile(
    r"\\|`|\*|\[|\]|\||~|<(?=[^\s\d=]|[^\s<]*>)|#(?=#*$)(?<![^ ]#)|&(?=#?\w+;)"
    r"|_(?<![^\W_]_)|_(?![^\W_])"
)
# In a piece of a line, what comes next is not known, so a `<` or `&` at its end is escaped too.
# A space after it does not help, since that may be stripped.
_ANY_SPECIAL = re.compile(rf"{_SPECIAL.pattern}|<(?=\S*+\s*$)|&(?=#?\w*+\s*$)")
_BLOCK_START = re.compile(r"^(?:[#>+=-]|\d+(?=[.)](?:\s|$)))")
_CONTROL = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def visible(text: str) -> str:
    """`text` without the characters that control a terminal or reverse the text around them."""
    return _CONTROL.sub("", text)


def inline(text: str) -> str:
    """`text` on one line, with nothing that could become a link, a tag, a block or a citation."""
    text = " ".join(visible(text).split())
    parts: list[str] = []
    done = 0
    for code in _CODE.finditer(text):
        # A bar ends a table's cell even inside code.
        if "|" not in code.group() and text[code.end() : code.end() + 1] != "`":
            parts += [_SPECIAL.sub(r"\\\g<0>", text[done : code.start()]), code.group()]
            done = code.end()
    return as_line("".join(parts) + _SPECIAL.sub(r"\\\g<0>", text[done:]))


def escaped(text: str) -> str:
    """A piece of a line, with each character that Markdown could act on escaped."""
    return re.sub(r"\s", " ", _ANY_SPECIAL.sub(r"\\\g<0>", visible(text)))


def as_line(markdown: str) -> str:
    """Escaped pieces as one line, which cannot open a heading, a list or a quotation."""
    return _BLOCK_START.sub(
        lambda m: f"{m[0]}\\" if m[0].isdigit() else f"\\{m[0]}", markdown.strip()
    )


def code_span(code: str) -> str:
    """`code` on one line, between more backticks than it has."""
    code = " ".join(visible(code).split())
    ticks = "`" * (_longest_ticks(code) + 1)
    return f"{ticks} {code} {ticks}" if "`" in code else f"`{code}`" if code else ""


def code_block(code: str, language: str = "") -> str:
    """`code` in a fence that it cannot close."""
    fence = "`" * max(_longest_ticks(code) + 1, 3)
    name = language if re.fullmatch(r"[\w+#.-]{1,20}", language) else ""
    return "\n".join([fence + name, *visible(code).splitlines(), fence])


def _longest_ticks(code: str) -> int:
    return max(map(len, re.findall("`+", code)), default=0)


def link(label: str, target: str) -> str:
    """A link if `target` is a web page or a file, and otherwise the label alone."""
    if not target.lower().startswith(("http://", "https://", "file://")):
        return inline(label)
    return f"[{inline(label)}]({quote(target, safe=':/?#@!$&+,;=%')})"
