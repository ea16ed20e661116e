"""A language model as judge: a fresh context for each batch of cases."""

from collections.abc import Sequence
from dataclasses import dataclass

from oncourse.handoff.claims.statement import Grade
from oncourse.handoff.judges import case_text
from oncourse.handoff.judges.case_text import added_bytes, as_json, bytes_unshared, fields_of
from oncourse.handoff.judges.judge_chain import CODE_FOUND
from oncourse.handoff.judges.rulings import Rulings, exact_rulings
from oncourse.journal.journal import Journal
from oncourse.models.batch_calls import is_batched
from oncourse.models.chat_model import Model
from oncourse.models.model_reply import DeclinedError
from oncourse.models.profiles import FEW_CASES
from oncourse.models.shared_prefix import SharedPrefix
from oncourse.models.shortlist import BATCH_BYTES, LINE_BYTES, shortlist
from oncourse.prompts import prompt
from oncourse.prompts.goal_prompt import goal_prompt
from oncourse.records.case import Case, Verdict
from oncourse.records.record import Json
from oncourse.system.parallel import map_parallel
from oncourse.text.bounded import clip, paragraphs, size

_NOTE_BYTES = 180


@dataclass(frozen=True)
class _CallLimits:
    """The size limits of one call to the judge.

    Attributes:
        cases: How many cases.
        batch: The bytes that several may have together.
        room: The bytes that one may have alone.
        listed: As `Setup.listed_judge`.
    """

    cases: int
    batch: int
    room: int
    listed: bool

    @property
    def gaps(self) -> int:
        """The bytes of one case's gaps."""
        return self.batch // 4

    def batches(self, cases: Sequence[Json]) -> list[list[int]]:
        """The indexes of the cases for each call. One that does not fit alone is in none."""
        batches: list[list[int]] = []
        given: set[str] = set()
        used = unshared = 0
        for n, fields in enumerate(cases):
            if added_bytes(fields, set()) > self.room:
                continue
            used += added_bytes(fields, given)
            unshared += bytes_unshared(fields)
            full = used > self.room or (unshared if self.listed else used) > self.batch
            if not batches or full or len(batches[-1]) == self.cases:
                batches.append([])
                given = set()
                used, unshared = added_bytes(fields, given), bytes_unshared(fields)
            batches[-1].append(n)
        return batches


