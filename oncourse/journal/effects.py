"""Whether an effect may run: the action check, approvals, and intents with no receipt."""

import asyncio
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from oncourse.journal.attempt import Attempt
from oncourse.journal.journal import Journal, Parked, pause_id
from oncourse.ledger.database import retry_transaction
from oncourse.ledger.state import RunState
from oncourse.records.case import Verdict
from oncourse.records.events import Intended, Reopened, ToolCalled
from oncourse.records.record import canonical, digest
from oncourse.system.secrets import scrub_json

_Match = Literal["matched", "dropped", "failed", "unmatched"]
_NOT_MADE = ("failed", "unmatched")


class ToolSpec:
    """What the journal needs to know of a tool. `keyed`: it takes an idempotency key."""

    name: str
    function: Callable[..., Any]
    effect: bool
    approval: bool
    repeatable: bool
    quotable: bool
    keyed: bool
    # Its result depends on the attempt's directory.
    local: bool = False
    # Arguments that were added after a release, with their defaults.
    extras: Mapping[str, Any] = {}


@dataclass(frozen=True)
class Cleared:
    """The intent is recorded: call the tool."""

    idempotency_key: str


@dataclass(frozen=True)
class Refused:
    why: str


@dataclass(frozen=True)
class AlreadyDone:
    """A person says that the uncertain call went through."""


def receipt_key(attempt: Attempt, effect: str) -> str:
    """It has the subgoal but not the attempt's number, so that a retry gets the receipt."""
    return f"receipt:{attempt.owner}:{effect}"


def receipts(attempt: Attempt) -> list[ToolCalled]:
    """The effects of this attempt and of earlier ones."""
    return attempt.ledger.under(receipt_key(attempt, ""), ToolCalled)


def idempotency_key(journal: Journal, key: str) -> str:
    """Unique to this run, even beside a run of the same id in another home."""
    ledger = journal.ledger
    return digest(f"{ledger.run_id}:{ledger.state.started.isoformat()}:{key}")


async def clear(
    attempt: Attempt, tool: ToolSpec, arguments: dict[str, Any], effect: str
) -> Cleared | Refused | AlreadyDone | ToolCalled:
    """Decide on an effect, pausing where only a person can. Returns its receipt if it has one."""
    ledger, receipt = attempt.ledger, receipt_key(attempt, effect)
    if done := ledger.get(receipt, ToolCalled):
        return done
    shown: dict[str, Any] = {"tool": tool.name, "arguments": arguments}
    # A person's answer about an effect before a fork applies only to the parent run.
    asked = f"{ledger.state.fork.id if ledger.state.fork else 0}:{receipt}"
    after_a_pause = attempt.may_lack_an_answer()
    intents = ledger.under(f"intent:{receipt}:", Intended)
    if intents and not tool.keyed:
        message = f"{tool.name} was started, but no result was recorded. Did it happen?"
        key = f"uncertain:{asked}:{len(intents)}"
        if attempt.pause(key, "uncertain", message, **shown).value == "done":
            return AlreadyDone()
    verdict = await _checked(attempt, effect, f"{tool.name}({canonical(arguments)})")
    if not verdict.ok:
        return Refused(f"{verdict.reason}: {verdict.why}".rstrip(": "))
    if not intents:
        # The arguments are compared with those of stored calls, which have had their keys removed.
        stored = json.loads(scrub_json(canonical(arguments)))
        key = _approval_key(attempt, tool, stored, f"approval:{asked}")
        why = _needs_approval(attempt, tool, stored)
        # Once a person was asked, use their answer, even if this pass would not need to ask.
        if why or pause_id(key) in ledger.state.raised:
            why = why or f"May it call {tool.name}?"
            if not attempt.pause(key, "approval", why, **shown).value:
                return Refused("a person did not approve it")
        elif after_a_pause:
            # The executor swallowed a pause, so these arguments may rest on a missing answer.
            raise Parked
    key = intents[0].idempotency_key if intents else idempotency_key(attempt, receipt)
    # Hold the lock, so that a timed-out attempt and its retry cannot both start the effect.
    with ledger.store.lock:
        attempt.proceed(tool.name)
        is_mine = _intend(
            attempt,
            key=f"intent:{receipt}:{len(intents)}",
            effect=receipt,
            tool=tool.name,
            input=arguments,
            idempotency_key=key,
        )
    return Cleared(key) if is_mine else await clear(attempt, tool, arguments, effect)


@retry_transaction
def _intend(attempt: Attempt, key: str, effect: str, **fields: Any) -> bool:
    """Store an intent, unless another caller began or finished the effect while it was judged."""
    ledger = attempt.ledger
    with ledger.transaction():
        if ledger.get(key, Intended) or ledger.get(effect, ToolCalled):
            return False
        attempt.record(Intended, key=key, effect=effect, **fields)
        return True


async def _checked(attempt: Attempt, effect: str, action: str) -> Verdict:
    """The verdict on an action, under a goal that did not change while it was being judged."""
    while True:
        edit = attempt.ledger.refresh().latest_edit
        verdict = await attempt.check(attempt, f"action.{digest(effect)[:16]}", action)
        # Let calls made in parallel with this one claim their effects first.
        await asyncio.sleep(0)
        if attempt.ledger.refresh().latest_edit == edit:
            return verdict


