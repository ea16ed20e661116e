"""Writes an equation on one line, such as `x^2+(a+b)/2`, from MathML or from Office's markup."""

import re
from collections.abc import Iterable

from lxml.etree import _Element as Element

OFFICE_MATH = "{http://schemas.openxmlformats.org/officeDocument/2006/math}"
_ONE_TERM = re.compile(r"[-−]?[\d.,]+|[^\W\d_]+|.?|\([^()]*\)")
_UNSEEN = ("annotation", "annotation-xml", "mphantom", "none", "del", "moveFrom")
_INVISIBLE = str.maketrans({"\u2061": " ", "\u2062": "", "\u2063": ",", "\u2064": " "})
# The parts of each Office element, in the order in which its MathML counterpart has them.
_AS_MATHML = {
    "f": ("mfrac", "num den"),
    "sSup": ("msup", "e sup"),
    "sSub": ("msub", "e sub"),
    "sSubSup": ("msubsup", "e sub sup"),
    "rad": ("mroot", "e deg"),
    "limLow": ("msub", "e lim"),
    "limUpp": ("msup", "e lim"),
}


def local_name(element: Element) -> str:
    """Its tag, with no namespace or prefix."""
    return re.split("[}:]", element.tag)[-1] if isinstance(element.tag, str) else ""


def from_mathml(element: Element) -> str:
    name = local_name(element)
    if name in _UNSEEN:
        return ""
    if not len(element):
        return " " if name == "mspace" else (element.text or "").strip().translate(_INVISIBLE)
    parts = [from_mathml(child) for child in element]
    if name == "mfenced":
        return f"{element.get('open', '(')}{', '.join(parts)}{element.get('close', ')')}"
    if name == "mfrac" and element.get("linethickness", "").rstrip("ptxem") == "0":
        return ", ".join(parts)
    return _written(name, parts)


def from_office_math(element: Element) -> str:
    name = local_name(element)

    def part(tag: str) -> str:
        return _joined(map(from_office_math, element.iterfind(OFFICE_MATH + tag)))

    def setting(tag: str, default: str) -> str:
        found = element.find(f"{OFFICE_MATH}{name}Pr/{OFFICE_MATH}{tag}")
        return default if found is None else str(found.get(f"{OFFICE_MATH}val", ""))

    if name in _UNSEEN or name.endswith("Pr"):
        return ""
    if name == "f" and setting("type", "") == "noBar":
        return f"{part('num')}, {part('den')}"
    if name in _AS_MATHML:
        kind, tags = _AS_MATHML[name]
        return _written(kind, [part(tag) for tag in tags.split()])
    if name == "nary":
        return f"{_written('msubsup', [setting('chr', '∫'), part('sub'), part('sup')])} {part('e')}"
    if name == "sPre":
        return f"{_written('msubsup', ['', part('sub'), part('sup')])}{part('e')}"
    if name in ("acc", "bar"):
        return part("e") + (setting("chr", "\u0302") if name == "acc" else "\u0305")
    if name == "t":
        return element.text or ""
    parts = [from_office_math(each) for each in element if not local_name(each).endswith("Pr")]
    if name == "d":
        return setting("begChr", "(") + setting("sepChr", "|").join(parts) + setting("endChr", ")")
    if name == "func":
        return " ".join(parts)
    # Word cuts a number into runs wherever it was edited.
    if name == "r" or all(local_name(each) in ("r", "ins", "del", "ctrlPr") for each in element):
        return "".join(parts)
    kinds = {"m": "mtable", "eqArr": "mtable", "oMathPara": "mtable", "mr": "mtr"}
    return _written(kinds[name], parts) if name in kinds else _joined(_whole_runs(element))


def _whole_runs(element: Element) -> list[str]:
    """The text of its children, with neighbouring runs of plain text as one."""
    parts, after_run = [""], False
    for child in element:
        is_run = local_name(child) in ("r", "ins", "del", "bookmarkStart", "bookmarkEnd")
        if not (is_run and after_run):
            parts.append("")
        parts[-1] += from_office_math(child)
        after_run = is_run
    return parts


def _written(name: str, parts: list[str]) -> str:
    first, second, third = [*parts, "", "", ""][:3]
    match name:
        case "mfrac":
            return f"{_term(first)}/{_term(second)}"
        case "msup" | "mover":
            return _term(first) + _script("^", second)
        case "msub" | "munder":
            return _term(first) + _script("_", second)
        case "msubsup" | "munderover" | "mmultiscripts":
            rest = "".join(f" {each}" for each in parts[3:] if each)
            return _term(first) + _script("_", second) + _script("^", third) + rest
        case "msqrt":
            return f"√{_term(_joined(parts))}"
        case "mroot":
            return f"{_term(first)}^(1/{_term(second)})" if second else f"√{_term(first)}"
        case "mtable":
            return "; ".join(filter(None, parts))
        case "mtr" | "mlabeledtr":
            return ", ".join(parts)
    return _joined(parts)


def _joined(parts: Iterable[str]) -> str:
    """Side by side, but 2 and 3/4 are not 23/4, and x^2 and y are not x^2y."""
    pieces = [""]
    for part in filter(None, parts):
        last = pieces[-1]
        digits_meet = last[-1:].isdigit() and part[0].isdigit()
        is_factor = part[0].isalnum() or part[0] == "√"
        is_open = is_factor and re.search(r"[\^_/√][-−]?[\w.]+\Z", last[-40:])
        pieces.append(f" {part}" if digits_meet or is_open else part)
    return "".join(pieces)


def _term(text: str) -> str:
    return text if _ONE_TERM.fullmatch(text) else f"({text})"


def _script(mark: str, text: str) -> str:
    return mark + _term(text) if text else ""
