"""What a brief says of the run so far: the gaps, and what its subgoal has done and read."""

from collections.abc import Iterator
from itertools import islice

from oncourse.journal import outputs
from oncourse.journal.attempt import Attempt, attempt_name
from oncourse.journal.effects import receipt_key, receipts
from oncourse.ledger.ledger import Ledger
from oncourse.ledger.subgoal_record import SubgoalRecord
from oncourse.records.artifact import OWN_WORK, RESULT
from oncourse.records.events import Intended, ToolCalled
from oncourse.records.record import Record, canonical
from oncourse.text.bounded import line

_MOST_GAPS = 50
_UNSETTLED = "was begun, and has no result. If it is still needed, use exactly these arguments"


class AttemptStart(Record):
    """What stood when an attempt was first briefed. It is recorded, so each pass is told the same.

    Attributes:
        gaps: The newest accepted gaps.
        all_gaps: How many there were.
        answers: A line on each answer that the subgoal had been given.
        effects: By receipt key, a line on each effect that the attempt had already begun. Only one
            that began under an older release's prompts has any.
    """

    gaps: list[str] = []
    all_gaps: int = 0
    answers: list[str] = []
    effects: dict[str, str] = {}


async def attempt_start(attempt: Attempt, entry: SubgoalRecord) -> AttemptStart:
    async def look() -> object:
        gaps = attempt.ledger.state.plan.gaps
        if entry.spec.item:
            # What one item's document lacks says nothing of another's.
            own = (gap for result in entry.results for gap in result.gaps)
            gaps = {gap: entry.id for gap in own if gap in gaps}
        return AttemptStart(
            gaps=list(islice(reversed(gaps), _MOST_GAPS)),
            all_gaps=len(gaps),
            answers=list(_answers(attempt.ledger, entry)) if entry.leg > 1 else [],
            effects=dict(_effects(attempt)),
        ).model_dump(exclude_defaults=True)

    # Change this name when executors' prompts change, so that attempts in flight are told again.
    return AttemptStart.model_validate(await attempt.once("start.1", look))


def earlier_reading(ledger: Ledger, entry: SubgoalRecord) -> list[str]:
    """A line on each call of the subgoal's earlier attempts that gave something to cite."""
    lines = []
    for call in _earlier_calls(ledger, entry):
        if readings := outputs.load(ledger, call)[1]:
            uris = dict.fromkeys(reading.source.uri for reading in readings)
            named = (uri for uri in uris if not uri.startswith((RESULT, OWN_WORK)))
            gave = line(", ".join(uri for uri in named if uri not in call.input.values()), 200)
            said = f"- {line(outputs.call_text(call), 300)}"
            lines.append(f"{said}: {gave}" if gave else said)
    return list(dict.fromkeys(lines))


def refused_actions(attempt: Attempt, entry: SubgoalRecord) -> list[str]:
    """A line on each effect that an earlier attempt was refused under this goal, and never made."""
    version = attempt.ledger.state.plan.version
    results = zip(entry.merges, entry.results, strict=True)
    since = max((merge for merge, result in results if result.goal_version != version), default=0)
    made = {outputs.call_text(each) for each in receipts(attempt) if each.attempt != entry.attempt}
    lines = (
        f"- {line(text, 300)} was refused: {line(call.failure or '', 300)}"
        for call in _earlier_calls(attempt.ledger, entry)
        if call.status == "refused" and call.id > since
        if (text := outputs.call_text(call)) not in made
    )
    return list(dict.fromkeys(lines))


def _earlier_calls(ledger: Ledger, entry: SubgoalRecord) -> Iterator[ToolCalled]:
    for number in range(entry.attempt - 1, 0, -1):
        yield from ledger.under(f"tool:{attempt_name(entry.id, number)}:", ToolCalled)


def _answers(ledger: Ledger, entry: SubgoalRecord) -> Iterator[str]:
    for name, answer in ledger.state.answers.items():
        pause = ledger.state.raised[name].pause
        if pause.subgoal == entry.id and pause.kind in ("question", "result"):
            yield f"- {line(pause.message, 300)}: {line(outputs.as_text(answer.value), 1_000)}"


def _effects(attempt: Attempt) -> Iterator[tuple[str, str]]:
    ledger = attempt.ledger
    for intent in ledger.under(f"intent:{receipt_key(attempt, '')}", Intended):
        if intent.attempt != attempt.attempt:
            continue
        outcome = _UNSETTLED
        if receipt := ledger.get(intent.effect, ToolCalled):
            outcome = f"gave {line(outputs.as_text(outputs.load(ledger, receipt)[0]), 300)}"
        yield intent.effect, f"- {intent.tool}({line(canonical(intent.input), 600)}) {outcome}"
