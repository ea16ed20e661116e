"""`Brief`, which an executor is given, and `View`, which a planner is shown."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from pydantic import Field, PrivateAttr

from oncourse.records.artifact import Accepted
from oncourse.records.goal import Goal
from oncourse.records.memory import Memory
from oncourse.records.record import Record
from oncourse.records.result import CriterionState
from oncourse.records.subgoal import Subgoal, SubgoalState


class _Uncopied(list[Accepted]):
    """The run's own findings, in a brief that has yet to copy them."""

    def __deepcopy__(self, memo: object) -> "_Uncopied":
        return self


class Brief(Record):
    """What an executor is given for one attempt.

    Attributes:
        goal: The current `Goal`.
        subgoal: The `Subgoal` to do.
        attempt: Its number, from 1.
        findings: Each `Accepted` finding of the subgoals in `after`.
        directory: The attempt's own folder.
        charter: The goal as every prompt carries it, after any instructions for executors.
        assignment: The rest of `text`.
        memory: In a series, each `Memory` that bears on the subgoal.
        changed: In a series, the sources that are new or edited since the last run.
        run_id: The id of the run.
        context: The object that the run was given as `context=`, or None. It is never copied.

    Example:
        ```python
        from oncourse import Artifact, Brief

        def lister(brief: Brief) -> Artifact:
            (brief.directory / "claims.txt").write_text("; ".join(f.claim for f in brief.findings))
            return Artifact(files=["claims.txt"])
        ```
    """

    goal: Goal
    subgoal: Subgoal
    attempt: int
    findings: list[Accepted]
    directory: Path
    charter: str
    assignment: str
    memory: list[Memory] = []
    changed: list[str] = []
    run_id: str = ""
    context: Any = Field(default=None, exclude=True, repr=False)

    @property
    def text(self) -> str:
        """The whole brief, as a model would be shown it."""
        return f"{self.charter}\n\n{self.assignment}"

    def __deepcopy__(self, memo: dict[int, Any] | None = None) -> Self:
        return super().__deepcopy__((memo or {}) | {id(self.context): self.context})

    def __getattribute__(self, name: str) -> Any:
        value = super().__getattribute__(name)
        if type(value) is _Uncopied:
            value = vars(self)[name] = list(map(_own_copy, value))
        return value


def copied_when_read(brief: Brief) -> Brief:
    """The brief for a user's code, which may change its findings but often never looks at them."""
    return brief.model_copy(update={"findings": _Uncopied(brief.findings)})


def _own_copy(finding: Accepted) -> Accepted:
    # Much quicker than a deep copy, and nothing else in a finding can be changed.
    parts = {"evidence": list(finding.evidence), "fields": dict(finding.fields)}
    return finding.model_copy(update=parts)


@dataclass(frozen=True)
class ViewDetails:
    """Reads a view's long lists by name, only when they are asked for."""

    read: Callable[[str], list[Any]] = field(default=lambda name: [], compare=False)

    def __deepcopy__(self, memo: object) -> "ViewDetails":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        lists = {name: self.read(name) for name in ("findings", "subgoals", "criteria")}
        return ViewDetails, (lists.get,)


def with_details(view: "View", read: Callable[[str], list[Any]]) -> "View":
    view._details = ViewDetails(read)
    return view


class View(Record):
    """What a planner or a `Step` is shown. Its text is bounded, and its lists are whole.

    Attributes:
        goal: The current `Goal`.
        counts: The number of subgoals in each status.
        charter: The goal as every prompt carries it.
        standing: The rest of `text`.
        memory: In a series, each `Memory` that bears on the goal.

    Example:
        ```python
        from oncourse import Subgoal, View

        def planner(view: View) -> list[Subgoal]:
            return [Subgoal(id=f"q{c.number}", task=c.text) for c in view.criteria if not c.met]
        ```
    """

    goal: Goal
    counts: dict[str, int]
    charter: str
    standing: str
    memory: list[Memory] = []
    _details: ViewDetails = PrivateAttr(default_factory=ViewDetails)

    @property
    def findings(self) -> list[Accepted]:
        """Every accepted finding, as in `Run.findings`."""
        return self._details.read("findings")

    @property
    def subgoals(self) -> list[SubgoalState]:
        """Every subgoal, as in `Run.subgoals`."""
        return self._details.read("subgoals")

    @property
    def criteria(self) -> list[CriterionState]:
        """The goal's criteria, as in `Run.criteria`."""
        return self._details.read("criteria")

    @property
    def text(self) -> str:
        """The whole view, as a model would be shown it."""
        return f"{self.charter}\n\n{self.standing}"
