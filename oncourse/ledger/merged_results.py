"""Merged results and their findings: most of a run's bytes, so they are read only when wanted."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from oncourse.records.artifact import Accepted
from oncourse.records.result import Result


class MergedResults(dict[int, Result]):
    """By the id of the event that merged each. A snapshot has none, and `read` gets them back."""

    read: Callable[[int], Result]

    def __missing__(self, event: int) -> Result:
        return self.setdefault(event, self.read(event))

    def __reduce__(self) -> tuple[Any, ...]:
        return MergedResults, ()


class FindingIndex(Mapping[str, Accepted]):
    """The standing findings by id, oldest first."""

    def __init__(self, results: MergedResults) -> None:
        self._results = results
        self._places: dict[str, tuple[int, int]] = {}

    def add(self, event: int) -> None:
        """Those that this event merged."""
        for number, finding in enumerate(self._results[event].accepted):
            self._places[finding.id] = event, number

    def pop(self, name: str) -> Accepted:
        finding = self[name]
        del self._places[name]
        return finding

    def __getitem__(self, name: str) -> Accepted:
        event, number = self._places[name]
        return self._results[event].accepted[number]

    def __contains__(self, name: object) -> bool:
        return name in self._places

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)
