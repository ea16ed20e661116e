"""What a capable planner is told that a run has to work with."""

import re
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from typing import Any

from oncourse.journal.tool import Tool
from oncourse.prompts import prompt
from oncourse.records.record import Record
from oncourse.text.bounded import line, paragraphs, section

_TOOL_BYTES = 160


class Resources(Record):
    """As they were at one step. Equal texts are stored once, so recording this again is free.

    Attributes:
        tools: A line on each tool of the model executors.
        budget: The run's whole budget, if it was given one.
        catalogue: A summary of the sources, in their own words.
    """

    tools: list[str] = []
    budget: str = ""
    catalogue: str = ""

    def text(self, tool_bytes: int) -> str:
        catalogue = re.sub(r"(?i)<(?=\s*/?\s*sources)", "&lt;", self.catalogue)
        return paragraphs(
            f"The run's whole budget: {self.budget}. Plan work that fits well within it."
            if self.budget
            else "",
            section("The executors' tools", self.tools, len(self.tools), tool_bytes),
            catalogue and prompt("catalogue", catalogue=catalogue),
        )


# Finds them, with a catalogue of at most so many bytes.
FindResources = Callable[[int], Awaitable[Resources]]


def tool_lines(offered: Mapping[str, Sequence[Tool[..., Any]]], executors: int) -> Iterator[str]:
    """Each tool's name and first sentence, given the tools of each executor that has any."""
    users: dict[str, list[str]] = {}
    for executor, tools in offered.items():
        for tool in tools:
            about = re.split(r"(?<=\.)\s", tool.description, maxsplit=1)[0]
            users.setdefault(f"- {tool.name}: {line(about, _TOOL_BYTES)}", []).append(executor)
    for text, names in users.items():
        yield text if len(names) == executors else f"{text} (only {', '.join(names)})"
