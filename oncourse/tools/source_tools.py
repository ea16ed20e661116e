"""The tools over the goal's sources. Their docstrings are what a model is told."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from oncourse.adapters.tool_decorator import tool
from oncourse.journal.attempt import current
from oncourse.journal.tool import Tool
from oncourse.records.artifact import Source
from oncourse.records.errors import ToolError
from oncourse.records.goal import Goal
from oncourse.text.bounded import count, line
from oncourse.text.passages import best
from oncourse.tools.sources.grepping import find_matches
from oncourse.tools.sources.library import Library
from oncourse.tools.sources.parts import header_of, outline_of, section_of
from oncourse.tools.sources.querying import run_query
from oncourse.tools.sources.ranking import by_meaning
from oncourse.tools.sources.results import result
from oncourse.tools.sources.retrievers import Retrievers, interleaved
from oncourse.tools.sources.table_heads import with_table_heads

_RESULTS = 8
_NEW_RESULTS = 30
MAX_RESULTS = 50
MAX_LISTED = 2_000


@dataclass(frozen=True)
class NewText:
    """Gives the passages that were added or edited since the last run of the goal's series."""

    passages: Callable[[], list[Source]] = list


def _search(query: str, within: str = "", limit: int = _RESULTS) -> list[Source]:
    """Search the sources, and get the passages that match best.

    `within` is a source's name or a glob. `limit` is up to 50.
    """
    if not 1 <= limit <= MAX_RESULTS:
        raise ToolError(f"A search's limit is from 1 to {MAX_RESULTS}. To find all, use grep.")
    attempt = current("search")
    retrieved = attempt.need(Retrievers).search(query, within, limit)
    library = attempt.need(Library)
    # A glob that names only a retriever's documents is no mistake.
    if not attempt.need(Goal).sources or (any(retrieved) and not library.within(within)):
        return interleaved(retrieved, limit)
    found = by_meaning(query, partial(library.search, within=within), limit)
    found = with_table_heads(found, library.read)
    return interleaved([found, *retrieved], limit) if retrieved else found


@tool
def search_new(query: str) -> list[Source]:
    """Search only the text that was added to the sources, or edited, since the last run."""
    passages = current("search_new").need(NewText).passages()
    texts = [f"{each.title} {each.uri}\n{each.text}" for each in passages]
    found = [passages[n] for n in best(query, texts, _NEW_RESULTS)]
    return with_table_heads(found, current("search_new").need(Library).read)


def _read(uri: str, section: str = "") -> Source:
    """Read one whole source, by the name that search gave.

    Or read only a `section`: a heading, "lines 10-90" or "pages 2-3".
    """
    document = current("read").need(Library).read(uri)
    return section_of(document, section) if section else document


search = Tool(_search, name="search", extras=("within", "limit"))
read = Tool(_read, name="read", extras=("section",))


@tool
def list_sources(glob: str = "*") -> list[Source]:
    """List the sources whose names match a glob, with their titles and sizes in characters."""
    entries, skipped = current("list_sources").need(Library).entries(glob)
    lines = [f"{count(len(entries), 'document')}."]
    if skipped:
        lines.append(f"{count(len(skipped), 'other file')} could not be read.")
    listed = [
        "; ".join([f"{line(e.uri, 300)}: {e.title} ({e.characters:,})", *e.notes]) for e in entries
    ]
    listed += [f"{line(uri, 300)}: not read, {why}" for uri, why in skipped.items()]
    if len(listed) > MAX_LISTED:
        lines.append(f"Only the first {MAX_LISTED:,} are here. Narrow the glob for the others.")
    return [result("list_sources", [glob], [*lines, *listed[:MAX_LISTED]])]


@tool
def grep(pattern: str, glob: str = "*") -> list[Source]:
    """Find a regular expression, in any case, in the sources whose names match a glob. You get \
every matching document with its count, and the text around the first matches."""
    library = current("grep").need(Library)
    entries, skipped = library.entries(glob)
    uris = [entry.uri for entry in entries]
    lines, parts = find_matches(library.tables(), pattern, uris, library.read)
    if skipped:
        lines.insert(1, f"{count(len(skipped), 'other file')} could not be read.")
    if partly := sum(bool(entry.unread) for entry in entries):
        lines.insert(1, f"{count(partly, 'document')} could be read only in part.")
    return [result("grep", [pattern, glob], lines), *parts]


@tool
def outline(uri: str) -> list[Source]:
    """Get a source's header fields, and its headings with each section's size in characters."""
    document = current("outline").need(Library).read(uri)
    return [result("outline", [uri], outline_of(document)), *header_of(document)]


@tool
def query(sql: str) -> list[Source]:
    """Run one SQLite SELECT, to filter, count or add up. `documents` has a row for each source: \
uri, title, text and its header fields. Each CSV file and sheet is a table. REGEXP and \
iso_date(text) work. Select the tables' values: labels of your own are hidden in the result."""
    return [run_query(current("query").need(Library).tables(), sql)]
