"""Runs one tool call through the journal, so that a resume does not repeat it."""

import asyncio
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from inspect import iscoroutinefunction
from operator import attrgetter
from typing import Any

from oncourse.journal import authorship, effects, outputs, traces
from oncourse.journal.attempt import WITHIN, WITHIN_EFFECT, Attempt
from oncourse.journal.effects import ToolSpec
from oncourse.journal.retries import TRIES, with_retries
from oncourse.journal.tool_callbacks import reported
from oncourse.ledger.database import raise_if_disk_full, retry_transaction
from oncourse.ledger.store import PreparedText
from oncourse.records.errors import ActionRefusedError, StorageError, ToolError
from oncourse.records.events import ToolCalled
from oncourse.records.record import canonical, digest
from oncourse.system.threads import call_user, in_thread

KEY_PARAMETER = "idempotency_key"
MAX_ARGUMENTS = 5_000_000

# A loop holds its tasks weakly, and a timeout may leave one of an executor's behind. If that were
# collected in the middle of a call, the call would be recorded as failed, from any thread.
_UNDER_WAY: set[tuple[asyncio.Task[Any] | None, str]] = set()


@dataclass(frozen=True)
class ToolOutcome:
    """A finished call. `error` is what it raised, if it failed in this very pass."""

    call: ToolCalled
    error: Exception | None = None


async def call_tool(attempt: Attempt, tool: ToolSpec, arguments: dict[str, Any]) -> ToolOutcome:
    """Call a tool, unless the journal already has this call's outcome."""
    # Drop newer arguments at their defaults, so calls recorded by an earlier release still match.
    arguments = {n: v for n, v in arguments.items() if n not in tool.extras or v != tool.extras[n]}
    shown = outputs.jsonable(arguments)
    if len(text := canonical(shown)) > MAX_ARGUMENTS:
        raise ToolError(f"The arguments of {tool.name} are over {MAX_ARGUMENTS:,} characters.")
    identity = f"{tool.name}:{digest(text)[:16]}"
    if tool.local and attempt.goal_version > 1:
        # Under a new goal the executor may write other files, so earlier results no longer hold.
        identity += f":v{attempt.goal_version}"
    if tool.local:
        # An attempt that moves to another machine must write its files again.
        identity += attempt.ledger.store.db.site
    name = attempt.claim(identity)
    # An effect that failed is tried again as the same effect, so it is counted apart.
    effect = attempt.claim(f"effect/{identity}") if tool.effect else None
    key = attempt.call_key(name)
    attempt.calling.add(key)
    _UNDER_WAY.add(held := (asyncio.current_task(), key))
    attempt.has_called_tools = True
    try:
        if recorded := attempt.ledger.get(key, ToolCalled):
            used = ToolOutcome(recorded)
        else:
            used = await _perform(attempt, tool, arguments, shown, key, name, effect)
    except asyncio.CancelledError:
        # An executor that times a call out and makes it again is making the same call.
        for each in filter(None, (name, effect)):
            attempt.forget(each)
        raise
    finally:
        attempt.calling.discard(key)
        _UNDER_WAY.discard(held)
    if effect and used.call.status != "ok":
        attempt.release(effect)
    return used


