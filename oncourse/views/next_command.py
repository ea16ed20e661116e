"""Explains a run's status and its pauses, and suggests the next command to type."""

import shlex
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime

from oncourse.ledger.address import Address
from oncourse.ledger.batch_state import NEXT_CHECK, BatchState
from oncourse.ledger.lease import server_lease
from oncourse.ledger.ledger import Ledger
from oncourse.ledger.plan_state import MAX_STALLS
from oncourse.planner.retrying import open_failures
from oncourse.records.errors import InputError
from oncourse.records.pause import Pause
from oncourse.records.record import canonical
from oncourse.report.tally import only_finds_passages, tally
from oncourse.runtime.batch_cancelling import not_cancelled
from oncourse.runtime.pause_watch import open_pauses
from oncourse.text.bounded import clip, count, line, size, when
from oncourse.views.status import status_of

# Bytes of one pause. A longer one names the command that shows it whole.
PAUSE_SHOWN = 20_000

# For each kind of pause that a person ends: what stopped the run, and an answer to type.
_ASKS = {
    "budget": ("It has reached its budget.", "NEW_TOTAL"),
    "uncertain": ("It cannot tell whether an effect took place.", "done/retry"),
    "approval": ("It needs your approval.", "yes/no"),
    "question": ("It has a question for you.", '"YOUR ANSWER"'),
    "result": ("It waits for a result from outside.", '"THE RESULT"'),
}
_COLLECTORS = "a resume or `oncourse serve` collects them"
_TOTALS = {"dollars": "40", "tokens": "2M", "calls": "5000", "time": "12h"}


def command(home: Address, *words: str) -> str:
    """An `oncourse` command line that works from the current directory."""
    elsewhere = ["--home", shlex.quote(str(home))]
    with suppress(InputError):  # $ONCOURSE_HOME may name no home at all.
        elsewhere = [] if home == Address.of(None) else elsewhere
    return " ".join(["oncourse", *words, *elsewhere])


def answer_command(ledger: Ledger, pause: Pause) -> str | None:
    """How to answer a pause, if it is of a kind that wants an answer."""
    if pause.kind not in _ASKS:
        return None
    value = _ASKS[pause.kind][1]
    return command(ledger.store.address, "answer", ledger.run_id, pause.id, value)


def explain(ledger: Ledger, holder: str | None) -> tuple[str, str]:
    """The reason for the run's status, and the next command. `holder` is who has the lease."""
    why, step = _status_and_step(ledger, holder)
    state = ledger.state
    if state.plan.stalled and state.plan.wants_plan and not (state.ending or state.steering):
        note = command(ledger.store.address, "note", ledger.run_id, '"WHAT TO TRY"')
        why += (
            f"\nPlanning has stopped after {MAX_STALLS} rounds with no new accepted work. "
            f"To start it again: {note}"
        )
    if offer := retry_offer(ledger):
        why += f"\n{offer}"
    if state.ending and state.batches.sent:
        why += f"\n{not_cancelled(state.batches.sent.values())}"
    return why, step


def retry_offer(ledger: Ledger) -> str:
    """How to redo an ended run's failed work, if it has any."""
    if not (ledger.state.ending and (failed := open_failures(ledger.state.plan))):
        return ""
    retry = _driving(ledger, "retry")
    return f"{count(len(failed), 'subgoal')} failed. Fix the cause, then redo only that: {retry}"


def serving(ledger: Ledger) -> str | None:
    """The command that is running and would take the run up, if there is one."""
    if ledger.state.plan.setup.needs_context:
        return None
    if server_lease(ledger.store.home).holder():
        return "`oncourse serve`"
    if ledger.store.db.has_workers(ledger.state.plan.setup.recipe is None):
        return "`oncourse worker`"
    return None


def _driving(ledger: Ledger, verb: str) -> str:
    """How to resume or retry the run. The command line cannot give it a context."""
    if ledger.state.plan.setup.needs_context:
        return f"agent.{verb}({ledger.run_id!r}, context=...)"
    return command(ledger.store.address, verb, ledger.run_id)


