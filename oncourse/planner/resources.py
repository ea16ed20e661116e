"""What a capable planner is told that a run has to work with."""

import re
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from typing import Any

from oncourse.journal.journal import Journal
from oncourse.journal.tool import Tool
from oncourse.prompts import prompt
from oncourse.records.record import Record
from oncourse.text.bounded import line, paragraphs, section

_TOOL_BYTES = 160
# The catalogue may take one part in so many of a prompt, and the tools another.
_PARTS = 40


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
        budget = "The person set no budget, but pays for every call."
        if self.budget:
            budget = f"The run's whole budget: {self.budget}. The work must fit well within it."
        return paragraphs(
            budget,
            section("The executors' tools", self.tools, len(self.tools), tool_bytes),
            catalogue and prompt("catalogue", catalogue=catalogue),
        )


# Finds them, with a catalogue of at most so many bytes.
FindResources = Callable[[int], Awaitable[Resources]]


async def resources_prompt(journal: Journal, find: FindResources, room: int) -> str:
    """Recorded for the step, since the sources, tools and budget may change before a resume."""
    limit = room // _PARTS

    async def found() -> Any:
        return (await find(limit)).model_dump()

    return Resources.model_validate(await journal.once(f"resources.{limit}", found)).text(limit)


def tool_lines(offered: Mapping[str, Sequence[Tool[..., Any]]], executors: int) -> Iterator[str]:
    """Each tool's name and first sentence, given the tools of each executor that has any."""
    users: dict[str, list[str]] = {}
    for executor, tools in offered.items():
        for tool in tools:
            about = re.split(r"(?<=\.)\s", tool.description, maxsplit=1)[0]
            users.setdefault(f"- {tool.name}: {line(about, _TOOL_BYTES)}", []).append(executor)
    for text, names in users.items():
        yield text if len(names) == executors else f"{text} (only {', '.join(names)})"
