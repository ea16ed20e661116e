"""`Command`: an executor that is another program, such as a coding agent."""

import math
import os
import shutil
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path

from oncourse.executors.command.agent_limits import SignedOutError, hold_if_unavailable, limit_of
from oncourse.executors.command.git import Repository
from oncourse.executors.command.merging import InWorktree
from oncourse.executors.command.places import InPlace, OwnDirectory
from oncourse.executors.executor import Executor
from oncourse.executors.workplace import Workplace
from oncourse.journal.attempt import Attempt
from oncourse.journal.journal import Journal
from oncourse.prompts import prompt
from oncourse.records.artifact import Artifact
from oncourse.records.brief import Brief
from oncourse.records.budget import Budget
from oncourse.records.errors import InputError, OncourseError
from oncourse.system.commands import run_command


class Command(Executor):
    """An executor that is a program: it gets the brief on standard input, and changes files.

    Args:
        argv: A list of words, run with no shell.
        cwd: In a git repository, each attempt has a worktree and accepted work is merged. Any other
            folder is changed in place. By default it works in the attempt's own directory.
        timeout: For the command and `verify` together, in place of the agent's.
        description: Tells the planner when to choose it.

    Example:
        ```python
        from oncourse import Agent, Command

        agent = Agent(executors={"default": Command(["claude", "-p"], cwd=".", timeout="20m")})
        ```
    """

    def __init__(
        self,
        argv: Sequence[str | os.PathLike[str]],
        cwd: str | os.PathLike[str] | None = None,
        timeout: float | timedelta | str | None = None,
        *,
        description: str = "",
    ) -> None:
        if isinstance(argv, str | os.PathLike) or not argv:
            raise InputError('A Command takes a list of words, as in Command(["claude", "-p"]).')
        self._argv = [str(word) for word in argv]
        self._cwd = None if cwd is None else Path(cwd).expanduser().resolve()
        self.timeout = (
            Budget(time=timeout).time if isinstance(timeout, str | timedelta) else timeout
        )
        if self.timeout is not None and not 0 < self.timeout < math.inf:
            raise InputError(f"A Command's timeout cannot be {timeout!r}. Give seconds, above 0.")
        # The default omits the command's arguments, which may contain an API key.
        self.description = description or "A program that writes and changes files."

    def workplace(self, journal: Journal, directory: Path) -> Workplace:
        if self._cwd is None:
            return OwnDirectory(journal, directory)
        if repository := Repository.around(self._cwd):
            return InWorktree(journal, directory, repository, self._cwd)
        return InPlace(journal, directory, self._cwd)

    async def run(self, brief: Brief, attempt: Attempt) -> Artifact:
        place = attempt.need(Workplace)
        assert isinstance(place, OwnDirectory)
        # From its own directory, git must not find a repository that happens to hold the home.
        env = {"GIT_CEILING_DIRECTORIES": str(place.directory.resolve().parent)}

        stdin = f"{brief.text}\n\n{' '.join(map(prompt, place.terms))}\n"

        async def find(_: str) -> str:
            return self._program(brief.directory)

        async def start(_: str) -> tuple[int, str]:
            name = Path(self._argv[0]).name
            limit_of(attempt, name).keep_waiting()
            argv = [await attempt.pause_on_failure("command", "program", find), *self._argv[1:]]
            status, output = await run_command(argv, brief.directory, stdin=stdin, env=env)
            if status:
                hold_if_unavailable(attempt, name, output)
            return status, output

        async def launch() -> tuple[int, str]:
            attempt.proceed()
            return await attempt.pause_on_failure("command", "login", start, on=SignedOutError)

        return Artifact(files=await place.work(brief, launch))

    def _program(self, folder: Path) -> str:
        name = self._argv[0]
        # A script that is not committed is in `cwd`, but in no worktree.
        places = [folder / name, (self._cwd or Path()) / name] if os.sep in name else [name]
        if found := next(filter(None, map(shutil.which, map(str, places))), None):
            return str(Path(found).absolute())
        raise OncourseError(f"{name} is not a program that can be run. Install it, or fix its path")
