"""The `Executor` base class, and the executor that wraps a function."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from oncourse.executors.workplace import Workplace
from oncourse.journal.attempt import Attempt
from oncourse.journal.journal import Journal
from oncourse.journal.retries import pause_on_outage
from oncourse.journal.role_calls import interruptible
from oncourse.records.artifact import Artifact
from oncourse.records.brief import Brief, copied_when_read
from oncourse.records.budget import Budget
from oncourse.records.errors import OncourseError
from oncourse.records.usage import Price
from oncourse.system.threads import call_user


class GoalChanged(BaseException):
    """Unwinds an executor so that it starts again with a brief of the current goal."""


class Executor(ABC):
    """Works on one brief. After a pause or a crash it reruns, with earlier calls replayed."""

    # The description that the planner sees.
    description = ""
    # Seconds for each attempt, in place of the agent's `timeout`.
    timeout: float | None = None
    # Whether it is known to spend nothing.
    is_free = False

    @property
    def brief_bytes(self) -> int:
        """The size limit of its brief, not counting the goal and the subgoal."""
        return 12_000

    def workplace(self, journal: Journal, directory: Path) -> Workplace:
        """The workplace for the attempt that has this journal and this directory."""
        return Workplace(journal, directory)

    def connect(self, prices: Mapping[str, Price], *budgets: Budget | None) -> None:  # noqa: B027
        """Raise now, before any work, if it could not run under these prices and budgets."""

    @abstractmethod
    async def run(self, brief: Brief, attempt: Attempt) -> Artifact: ...


class FunctionExecutor(Executor):
    """A sync or async function of `Brief`."""

    def __init__(self, function: Callable[[Brief], Any], is_free: bool = False) -> None:
        self._function, self.is_free = function, is_free
        self.description = (inspect.getdoc(function) or "").partition("\n\n")[0]

    async def run(self, brief: Brief, attempt: Attempt) -> Artifact:
        # No retry here: a rerun needs a new `Attempt`, whose call counters start from zero.
        subject = f"The {brief.subgoal.executor} executor"
        call = interruptible(attempt, call_user(self._function, copied_when_read(brief)))
        artifact = await pause_on_outage(attempt, subject, call)
        if artifact is None:
            return Artifact()
        if not isinstance(artifact, Artifact):
            raise OncourseError(
                f"The executor returned {type(artifact).__name__}. Return an Artifact."
            )
        return artifact
