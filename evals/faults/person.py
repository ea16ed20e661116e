"""A person who looks at the world before answering a pause, and so never asks for a repeat."""

from datetime import timedelta

from evals.faults.outside import LOCK, Outside
from oncourse import Budget, InputError, Pause, Run

_ROOM = {"calls": 3, "tokens": 40_000, "dollars": 1, "time": 3_600}


def raised_limit(run: Run, unit: str, times: int) -> int:
    """A limit that is some way past what the run has used."""
    usage = run.usage
    used = getattr(usage, unit) + (usage.lost_calls if unit == "calls" else 0)
    return int(used) + 1 + _ROOM[unit] * times


def with_limit(limits: Budget | None, unit: str, limit: int | None) -> Budget:
    return Budget(**dict(limits or Budget()) | {unit: limit})


def sleep_until(outside: Outside, pause: Pause) -> None:
    """Let a timer run out. The source changes meanwhile."""
    with LOCK:
        if pause.until and pause.until > outside.clock.now():
            outside.change_source()
            left = max(pause.until - outside.clock.now(), timedelta())
            outside.clock.advance(seconds=left.total_seconds())
            outside.count(f"waited out: {pause.kind}")


def answer(outside: Outside, run: Run, pause: Pause, willing: bool = True) -> None:
    """Answer a pause. One who is not `willing` refuses an approval, and adds little to a budget."""
    has_happened = (pause.arguments or {}).get("label") in outside.done
    match pause.kind:
        case "until" | "cooldown" | "user":
            sleep_until(outside, pause)
            return
        case "approval":
            value = willing and not has_happened
        case "uncertain":
            value = "done" if has_happened else "retry"
        case "budget":
            value = raised_limit(run, str(pause.unit), 100 if willing else 1)
            if outside.limits is not None:
                outside.limits = with_limit(outside.limits, str(pause.unit), value)
        case _:
            value = f"Log in with {outside.program.secret}"
    try:
        run.answer(pause.id, value)
    except InputError:
        # In a live run, the plan may have moved on.
        if pause in run.pauses:
            raise
    outside.count(f"answered: {pause.kind}")
    if pause in run.pauses:
        outside.problems.append(f"stuck: {pause.id} is open after its answer")
