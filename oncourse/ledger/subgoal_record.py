"""One subgoal of the plan, and where it stands."""

from dataclasses import dataclass, field

from oncourse.ledger.merged_results import MergedResults
from oncourse.records.result import Result
from oncourse.records.subgoal import Subgoal, SubgoalStatus


@dataclass(eq=False, slots=True)
class SubgoalRecord:
    """A subgoal and where it stands. One with `children` is never run itself."""

    spec: Subgoal
    number: int
    criteria: list[int] | None
    _results: MergedResults = field(repr=False)
    parent: "SubgoalRecord | None" = None
    status: SubgoalStatus = "open"
    attempt: int = 0
    # How many attempts came before its latest retry. They do not count toward `max_attempts`.
    attempts_before: int = 0
    # How many times it has been dispatched: an attempt that pauses has several legs.
    leg: int = 0
    resuming: bool = False
    waits_for: int = 0
    pauses: list[str] = field(default_factory=list)
    children: list["SubgoalRecord"] = field(default_factory=list)
    # By id: a long chain of entries would be too deep to put in a snapshot.
    dependants: list[str] = field(default_factory=list)
    # The ids of the events that merged its attempts.
    merges: list[int] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)
    why: str = ""
    # For lost work, how many subgoals there were at the time: only later ones can redo it.
    lost_at: int | None = None

    @property
    def id(self) -> str:
        return self.spec.id

    @property
    def results(self) -> list[Result]:
        return [self._results[event] for event in self.merges]

    @property
    def failure(self) -> str:
        """Why its attempts fell short, in codes and gated text alone: safe for any reader."""
        if self.results and (blocker := self.results[-1].blocker):
            return f"blocked: {blocker}"
        codes: list[str | None] = []
        for result in self.results:
            codes += [each.reason for each in result.rejected]
            codes += [] if result.rejected else [result.failure]
        return ", ".join(code for code in dict.fromkeys(codes) if code)

    @property
    def found_nothing(self) -> bool:
        """Whether its last attempt had only an account of a search in vain."""
        if not self.merges:
            return False
        last = self._results[self.merges[-1]]
        has_work = self.findings or last.files or last.verified or last.effects
        return bool(last.nothing_found or (last.gaps and not has_work))

    def serves(self, criterion: int) -> bool:
        """Whether it works toward the criterion with this stable id."""
        return self.criteria is None or criterion in self.criteria
