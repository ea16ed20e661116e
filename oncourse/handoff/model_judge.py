"""A language model as judge: a fresh context for each batch of cases."""

import json
from collections.abc import Sequence
from typing import Any, Literal

from pydantic import BaseModel

from oncourse.calls.charter import charter
from oncourse.calls.journal import Journal
from oncourse.calls.models import DeclinedError, Model
from oncourse.calls.shortlist import BATCH_BYTES, LINE_BYTES, batches, shortlist
from oncourse.handoff.statement import Grade
from oncourse.prompts import prompt
from oncourse.records.bounded import clip, paragraphs, size
from oncourse.records.case import Case, Evidence, Verdict

BATCH = 12
_TASK_BYTES = 1_000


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
        rules = [prompt(f"rule_{kind}") for kind in sorted({case.kind for case in cases})]
        system = paragraphs(prompt("judge", rules=paragraphs(*rules)), charter(cases[0].goal))
        room = self.model.room_after(system, Rulings)
        shown = [
            await self._show(journal, f"{name}.{n}", case, room) for n, case in enumerate(cases)
        ]
        # Nothing is accepted on a part of its text.
        too_long = Verdict(False, why="it is too long for the judge to read whole")
        verdicts = [too_long] * len(cases)
        fitting = [n for n, text in enumerate(shown) if size(text) + 20 <= room]
        limit = min(room, BATCH_BYTES)
        for batch in batches(fitting, lambda n: size(shown[n]) + 20, limit, BATCH):
            texts = [shown[n] for n in batch]
            ruled = await self._ask(journal, f"{name}.{batch[0]}", system, texts)
            for n, verdict in zip(batch, ruled, strict=True):
                verdicts[n] = verdict
        return verdicts

    async def _ask(
        self, journal: Journal, name: str, system: str, texts: list[str]
    ) -> list[Verdict]:
        def complete(reply: Rulings) -> None:
            if sorted(each.case for each in reply.verdicts) != list(range(1, len(texts) + 1)):
                raise ValueError(
                    f"it needs exactly one verdict for each of cases 1 to {len(texts)}"
                )

        message = "\n".join(f"Case {n}: {text}" for n, text in enumerate(texts, 1))
        try:
            reply = await self.model.structured(journal, name, system, message, Rulings, complete)
        except DeclinedError:
            # One case that the model will not look at must not stop the run, or take others down.
            if len(texts) == 1:
                return [Verdict(False, why="the judge declined to rule on it")]
            return [
                (await self._ask(journal, f"{name}.alone{n}", system, [text]))[0]
                for n, text in enumerate(texts)
            ]
        return [
            Verdict(True) if each.ruling == "accept" else Verdict(False, each.ruling, each.why)
            for each in sorted(reply.verdicts, key=lambda each: each.case)
        ]

    async def _show(self, journal: Journal, name: str, case: Case, room: int) -> str:
        fields: dict[str, Any] = {"kind": case.kind, "text": case.text, "note": case.note}
        if case.subgoal and case.subgoal.task != case.text:
            fields["subgoal"] = clip(case.subgoal.task, _TASK_BYTES)
        if case.kind == "finding":
            return _json(fields | {"evidence": [_in_context(item) for item in case.evidence]})
        claims = [item.text for item in case.evidence]
        left = min(room, BATCH_BYTES) - size(_json(fields)) - 200
        if sum(size(_json(claim)) + 2 for claim in claims) > left:
            kept = await shortlist(
                self.model, journal, name, charter(case.goal), case.text, claims, left * 9 // 10
            )
            fields["note"] += f" The {len(kept)} most telling of {len(claims)} items are shown."
            claims = [clip(claims[n], LINE_BYTES) for n in kept]
        return _json(fields | {"evidence": claims})


def _in_context(item: Evidence) -> dict[str, str]:
    before, found, after = item.context.partition(item.text)
    parts = {"before": before, "quote": item.text, "after": after} if found else {"text": item.text}
    fields = {"source": item.uri, "title": item.title, **parts}
    return {name: " ".join(part.split()) for name, part in fields.items() if part.strip()}


def _json(value: Any) -> str:
    if isinstance(value, dict):
        value = {name: part for name, part in value.items() if part}
    return json.dumps(value, ensure_ascii=False)
