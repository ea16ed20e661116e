"""Splits a goal's body into headings, items, paragraphs and code, as people type them.

A CommonMark parser would not do: it reads "•" lists and a bare "Done when:" line as running text.
"""

import re
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Literal

from oncourse.records.errors import InputError

HEADINGS = {"done_when": "Done when", "constraints": "Constraints", "out_of_scope": "Out of scope"}
# The level of a bold or "Label:" line, below every real heading.
LABEL = 7

_SPELLINGS = {
    "objective": "goal, my goal, the goal, research goal, objective, research objective, "
    "question, research question",
    "background": "background, context, note, notes, references, why it matters",
    "done_when": "done when, definition of done, success criteria, acceptance criteria",
    "constraints": "constraints, constraint",
    "out_of_scope": "out of scope, not in scope, non goals",
}
_SECTIONS = {name: section for section, names in _SPELLINGS.items() for name in names.split(", ")}
_ATX = re.compile(r" {0,3}(#{1,6})(?:\s+|(?=[^\W\d]))(.*)")
_UNDERLINE = re.compile(r" {0,3}(?:(=+)|-{2,})")
_RULE = re.compile(r"\s*(?:[-*_=] ?){3,}")
_BOLD = re.compile(r"(\*\*|__)([^*_]+)\1:?")
_BOX = r"(?:\[[ xX]?\](?:\s+|$)|[☐☑☒]\s*)"
_ITEM = re.compile(
    r"\s*(?:(?P<marker>(?:[-*+–—]|\(?(?:\d{1,3}|[a-z])\)|(?:\d{1,6}|[a-z])\.)(?=\s|$)"
    r"|[•◦▪‣●○■·・\uf0b7]|\d{1,3}[、）]|(?:-|\d{1,3}[.)．])(?=[^\W\d]))"
    rf"\s*{_BOX}?|{_BOX})(?P<text>.*)"
)
_FENCE = re.compile(r"(`{3,})[^`]*|(~{3,}).*")


@dataclass
class Block:
    """Lines `start` up to `end` of the body. `parts` is their text, without markers."""

    kind: Literal["heading", "item", "paragraph", "code", "rule"]
    start: int
    end: int
    parts: list[str]
    depth: int = 0  # a heading's level, or another block's indent
    section: str = ""  # the part of the goal that a heading names
    marker: str = ""
    inline: bool = False  # it follows a heading on the same line

    @property
    def text(self) -> str:
        return ("\n" if self.kind == "code" else " ").join(self.parts).strip()


def split_blocks(lines: list[str], first_line: int) -> list[Block]:
    """The blocks of a body whose first line has the number `first_line` in its file."""
    blocks: list[Block] = []
    at = 0
    while at < len(lines):
        line = lines[at].rstrip()
        text = line.lstrip()
        if not text:
            at += 1
            continue
        indent = len(line[: -len(text)].expandtabs(4))
        last = blocks[-1] if blocks and blocks[-1].end == at else None
        running = last if last and last.kind in ("item", "paragraph") else None
        item = _ITEM.fullmatch(line)
        marker = (item["marker"] or "") if item else ""
        if running and _is_wrapped_text(marker, running.marker):
            item = None
        if fence := _FENCE.fullmatch(item["text"] if item else text):
            end = _fence_end(lines, at, fence[1] or fence[2], first_line)
            if item:
                blocks.append(Block("item", at, at, [], indent, marker=marker))
            parts = [fence[0], *lines[at + 1 : end]]
            blocks.append(Block("code", at, end, parts, indent, inline=bool(item)))
        elif (underline := _UNDERLINE.fullmatch(line)) and last and _is_title(last):
            level = 1 if underline[1] else 2
            blocks[-1:] = _heading(last.text, last.start, at + 1, level)
        elif _RULE.fullmatch(line):
            blocks.append(Block("rule", at, at + 1, []))
        elif atx := _ATX.fullmatch(line):
            bare = atx[2].rstrip("#")
            title = bare.rstrip() if bare.endswith(" ") else atx[2]
            blocks += _heading(title, at, at + 1, len(atx[1]))
        elif item:
            blocks.append(Block("item", at, at + 1, [item["text"]], indent, marker=marker))
        elif not (indent and running) and _is_label(text, running is None, indent):
            blocks += _heading(text, at, at + 1, LABEL)
        elif running:
            running.parts.append(text)
            running.end = at + 1
        else:
            blocks.append(Block("paragraph", at, at + 1, [text], indent))
        at = blocks[-1].end
    return blocks


