"""A language model as judge: a fresh context for each batch of cases."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal

from pydantic import BaseModel

from oncourse.handoff.claims.statement import Grade
from oncourse.journal.journal import Journal
from oncourse.models.chat_model import DeclinedError, Model
from oncourse.models.shortlist import BATCH_BYTES, LINE_BYTES, batches, shortlist
from oncourse.prompts import prompt
from oncourse.prompts.goal_prompt import goal_prompt
from oncourse.records.case import Case, Evidence, Verdict
from oncourse.records.record import Json
from oncourse.text.bounded import clip, paragraphs, size

BATCH = 12
_TASK_BYTES = 1_000
_SHORT = 100


class Ruling(BaseModel):
    case: int
    ruling: Literal["accept", "unsupported", "off_goal", "constraint", "not_done"]
    why: str = ""


class Rulings(BaseModel):
    verdicts: list[Ruling]


class ModelJudge:
    weighs = Grade.SWAPPED

    def __init__(self, model: Model) -> None:
        self.model = model

    async def rule(self, journal: Journal, name: str, cases: Sequence[Case]) -> list[Verdict]:
        if not cases:
            return []
        system = _system(cases)
        room = self.model.room_after(system, Rulings)
        shown = [
            await self._show(journal, f"{name}.{n}", case, room) for n, case in enumerate(cases)
        ]
        # Nothing is accepted on a part of its text.
        too_long = Verdict(False, why="it is too long for the judge to read whole")
        verdicts = [too_long] * len(cases)
        for batch in _batches(shown, room):
            asked = [shown[n] for n in batch]
            ruled = await self._ask(journal, f"{name}.{batch[0]}", system, asked)
            for n, verdict in zip(batch, ruled, strict=True):
                verdicts[n] = verdict
        return verdicts

    async def in_one_call(
        self, journal: Journal, name: str, cases: Sequence[Case]
    ) -> list[Verdict]:
        """A verdict for each case, or none if they are too much for one call."""
        system, shown = _system(cases), list(map(_fields, cases))
        if _batches(shown, self.model.room_after(system, Rulings)) != [list(range(len(cases)))]:
            return []
        return await self._call(journal, name, system, shown)

    async def _ask(
        self, journal: Journal, name: str, system: str, cases: list[Json]
    ) -> list[Verdict]:
        try:
            return await self._call(journal, name, system, cases)
        except DeclinedError:
            # One case that the model will not look at must not stop the run, or take others down.
            if len(cases) == 1:
                return [Verdict(False, why="the judge declined to rule on it")]
            return [
                (await self._ask(journal, f"{name}.alone{n}", system, [case]))[0]
                for n, case in enumerate(cases)
            ]

    async def _call(
        self, journal: Journal, name: str, system: str, cases: list[Json]
    ) -> list[Verdict]:
        def complete(reply: Rulings) -> None:
            if sorted(each.case for each in reply.verdicts) != list(range(1, len(cases) + 1)):
                raise ValueError(
                    f"it needs exactly one verdict for each of cases 1 to {len(cases)}"
                )

        message = "\n".join(f"Case {n}: {text}" for n, text in enumerate(_texts(cases), 1))
        reply = await self.model.structured(journal, name, system, message, Rulings, complete)
        return [
            Verdict(True) if each.ruling == "accept" else Verdict(False, each.ruling, each.why)
            for each in sorted(reply.verdicts, key=lambda each: each.case)
        ]

    async def _show(self, journal: Journal, name: str, case: Case, room: int) -> Json:
        fields = _fields(case)
        if case.kind == "finding":
            return fields
        claims = fields.pop("evidence")
        left = min(room, BATCH_BYTES) - size(_json(fields)) - 200
        if sum(size(_json(claim)) + 2 for claim in claims) > left:
            kept = await shortlist(
                self.model, journal, name, goal_prompt(case.goal), case.text, claims, left * 9 // 10
            )
            fields["note"] += f" The {len(kept)} most telling of {len(claims)} items are shown."
            claims = [clip(claims[n], LINE_BYTES) for n in kept]
        return fields | {"evidence": claims}


def _system(cases: Sequence[Case]) -> str:
    rules = [prompt(f"rule_{kind}") for kind in sorted({case.kind for case in cases})]
    return paragraphs(prompt("judge", rules=paragraphs(*rules)), goal_prompt(cases[0].goal))


def _fields(case: Case) -> Json:
    fields: Json = {"kind": case.kind, "text": case.text, "note": case.note}
    if case.subgoal and case.subgoal.task != case.text:
        fields["subgoal"] = clip(case.subgoal.task, _TASK_BYTES)
    if case.kind == "finding":
        return fields | {"evidence": _joined(map(_in_context, case.evidence))}
    return fields | {"evidence": [item.text for item in case.evidence]}


def _batches(cases: Sequence[Json], room: int) -> list[list[int]]:
    """The indexes of the cases for each call. One that does not fit in `room` is in none."""
    sizes = [size(_json(fields)) + 20 for fields in cases]
    fitting = [n for n, needed in enumerate(sizes) if needed <= room]
    return list(batches(fitting, sizes.__getitem__, min(room, BATCH_BYTES), BATCH))


def _texts(cases: Sequence[Json]) -> Iterator[str]:
    """Each as JSON. A long subgoal or claim that several share is given once."""
    first: dict[str, int] = {}
    claims: dict[str, str] = {}
    for number, fields in enumerate(cases, 1):
        subgoal = fields.get("subgoal", "")
        if len(subgoal) > _SHORT and (given := first.setdefault(subgoal, number)) != number:
            fields = fields | {"subgoal": f"that of case {given}"}
        if fields["kind"] != "finding":
            fields = fields | {"evidence": [claims.get(each, each) for each in fields["evidence"]]}
        elif len(fields["text"]) > _SHORT:
            claims.setdefault(fields["text"], f"the text of case {number}")
        yield _json(fields)


def _in_context(item: Evidence) -> dict[str, str]:
    before, found, after = item.context.partition(item.text)
    parts = {"before": before, "quote": item.text, "after": after} if found else {"text": item.text}
    fields = {"source": item.uri, "title": item.title, **parts}
    return {name: " ".join(part.split()) for name, part in fields.items() if part.strip()}


def _joined(items: Iterable[dict[str, str]]) -> list[dict[str, str]]:
    """Neighbouring passages as one quote, since each is the other's context."""
    joined: list[dict[str, str]] = []
    for item in items:
        if joined and _follows(item, last := joined[-1]):
            del last["after"]
            last["quote"] += f" {item['quote']}"
            last |= {"after": item["after"]} if "after" in item else {}
        else:
            joined.append(item)
    return joined


def _follows(item: dict[str, str], last: dict[str, str]) -> bool:
    return (
        "before" in item
        and "after" in last
        and all(item.get(name) == last.get(name) for name in ("source", "title"))
        and f"{last.get('before', '')} {last['quote']}".endswith(item["before"])
        and f"{item['quote']} {item.get('after', '')}".startswith(last["after"])
    )


def _json(value: Any) -> str:
    if isinstance(value, dict):
        value = {name: part for name, part in value.items() if part}
    return json.dumps(value, ensure_ascii=False)