def _status_and_step(ledger: Ledger, holder: str | None) -> tuple[str, str]:
    state, run = ledger.state, ledger.run_id
    pauses = open_pauses(ledger)

    def do(verb: str, *words: str) -> str:
        return command(ledger.store.address, verb, run, *words)

    if state.closed:
        why = f": {line(state.closed.why, 300)}" if state.closed.why else "."
        return f"A person closed it on {when(state.closed.at)}{why}", do("report")
    if state.ending:
        joiner = ":" if only_finds_passages(state.plan) else " with"
        return f"It ended{joiner} {tally(state.plan, state.plan.assessment)}.", do("report")
    asking = next((pause for kind in _ASKS for pause in pauses if pause.kind == kind), None)
    answer = asking and answer_command(ledger, asking)
    served = None if holder else serving(ledger)
    waker = holder or served
    resume = _driving(ledger, "resume")
    go_on = do("log", "--since", "10m") if waker else resume
    by_itself = f" {waker} will go on with it, or say in its log why it cannot." if served else ""
    status = status_of(state, holder is not None)
    if status == "running":
        stopping = any(each.holds == "run" for each in state.holds())
        then = " It will stop after its calls in flight." if stopping else ""
        return f"It is being driven by {holder}.{then}", answer or go_on
    if status == "interrupted" and not state.step:
        return f"It has not taken its first step.{by_itself}", go_on
    if status == "interrupted":
        stopped = f"Its process stopped; the last record was made on {when(state.updated)}."
        return f"{stopped}\nA resume repeats nothing that was recorded.{by_itself}", go_on
    if stuck := next((pause for pause in pauses if pause.kind == "user"), None):
        return line(stuck.message, 2_000), do("answer", stuck.id, "go") if holder else resume
    now = ledger.clock.now()
    timer = min((pause for pause in pauses if pause.until), key=_until, default=None)
    untaken = state.has_new_input
    if untaken and state.steering:
        return f"It has a goal edit or a note to take in.{by_itself}", go_on
    ready = untaken or (timer is not None and _until(timer) <= now)
    # A result may be days away, so work that can go on comes first.
    if asking and answer and not (ready and asking.kind == "result"):
        others = f" {count(len(pauses), 'pause')} are open." if len(pauses) > 1 else ""
        review = asking.kind == "approval" and not asking.tool
        return (
            "Its plan needs your approval." if review else _ASKS[asking.kind][0]
        ) + others, answer
    if timer and timer == state.batches.pauses.get(NEXT_CHECK) and not untaken:
        collector = f"{waker} will collect them" if waker else _COLLECTORS
        return f"{_in_batches(state.batches)}; {collector}.", go_on
    if timer and not ready:
        why = "A provider is limiting calls or is down.\nIt" if timer.kind == "cooldown" else "It"
        sleeper = f"{waker} will wake it" if waker else "a resume sleeps until then"
        return f"{why} waits until {when(_until(timer))}; {sleeper}.", go_on
    return f"Its wait is over, and it is ready to go on.{by_itself}", go_on


def _in_batches(batches: BatchState) -> str:
    reserved = f", with ${dollars:,.2f} reserved" if (dollars := batches.held.dollars) else ""
    return (
        f"It waits for the replies to {count(len(batches.calls), 'model call')} from Anthropic's "
        f"Message Batches API{reserved}.\nA batch may take up to a day"
    )


def _until(pause: Pause) -> datetime:
    assert pause.until
    return pause.until


def pause_in_full(ledger: Ledger, pause: Pause) -> str:
    """A pause, with all that a person needs to decide on it."""
    owner = f", subgoal {line(pause.subgoal, 200)}" if pause.subgoal else ""
    first, *rest = pause.message.splitlines() or [""]
    lines = [f"{pause.id} ({pause.kind}{owner}): {first}", *_quoted(rest), *_call(pause)]
    text = "\n".join(lines)
    if size(text) > PAUSE_SHOWN:
        event = str(ledger.state.raised[pause.id].id)
        whole = command(ledger.store.address, "show", ledger.run_id, event)
        text = f"{clip(text, PAUSE_SHOWN)}\nThis is only the start. Read it all first: {whole}"
    return f"{text}\n{advice(ledger, pause)}".rstrip()


def _quoted(lines: list[str]) -> Iterator[str]:
    """Mark text as quoted, so that a model's line cannot be mistaken for oncourse's own."""
    return (f"> {text}".rstrip() for text in lines)


def _call(pause: Pause) -> Iterator[str]:
    if not pause.tool:
        return
    yield f"The call: {pause.tool}, with {count(len(pause.arguments or {}), 'argument')}"
    for name, value in (pause.arguments or {}).items():
        if isinstance(value, str) and "\n" in value:
            yield f"  {line(name, 200)}:"
            yield from (f"  {text}" for text in _quoted(value.splitlines()))
        else:
            yield f"  {line(name, 200)}: {canonical(value)}"


def advice(ledger: Ledger, pause: Pause) -> str:
    """What each answer to a pause will do, or when it ends by itself."""
    if pause.until:
        tense = "It ends by itself on" if pause.until > ledger.clock.now() else "It fell due on"
        return f"{tense} {when(pause.until)}."
    match pause.kind:
        case "approval" if pause.tool:
            return "Answer yes to make exactly this call, or no."
        case "approval":
            return "Answer yes to start, or no for another plan. A note tells the planner why."
        case "uncertain":
            return "Look, then answer done if it happened, or retry to call it again."
        case "result":
            return "Answer with that result when you have it."
        case "budget":
            unit = pause.unit or "dollars"
            return f"Write the total in {unit}, like {_TOTALS[unit]}. It includes what is spent."
    return ""