def _fence_end(lines: list[str], start: int, fence: str, first_line: int) -> int:
    for at in range(start + 1, len(lines)):
        line = lines[at].strip()
        if line.startswith(fence) and not line.strip(fence[0]):
            return at + 1
    raise InputError(
        f"the code fence on line {first_line + start} is never closed; end it with {fence[:20]}."
    )


def _is_wrapped_text(marker: str, previous: str) -> bool:
    """Whether an apparent list marker is only a dash or a year at the start of a wrapped line."""
    if marker in ("–", "—"):
        return previous not in ("", marker)
    return len(marker) > 4 and marker[:-1].isdecimal() and len(previous) < 4


def _is_title(block: Block) -> bool:
    return not block.inline and (block.kind == "paragraph" or block.depth == LABEL)


def _is_label(text: str, starts_block: bool, indent: int) -> bool:
    """Whether a line with no heading marks is a heading all the same."""
    name, rest = _split_label(text)
    has_colon = name != text
    if section := _section(name, misspelt=has_colon and not rest):
        # Unmarked, the name may be only the end of a wrapped sentence.
        marked = has_colon or _BOLD.fullmatch(text) or not text.endswith(".")
        capital = not name.lstrip("*_")[:1].islower()
        if section in HEADINGS:
            return bool(marked and (starts_block or capital or (has_colon and not rest)))
        return starts_block or (has_colon and capital and not rest)
    short = has_colon and not rest and len(name.split()) <= 3
    return starts_block and not indent and bool(short or _BOLD.fullmatch(text))


def _heading(title: str, start: int, end: int, level: int) -> list[Block]:
    """A heading, and after it the text of one written as "Done when: text"."""
    name, rest = _split_label(title)
    section = _section(name, misspelt=True)
    if rest and section == "background" and level == LABEL:
        # "Note: text" is a remark, and the list around it goes on.
        return [Block("paragraph", start, end, [title], section=section)]
    if not section or (rest and section == "background"):
        bold = _BOLD.fullmatch(title)
        return [Block("heading", start, end, [bold[2] if bold else title], level, section)]
    heading = Block("heading", start, end, [name], level, section)
    return [heading, Block("paragraph", start, end, [rest], inline=True)] if rest else [heading]


def _split_label(text: str) -> tuple[str, str]:
    name, *after = re.split("[:：]", text, maxsplit=1)
    rest = "".join(after)
    for emphasis in ("**", "__", "*", "_"):
        if name.startswith(emphasis) and not name.endswith(emphasis):
            opened = rest.startswith(emphasis)
            rest = rest.removeprefix(emphasis) if opened else rest.removesuffix(emphasis)
            break
    return name, rest.strip()


def _section(name: str, misspelt: bool) -> str:
    """The part of the goal that a heading names, whatever its case, number or remark."""
    if len(name) > 80:
        return ""
    plain = re.sub(r"^\W*\d+[.)]|\([^()]*\)\W*$", "", name.casefold())
    words = " ".join(re.findall(r"[^\W_]+", plain))
    if misspelt and words not in _SECTIONS:
        known = [heading.lower() for heading in HEADINGS.values()]
        words = "".join(get_close_matches(words, known, n=1, cutoff=0.88))
    return _SECTIONS.get(words, "")
