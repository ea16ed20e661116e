"""Estimates what a plan will cost, as a range from light work to heavy work.

The amounts here are assumptions, and docs/reference/models.md lists them.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from oncourse.ledger.state import RunState
from oncourse.models.batch_calls import BATCH_PRICE, is_batched
from oncourse.models.prices import cost
from oncourse.records.setup import Setup


class _Workload(NamedTuple):
    """One attempt. The tokens that it `reads` and `writes` are for each of its turns."""

    turns: int
    reads: int
    writes: int
    findings: int


class _Closing(NamedTuple):
    """A role's calls after the subgoals, which among them read all findings `passes` times."""

    calls: int
    passes: int
    writes: int


@dataclass(frozen=True)
class _Scenario:
    """`work` is by the goal's depth, or for one "item" of many. `prompt` opens every call."""

    work: Mapping[str, _Workload]
    closing: Mapping[str, _Closing]
    prompt: int
    attempts: float
    cached: bool


_LIGHT = _Scenario(
    work={
        "item": _Workload(turns=2, reads=1_000, writes=150, findings=100),
        "quick": _Workload(turns=2, reads=2_000, writes=300, findings=500),
        "normal": _Workload(turns=3, reads=2_000, writes=300, findings=1_000),
        "deep": _Workload(turns=5, reads=2_000, writes=300, findings=2_000),
    },
    closing={
        "planner": _Closing(calls=1, passes=0, writes=100),
        "judge": _Closing(calls=2, passes=1, writes=100),
        "writer": _Closing(calls=2, passes=1, writes=500),
    },
    prompt=1_000,
    attempts=1,
    cached=True,
)
_HEAVY = _Scenario(
    work={
        "item": _Workload(turns=4, reads=3_000, writes=700, findings=1_000),
        "quick": _Workload(turns=4, reads=5_000, writes=1_000, findings=2_000),
        "normal": _Workload(turns=8, reads=5_000, writes=1_000, findings=5_000),
        "deep": _Workload(turns=16, reads=5_000, writes=1_000, findings=10_000),
    },
    closing={
        "planner": _Closing(calls=3, passes=1, writes=1_000),
        "judge": _Closing(calls=10, passes=2, writes=1_000),
        "writer": _Closing(calls=10, passes=3, writes=2_000),
    },
    prompt=3_000,
    attempts=1.25,
    cached=False,
)


def estimate(state: RunState, executors: Mapping[str, str | None]) -> str:
    """The cost of the unfinished subgoals and the report, in words.

    `executors` has each one's model, or None for one whose spend cannot be foreseen. It
    leaves out those that spend nothing.
    """
    plan, setup = state.plan, state.plan.setup
    kinds = Counter[tuple[str, str]](
        (entry.spec.executor, "item" if entry.spec.item else plan.goal.depth)
        for entry in plan.unfinished.values()
        if not entry.children
    )
    light, heavy = (_dollars(each, setup, kinds, executors) for each in (_LIGHT, _HEAVY))
    unknown = [model for model in heavy if cost(model, setup.prices) is None]
    unseen = sorted({name for name, _ in kinds if executors.get(name, "") is None})
    omitted = [f"{model}, whose price is unknown" for model in unknown]
    omitted += [f"whatever the executor {name} spends by itself" for name in unseen]
    if len(unknown) == len(heavy):
        return f"Cost unknown: it depends on {'; and '.join(omitted)}." if omitted else ""
    low, high = sum(light.values()), sum(heavy.values())
    said = f"Estimated cost: {_shown(low)} to {_shown(high)}"
    if any(is_batched(setup, model) for model in heavy):
        said += " at batch prices"
    said += "".join(f", plus {each}" for each in omitted) + "."
    if (limit := state.budget.dollars) and high > (left := limit - state.spent.dollars):
        said += f" The budget has ${left:,.2f} left, so the run may pause for more."
    return said


def _dollars(
    scenario: _Scenario,
    setup: Setup,
    kinds: Mapping[tuple[str, str], int],
    executors: Mapping[str, str | None],
) -> dict[str, float]:
    """By each model that would be called. One with no known price is there with nothing."""
    dollars: dict[str, float] = {}

    def add(model: str | None, times: float, **tokens: int) -> None:
        if model:
            share = BATCH_PRICE if is_batched(setup, model) else 1
            price = cost(model, setup.prices, **tokens) or 0
            dollars[model] = dollars.get(model, 0) + times * share * price

    models = {role: setup.roles[role] for role in setup.windows}
    findings = 0
    for (executor, kind), subgoals in kinds.items():
        work, attempts = scenario.work[kind], subgoals * min(scenario.attempts, setup.max_attempts)
        for tokens in _turns(scenario, work):
            add(executors.get(executor), attempts, **tokens)
        ruled = scenario.prompt + work.findings
        add(models.get("judge"), attempts, fresh=ruled, output=work.writes)
        findings += subgoals * work.findings
    for role, (calls, passes, writes) in scenario.closing.items():
        sent = scenario.prompt + findings * passes // calls
        add(models.get(role), calls, fresh=sent, output=writes)
    return dollars


def _turns(scenario: _Scenario, work: _Workload) -> Iterator[dict[str, int]]:
    """Each turn's tokens. It is sent the whole conversation so far."""
    earlier, new = 0, scenario.prompt
    for _ in range(work.turns):
        sent = {"read": earlier, "written": new} if scenario.cached else {"fresh": earlier + new}
        yield sent | {"output": work.writes}
        earlier, new = earlier + new, work.reads + work.writes


def _shown(dollars: float) -> str:
    """To two figures, since more would claim a precision that it lacks."""
    rounded = max(float(f"{dollars:.2g}"), 0.01 if dollars else 0)
    return f"${rounded:,.0f}" if rounded >= 10 else f"${rounded:.2f}"
