"""Lists a run's findings and its refusals, with their evidence."""

from collections.abc import Iterable, Iterator, Sequence

from oncourse.journal.readable import readable
from oncourse.ledger.ledger import Ledger
from oncourse.records import events as ev
from oncourse.records.artifact import Accepted, Citation, Quote, Rejected, stated
from oncourse.records.record import Json, canonical
from oncourse.text.bounded import line
from oncourse.web.event_list import event_line
from oncourse.web.plan_lists import entry_of
from oncourse.web.quote_addresses import quoted
from oncourse.web.timeline import Refusal, Timeline
from oncourse.web.window import Window

_EVIDENCE = 10
# A prompt may cut a long claim short, so only its start is looked for there.
_CLAIM_START = 60
_LABELS = {"constraint": "breaks a constraint"}


def findings(ledger: Ledger, window: Window) -> Json:
    plan = ledger.state.plan
    found: Iterable[Accepted] = plan.findings.values()
    if window.subgoal is not None:
        found = plan.findings_of(entry_of(ledger.state, window.subgoal))
    if window.id is not None:
        found = [plan.findings[window.id]] if window.id in plan.findings else []
    if window.search:
        found = (e for e in found if window.finds(e.id, stated(e), *_words(e.evidence)))
    return window.of(list(found), lambda each: _claim(each, window))


def rejected(ledger: Ledger, window: Window) -> Json:
    """What was refused or withdrawn, calls included. An `id` is a refusal's or its finding's."""
    found: Iterable[Refusal] = _refusals(ledger)
    if window.subgoal is not None:
        entry = entry_of(ledger.state, window.subgoal)
        names = {each.id for each in (entry, *entry.children)}
        found = (each for each in found if each.what.subgoal in names)
    if window.id is not None:
        found = (each for each in found if window.id in (each.id, each.finding))
    if window.search:
        found = (each for each in found if window.finds(*_refusal_words(each)))
    return window.of(list(found), lambda each: _refusal(each, window))


def evidence(ledger: Ledger, window: Window) -> Json:
    """All the evidence of the finding or the refusal with this `id`."""
    claim: object = ledger.state.plan.findings.get(window.id or "")
    if claim is None and (refusal := _refusal_with(ledger, window.id)):
        claim = refusal.what
    return window.of(claim.evidence if isinstance(claim, Accepted | Rejected) else [], _piece)


def rulings(ledger: Ledger, window: Window) -> Json:
    """The judge's model calls that were shown the refusal with this `id`."""
    if not (refusal := _refusal_with(ledger, window.id)):
        return window.of([], event_line)
    store, run, what = ledger.store, ledger.run_id, refusal.what
    if refusal.attempt is None:
        steps = Timeline.of(ledger).checkpoints
        began = max((each.event for each in steps if each.event < refusal.event), default=0)
        calls = store.events(run, kinds=["model_call"], after=began, before=refusal.event)
    else:
        calls = store.events(run, kinds=["model_call"], subgoal=what.subgoal, before=refusal.event)
    words = line(what.claim if isinstance(what, Rejected) else what.tool, 1_000)[:_CLAIM_START]
    found = [
        call
        for call in calls
        if isinstance(call, ev.ModelCalled)
        and (call.role, call.attempt) == ("judge", refusal.attempt)
        and any(words in " ".join(readable(ledger.text(name)).split()) for name in call.input)
    ]
    return window.of(found, event_line)


def _refusals(ledger: Ledger) -> list[Refusal]:
    calls = (Refusal(call.id, 0, call, call.attempt) for call in ledger.state.refused_calls)
    return sorted([*Timeline.of(ledger).refusals, *calls], key=lambda each: each.event)


def _refusal_with(ledger: Ledger, name: str | None) -> Refusal | None:
    return next((each for each in _refusals(ledger) if each.id == name), None)


def _refusal(refusal: Refusal, window: Window) -> Json:
    what = refusal.what
    if isinstance(what, Rejected):
        shown = _claim(what, window)
    else:
        shown = {
            "claim": window.text(_call(what)),
            "reason": "not_allowed",
            "why": window.text(what.failure or ""),
            "subgoal": what.subgoal or "",
            "kind": "call",
            **_first_evidence([]),
        }
    origin = {"id": refusal.id, "event": refusal.event, "attempt": refusal.attempt}
    return shown | origin | {"label": _label(shown["reason"])}


def _refusal_words(refusal: Refusal) -> Iterator[str]:
    what = refusal.what
    yield what.subgoal or ""
    if isinstance(what, Rejected):
        yield from (what.claim, what.why, what.kind, what.reason, _label(what.reason))
        yield from _words(what.evidence)
    else:
        yield from (_call(what), what.failure or "", "call", _label("not_allowed"))


def _call(call: ev.ToolCalled) -> str:
    return f"{call.tool}({canonical(call.input)})"


def _label(reason: str) -> str:
    return _LABELS.get(reason, reason.replace("_", " "))


def _words(pieces: Iterable[Quote | str]) -> Iterator[str]:
    for each in pieces:
        if isinstance(each, Quote):
            yield from (each.text, each.uri)
        if isinstance(each, Citation):
            yield each.title


def _claim(claim: Accepted | Rejected, window: Window) -> Json:
    shown = claim.model_dump(mode="json", exclude={"evidence"})
    for texts in (shown, shown.get("fields", {})):
        texts |= {name: window.text(t) for name, t in texts.items() if isinstance(t, str)}
    return shown | _first_evidence(claim.evidence)


def _first_evidence(pieces: Sequence[Quote | str]) -> Json:
    rest = pieces[_EVIDENCE:]
    return {
        "evidence": [_piece(each) for each in pieces[:_EVIDENCE]],
        "more_evidence": len(rest),
        "more_findings": sum(isinstance(each, str) for each in rest),
    }


def _piece(piece: Quote | str) -> Json | str:
    return piece if isinstance(piece, str) else quoted(piece)
