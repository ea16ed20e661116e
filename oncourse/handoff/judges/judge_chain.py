"""Who rules on a case, in order: code, the user's checks, then the judge."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

from oncourse.handoff.claims.claim_checks import doubts, needs_support
from oncourse.handoff.claims.statement import Grade
from oncourse.journal.journal import Journal
from oncourse.journal.role_calls import call_role
from oncourse.records.artifact import Reason
from oncourse.records.case import SUPPORT_CHECKED, Case, CaseKind, Verdict, is_uncited
from oncourse.system.parallel import map_parallel
from oncourse.system.threads import in_thread

CODE_FOUND = "Code found"
_NOTED = 3
_USUAL: dict[CaseKind, Reason] = {
    "subgoal_done": "not_done",
    "criterion": "not_done",
    "sentence": "unsupported",
}


class Judge(Protocol):
    @property
    def weighs(self) -> Grade:
        """The highest `Grade` of doubt that this judge may settle. Code refuses anything higher."""

    async def rule(self, journal: Journal, name: str, cases: Sequence[Case]) -> list[Verdict]: ...


@dataclass(frozen=True)
class FunctionJudge:
    """A function of `Case`, sync or async, called once for each."""

    function: Callable[[Case], Any]
    weighs: Grade = Grade.UNFOUND

    async def rule(self, journal: Journal, name: str, cases: Sequence[Case]) -> list[Verdict]:
        # After an edit of the goal, every finding of the run may come at once.
        again = all(case.note == SUPPORT_CHECKED for case in cases)
        most = journal.ledger.state.plan.setup.concurrency if again else 1
        rulings = await map_parallel(partial(call_role, journal, self.function), cases, most)
        return [_as_verdict(ruling) for ruling in rulings]


def _as_verdict(ruling: Any) -> Verdict:
    if isinstance(ruling, Verdict):
        return ruling
    if isinstance(ruling, bool):
        return Verdict(ruling)
    return Verdict(False, why=f"a judge or check returned {type(ruling).__name__}, not a Verdict")


@dataclass(frozen=True)
class JudgeChain:
    judge: Judge
    checks: Sequence[Judge] = ()

    async def rule(self, journal: Journal, name: str, cases: Sequence[Case]) -> list[Verdict]:
        """A verdict for each case, with a reason code on each refusal. Pauses if it has none."""
        if not cases:
            return []
        return await journal.pause_on_failure(
            "judge", name, lambda name: self._rule(journal, name, cases)
        )

    async def allows(self, journal: Journal, name: str, action: str) -> Verdict:
        """The verdict on an effect that is about to run."""
        state = journal.ledger.state
        entry = state.plan.entries.get(journal.subgoal or "")
        subgoal = state.plan.subgoal(entry) if entry else None
        # An action cannot be undone, so check it even against a goal edit that is still pending.
        case = Case(kind="action", goal=state.latest_goal, subgoal=subgoal, text=action)
        return (await self.rule(journal, name, [case]))[0]

    async def _rule(self, journal: Journal, name: str, cases: Sequence[Case]) -> list[Verdict]:
        verdicts = [Verdict(True)] * len(cases)
        if any(map(needs_support, cases)):
            cases, verdicts = await in_thread(self._by_code, cases)
        for member in (*self.checks, self.judge):
            left = [n for n, verdict in enumerate(verdicts) if verdict.ok]
            rulings = await member.rule(journal, name, [cases[n] for n in left])
            for n, ruling in zip(left, rulings, strict=True):
                if not ruling.ok:
                    usual: Reason = "off_goal" if member is self.judge else "constraint"
                    reason = ruling.reason or _USUAL.get(cases[n].kind, usual)
                    verdicts[n] = Verdict(False, reason, ruling.why)
        return verdicts

    def _by_code(self, cases: Sequence[Case]) -> tuple[list[Case], list[Verdict]]:
        """Run code's checks. Returns the cases with any doubts noted, and code's verdicts."""
        noted, verdicts = [], []
        for case in cases:
            found = doubts(case)
            # Analysis does not copy a source, so only a judge can tell whether it misstates one.
            gravest = Grade.SWAPPED if is_uncited(case) else Grade.ALTERED
            grave = found and min(found[0].grade, gravest) > self.judge.weighs
            verdicts.append(Verdict(False, "unsupported", found[0].why) if grave else Verdict(True))
            # Every paraphrase is reworded, so the judge need not be told that.
            whys = [doubt.why for doubt in found if doubt.grade > Grade.REWORDED][:_NOTED]
            note = f"{CODE_FOUND} that {'; '.join(whys)}. {case.note}".strip()
            noted.append(case.model_copy(update={"note": note}) if whys else case)
        return noted, verdicts
