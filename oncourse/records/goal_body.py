"""Reads a goal's body. What is not the objective or a list item stays in the background."""

import re
from itertools import groupby
from typing import NamedTuple

from oncourse.records.errors import InputError
from oncourse.records.goal_blocks import HEADINGS, LABEL, Block, split_blocks

# A value that is one code fence with this tag is exactly the fence's content.
VERBATIM = "verbatim"

_FENCED = re.compile(rf"(`{{3,}}){VERBATIM}\n(.*)\n\1", re.DOTALL)
_RESTATES_HEADING = re.compile(
    r"^all (of )?(these|the following)\b|\b(done|complete|finished) (when|once|if)\b", re.IGNORECASE
)
_NO_OBJECTIVE = "the goal has no objective; start it with a line that says what to find out."
# A lead-in is copied into each item under it, so a longer one is an item of its own.
_MAX_LEAD_IN = 200
_COLONS = (":", "：")
_FULL_STOPS = tuple(".?!。？！")


class Body(NamedTuple):
    """The fields of a goal that its Markdown holds."""

    objective: str
    background: str = ""
    done_when: tuple[str, ...] = ()
    constraints: tuple[str, ...] = ()
    out_of_scope: tuple[str, ...] = ()


def read_body(text: str, first_line: int = 1) -> Body:
    """The fields in a goal's Markdown, which starts at line `first_line` of its file."""
    lines = text.split("\n")
    blocks = split_blocks(lines, first_line)
    free, sections = _split_sections(blocks)
    objective, taken = _objective(free)
    items: dict[str, list[str]] = {name: [] for name in HEADINGS}
    for heading, *content in sections:
        found, asides = _items(content, heading.section)
        items[heading.section] += found
        free += asides
        # A remark, as in "Constraints (from legal)", is the person's text too.
        if "(" in heading.text:
            remark = heading.text[heading.text.index("(") :].rstrip("*_ ")
            lines[heading.start] = f'On "{HEADINGS[heading.section]}": {remark}'
            free.append(Block("paragraph", heading.start, heading.start + 1, []))
    kept = {block.start: block for block in free if block.start not in taken}
    background = _background(lines, blocks, kept)
    return Body(objective, background, *(tuple(found) for found in items.values()))


def _split_sections(blocks: list[Block]) -> tuple[list[Block], list[list[Block]]]:
    """The blocks outside any list section, and each list section with its heading first."""
    free: list[Block] = []
    sections: list[list[Block]] = []
    current = free
    for block, following in zip(blocks, [*blocks[1:], None], strict=False):
        if block.kind == "heading" and block.section in HEADINGS:
            current = []
            sections.append(current)
        elif block.kind == "heading" and current is not free and _ends(current, block, following):
            current = free
        current.append(block)
    return free, sections


def _ends(section: list[Block], heading: Block, following: Block | None) -> bool:
    """Whether a heading ends a list section, as opposed to grouping some of its items."""
    if heading.section:
        return True
    if heading.depth == LABEL and len(section) == 1:
        return False
    return heading.depth <= section[0].depth or following is None or following.kind != "item"


def _objective(free: list[Block]) -> tuple[str, set[int]]:
    """The objective, and the first line of each block that it consumes."""
    blocks = [b for b in free if b.kind != "rule" and not _is_comment(b)]
    labels = [
        at
        for at, block in enumerate(blocks[:-1])
        if block.section == "objective"
        and not blocks[at + 1].section
        and (at == 0 or not (block.depth == LABEL and blocks[at + 1].inline))
    ]
    # A title that asks a question is the objective; any other may be only the project's name.
    if labels and (labels[0] == 0 or not blocks[0].text.endswith(("?", "？"))):
        at = labels[0] + 1
        taken = [] if "(" in blocks[at - 1].text else [blocks[at - 1]]
    else:
        usable = [at for at, block in enumerate(blocks) if not block.section]
        if not usable:
            raise InputError(_NO_OBJECTIVE)
        titles = [at for at in usable if blocks[at].kind == "heading" and blocks[at].depth == 1]
        at = titles[0] if titles and usable[0] != 0 else usable[0]
        taken = []
    first = blocks[at]
    listed = []
    if first.kind == "item" or first.text.endswith(_COLONS):
        for block in blocks[at + 1 :]:
            if block.kind != "item":
                break
            listed.append(block)
    joint = "; " if first.kind == "item" else " "
    text = joint.join(filter(None, [first.text, "; ".join(b.text for b in listed if b.text)]))
    if not _unfenced(text):
        raise InputError(_NO_OBJECTIVE)
    return _unfenced(text), {block.start for block in (*taken, first, *listed)}