async def _perform(
    attempt: Attempt,
    tool: ToolSpec,
    arguments: dict[str, Any],
    shown: dict[str, Any],
    key: str,
    name: str,
    effect: str | None,
) -> ToolOutcome:
    ledger = attempt.ledger
    receipt_key = effect and effects.receipt_key(attempt, effect)
    if receipt_key and (receipt := ledger.get(receipt_key, ToolCalled)):
        return ToolOutcome(receipt)
    about: dict[str, Any] = {"tool": tool.name, "input": shown, "effect": tool.effect}

    async def succeed(value: Any) -> ToolOutcome:
        prepare = partial(outputs.prepare, value, tool.name, tool.quotable)
        # Nothing is awaited between an effect and its receipt, or a cancellation would lose it.
        texts = prepare() if effect else await in_thread(prepare)
        return ToolOutcome(record_result(attempt, texts, key=receipt_key or key, **about))

    def fail(error: Exception | None = None, **outcome: Any) -> ToolOutcome:
        return ToolOutcome(attempt.record(ToolCalled, key=key, **about, **outcome), error)

    async def call() -> Any:
        # A process may stall between its intent and its call, or between two tries.
        ledger.check_lease()
        with attempt.trying(effect or name):
            function = tool.function
            return await reported(tool.name, function, shown, lambda: _run(function, arguments))

    attempt.proceed(tool.name)
    idempotency_key = effects.idempotency_key(attempt, key)
    if effect:
        match await effects.clear(attempt, tool, shown, effect):
            case ToolCalled() as receipt:
                return ToolOutcome(receipt)
            case effects.Refused(why):
                return fail(status="refused", failure=why)
            case effects.AlreadyDone():
                return await succeed("A person confirmed that this was done.")
            case effects.Cleared(idempotency_key):
                pass
    if tool.keyed:
        arguments = {**arguments, KEY_PARAMETER: idempotency_key}
    # Between tries too, since a cooldown is counted for the call that it is in.
    within = WITHIN.set(f"{effect or name}/")
    within_effect = WITHIN_EFFECT.set(f"{effect}/" if effect else WITHIN_EFFECT.get())
    with traces.tool_call(attempt, tool.name) as span:
        try:
            # Without a key, calling an effect again might do it twice.
            tries = 1 if tool.effect and not tool.keyed else TRIES
            value = await with_retries(attempt, tool.name, call, is_model=False, tries=tries)
            used = await succeed(value)
        except StorageError:
            raise
        except Exception as error:
            raise_if_disk_full(error)
            kind = f"{type(error).__module__}:{type(error).__qualname__}"
            used = fail(error, status="failed", failure=str(error)[:2_000], error_type=kind)
        finally:
            WITHIN_EFFECT.reset(within_effect)
            WITHIN.reset(within)
        span.returned(used.call)
    return used


@retry_transaction
def record_result(attempt: Attempt, texts: list[PreparedText], **fields: Any) -> ToolCalled:
    """Store what a tool returned, with the event of its call."""
    ledger = attempt.ledger
    with ledger.transaction():
        *_, output = [ledger.store.put_prepared(text, ledger.run_id) for text in texts]
        call = attempt.record(ToolCalled, status="ok", output=output, **fields)
        authorship.note(attempt, call, texts)
        return call


async def _run(function: Callable[..., Any], arguments: dict[str, Any]) -> Any:
    """Run the tool, and consume any iterator in the same place, since that runs its code too."""
    if iscoroutinefunction(function):
        return outputs.drained(await call_user(function, **arguments))
    return outputs.drained(await call_user(lambda: outputs.drained(function(**arguments))))


def result_of(attempt: Attempt, used: ToolOutcome) -> Any:
    """What a function executor gets from a call: its value, or its exception, raised."""
    call = used.call
    if call.status == "ok":
        return outputs.load(attempt.ledger, call)[0]
    if call.status == "refused":
        raise ActionRefusedError(f"{call.tool} was refused: {call.failure}")
    raise used.error or _rebuilt(call)


def _rebuilt(call: ToolCalled) -> Exception:
    """A recorded failure as its own type, so the executor's `except` takes the same path again."""
    module, _, name = (call.error_type or "").partition(":")
    # Bypass the type's constructor, whose arguments are unknown, and the `__str__` that needs it.
    plain = {"__module__": module, "__str__": lambda _: call.failure}
    try:
        kind = attrgetter(name)(sys.modules.get(module))
        twin: Any = type(kind.__name__, (kind,), plain | {"__qualname__": name})
        error = twin.__new__(twin)
    except (AttributeError, TypeError):
        return ToolError(call.failure)
    error.args = (call.failure,)
    return error if isinstance(error, Exception) else ToolError(call.failure)
