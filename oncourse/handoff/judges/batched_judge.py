"""Saves judge calls, by ruling on an attempt's follow-ups and its end with its findings."""

from collections.abc import Sequence
from contextlib import suppress

from oncourse.handoff.judges.model_judge import ModelJudge
from oncourse.journal.journal import Journal, StuckError
from oncourse.models.chat_model import Model
from oncourse.records.case import Case, Evidence, Verdict, is_gap


class BatchedJudge(ModelJudge):
    """The judge of one attempt. `done` is the expected last case, without the new work.

    The early verdict stands only if the judge accepts every finding and gap, and that case turns
    out as foreseen. Otherwise the judge is asked afresh. Those on `follow_ups` always stand.
    """

    def __init__(self, model: Model, done: Case, follow_ups: Sequence[Case] = ()) -> None:
        super().__init__(model)
        self._done: Case | None = done
        self._follow_ups = follow_ups
        self._early: dict[tuple[str, ...], Verdict] = {}

    async def rule(self, journal: Journal, name: str, cases: Sequence[Case]) -> list[Verdict]:
        if cases and all(_as_read(case) in self._early for case in cases):
            return [self._early[_as_read(case)] for case in cases]
        verdicts = await self._with_done(journal, name, cases)
        verdicts = verdicts or await super().rule(journal, name, cases)
        self._done = None
        return verdicts

    async def _with_done(self, journal: Journal, name: str, cases: Sequence[Case]) -> list[Verdict]:
        """Judge findings or gaps together with the `done` case, if one call has room for all."""
        if not (self._done and cases and (cases[0].kind == "finding" or is_gap(cases[0]))):
            return []
        texts = [each.text for each in self._done.evidence]
        texts += [case.text for case in cases if not is_gap(case)]
        if not (work := [Evidence(text=text, uri="") for text in dict.fromkeys(texts)]):
            return []
        gaps = [*self._done.gaps, *(case.text for case in cases if is_gap(case))]
        done = self._done.model_copy(update={"evidence": work, "gaps": gaps})
        # A model that refuses or garbles the combined call may still manage separate calls.
        with suppress(StuckError):
            asked = [*cases, *self._follow_ups, done]
            if ruled := await self.in_one_call(journal, f"{name}.done", asked):
                verdicts, (*early, last) = ruled[: len(cases)], ruled[len(cases) :]
                self._early |= zip(map(_as_read, self._follow_ups), early, strict=True)
                if all(verdict.ok for verdict in verdicts):
                    self._early[_as_read(done)] = last
                return verdicts
        return []


def _as_read(case: Case) -> tuple[str, ...]:
    """All that a model judge is shown of such a case, within one subgoal."""
    return case.kind, case.text, case.note, repr(case.gaps), *(each.text for each in case.evidence)