def _items(blocks: list[Block], section: str) -> tuple[list[str], list[Block]]:
    """A section's items, and the blocks in it that are only commentary."""
    blocks = [block for block in blocks if not _is_blank(block)]
    has_list = any(block.kind == "item" for block in blocks)
    items: list[list[str]] = []
    asides: list[Block] = []
    indents: list[int] = []  # of the open item and the items nested in it
    lead_in = ""
    for block, following in zip(blocks, [*blocks[1:], None], strict=False):
        text = block.text
        nested = bool(indents) and block.kind != "heading" and block.depth >= indents[0] + 2
        if block.kind == "code" and items and (indents or not has_list):
            items[-1].append(f"\n{'' if block.inline else ' ' * block.depth}{text}")
        elif nested and block.kind == "item":
            while block.depth < indents[-1] + 2:
                indents.pop()
            marker = block.marker if block.marker[-1:] in (".", ")") else "-"
            items[-1].append(f"\n{'    ' * len(indents)}{marker} {text}".rstrip())
            indents.append(block.depth)
        elif nested:
            items[-1].append(f"\n\n    {text}")
        elif block.kind == "item":
            indents = [block.depth]
            items.append([f"{lead_in} {text}"])
        else:
            indents, lead_in = [], ""
            leads = following is not None and following.kind == "item"
            if block.section == "background":
                asides.append(block)
            elif leads and (block.kind == "heading" or text.endswith(_COLONS)):
                if _RESTATES_HEADING.search(text) and not block.inline:
                    asides.append(block)
                elif len(text) > _MAX_LEAD_IN:
                    items.append([text])
                else:
                    # Without its "Never use:", the item "blogs" would mean the opposite.
                    lead_in = text if text.endswith(_COLONS) else f"{text}:"
            elif not block.inline and (_is_comment(block) or (has_list and section == "done_when")):
                asides.append(block)
            elif all(part.endswith(_FULL_STOPS) for part in block.parts):
                items += [[part] for part in block.parts]
            else:
                items.append([text])
    return [text for item in items if (text := _unfenced("".join(item)))], asides


def _background(lines: list[str], blocks: list[Block], kept: dict[int, Block]) -> str:
    """The kept blocks as they were typed, with a blank line where something was taken out."""
    runs = []
    for is_kept, group in groupby(blocks, key=lambda block: block.start in kept):
        run = list(group)
        if is_kept and any(block.kind != "rule" for block in run):
            runs.append("\n".join(lines[run[0].start : kept[run[-1].start].end]))
    text = "\n\n".join(runs).strip()
    if _FENCED.fullmatch(text):
        return _unfenced(text)
    return "\n".join(line.rstrip() for line in text.split("\n"))


def _is_blank(block: Block) -> bool:
    """A rule, or a bullet with nothing after it. One that opens a code fence has no parts."""
    return block.kind == "rule" or block.parts == [""]


def _is_comment(block: Block) -> bool:
    return block.text.startswith("<!--") and block.text.endswith("-->")


def _unfenced(text: str) -> str:
    fenced = _FENCED.fullmatch(text.strip())
    return (fenced[2] if fenced else text).strip()
