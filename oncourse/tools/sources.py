"""`search` and `read`, over the goal's sources."""

from oncourse.calls.attempt import current
from oncourse.calls.tool import tool
from oncourse.records.artifact import Source
from oncourse.tools.library import Library
from oncourse.tools.ranking import by_meaning

_RESULTS = 8


@tool
def search(query: str) -> list[Source]:
    """Search the sources, and get the passages that match best."""
    return by_meaning(query, current("search").need(Library).search, _RESULTS)


@tool
def read(uri: str) -> Source:
    """Read one whole source, by the name that search gave."""
    return current("read").need(Library).read(uri)
