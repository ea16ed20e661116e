"""The re-entry brief: where a run stands, why it stopped, and the one command to type next.

A live run writes it every few seconds, so each part reads no more than it shows.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from oncourse.ledger.ledger import Ledger
from oncourse.ledger.plan_state import PlanState
from oncourse.ledger.state import RunState
from oncourse.ledger.subgoal_record import SubgoalRecord
from oncourse.planner.states import subgoal_state
from oncourse.records import events as ev
from oncourse.records.record import canonical
from oncourse.report.drift_summary import drift_lines
from oncourse.runtime.folder import RunFolder
from oncourse.runtime.goal_file import GoalFile
from oncourse.runtime.pause_watch import open_pauses
from oncourse.text.bounded import count, line, paragraphs, when
from oncourse.text.markdown import visible
from oncourse.views.next_command import command, explain, pause_in_full
from oncourse.views.status import status_of, subgoal_counts

SHOWN = 25
_LOSSES_SHOWN = 10
_URGENCY = ("paused", "running", "failed", "open", "cancelled", "done")
# What opens a tag or makes a link or an image, with any backslashes that would undo its escape.
_MARKUP = re.compile(r"(?<!\\)(\\*)(<|(?<=\])[(:])")


def write_progress(ledger: Ledger, holder: str | None) -> None:
    """Write the brief to the run's `progress.md`. `holder` is who has the lease."""
    markdown = _MARKUP.sub(r"\1\1\\\2", visible(_brief(ledger, holder)))
    RunFolder(ledger.store.home, ledger.run_id).write("progress.md", markdown)


def brief_of(ledger: Ledger) -> str:
    """The brief as plain text, for a process that does not drive the run."""
    return _brief(ledger, _holder(ledger))


def next_command(ledger: Ledger) -> str:
    """The brief's last line alone."""
    holder = _holder(ledger)
    with ledger.store.lock:
        return explain(ledger, holder)[1]


def _holder(ledger: Ledger) -> str | None:
    return ledger.store.lease(ledger.run_id).holder()


def _brief(ledger: Ledger, holder: str | None) -> str:
    with ledger.store.lock:
        why, step = explain(ledger, holder)
        state, pauses = ledger.state, open_pauses(ledger)
        plan, status = state.plan, status_of(state, holder is not None)
        later = state.fork.later_effects if state.fork else []
        skipped = (line(f"{uri}: {why}", 400) for uri, why in plan.skipped.items())
        return paragraphs(
            f"# {ledger.run_id}: {status}" + (" (archived)" if state.archived else ""),
            f"Goal (version {plan.version}): {line(plan.goal.objective, 300)}",
            why,
            _part("Waiting for", (pause_in_full(ledger, each) for each in pauses), len(pauses)),
            _part("Criteria", _criteria(plan), len(plan.assessment)),
            _part(f"Subgoals: {counts(state)}", _subgoals(ledger), len(plan.entries)),
            _part("Drift", drift_lines(plan)),
            _part("Changes, newest first", chain(_inbox(ledger), _changes(ledger))),
            _part("Effects, newest first", _effects(state), len(state.intents) + len(later)),
            _part("Skipped sources", skipped, len(plan.skipped)),
            totals(state),
            f"Next: {step}\n",
        )


def totals(state: RunState) -> str:
    """What the gate kept and refused, and the spend against the budget."""
    spent, plan = state.spent, state.plan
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
    # With no model at work and no budget set, there is no spend to speak of.
    used = spent.calls or spent.lost_calls or state.own_budget or plan.setup.windows
    spend = f"\nSpent {', '.join(parts)} ({limit})." if used else " No model was called."
    return (
        f"Kept {count(len(plan.findings), 'finding')}, refused {len(plan.rejected):,}. "
        f"Worked {_duration(state.worked)}.{spend}"
    )


