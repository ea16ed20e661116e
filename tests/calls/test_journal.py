"""A seeded property of the journal: faults and steering at random change nothing that is recorded.

Each seed makes a program for each of three subgoals. Its calls repeat, fail, nest, run in parallel
and pause. Writes fail at random, and a person answers, leaves notes and amends the goal at random.
"""

import asyncio
import random
import sqlite3
from collections import Counter, defaultdict
from contextlib import suppress
from itertools import count

import pytest

from oncourse import StorageError, ask, tool
from oncourse.ledger.store import Store
from tests.world import GOAL, agent, made_up, reader, subgoals

pytestmark = pytest.mark.slow

NAMES = "abc"


def program(chance):
    """Steps, each of calls made in parallel. Two arguments make for many identical calls."""
    tools = ["look", "look", "fail", "nest", "order", "post", "question"]
    return [
        [(chance.choice(tools), chance.choice("xy")) for _ in range(chance.randint(1, 3))]
        for _ in range(chance.randint(2, 4))
    ]


class World:
    """Every call returns a new number, so a call that is made again shows in what executors see."""

    def __init__(self, home, seed):
        self.home, self.chance = home, random.Random(seed)
        self.programs = {name: program(self.chance) for name in NAMES}
        self.retried = self.chance.choice(NAMES)
        self.seen = defaultdict(set)
        self.orders, self.posts = {}, Counter()
        self.numbers = count()

    def agent(self):
        @tool
        async def look(who: str, what: str) -> int:
            return next(self.numbers)

        @tool
        async def fail(who: str, what: str) -> int:
            raise KeyError(next(self.numbers))

        @tool
        async def nest(who: str, what: str) -> list[int]:
            return [await look(who, what), await look(who, what)]

        @tool(effect=True)
        async def order(who: str, what: str, idempotency_key: str) -> int:
            return self.orders.setdefault(idempotency_key, (who, what, next(self.numbers)))[2]

        @tool(approval=True)
        async def post(who: str, what: str) -> int:
            self.posts[who, what] += 1
            return next(self.numbers)

        async def question(who, what):
            return ask(what)

        tools = locals()

        async def make(brief, place, name, what):
            try:
                value = await tools[name](brief.subgoal.id, what)
            except KeyError as error:
                value = error
            # An effect belongs to its subgoal, and any other call to its attempt.
            attempt = None if name in ("order", "post") else brief.attempt
            self.seen[brief.subgoal.id, attempt, place].add(str(value))

        async def executor(brief):
            for n, step in enumerate(self.programs[brief.subgoal.id]):
                calls = (make(brief, (n, m), *each) for m, each in enumerate(step))
                for outcome in await asyncio.gather(*calls, return_exceptions=True):
                    if outcome:
                        raise outcome
            refused = (brief.subgoal.id, brief.attempt) == (self.retried, 1)
            return made_up() if refused else await asyncio.to_thread(reader, brief)

        return agent(self.home, subgoals(*NAMES), executor, concurrency=2, review_plan=True)

    def wanted(self, effect):
        return Counter(
            (who, what)
            for who, steps in self.programs.items()
            for step in steps
            for name, what in step
            if name == effect
        )

    def steer(self, run):
        for pause in self.chance.sample(run.pauses, min(len(run.pauses), 3)):
            answers = {"approval": True, "uncertain": "done", "question": next(self.numbers)}
            run.answer(pause.id, answers[pause.kind])
        if self.chance.random() < 0.2:
            run.note("Keep going.")
        if self.chance.random() < 0.2:
            run.amend(GOAL.model_copy(update={"constraints": [f"Rule {next(self.numbers)}."]}))


def check(home, seed, monkeypatch):
    world, append = World(home, seed), Store.append
    run, faults = world.agent().run(GOAL), 0

    def unreliable(store, run_id, events, at):
        append(store, run_id, events, at)
        # A receipt is the worst write to lose.
        if world.chance.random() < (0.3 if getattr(events[0], "effect", None) is True else 0.03):
            raise sqlite3.OperationalError("disk I/O error")

    while run.status in ("paused", "interrupted"):
        world.steer(run)
        with monkeypatch.context() as patched, suppress(StorageError):
            patched.setattr(Store, "append", unreliable)
            faults += 1
            world.agent().resume(run.id)
            faults -= 1

    assert run.status == "completed"
    assert {each.id: each.attempts for each in run.subgoals} == {
        name: 1 + (name == world.retried) for name in NAMES
    }
    assert {place: values for place, values in world.seen.items() if len(values) > 1} == {}
    # No call is handed the result of another.
    values = [value for (value,) in world.seen.values() if "confirmed" not in value]
    assert len(values) == len(set(values))
    assert world.posts == world.wanted("post")
    assert Counter(each[:2] for each in world.orders.values()) == world.wanted("order")
    assert world.agent().replay(run.id).difference is None
    return faults


@pytest.mark.parametrize("seeds", [range(2), range(2, 4)], ids=str)
def test_each_call_has_one_outcome_and_each_effect_happens_once(tmp_path, seeds, monkeypatch):
    assert sum(check(tmp_path / str(seed), seed, monkeypatch) for seed in seeds) > 0
