"""Runs a command in a git worktree, and merges its accepted work exactly once."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from oncourse.executors.command.git import GitError, Repository, Worktree
from oncourse.executors.command.places import Launch, OwnDirectory
from oncourse.executors.workplace import Verify
from oncourse.journal.journal import Journal
from oncourse.records.brief import Brief
from oncourse.records.record import digest
from oncourse.system.commands import file_lock, uncancellable
from oncourse.system.secrets import scrub
from oncourse.text.bounded import line


class InWorktree(OwnDirectory):
    """A temporary worktree. The journal records the commit made from it."""

    terms = ("command", "worktree")

    def __init__(
        self, journal: Journal, directory: Path, repository: Repository, cwd: Path
    ) -> None:
        super().__init__(journal, directory)
        self._repository, self._base = repository, ""
        self._tree = Worktree(repository, directory.resolve() / "oncourse-worktree")
        self._folder = self._tree.path / cwd.relative_to(repository.root)
        # With the run's id, because a fork cannot use its parent's worktree.
        self._command = f"command:{journal.ledger.run_id}"

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[Path]:
        self._hide_home()
        async with file_lock(self.directory):
            self._base = await self.journal.pause_on_failure(
                "command", "tip", self._tip, on=GitError
            )
            work = self.journal.recall("commit")
            # After a crash, a finished command's files may still be waiting to be committed.
            waiting = not work and self.journal.recall(self._command)
            async with self._checkout(work["commit"] if work else None if waiting else self._base):
                yield self._folder

    async def work(self, brief: Brief, launch: Launch) -> list[str]:
        if work := self.journal.recall("commit"):
            self.printed = work["printed"]
            return []

        async def run() -> list[Any]:
            return [self._base, *await launch()]

        base, status, output = await self.journal.once(self._command, run)
        self._ended(status, output)
        ledger = self.journal.ledger
        mark = digest(f"{ledger.run_id}:{ledger.state.started.isoformat()}:{self.journal.name}")
        about = f"Subgoal {brief.subgoal.id} of oncourse run {ledger.run_id}."
        subject = line(scrub(brief.subgoal.task), 72)
        message = f"{subject}\n\n{about}\n\nOncourse-Attempt: {mark}".replace("\0", "")

        async def commit() -> dict[str, str]:
            made = await self._tree.commit(base, message)
            return {
                "base": base,
                "commit": made,
                "message": message,
                "mark": mark,
                "printed": output,
            }

        await uncancellable(self.journal.once("commit", commit))
        self._folder.mkdir(parents=True, exist_ok=True)
        return []

    async def changes(self) -> list[str]:
        work = self.journal.recall("commit")
        if work["commit"] == work["base"]:
            return []
        summary = await self._repository.diff(work["base"], work["commit"], "--name-status")
        patch = await self._repository.diff(work["base"], work["commit"], "--patch")
        parts = f"\n{patch}".split("\ndiff --git ")[1:]
        return [f"Files changed:\n{summary}", *(f"diff --git {part}" for part in parts)]

    async def accept(self, verify: Verify) -> str | None:
        async def merge(_: str) -> str | None:
            async with file_lock(self.directory), file_lock(await self._repository.lock("merge")):
                return await self._merge(self.journal.recall("commit"), verify)

        # Pause, since a retry cannot fix a git error such as a user's uncommitted edit in the way.
        return await self.journal.pause_on_failure("merge", "merge", merge, on=GitError)

    async def _merge(self, work: dict[str, str], verify: Verify) -> str | None:
        while True:
            tip, commit = await self._tip(), work["commit"]
            # Git itself says whether it was merged, so that no crash can make it happen twice.
            if await self._repository.has(work["mark"], work["base"], tip):
                return None
            if tip != work["base"]:
                async with self._checkout(tip):
                    if conflicts := await self._tree.apply(commit):
                        return (
                            "Its changes conflict with work that was merged meanwhile, in "
                            f"{line(', '.join(conflicts), 600)}. Make them again on that work."
                        )
                    commit = await self._tree.commit(tip, work["message"])
                    self._folder.mkdir(parents=True, exist_ok=True)
                    if why := await verify(self._folder):
                        return f"Together with work that was merged meanwhile, {why}"
            if await self._tip() == tip:
                branch = await self._branch()
                self.journal.ledger.check_lease()
                await self._repository.advance(branch, commit)
                return None

    @asynccontextmanager
    async def _checkout(self, commit: str | None) -> AsyncIterator[None]:
        try:
            if commit:
                await self._tree.make(commit)
                # Git has no empty folders.
                self._folder.mkdir(parents=True, exist_ok=True)
            yield
        finally:
            await uncancellable(self._tree.remove())

    async def _branch(self) -> str:
        """The branch that the run began on, even if a person has switched since."""
        ledger, repository = self.journal.ledger, self._repository

        async def current() -> str:
            await repository.tip(branch := await repository.branch())
            return branch

        run = Journal(ledger, self.journal.meter, f"branch:{ledger.run_id}")
        return str(await run.once(digest(str(repository.root)), current))

    async def _tip(self, _: str = "") -> str:
        return await self._repository.tip(await self._branch())

    def _hide_home(self) -> None:
        """Ignore the home in git, so that `git add -A` and `git stash -u` leave it alone."""
        home = self.journal.ledger.store.home.resolve()
        if self._repository.root in home.parents and not (home / ".gitignore").exists():
            (home / ".gitignore").write_text("*\n")
