"""Formats an event for a person: as one line, or in full with its stored texts."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from oncourse.journal.readable import readable, whole_messages
from oncourse.ledger.ledger import Ledger
from oncourse.records import events as ev
from oncourse.records.artifact import Accepted, Quote, Rejected, stated
from oncourse.records.errors import InputError
from oncourse.records.record import canonical
from oncourse.records.result import Result, tally_of
from oncourse.text.bounded import count, line
from oncourse.views.model_summary import roles_line

_COMMON = set(ev.Event.model_fields)
_NEXT = {"done": "done", "retry": "will retry", "failed": "failed"}


def event_at(ledger: Ledger, number: str) -> ev.Event:
    """The event with this id, as a person typed it."""
    last = ledger.refresh().position
    if number.isdecimal() and len(number) < 20 and 1 <= int(number) <= last:
        return next(ledger.store.events(ledger.run_id, after=int(number) - 1))
    raise InputError(
        f"Run {ledger.run_id} has no event {number[:100]!r}; it has 1 to {last}. "
        f"`oncourse log {ledger.run_id}` lists them."
    )


def log_line(event: ev.Event) -> str:
    when = f"{event.at.astimezone():%Y-%m-%d %H:%M:%S}"
    return f"{event.id:>5}  {when}  {event.kind:<14}  {with_subgoal(event)}"


def with_subgoal(event: ev.Event) -> str:
    """The headline, after the id of any subgoal that the event is about."""
    return f"{line(event.subgoal, 200)}: {headline(event)}" if event.subgoal else headline(event)


def headline(event: ev.Event) -> str:
    """What happened, in one short line."""
    longest = 1_000 if isinstance(event, ev.Opened | ev.Paused) else 300
    return line(_planned(event) or _called(event) or _lived(event) or _fields(event), longest)


def _planned(event: ev.Event) -> str | None:
    match event:
        case ev.StepRan() if event.note:
            return f"{event.name} left the note: {event.note}"
        case ev.StepRan(add=[], rejected=[refused, *_]):
            return f"{event.name} gave a {refused.kind}, which was refused ({refused.reason})"
        case ev.Planned() | ev.StepRan():
            verb = "planned" if isinstance(event, ev.Planned) else f"{event.name} added"
            size = sum(len(event.items.get(each.id, ())) or 1 for each in event.add)
            names = ", ".join(each.id for each in event.add[:100])
            return f"{verb} {count(size, 'subgoal')}: {names}" if names else f"{verb} nothing"
        case ev.Scoped():
            return f"working questions: {' '.join(event.questions) or 'none'}"
        case ev.Dispatched():
            return f"started attempt {event.attempt}"
        case ev.Merged(result=result):
            codes = ", ".join(dict.fromkeys(each.reason for each in result.rejected))
            gate = f"kept {len(result.accepted)}, refused {len(result.rejected)}"
            failure = f"; {result.failure}: {result.why}".rstrip(": ") if result.failure else ""
            return f"{_NEXT[event.next]}, {gate}{codes and f' ({codes})'}{failure}"
        case ev.Waiting():
            return f"waits for {', '.join(event.pauses)}"
        case ev.Released():
            return "can go on"
        case ev.Cancelled():
            return f"cancelled: {event.why}"
        case ev.Withdrawn():
            return f"withdrew {event.finding} ({event.rejected.reason})"
        case ev.GapWithdrawn():
            return f"withdrew a gap ({event.rejected.reason})"
        case ev.Reviewed():
            return f"the plan was {'approved' if event.approved else 'refused'}"
        case ev.GoalVersioned():
            return f"goal version {event.version}: {event.why}"
        case ev.NoteTaken():
            return f"took in the note: {event.text}"
        case ev.Assessed():
            met, total = sum(each.met for each in event.criteria), len(event.criteria)
            return f"{met} of {total} {'criterion' if total == 1 else 'criteria'} met"
        case ev.Outlined(outline=outline):
            headings = "; ".join(each.heading for each in outline.sections)
            return f"outlined: {headings or 'a short answer'}"
        case ev.OutlineReviewed():
            return f"reviewed the outline: {'; '.join(event.work) or 'no more research is needed'}"
        case ev.SectionWritten():
            left_out = f", and left out {count(len(event.rejected), 'statement')}"
            return f"wrote a section{left_out if event.rejected else ''}"
        case ev.Ended():
            return event.status
        case ev.Stepped():
            return f"checkpoint {event.step}, {event.summary}"
    return None


def _called(event: ev.Event) -> str | None:
    match event:
        case ev.Briefed():
            return f"attempt {event.attempt} was given its brief"
        case ev.Reserved(batched=ev.BatchedCall(role=role)):
            return f"the {role}'s call is queued for a batch"
        case ev.Reserved():
            return f"a model call of up to {count(event.worst.tokens, 'token')}"
        case ev.ModelCalled(usage=usage):
            price = "" if usage.unpriced_calls else f", ${usage.dollars:,.4f}"
            tokens = count(usage.tokens, "token")
            return f"{event.role} {event.model}: {event.status}, {tokens}{price}"
        case ev.ModelFailed():
            return f"{event.model} gave no reply: {event.failure}"
        case ev.ToolCalled():
            failure = f": {event.failure}" if event.failure else ""
            return f"{call_of(event)} {event.status}{' (an effect)' * event.effect}{failure}"
        case ev.Intended():
            return f"about to call {call_of(event)}"
        case ev.Nested():
            return event.summary
        case ev.Recorded():
            return event.key or "a value"
        case ev.Reanchored():
            return "started a fresh conversation from its notes"
        case ev.Delivered():
            return f"attempt {event.attempt} handed its artifact to the gate"
        case ev.AttemptParked():
            return f"attempt {event.attempt} stopped for {', '.join(event.pauses)}"
        case ev.AttemptEnded():
            return f"attempt {event.attempt} ended: {event.status}"
    return None


def _lived(event: ev.Event) -> str | None:
    match event:
        case ev.Started():
            return event.goal.objective
        case ev.Opened():
            return roles_line(event.setup)
        case ev.Indexing():
            return f"indexing, {event.done:,} of {count(event.total, 'file')}"
        case ev.Indexed():
            skipped = f", skipped {len(event.skipped):,}: " + ", ".join(event.skipped)
            return f"indexed {count(event.documents, 'document')}{skipped if event.skipped else ''}"
        case ev.Paused(pause=pause):
            ends = f", ends {pause.until.astimezone():%Y-%m-%d %H:%M:%S}" if pause.until else ""
            return f"pause {pause.id} ({pause.kind}{ends}): {pause.message}"
        case ev.Answered(by="person"):
            return f"pause {event.pause} was answered {canonical(event.value)}"
        case ev.Answered():
            return f"pause {event.pause} was ended by the {event.by}"
        case ev.Notified():
            return f"on-pause for {event.pause} " + (
                f"failed: {event.error}" if event.error else "ran"
            )
        case ev.Idled():
            return "nothing can go on until a pause ends"
        case ev.Taken(subgoal=None):
            return f"the step that was due is with {event.by}"
        case ev.HandedBack(subgoal=None):
            return "the step was stopped, and its process did not die in it"
        case ev.Taken():
            return f"attempt {event.attempt} is with {event.by}"
        case ev.HandedBack():
            return f"attempt {event.attempt} was stopped, for another process to take"
        case ev.Woke():
            return "work goes on"
        case ev.GoalEdited():
            return f"{event.why}: {event.goal.objective}"
        case ev.GoalFileRefused():
            return f"the edit to goal.md was not taken: {event.error}"
        case ev.Noted() | ev.RewriteAsked():
            return event.text
        case ev.Forked():
            return f"forked from {event.parent} at checkpoint {event.checkpoint}"
        case ev.Reopened():
            return f"retrying {', '.join(event.subgoals[:100])}"
        case ev.Closed():
            return f"closed as {event.status}: {event.why}".rstrip(": ")
    return None


def call_of(event: ev.ToolCalled | ev.Intended) -> str:
    return f"{event.tool}({line(canonical(event.input), 160)})"


def parts_of(ledger: Ledger, event: ev.Event) -> dict[str, str]:
    """All that an event holds, by title. Nothing is cut."""
    match event:
        case ev.ModelCalled():
            parts = {"prompt": _prompt(ledger, event), "reply": readable(ledger.text(event.output))}
        case ev.ModelFailed():
            parts = {"failure": event.failure, "traceback": event.traceback}
            parts["prompt"] = _prompt(ledger, event)
        case ev.Briefed():
            goal = ledger.state.plan.goals[event.goal_version - 1]
            parts = {"brief": json.loads(ledger.text(event.output)), "goal": goal.markdown}
        case ev.ToolCalled():
            parts = {"arguments": _pretty(event.input), "failure": event.failure or ""}
            parts["result"] = _result(ledger, event)
        case ev.AttemptEnded():
            parts = _verdict(Result.model_validate_json(ledger.text(event.output)))
        case ev.Merged():
            parts = _verdict(event.result)
        case ev.Withdrawn() | ev.GapWithdrawn():
            parts = {"withdrawn": _refused([event.rejected])}
        case ev.Delivered() | ev.Recorded() | ev.Nested() | ev.SectionWritten():
            parts = {"value": _pretty(json.loads(ledger.text(event.output)))}
        case ev.Started() | ev.GoalEdited() | ev.GoalVersioned():
            parts = {"goal": event.goal.markdown, "why": getattr(event, "why", "")}
        case ev.Ended():
            parts = {"report": ledger.text(event.output), "refused": _refused(event.rejected)}
            parts["evidence"] = ledger.text(event.evidence) if event.evidence else ""
        case _:
            fields = event.model_dump(mode="json", exclude=_COMMON, exclude_none=True)
            parts = {"fields": _pretty(fields) if fields else ""}
    return {title: text for title, text in parts.items() if text}


def _prompt(ledger: Ledger, call: ev.ModelCalled | ev.ModelFailed) -> str:
    texts = whole_messages(map(ledger.text, call.input))
    return "\n\n".join(filter(None, map(readable, texts)))


def _result(ledger: Ledger, call: ev.ToolCalled) -> str:
    from oncourse.journal.outputs import as_text, load

    if call.output is None:
        return ""
    value, readings = load(ledger, call)
    sources = [each.source for each in readings if not each.plain]
    # Only when the sources are all there is, or the rest of the result would be hidden.
    if sources and sources == (value if isinstance(value, list) else [value]):
        return "\n\n".join(f"[{_place(source)}]\n{source.text}" for source in sources)
    return as_text(value)


def _verdict(result: Result) -> dict[str, str]:
    outcome = f"{result.failure}: {result.why}".rstrip(": ") if result.failure else "done"
    return {
        "verdict": f"{outcome} (by goal version {result.goal_version})",
        "traceback": result.traceback,
        "effects": tally_of(result.effects),
        "kept": "\n".join(text for each in result.accepted for text in _kept(each)),
        "refused": _refused(result.rejected),
        "files": "\n".join(result.files),
        "follow-ups": "\n".join(result.follow_ups),
        "blocker": result.blocker or "",
        "gaps": "\n".join(result.gaps),
        "nothing found": result.nothing_found or "",
    }


def _kept(finding: Accepted) -> Iterator[str]:
    yield f"{finding.id}: {stated(finding)}"
    yield from _evidence(finding.evidence)


def _refused(rejected: Iterable[Rejected]) -> str:
    lines = []
    for each in rejected:
        lines += [f"{each.kind}: {each.claim}", f"  {each.reason}: {each.why}".rstrip(": ")]
        lines += _evidence(each.evidence)
    return "\n".join(lines)


def _evidence(evidence: Iterable[Quote | str]) -> Iterator[str]:
    for each in evidence:
        yield f"  rests on {each}" if isinstance(each, str) else f"  [{_place(each)}] {each.text}"


def _place(text: Any) -> str:
    found = (f", {unit} {n}" for unit in ("page", "line") if (n := getattr(text, unit, None)))
    return f"{text.uri}{next(found, '')}"


def _fields(event: ev.Event) -> str:
    """An event's raw fields, for a kind that has no wording of its own."""
    fields = event.model_dump(mode="json", exclude=_COMMON, exclude_defaults=True)
    return canonical(fields) if fields else event.kind


def _pretty(value: Any) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False)