class ModelJudge:
    weighs = Grade.SWAPPED

    def __init__(self, model: Model) -> None:
        self.model = model

    async def rule(self, journal: Journal, name: str, cases: Sequence[Case]) -> list[Verdict]:
        if not cases:
            return []
        system = _system(journal, cases)
        limits = self._limits(journal, system)
        shown = [
            await self._show(journal, f"{name}.{n}", case, limits) for n, case in enumerate(cases)
        ]
        # A case that is too large is never accepted on part of its text.
        too_long = Verdict(False, why="it is too long for the judge to read whole")
        verdicts = [too_long] * len(cases)
        batches, lasting = limits.batches(shown), case_text.lasting_texts(cases)

        async def ask(batch: list[int]) -> list[Verdict]:
            fields = [shown[n] for n in batch]
            return await self._ask(journal, f"{name}.{batch[0]}", system, fields, lasting)

        # Attempts already run side by side, and a scripted list of verdicts has an order.
        setup = journal.ledger.state.plan.setup
        most = 1 if journal.subgoal or limits.listed else setup.concurrency
        if is_batched(setup, self.model.name):
            most = len(batches)  # Each call that is left out would wait for a later Message Batch.
        for batch, ruled in zip(batches, await map_parallel(ask, batches, most), strict=True):
            for n, verdict in zip(batch, ruled, strict=True):
                verdicts[n] = verdict
        return verdicts

    async def in_one_call(
        self, journal: Journal, name: str, cases: Sequence[Case]
    ) -> list[Verdict]:
        """A verdict for each case, or none if they are too much for one call."""
        system = _system(journal, cases)
        limits = self._limits(journal, system)
        shown = [fields_of(case, limits.gaps) for case in cases]
        if limits.batches(shown) != [list(range(len(cases)))]:
            return []
        return await self._call(journal, name, system, shown)

    def _shape(self, cases: int) -> type[Rulings]:
        return exact_rulings(cases) if self.model.profile.exact_verdicts else Rulings

    def _limits(self, journal: Journal, system: str) -> _CallLimits:
        room = self.model.room_after(system, self._shape(FEW_CASES))
        least = min(room, BATCH_BYTES)
        if journal.ledger.state.plan.setup.listed_judge:
            return _CallLimits(FEW_CASES, least, room, listed=True)
        return _CallLimits(self.model.profile.cases, max(least, room // 2), room, listed=False)

    async def _ask(
        self,
        journal: Journal,
        name: str,
        system: str,
        cases: list[Json],
        lasting: Sequence[str] = (),
    ) -> list[Verdict]:
        try:
            return await self._call(journal, name, system, cases, lasting)
        except DeclinedError:
            # One case that the model refuses to judge must not stop the run, or fail other cases.
            if len(cases) == 1:
                return [Verdict(False, why="the judge declined to rule on it")]
            return [
                (await self._ask(journal, f"{name}.alone{n}", system, [case]))[0]
                for n, case in enumerate(cases)
            ]

    async def _call(
        self,
        journal: Journal,
        name: str,
        system: str,
        cases: list[Json],
        lasting: Sequence[str] = (),
    ) -> list[Verdict]:
        def complete(reply: Rulings) -> None:
            if sorted(each.case for each in reply.verdicts) != list(range(1, len(cases) + 1)):
                raise ValueError(
                    f"it needs exactly one verdict for each of cases 1 to {len(cases)}"
                )

        lasting = [text for text in lasting if any(text in case["evidence"] for case in cases)]
        lines = case_text.message_lines(cases, lasting)
        shared = SharedPrefix(lines[: len(lasting)])
        reply = await self.model.structured(
            journal, name, system, "\n".join(lines), self._shape(len(cases)), complete, shared
        )
        return [
            Verdict(True) if each.ruling == "accept" else Verdict(False, each.ruling, each.why)
            for each in sorted(reply.verdicts, key=lambda each: each.case)
        ]

    async def _show(self, journal: Journal, name: str, case: Case, limits: _CallLimits) -> Json:
        """The case's fields. If its accepted claims exceed one call, they are shortlisted."""
        fields = fields_of(case, limits.gaps)
        limit = limits.room if case.kind == "sentence" else limits.batch
        needed = bytes_unshared(fields) if limits.listed else added_bytes(fields, set())
        if case.kind == "finding" or not case.evidence or needed <= limit - _NOTE_BYTES:
            return fields
        left = limits.batch - size(as_json(fields | {"evidence": []})) - _NOTE_BYTES
        goal, claims = goal_prompt(case.goal, journal.today()), [e.text for e in case.evidence]
        kept = await shortlist(self.model, journal, name, goal, case.text, claims, left * 9 // 10)
        note = f"{fields['note']} The {len(kept)} most telling of {len(claims)} items are shown."
        return fields | {"note": note, "evidence": [clip(claims[n], LINE_BYTES) for n in kept]}


def _system(journal: Journal, cases: Sequence[Case]) -> str:
    """Only the rules that these cases need, so that a small model has little to read."""
    rules = [prompt(f"rule_{kind}") for kind in sorted(set(map(case_text.kind_of, cases)))]
    if any(case.gaps for case in cases):
        rules.append(prompt("judge_gaps"))
    if any(case.kind in ("finding", "sentence") for case in cases):
        rules.append(prompt("judge_notes", start=CODE_FOUND))
    if cases[0].goal.columns and any(case.kind == "finding" for case in cases):
        rules.append(prompt("judge_cells"))
    if any(item.call for case in cases for item in case.evidence):
        rules.append(prompt("judge_calls"))
    goal = goal_prompt(cases[0].goal, journal.today())
    return paragraphs(prompt("judge", rules=paragraphs(*rules)), goal)
