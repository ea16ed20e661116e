"""The re-entry brief: where a run stands, why it stopped, and the one command to type next."""

import shlex
from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from pathlib import Path

from oncourse.agent.standing import RunStatus, status_of, subgoal_state
from oncourse.graphs.folder import Folder
from oncourse.graphs.goal_file import GoalFile
from oncourse.graphs.watch import open_pauses
from oncourse.ledger.ledger import Ledger
from oncourse.ledger.state import RunState
from oncourse.records import events as ev
from oncourse.records.bounded import count, line, paragraphs
from oncourse.records.pause import Pause
from oncourse.records.record import canonical

SHOWN = 25
_URGENCY = ("paused", "running", "failed", "open", "cancelled", "done")
_ANSWERS = {
    "approval": "yes",
    "question": '"YOUR ANSWER"',
    "result": '"THE RESULT"',
    "uncertain": "done",
    "budget": "NEW_TOTAL",
}


def command(home: Path, *words: str) -> str:
    """An `oncourse` command line that works from the current directory."""
    default = home == Path(".oncourse").absolute()
    return " ".join(["oncourse", *words, *([] if default else ["--home", shlex.quote(str(home))])])


def brief_of(ledger: Ledger) -> str:
    """The brief as a process that does not drive the run sees it."""
    return reentry_brief(ledger, _holder(ledger))


def next_command(ledger: Ledger) -> str:
    """The brief's last line alone."""
    holder = _holder(ledger)
    with ledger.store.lock:
        status = status_of(ledger.refresh(), holder is not None)
        return _why(ledger, status, open_pauses(ledger), holder)[1]


def _holder(ledger: Ledger) -> str | None:
    return Folder(ledger.store.home, ledger.run_id).lease.holder()


def reentry_brief(ledger: Ledger, holder: str | None) -> str:
    """The brief in Markdown, of bounded length. `holder` is who has the lease."""
    with ledger.store.lock:
        state, pauses = ledger.refresh(), open_pauses(ledger)
        status = status_of(state, holder is not None)
        why, step = _why(ledger, status, pauses, holder)
        return (
            paragraphs(
                f"# {ledger.run_id}: {status}" + " (archived)" * state.archived,
                f"Goal (version {state.board.version}): {line(state.board.goal.objective, 300)}",
                why,
                _part("Waiting for", _pauses(ledger, pauses), len(pauses)),
                _part("Criteria", _criteria(state), len(state.board.assessment)),
                _part(_subgoals_title(state), _subgoals(state), len(state.board.entries)),
                _part("Changes", *_counted(_changes(ledger))),
                _part("Effects", *_counted(_effects(state))),
                _part("Skipped sources", _skipped(state), len(state.board.skipped)),
                f"{totals(state)}\n",
            )
            + f"\nNext: {step}\n"
        )


def totals(state: RunState) -> str:
    """What the gate kept and refused, and the spend against the budget."""
    spent, board = state.spent, state.board
    parts = [count(spent.calls, "model call")]
    if spent.calls:
        parts.append(count(spent.tokens, "token"))
        if spent.unpriced_calls < spent.calls:
            parts.append(f"${spent.dollars:,.2f}")
        if spent.unpriced_calls:
            parts.append(f"no price known for {count(spent.unpriced_calls, 'call')}")
    if spent.lost_calls:
        parts.append(f"counting {count(spent.lost_calls, 'lost call')} at the worst case")
    limit = f"budget {state.budget}" if state.own_budget else f"default limit {state.budget}"
    return (
        f"Kept {count(len(board.findings), 'finding')}, refused {len(board.rejected):,}. "
        f"Spent {', '.join(parts)}; {state.worked:,.0f} s of work ({limit})."
    )


def _counted(lines: list[str]) -> tuple[Iterator[str], int]:
    return reversed(lines), len(lines)


def _part(title: str, lines: Iterator[str], total: int) -> str:
    shown = [f"- {text}" for text in islice(lines, SHOWN)]
    more = [f"- and {total - SHOWN:,} more"] * (total > SHOWN)
    return "\n".join([f"## {title}", *shown, *more]) if total else ""


