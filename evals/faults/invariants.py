"""What must hold after every step. Each check yields the problems that it sees."""

import os
import re
import sqlite3
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

from evals.faults.cases import SECRET_PART
from evals.faults.outside import Outside
from oncourse import Budget, Event, Goal, Run

ENDED = ("completed", "incomplete")
# The round that follows progress, and the three fruitless ones that the docs allow.
_MOST_ROUNDS = 4
_EXPECTED_ERROR = re.compile(r"injected|rate-limited|has already failed")


def effects(outside: Outside) -> Iterator[str]:
    for label, times in outside.done.items():
        if len(times) > 1:
            yield f"effect repeated: {label} happened {len(times)} times"


def secrets(outside: Outside) -> Iterator[str]:
    """Search every file of the home, with its free pages and logs, and every compressed text."""
    part = SECRET_PART.encode()
    for folder, _, names in os.walk(outside.home):
        for path in (Path(folder, name) for name in names):
            if part in path.read_bytes():
                yield f"secret on disk: in {path.relative_to(outside.home)}"


def secrets_in_texts(outside: Outside) -> Iterator[str]:
    uri = f"{(outside.home / 'ledger.db').as_uri()}?mode=ro"
    with closing(sqlite3.connect(uri, uri=True)) as ledger:
        for (body,) in ledger.execute("SELECT body FROM texts"):
            if SECRET_PART.encode() in (text := zlib.decompress(body)):
                yield f"secret on disk: in the text {text[:300]!r}"


def spend(outside: Outside, run: Run) -> Iterator[str]:
    """For a step in which a model was called. A limit may be lowered to just what is in flight."""
    usage, limits = run.usage, outside.limits or Budget()
    calls = max(outside.calls, usage.calls + usage.lost_calls)
    for unit, used in {"calls": calls, "tokens": usage.tokens, "dollars": usage.dollars}.items():
        if (limit := getattr(limits, unit)) and used > limit:
            yield f"overspent: {used} {unit} of {limit}"


def accounts(outside: Outside, run: Run) -> Iterator[str]:
    """For a run whose process has stopped in good order."""
    if (charged := run.usage.calls + run.usage.lost_calls) < outside.calls:
        yield f"overspent: {outside.calls} calls were made, and {charged} counted"
    if run.usage.time > outside.seconds_driven + 1:
        yield f"rest counted as work: {run.usage.time} s, of {outside.seconds_driven} s driven"
    if (shown := shown_limits(run)) != outside.limits:
        yield f"wrong limits: {shown} are in force, and {outside.limits} were set"


def shown_limits(run: Run) -> Budget:
    return Goal.load(run.folder / "goal.md").budget or Budget()


def standing(run: Run) -> Iterator[str]:
    """For a run whose process has stopped in good order."""
    if run.status in ENDED:
        excluded = tuple(f"Sample {each[-1]}" for each in run.goal.out_of_scope)
        if kept := [each.claim for each in run.findings if each.claim.startswith(excluded)]:
            yield f"off goal: {kept} outlived an edit"
        if not run.report:
            yield "stuck: it ended with no report"
    elif run.status != "paused" or not run.pauses:
        yield f"stuck: it stopped as {run.status}, with the pauses {run.pauses}"


def rounds(events: Sequence[Event]) -> Iterator[str]:
    fruitless = 0
    for event in events:
        if event.kind == "planned":
            fruitless += bool(event.add)
        elif event.kind in ("goal_version", "note_taken") or (
            event.kind == "merged" and (event.result.accepted or event.result.effects)
        ):
            fruitless = 0
        if fruitless > _MOST_ROUNDS:
            yield f"unbounded planning: {fruitless} rounds with no accepted work"
            return


def swallowed_errors(events: Sequence[Event]) -> Iterator[str]:
    """An exception of oncourse's own may also end up as the failure of a call or an attempt."""
    for event in events:
        match event.kind:
            case "merged" if event.result.failure == "error":
                error = event.result.why
            case "tool_call" if event.status == "failed":
                error = event.failure
            case "paused" if event.pause.kind == "user" and "A person" not in event.pause.message:
                error = event.pause.message
            case "notified" if event.error:
                error = event.error
            case _:
                continue
        if not _EXPECTED_ERROR.search(error):
            yield f"exception recorded: in event {event.id}, {error}"
