"""Loads merged results and their findings lazily, since they are most of a run's bytes."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from oncourse.records.artifact import Accepted
from oncourse.records.result import Result


class MergedResults(dict[int, Result]):
    """Results by the id of their `merged` event. Snapshots omit them, and `read` reloads them."""

    read: Callable[[int], Result]

    def __missing__(self, event: int) -> Result:
        return self.setdefault(event, self.read(event))

    def __reduce__(self) -> tuple[Any, ...]:
        return MergedResults, ()


class FindingIndex(Mapping[str, Accepted]):
    """The accepted findings that have not been withdrawn, by id, oldest first."""

    def __init__(self, results: MergedResults) -> None:
        self._results = results
        self._places: dict[str, tuple[int, int]] = {}

    def add(self, event: int) -> None:
        """Add the findings that this event merged."""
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
