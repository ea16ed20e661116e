"""Which subgoals run, when, and what a failure holds up."""

import asyncio
import random
import threading
from collections import Counter

import pytest

from oncourse import Artifact, Subgoal
from tests.world import GOAL, agent, evidence_of, fact, reader, statuses, subgoals


def test_one_raises_one_hangs_one_returns_nothing_and_the_others_merge(home):
    attempts, release = Counter(), threading.Event()

    def executor(brief):
        name = brief.subgoal.id
        attempts[name] += 1
        if name == "raises":
            raise RuntimeError("private detail")
        if name == "hangs":
            release.wait()
        return None if name == "empty" else reader(brief)

    bad = ["raises", "hangs", "empty"]
    dependants = [Subgoal(id=f"after-{name}", task="x", after=[name]) for name in bad]
    plan = [*subgoals("a", *bad, "b"), *dependants]
    try:
        run = agent(home, plan, executor, concurrency=5, max_attempts=2, timeout=2).run(GOAL)
    finally:
        release.set()

    assert run.status == "incomplete"
    assert [each.claim for each in run.findings] == [fact("a"), fact("b")]
    assert attempts == {"a": 1, "b": 1, "raises": 2, "hangs": 2, "empty": 2}
    assert {statuses(run)[each.id] for each in dependants} == {"cancelled"}
    missing = run.report.partition("## What is missing")[2]
    for name, code in zip(bad, ["error", "timeout", "not_done"], strict=True):
        assert f"Subgoal {name} failed after 2 attempts." in missing
        assert f"Subgoal {name} failed after 2 attempts ({code})" in evidence_of(run)
        assert f"Subgoal after-{name} never ran" in missing
    assert "private detail" not in run.report + evidence_of(run)
    assert "private detail" in run.subgoals[1].failure


def test_a_slow_subgoal_does_not_hold_up_a_chain_beside_it(home):
    order, chain_done = [], threading.Event()

    def executor(brief):
        name = brief.subgoal.id
        if name == "slow":
            chain_done.wait(60)
        order.append(name)
        if name == "c9":
            chain_done.set()
        return reader(brief)

    chain = [Subgoal(id=f"c{n}", task="c", after=[f"c{n - 1}"] * (n > 0)) for n in range(10)]
    run = agent(home, [*subgoals("slow"), *chain], executor, concurrency=2).run(GOAL)

    assert run.status == "completed"
    assert sorted(order[:9]) == [f"c{n}" for n in range(9)]
    assert order.index("slow") == 10


@pytest.mark.parametrize("seed", range(12))
def test_any_graph_runs_in_order_within_its_slots_and_ends_honestly(home, seed):
    rng = random.Random(seed)
    names = [f"s{n}" for n in range(rng.randint(3, 14))]
    after = {name: rng.sample(names[:n], min(n, rng.randint(0, 2))) for n, name in enumerate(names)}
    fails = {name: rng.choice([0, 0, 0, 0, 1, 2 * (seed % 2)]) for name in names}
    slots, active, succeeded, attempts, faults = rng.randint(1, 4), set(), set(), Counter(), []

    async def executor(brief):
        name = brief.subgoal.id
        attempts[name] += 1
        active.add(name)
        if len(active) > slots or not succeeded.issuperset(after[name]):
            faults.append(name)
        await asyncio.sleep(rng.random() / 100)
        active.remove(name)
        if brief.attempt <= fails[name]:
            return Artifact()
        succeeded.add(name)
        return reader(brief)

    plan = [
        Subgoal(id=name, task=name, after=after[name]) for name in rng.sample(names, len(names))
    ]
    run = agent(home, plan, executor, concurrency=slots, max_attempts=2).run(GOAL)

    expected = {}
    for name in names:
        blocked = any(expected[needed] != "done" for needed in after[name])
        expected[name] = "cancelled" if blocked else "failed" if fails[name] == 2 else "done"
    assert faults == []
    assert statuses(run) == expected
    assert attempts == {n: min(fails[n] + 1, 2) for n in names if expected[n] != "cancelled"}
    assert run.status == ("completed" if set(expected.values()) == {"done"} else "incomplete")
