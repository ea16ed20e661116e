"""LangChain retrievers and vector stores, as sources for `search`."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from os import PathLike
from typing import Any

from langchain_core.documents import Document
from langchain_core.runnables import Runnable

from oncourse.journal.outputs import as_source
from oncourse.records.artifact import Source
from oncourse.records.errors import InputError, ToolError
from oncourse.tools.sources.folders import matching, uri_of

# A store cannot filter by a glob, so it is asked for this many times more, and they are filtered.
_WITHIN = 5


@dataclass(frozen=True)
class Retrievers:
    """An agent's own `sources`, each a vector store or a runnable from a query to documents."""

    given: Sequence[Any] = ()

    @classmethod
    def of(cls, given: Any) -> "Retrievers":
        listed = given if isinstance(given, list | tuple) else [given]
        for each in listed:
            if isinstance(each, str | PathLike):
                raise InputError(
                    "An agent's `sources` are LangChain retrievers or vector stores. A folder goes "
                    f"in the goal, as in Goal(objective=..., sources=[{str(each)!r}])."
                )
            if not (isinstance(each, Runnable) or hasattr(each, "similarity_search")):
                raise InputError(
                    f"A source cannot be {type(each).__name__}. Give a LangChain retriever or "
                    "vector store."
                )
        return cls(tuple(listed))

    @property
    def names(self) -> list[str]:
        return [type(each).__name__ for each in self.given]

    def search(self, query: str, within: str, limit: int) -> list[list[Source]]:
        """Each one's results, best first. `within` is a glob on their uris."""
        most = limit * _WITHIN if within else limit
        found = [_retrieve(each, query, most) for each in self.given]
        return [_within(sources, within) for sources in found] if within else found


def interleaved(rankings: Sequence[Sequence[Source]], limit: int) -> list[Source]:
    """Each ranking's first, then each one's second, since their scores cannot be compared."""
    distinct: dict[str, Source] = {}
    for source in filter(None, chain.from_iterable(zip_longest(*rankings))):
        distinct.setdefault(source.text.strip(), source)
    return list(distinct.values())[:limit]


def _retrieve(source: Any, query: str, most: int) -> list[Source]:
    if isinstance(source, Runnable):
        found = source.invoke(query)
    else:
        found = source.similarity_search(query, k=most)
    if not (isinstance(found, list) and all(isinstance(each, Document) for each in found)):
        raise ToolError(f"The source {type(source).__name__} must return a list of Documents.")
    return [as_source(each, "search") for each in found]


def _within(sources: Sequence[Source], glob: str) -> list[Source]:
    # A loader's `source` is often an absolute path, which a glob of a name alone would not match.
    names = [uri_of(source.uri).lstrip("/") for source in sources]
    wanted = set(matching(names, uri_of(glob).lstrip("/")))
    return [source for source, name in zip(sources, names, strict=True) if name in wanted]