def _duration(seconds: float) -> str:
    minutes = int(seconds // 60)
    if minutes < 2:
        return f"{seconds:.{seconds < 10:d}f} s"
    return f"{minutes} min" if minutes < 120 else f"{minutes // 60} h {minutes % 60} min"


def counts(state: RunState) -> str:
    """Such as "4 running, 20 open, 3 done"."""
    found = subgoal_counts(state)
    return ", ".join(f"{found[s]:,} {s}" for s in _URGENCY if s in found)


def most_urgent(plan: PlanState, limit: int) -> list[SubgoalRecord]:
    """Up to `limit` subgoals: all if they fit, or else first those that need a look."""
    if len(plan.entries) <= limit:
        return sorted(plan.entries.values(), key=lambda entry: _URGENCY.index(entry.status))
    paused = (entry for waiting in plan.waiting.values() for entry in waiting.values())
    coming = (entry for entry in plan.unfinished.values() if entry.status == "open")
    share = max(limit // 3, 1)
    chosen = chain(
        islice(paused, share),
        islice(plan.running.values(), limit - share),
        reversed(plan.failed[-share:]),
        islice(reversed(plan.recent), share),
        islice(coming, limit),
        reversed(plan.recent),
    )
    entries = list(dict.fromkeys(chosen))[:limit]
    return sorted(entries, key=lambda entry: (_URGENCY.index(entry.status), entry.number))


def _part(title: str, items: Iterable[str], total: int | None = None) -> str:
    shown = list(islice(items, SHOWN + 1))
    if total is None and len(shown) > SHOWN:
        shown[SHOWN] = "and more, in the log"
    elif total is not None and total > len(shown := shown[:SHOWN]):
        shown.append(f"and {total - len(shown):,} more")
    lines = ("- " + text.replace("\n", "\n  ") for text in shown)
    return "\n".join([f"## {title}", *lines]) if shown else ""


def _criteria(plan: PlanState) -> Iterator[str]:
    for each, text in zip(plan.assessment, plan.goal.criteria, strict=False):
        why = f" ({line(each.why, 300)})" if each.why else ""
        yield f"met: {line(text, 120)}" if each.met else f"UNMET: {line(text, 120)}{why}"


def _subgoals(ledger: Ledger) -> Iterator[str]:
    state = ledger.state
    for entry in most_urgent(state.plan, SHOWN):
        shown = subgoal_state(state, entry)
        lines = [f"{line(entry.id, 220)} ({shown.status}): {line(shown.task, 100)}"]
        if shown.failure and entry.status != "done":
            refused = any(result.rejected for result in entry.results)
            codes = f" [{line(entry.failure, 200)}]" if refused else ""
            what = "why" if shown.status == "cancelled" else "last failure"
            lines.append(f"{what}: {shown.failure}{codes}")
            if shown.traceback:
                show = command(ledger.store.address, "show", ledger.run_id, str(entry.merges[-1]))
                lines.append(f"traceback: {show}")
        if shown.next:
            lines.append(f"next: {shown.next}")
        yield "\n".join(lines)


def _inbox(ledger: Ledger) -> Iterator[str]:
    """The user's changes that the run has not yet processed."""
    state = ledger.state
    then = "an ended run does not take it" if state.ending else "it applies when the run goes on"
    file = GoalFile(ledger)
    if problem := file.problem():
        yield f"The edit to goal.md was not taken: {problem}"
    elif file.is_edited():
        yield f"goal.md has been edited; {then}."
    for waiting in reversed(state.steering):
        if isinstance(waiting, ev.GoalEdited):
            yield f"A goal edit ({line(waiting.why, 200)}) is in the inbox; {then}."
        else:
            yield f"A note ({line(waiting.text, 200)}) is in the inbox; {then}."


def _changes(ledger: Ledger) -> Iterator[str]:
    # The step that applied an edit follows it in the log, and judges only by its last edit.
    step: ev.Stepped | None = None
    for event in reversed(ledger.state.changes):
        match event:
            case ev.Stepped():
                step = event
            case ev.Forked():
                yield f"Forked from {event.parent} at checkpoint {event.checkpoint}."
            case ev.Reopened():
                yield f"A retry of {line(', '.join(event.subgoals), 300)}."
            case ev.GoalVersioned():
                said = f"Goal version {event.version}, on {when(event.at)}: {line(event.why, 200)}"
                yield "\n".join([said, *(_outcome(ledger, event, step) if step else ())])
                step = None
            case ev.NoteTaken():
                yield f"Note, on {when(event.at)}: {line(event.text, 200)}"
            case ev.Notified():
                yield f"Telling you of pause {event.pause} failed: {line(event.error or '', 400)}"


def _outcome(ledger: Ledger, edit: ev.GoalVersioned, step: ev.Stepped) -> Iterator[str]:
    """What a goal edit kept, withdrew and cancelled."""
    yield step.summary.rpartition(f"goal version {edit.version}: ")[2]
    if step.id == edit.id + 1:
        return
    events = ledger.store.events(ledger.run_id, after=edit.id, before=step.id)
    losses = (event for event in events if isinstance(event, ev.Withdrawn | ev.Cancelled))
    for number, event in enumerate(islice(losses, _LOSSES_SHOWN + 1)):
        if number == _LOSSES_SHOWN:
            yield "and more: see the log's `withdrawn` and `cancelled` events"
        elif isinstance(event, ev.Withdrawn):
            lost = event.rejected
            yield f"withdrew {event.finding} ({lost.reason}): {line(lost.claim, 160)}"
        else:
            task = ledger.state.plan.entries[event.subgoal or ""].spec.task
            yield line(f"cancelled {event.subgoal}: {task}", 200)


def _effects(state: RunState) -> Iterator[str]:
    for tool, arguments in reversed(state.fork.later_effects if state.fork else ()):
        yield f"After the fork, the parent called {tool}({line(canonical(arguments), 160)})"
    for each in reversed(state.intents.values()):
        call = f"{each.tool}({line(canonical(each.input), 160)})"
        receipt = "" if each.effect in state.receipts else ": no receipt"
        yield line(f"{call} by {each.subgoal or 'a step'} on {when(each.at)}{receipt}", 600)
