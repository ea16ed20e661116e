"""Telling the writer which statements were refused, and reading what it puts in their place."""

from collections.abc import Mapping, Sequence

from oncourse.records.case import Verdict
from oncourse.records.draft import Sentence
from oncourse.report.checking import Slot
from oncourse.report.material import Material
from oncourse.report.rendering import line_of
from oncourse.text.bounded import line


def refusals(refused: Mapping[Slot, Verdict], material: Material) -> str:
    lines = []
    for number, (slot, verdict) in enumerate(refused.items(), 1):
        kind: str = slot.element.kind
        if slot.header:
            kind = f"row under | {line_of(slot.header, material.marker)} |"
        after = f", after “{slot.follows}”" if slot.follows else ""
        lines.append(f"Statement {number} ({kind}{after}): {_as_written(slot, material)}")
        lines.append(f"Refused because: {line(verdict.why, 400)}")
    return "\n".join(lines)


def replacements(
    markdown: Mapping[Slot, str], slots: Sequence[Slot], material: Material
) -> dict[Slot, list[Sentence]]:
    """What each repair says, if it is the kind of thing that its place takes."""
    found: dict[Slot, list[Sentence]] = {}
    new_header: list[Sentence] = []
    for slot in slots:
        if slot.header and (new_header or slot in markdown):
            # Under another header, every row says something else, and must be judged again.
            row = markdown.get(slot, _as_written(slot, material))
            found[slot] = material.parser.row(row, new_header[0] if new_header else slot.header)
        elif slot in markdown:
            found[slot] = _read(slot, markdown[slot], material)
        if slot.element.kind == "header":
            new_header = found.get(slot, [])
    return found


def _as_written(slot: Slot, material: Material) -> str:
    (sentence,) = slot.sentences
    if slot.element.kind == "code":
        return f"\n{sentence.parts[0]}"
    text = line_of(sentence, material.marker)
    return f"| {text} |" if slot.element.kind in ("header", "row") else text


def _read(slot: Slot, markdown: str, material: Material) -> list[Sentence]:
    kind, (before,) = slot.element.kind, slot.sentences
    if kind == "header":
        return material.parser.header(markdown, before)
    if kind == "heading":
        markdown = f"# {line(markdown.lstrip('# '), 300)}"
    wanted = ("paragraph", "item") if kind in ("paragraph", "item") else (kind,)
    elements = (each for each in material.parser.elements(markdown) if each.kind in wanted)
    found = [sentence for each in elements for sentence in each.sentences]
    if kind == "code":
        return [Sentence(parts=[s.parts[0], *before.marks], plain=s.plain) for s in found[:1]]
    return found