def _approval_key(attempt: Attempt, tool: ToolSpec, arguments: dict[str, Any], first: str) -> str:
    """An approval lapses if an effect that this call may repeat was begun after it was given."""
    answer = attempt.ledger.state.answers.get(pause_id(first))
    if not (answer and answer.value):
        return first
    since = [
        each.id
        for each in _own_intents(attempt)
        if each.id > answer.id and _may_repeat(attempt, tool, arguments, each)
    ]
    return f"{first}:{max(since)}" if since else first


def _own_intents(attempt: Attempt) -> list[Intended]:
    mine, intents = receipt_key(attempt, ""), attempt.ledger.state.intents_of
    return [each for each in intents.get(attempt.subgoal, ()) if each.effect.startswith(mine)]


def _needs_approval(attempt: Attempt, tool: ToolSpec, arguments: dict[str, Any]) -> str | None:
    if question := _begun_by_parent(attempt.ledger.state, tool, arguments):
        return question
    if any(_match(attempt, key) != "matched" for key in attempt.older_effects):
        return (
            "This attempt began under an older release, and this call matches none of the effects "
            f"that it had then, so it may repeat one in other words. May it call {tool.name}?"
        )
    for each in _own_intents(attempt):
        if how := _may_repeat(attempt, tool, arguments, each):
            return f"This {'step' if attempt.step else 'subgoal'} has already called {how}"
    if other := _left_uncertain(attempt, tool, arguments):
        return (
            f"Subgoal {other} began this same call, and ended with no result recorded, so it may "
            f"have happened. May this one call {tool.name} too?"
        )
    return f"May it call {tool.name}?" if tool.approval else None


def _begun_by_parent(state: RunState, tool: ToolSpec, arguments: dict[str, Any]) -> str | None:
    """The question to ask if a fork's parent went on to make this effect, under any name."""
    if tool.name in state.guarded_tools:
        what = f"{tool.name}. Call it here too?"
    elif other := state.guarded_arguments.get(canonical(arguments)):
        what = (
            f"{other} with these arguments. If the tool was renamed, this would repeat it. "
            f"May it call {tool.name}?"
        )
    else:
        return None
    who = "The run that this was forked from"
    if any(isinstance(event, Reopened) for event in state.changes):
        who += ", or another retry of it,"
    return f"{who} went on to call {what}"


def _left_uncertain(attempt: Attempt, tool: ToolSpec, arguments: dict[str, Any]) -> str | None:
    """A cancelled or failed subgoal that began the same call, and has no receipt for it."""
    with attempt.ledger.store.lock:
        state = attempt.ledger.state
        for each in state.unsettled.values():
            if (each.tool, each.input) == (tool.name, arguments) and each.subgoal:
                entry = state.plan.entries[each.subgoal]
                if entry.status in ("cancelled", "failed"):
                    return entry.id
    return None


def _may_repeat(
    attempt: Attempt, tool: ToolSpec, arguments: dict[str, Any], earlier: Intended
) -> str | None:
    """How a new call may be an earlier effect over again, as the end of a question."""
    match, is_alike = _match(attempt, earlier.effect), earlier.input == arguments
    if earlier.tool != tool.name:
        # A restart makes its calls again. A retry, or a step's next run, may well leave one out.
        is_owed = earlier.attempt == attempt.attempt and not attempt.step
        if match == "unmatched" and (is_owed or is_alike):
            return (
                f"{earlier.tool}, and has not come to that call since it started again. If the "
                f"tool was renamed, this would repeat it. May it call {tool.name}?"
            )
        return None
    if is_alike and match != "matched":
        return f"{tool.name} with these arguments, from another call. Call it again?"
    # A restart, like a retry, can change a call's arguments: they may include the time, say.
    if not tool.repeatable and (earlier.attempt != attempt.attempt or match in _NOT_MADE):
        return f"{tool.name}, with other arguments. Call it again with these?"
    return None


def _match(attempt: Attempt, receipt: str) -> _Match:
    """Whether this pass has made the call that an effect belongs to, and not seen it fail.

    It is "dropped" if another task of a graph made it, and stopped with no result.
    """
    ledger, effect = attempt.ledger, receipt.removeprefix(receipt_key(attempt, ""))
    # A call that has a result is not run again, so it stands for the effects inside it.
    for call in (effect[:end] for end, character in enumerate(effect) if character == "/"):
        if attempt.has_claimed(call):
            keys = attempt.call_key(call), receipt_key(attempt, call)
            if done := ledger.get(keys[0], ToolCalled) or ledger.get(keys[1], ToolCalled):
                return "matched" if done.status == "ok" else "failed"
            if not attempt.is_under_way(call):
                return "dropped"
        elif attempt.has_met(call):
            return "failed"
    if attempt.has_claimed(effect):
        is_dropped = receipt in ledger.state.unsettled and not attempt.is_under_way(effect)
        return "dropped" if is_dropped else "matched"
    return "failed" if attempt.has_met(effect) else "unmatched"
