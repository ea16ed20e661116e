"""Saves one judge call per subgoal, by asking if it is done in the call on its findings."""

from collections.abc import Sequence
from contextlib import suppress

from oncourse.handoff.judges.model_judge import ModelJudge
from oncourse.journal.journal import Journal, StuckError
from oncourse.models.chat_model import Model
from oncourse.records.case import Case, Evidence, Verdict, is_gap


class BatchedJudge(ModelJudge):
    """The judge of one attempt. `done` is the expected last case, without the new work.

    The early verdict stands only if the judge accepts every finding and gap, and that case turns
    out as foreseen. Otherwise the judge is asked afresh.
    """

    def __init__(self, model: Model, done: Case) -> None:
        super().__init__(model)
        self._done: Case | None = done
        self._early: dict[tuple[str, ...], Verdict] = {}

    async def rule(self, journal: Journal, name: str, cases: Sequence[Case]) -> list[Verdict]:
        if len(cases) == 1 and (early := self._early.get(_as_read(cases[0]))):
            return [early]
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
            if verdicts := await self.in_one_call(journal, f"{name}.done", [*cases, done]):
                *verdicts, last = verdicts
                if all(verdict.ok for verdict in verdicts):
                    self._early[_as_read(done)] = last
                return verdicts
        return []


def _as_read(case: Case) -> tuple[str, ...]:
    """All that a model judge is shown of a `subgoal_done` case, within one subgoal."""
    return case.kind, case.text, case.note, repr(case.gaps), *(each.text for each in case.evidence)
