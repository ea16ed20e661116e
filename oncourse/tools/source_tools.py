"""`search`, `search_new` and `read`, over the goal's sources."""

from collections.abc import Callable
from dataclasses import dataclass

from oncourse.adapters.tool_decorator import tool
from oncourse.journal.attempt import current
from oncourse.records.artifact import Source
from oncourse.text.passages import best
from oncourse.tools.sources.library import Library
from oncourse.tools.sources.ranking import by_meaning

_RESULTS = 8
_NEW_RESULTS = 30


@dataclass(frozen=True)
class NewText:
    """Gives the passages that were added or edited since the last run of the goal's series."""

    passages: Callable[[], list[Source]] = list


@tool
def search(query: str) -> list[Source]:
    """Search the sources, and get the passages that match best."""
    return by_meaning(query, current("search").need(Library).search, _RESULTS)


@tool
def search_new(query: str) -> list[Source]:
    """Search only the text that was added to the sources, or edited, since the last run."""
    passages = current("search_new").need(NewText).passages()
    texts = [f"{each.title} {each.uri}\n{each.text}" for each in passages]
    return [passages[n] for n in best(query, texts, _NEW_RESULTS)]


@tool
def read(uri: str) -> Source:
    """Read one whole source, by the name that search gave."""
    return current("read").need(Library).read(uri)
