"""Renders a series' memory as text for a view or a brief."""

from oncourse.prompts import prompt
from oncourse.records.memory import Memory, Recalled
from oncourse.text.bounded import line, paragraphs, section, size

_PLANNING = "Plan to check them, and to look for what is new."
_WORKING = "Give again each that you need: from the sources if you can, or else by its id."


def memory_prompt(recalled: Recalled, limit: int, *, planning: bool) -> str:
    """Render at most `limit` bytes. A planner is never shown a tool's own error text."""
    findings = [_line(each) for each in recalled.entries if each.kind == "finding"]
    outdated = [f"- {line(each.text, 200)} ({_where(each)})" for each in recalled.outdated]
    lessons = [
        f"- {line(each.claim, 300)} {'' if planning else line(each.detail, 300)}".rstrip()
        for each in recalled.entries
        if each.kind == "lesson"
    ]
    changed = [f"- {line(uri, 100)}" for uri in recalled.changed]
    about = prompt("memory", how=_PLANNING if planning else _WORKING)
    parts = [
        ("Sources that are new or edited since the last run", changed, 1),
        ("Lessons from earlier runs", lessons, 2),
        ("Remembered, but no longer in the source", outdated, 2),
        (f"Memory\n{about}", findings, 4),
    ]
    shown, shares = [], sum(share for _, lines, share in parts if lines)
    for title, lines, share in (part for part in parts if part[1]):
        text = section(title, lines, len(lines), room := limit * share // shares)
        # With little room, skip a section that would be only its heading.
        if "\n- " in text and size(text) < room:
            shown.append(text)
            limit -= size(text) + 2
        shares -= share
    return paragraphs(*reversed(shown))


def _line(entry: Memory) -> str:
    first = f"first seen {entry.first_seen:%Y-%m-%d}"
    return f"- {entry.id}: {line(entry.text, 240)} ({_where(entry)}, {first})"


def _where(entry: Memory) -> str:
    return line(", ".join(entry.sources), 80)