def _why(
    ledger: Ledger, status: RunStatus, pauses: list[Pause], holder: str | None
) -> tuple[str, str]:
    """Why it is as it is, and the next command."""
    state, run = ledger.state, ledger.run_id

    def do(*words: str) -> str:
        return command(ledger.store.home, *words)

    if state.closed:
        why = f": {line(state.closed.why, 300)}" if state.closed.why else "."
        return f"A person closed it {_when(state.closed.at)}{why}", do("fork", run)
    if state.ending:
        met = sum(each.met for each in state.board.assessment)
        said = f"It ended with {met} of {len(state.board.criteria)} criteria met."
        return said, do("report", run)
    asking = next((pause for pause in pauses if pause.kind in _ANSWERS), None)
    timer = min((pause.until for pause in pauses if pause.until), default=None)
    step = do("log" if holder else "resume", run)
    if asking:
        step = do("answer", run, asking.id, _ANSWERS[asking.kind])
    if status == "running":
        return f"It is being driven by {holder}.", step
    if status == "interrupted":
        stopped = f"Its process stopped; the last record was made {_when(state.updated)}."
        return f"{stopped} A resume repeats nothing that was recorded.", step
    if asking:
        return "It needs an answer from you.", step
    if stuck := next((pause for pause in pauses if pause.kind == "user"), None):
        return stuck.message, do("answer", run, stuck.id, "go") if holder else step
    if timer and timer > ledger.clock.now():
        sleeper = f"{holder} will wake it" if holder else "a resume sleeps until then"
        return f"It waits until {_when(timer, '')}; {sleeper}.", step
    return "Its wait is over, and it is ready to go on.", step


def _when(moment: datetime, word: str = "on ") -> str:
    return f"{word}{moment.astimezone():%Y-%m-%d %H:%M:%S %Z}"


def _pauses(ledger: Ledger, pauses: list[Pause]) -> Iterator[str]:
    for pause in pauses:
        owner = f" of {pause.subgoal}" if pause.subgoal else ""
        lines = [f"{pause.id} ({pause.kind}{owner}): {pause.message}"]
        if pause.tool:
            lines.append(f"{pause.tool}({canonical(pause.arguments)})")
        if pause.until:
            lines.append(f"It ends by itself {_when(pause.until)}.")
        elif pause.kind == "approval":
            lines.append("Answer yes or no.")
        elif pause.kind == "uncertain":
            lines.append("Look, then answer done if it happened, or retry to call it again.")
        elif pause.kind == "result":
            lines.append("Answer with that result when you have it.")
        yield "\n".join(lines).replace("\n", "\n  ")


def _criteria(state: RunState) -> Iterator[str]:
    for each, text in zip(state.board.assessment, state.board.goal.criteria, strict=False):
        yield f"met: {line(text, 120)}" if each.met else f"UNMET: {line(text, 120)} ({each.why})"


def _subgoals_title(state: RunState) -> str:
    counts = state.board.counts
    return "Subgoals: " + ", ".join(f"{counts[s]:,} {s}" for s in _URGENCY if counts[s])


def _subgoals(state: RunState) -> Iterator[str]:
    for status in (status for status in _URGENCY if state.board.counts[status]):
        for entry in (entry for entry in state.board.entries.values() if entry.status == status):
            shown = subgoal_state(state, entry)
            lines = [f"{entry.id} ({status}): {line(shown.task, 100)}"]
            if shown.failure and status != "done":
                codes = f" [{entry.failure}]" * any(result.rejected for result in entry.results)
                what = "why" if status == "cancelled" else "last failure"
                lines.append(f"{what}: {shown.failure}{codes}")
            if shown.next:
                lines.append(f"next: {shown.next}")
            yield "\n  ".join(lines)


def _changes(ledger: Ledger) -> list[str]:
    state, lines = ledger.state, []
    for event in state.changes:
        match event:
            case ev.Forked():
                lines.append(f"Forked from {event.parent} at checkpoint {event.checkpoint}.")
            case ev.GoalVersioned():
                lines.append(
                    f"Goal version {event.version}, {_when(event.at)}: {line(event.why, 200)}"
                )
            case ev.NoteTaken():
                lines.append(f"Note, {_when(event.at)}: {line(event.text, 200)}")
            case ev.Stepped() if "goal version" in event.summary:
                lines[-1] += f"\n  {event.summary}"
            case ev.Notified():
                lines.append(f"Telling you of pause {event.pause} failed: {event.error}")
    for waiting in state.steering:
        what = "goal edit" if isinstance(waiting, ev.GoalEdited) else "note"
        lines.append(f"A {what} is in the inbox; the run takes it in when it goes on.")
    file = GoalFile(Folder(ledger.store.home, ledger.run_id), ledger)
    if problem := file.problem():
        lines.append(f"The edit to goal.md was not taken: {problem}")
    elif file.is_edited():
        then = (
            "an ended run does not take edits"
            if state.ending
            else "it applies when the run goes on"
        )
        lines.append(f"goal.md has been edited; {then}.")
    return lines


def _effects(state: RunState) -> list[str]:
    lines = [
        f"{each.tool}({line(canonical(each.input), 160)}) by {each.subgoal} {_when(each.at)}"
        + (": no receipt" if each.effect not in state.receipts else "")
        for each in state.intents.values()
    ]
    for tool, arguments in state.fork.later_effects if state.fork else ():
        lines.append(f"After the fork, the parent called {tool}({line(canonical(arguments), 160)})")
    return lines


def _skipped(state: RunState) -> Iterator[str]:
    return (f"{uri}: {why}" for uri, why in state.board.skipped.items())
