"""The tables of what each side's tokens cost, at list prices."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from evals.speed import work
from evals.speed.runs import Row, Runs
from oncourse.models import prices


class Scenario(NamedTuple):
    """How the work is done.

    Attributes:
        seconds: How long a subtask takes.
        context: A smaller context for the peer, which then summarises its conversation sooner.
        limit: The most of the peer's bill to aim at.
    """

    about: str
    batch: int
    seconds: int = 30
    context: int | None = None
    limit: float | None = None


SCENARIOS = (
    Scenario("One at a time", 1, limit=0.8),
    Scenario("Ten at a time", 10, limit=1.3),
    Scenario("One at a time, and deepagents keeps to 200,000 tokens", 1, context=200_000),
    Scenario("Ten at a time, and each takes ten minutes", 10, seconds=600),
)
_KINDS = {"fresh": "fresh", "5m": "written", "1h": "written_1h", "read": "read", "output": "output"}


def dollars(roles: Sequence[Row], kinds: Sequence[str] = tuple(_KINDS)) -> float:
    """What these roles' tokens of these kinds cost."""
    tokens = {_KINDS[kind]: sum(role.get(kind, 0) for role in roles) for kind in kinds}
    return prices.cost(f"anthropic:{work.MODEL}", {}, **tokens)


def beside_peer(runs: Runs, subtasks: int) -> Iterator[Sequence[object]]:
    yield "Subtasks are planned", "deepagents", "oncourse", "Result", "Limit", "Met"
    for about, *settings, limit in SCENARIOS:
        theirs, ours = (dollars([*row.values()]) for row in runs.bills(subtasks, *settings))
        met = [f"{limit}×", "yes" if ours / theirs <= limit else "NO"] if limit else ["", ""]
        yield about, f"${theirs:.2f}", f"${ours:.2f}", f"{ours / theirs:.2f}×", *met


def by_role(runs: Runs, subtasks: int) -> Iterator[Sequence[object]]:
    columns = {
        "Uncached": ["fresh"],
        "Writes": ["5m", "1h"],
        "Reads": ["read"],
        "Output": ["output"],
    }
    yield "Subtasks are planned", "Role", "Calls", *columns, "All"
    for about, *settings, _ in SCENARIOS:
        for row in runs.bills(subtasks, *settings):
            for role, tokens in row.items():
                sums = [
                    *(dollars([tokens], kinds) for kinds in columns.values()),
                    dollars([tokens]),
                ]
                yield about, role, f"{tokens['calls']:,}", *(f"{each:.2f}" for each in sums)
