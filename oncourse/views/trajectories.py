"""Exports a run as training data: planner and executor steps, with rewards and returns."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from langchain_core.messages import convert_to_openai_messages

from oncourse.graphs.context import scope_of
from oncourse.journal.messages import decode
from oncourse.journal.outputs import jsonable, load
from oncourse.journal.readable import whole_messages
from oncourse.ledger.ledger import Ledger
from oncourse.ledger.plan_state import PlanState
from oncourse.ledger.subgoal_record import SubgoalRecord
from oncourse.memory.run_memory import recorded
from oncourse.planner.view import VIEW_BYTES, build_view
from oncourse.records import events as ev
from oncourse.records.errors import InputError
from oncourse.records.record import Json


@dataclass
class _Episode:
    """An attempt's steps, by the ids of their events. A model's tool calls are in its messages."""

    model_calls: list[int] = field(default_factory=list)
    own_calls: list[int] = field(default_factory=list)

    @property
    def steps(self) -> list[int]:
        return self.model_calls or self.own_calls


def trajectories(ledger: Ledger, discount: float = 1.0) -> Iterator[Json]:
    """One record for each step, in the ledger's order. docs/how-to/drift.md has the fields."""
    if not 0 <= discount <= 1:
        raise InputError(f"A discount is from 0 to 1, not {discount}.")
    with ledger.store.lock:
        state = ledger.refresh()
        end, scores = state.position, _scores(ledger, state.plan, discount)
    return _records(ledger, end, scores)


def _scores(ledger: Ledger, plan: PlanState, discount: float) -> dict[int, Json]:
    """For each event that is a step: its place in its episode, its reward and its return."""
    attempts: dict[tuple[str, int], _Episode] = defaultdict(_Episode)
    decisions: dict[int, float] = {}
    kinds = ["planned", "model_call", "tool_call", "delivered"]
    for event in ledger.store.events(ledger.run_id, kinds=kinds):
        if isinstance(event, ev.Planned):
            added = (plan.entries[each.id] for each in event.add)
            decisions[event.id] = sum(_stands(plan, e) for a in added for e in a.children or [a])
        elif event.subgoal and event.attempt:
            episode = attempts[event.subgoal, event.attempt]
            if not isinstance(event, ev.ModelCalled):
                episode.own_calls.append(event.id)
            elif event.role == "executor":
                episode.model_calls.append(event.id)
    if decisions and plan.ending and plan.ending.status == "completed":
        decisions[max(decisions)] += 1
    scores = _returns(list(decisions), list(decisions.values()), discount, {})
    for (subgoal, attempt), episode in attempts.items():
        entry = plan.entries[subgoal]
        # An attempt that the gate has not ruled on has no reward yet, not a reward of nothing.
        if attempt <= len(entry.results) and episode.steps:
            result = entry.results[attempt - 1]
            rewards = [0.0] * len(episode.steps)
            rewards[-1] = float(not result.failure and _stands(plan, entry))
            refused = Counter(each.reason for each in result.rejected)
            gate = {"outcome": result.failure or "done", "kept": len(result.accepted)}
            scores |= _returns(episode.steps, rewards, discount, gate | {"refused": dict(refused)})
    return scores


def _stands(plan: PlanState, entry: SubgoalRecord) -> bool:
    """Whether a subgoal was accepted, and a later goal has not withdrawn all of its findings."""
    return entry.status == "done" and bool(plan.findings_of(entry) or not entry.findings)


def _returns(
    steps: Sequence[int], rewards: Sequence[float], discount: float, shared: Json
) -> dict[int, Json]:
    scores, total = {}, 0.0
    for number in reversed(range(len(steps))):
        total = rewards[number] + discount * total
        place = {"step": number, "last": number == len(steps) - 1}
        scores[steps[number]] = place | shared | {"reward": float(rewards[number]), "return": total}
    return scores


def _records(ledger: Ledger, end: int, scores: dict[int, Json]) -> Iterator[Json]:
    events = ledger.store.events(ledger.run_id)
    started = next(events)
    assert isinstance(started, ev.Started)
    # Folded again from the start, to show a function planner's view as it then was.
    plan, asked = PlanState(started), None
    for event in events:
        if event.id > end:
            return
        if isinstance(event, ev.ModelCalled) and event.role == "planner":
            asked = event
        if event.id in scores:
            yield {
                "run": ledger.run_id,
                "event": event.id,
                "goal_version": plan.version,
                **(
                    _decision(ledger, plan, event, asked)
                    if isinstance(event, ev.Planned)
                    else _step(ledger, plan, event)
                ),
                **scores[event.id],
            }
        asked = None if isinstance(event, ev.Planned) else asked
        plan.apply(event)


def _decision(
    ledger: Ledger, plan: PlanState, event: ev.Planned, asked: ev.ModelCalled | None
) -> Json:
    added = [subgoal.model_dump(exclude_defaults=True) for subgoal in event.add]
    if asked:
        seen = _exchange(ledger, asked)
    else:
        memory = next(iter(recorded(ledger, scope_of("plan", plan))), None)
        seen = {"view": build_view(plan, [], VIEW_BYTES, memory).text}
    return {"role": "planner", **seen, "plan": {"add": added, "why": event.why}}


def _step(ledger: Ledger, plan: PlanState, event: ev.Event) -> Json:
    task = plan.entries[event.subgoal or ""].spec.task
    record: Json = {"role": "executor", "subgoal": event.subgoal, "attempt": event.attempt}
    record["task"] = task
    if isinstance(event, ev.ModelCalled):
        return record | _exchange(ledger, event)
    if isinstance(event, ev.ToolCalled):
        outcome = {"result": jsonable(load(ledger, event)[0]), "failure": event.failure}
        return record | {"call": {"tool": event.tool, "arguments": event.input, **outcome}}
    assert isinstance(event, ev.Delivered)
    return record | {"artifact": json.loads(ledger.text(event.output))["artifact"]}


def _exchange(ledger: Ledger, call: ev.ModelCalled) -> Json:
    """A model call in the chat format that training libraries read."""
    form, *texts = whole_messages(map(ledger.text, [*call.input, call.output]))
    *messages, reply = convert_to_openai_messages([decode(text) for text in texts])
    return {"model": call.model, **json.loads(form), "messages": messages, "reply": reply}
