"""How close a run's wall time comes to the ideal schedule, when executors wait on their model."""

import heapq
import random
import re
import time
from pathlib import Path
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage

from evals.speed import own, work
from oncourse import Goal

CALLS = work.LOOKUPS + 1
_NAMED = re.compile(r"Part (\d+)\. ")


class Part(NamedTuple):
    """A subgoal: how long each of its executor's model calls takes, and the parts it is after."""

    wait: float
    after: tuple[int, ...] = ()


def uneven(subgoals: int, wait: float, seed: int) -> list[Part]:
    """Waits that are log-normal about `wait`, each part after up to three earlier ones."""
    draw = random.Random(seed)
    return [
        Part(
            wait * draw.lognormvariate(0, 0.7),
            tuple(draw.sample(range(number), min(number, draw.randint(0, 3)))),
        )
        for number in range(subgoals)
    ]


def lower_bound(parts: list[Part], slots: int) -> float:
    """No schedule beats the longest chain, nor all the work spread evenly over the slots."""
    ends: list[float] = []
    for part in parts:
        ends.append(max((ends[n] for n in part.after), default=0) + CALLS * part.wait)
    return max(*ends, sum(CALLS * part.wait for part in parts) / slots)


def ideal(parts: list[Part], slots: int) -> float:
    """The time if each part started, at no cost, once it was ready and a slot was free."""
    needs = {number: set(part.after) for number, part in enumerate(parts)}
    ready: list[int] = []
    running: list[tuple[float, int]] = []
    now = 0.0
    while needs or ready or running:
        ready += [number for number, needed in needs.items() if not needed]
        needs = {number: needed for number, needed in needs.items() if needed}
        while ready and len(running) < slots:
            number = ready.pop(0)
            heapq.heappush(running, (now + CALLS * parts[number].wait, number))
        now, ended = heapq.heappop(running)
        for needed in needs.values():
            needed.discard(ended)
    return now


class Waiting(own.Script):
    """One plan of all the parts. It notes the process's CPU time as they begin and end."""

    def __init__(self, text: work.Corpus, parts: list[Part]) -> None:
        super().__init__(text, len(parts), len(parts))
        self.parts, self.began, self.ended = parts, 0.0, 0.0

    def plan(self) -> list[dict[str, Any]]:
        # It is asked again when nothing is left to run.
        self.ended = time.process_time()
        return super().plan()

    def subgoal(self, number: int) -> dict[str, Any]:
        plain, after = super().subgoal(number), [f"t{n}" for n in self.parts[number].after]
        return plain | {"task": f"Part {number}. {plain['task']}", "after": after}

    def execute(self, messages: list[BaseMessage]) -> work.Turn:
        self.began = self.began or time.process_time()
        wait = self.parts[int(_NAMED.search(messages[1].text)[1])].wait
        return super().execute(messages)._replace(seconds=wait)


def measure(
    corpus: str, home: str, subgoals: int, slots: int, wait: float, seed: int | None = None
) -> dict[str, Any]:
    """From the first dispatch to the last merge. With a `seed`, the parts are uneven."""
    parts = [Part(wait)] * subgoals if seed is None else uneven(subgoals, wait, seed)
    script = Waiting(work.Corpus(Path(corpus)), parts)
    run = own.agent_for(script, work.Tally(), home, slots).run(Goal(objective=work.GOAL))
    own.outcome(run, subgoals)
    first, *_, last = run.events(kind=["dispatched", "merged"])
    return {
        "wall": (last.at - first.at).total_seconds(),
        "cpu": script.ended - script.began,
        "ideal": ideal(parts, slots),
        "bound": lower_bound(parts, slots),
    }


if __name__ == "__main__":
    work.answer_with(measure)
