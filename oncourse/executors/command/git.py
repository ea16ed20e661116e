"""The git operations that a command's attempts need. None can overwrite a user's changes."""

import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from oncourse.records.errors import OncourseError
from oncourse.system.commands import environment, file_lock, held_locks, uncancellable
from oncourse.system.threads import in_thread
from oncourse.text.bounded import line

# Disable hooks, which could rewrite judged work, and daemons, which would hold our locks.
_SETTINGS = (
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=false",
    "core.quotePath=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "rerere.enabled=false",
)
_IDENTITIES = ("GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT")
_NOBODY = ("-c", "user.name=oncourse", "-c", "user.email=oncourse@localhost")


class GitError(OncourseError):
    """Git failed or refused."""


def _call(folder: Path, *arguments: str) -> str:
    settings = [word for setting in _SETTINGS for word in ("-c", setting)]
    # With files for its output and a session of its own, it finishes even if this process is
    # killed, so that no crash leaves half a merge.
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        try:
            status = subprocess.call(
                ["git", "-C", folder, *settings, *arguments],
                env=environment(),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=errors,
                start_new_session=True,
                pass_fds=held_locks(),
            )
        except FileNotFoundError:
            raise GitError(f"{folder} is in a git repository, but git is not installed") from None
        errors.seek(0)
        output.seek(0)
        if status:
            said = line(errors.read().decode(errors="replace"), 600)
            raise GitError(f"git, in {folder}, said: {said or f'exit status {status}'}")
        return os.fsdecode(output.read()).removesuffix("\n")


async def _git(folder: Path, *arguments: str) -> str:
    return await uncancellable(in_thread(_call, folder, *arguments))


async def _ask(folder: Path, *arguments: str) -> str | None:
    """Run a git query, and return None if it fails, which is how git answers "no"."""
    try:
        return await _git(folder, *arguments)
    except GitError:
        return None


@dataclass(frozen=True)
class Repository:
    """A user's git repository. `root` is the top of its working tree."""

    root: Path

    @classmethod
    def around(cls, folder: Path) -> "Repository | None":
        """The repository that tracks this folder. An ignored folder has none."""
        root = next((p for p in (folder, *folder.parents) if (p / ".git").exists()), None)
        if root is None or not folder.is_dir():
            return None
        try:
            if folder != root and _call(root, "check-ignore", "--", str(folder)):
                return None
        except GitError:
            pass  # It is not ignored, or git has trouble that the next call will report.
        return cls(root)

    async def lock(self, purpose: str) -> Path:
        """A file to lock, which every run and process that uses this repository shares."""
        common = await _git(self.root, "rev-parse", "--git-common-dir")
        return self.root / common / f"oncourse-{purpose}"

    async def branch(self) -> str:
        """The full name of the branch that is checked out, or HEAD if none is."""
        return await _ask(self.root, "symbolic-ref", "-q", "HEAD") or "HEAD"

    async def tip(self, branch: str) -> str:
        if tip := await _ask(self.root, "rev-parse", "-q", "--verify", f"{branch}^{{commit}}"):
            return tip
        await _git(self.root, "rev-parse")  # A repository that git will not open says why here.
        name = branch.removeprefix("refs/heads/")
        raise GitError(f"{self.root} has no commit on {name}. Commit the files to work on")

    async def has(self, text: str, since: str, tip: str) -> bool:
        """Whether a commit after `since` has this text in its message."""
        return bool(await _git(self.root, "rev-list", "-F", f"--grep={text}", f"{since}..{tip}"))

    async def diff(self, before: str, after: str, form: str) -> str:
        options = ("-c", "core.bigFileThreshold=5m", "diff-tree", "-r", "-M", form)
        return os.fsencode(await _git(self.root, *options, before, after)).decode(errors="replace")

    async def advance(self, branch: str, commit: str) -> None:
        """Fast-forward a branch, and its working tree if it is checked out."""
        where = await _git(self.root, "for-each-ref", "--format=%(worktreepath)", branch)
        if where or branch == "HEAD":
            careful = ("--ff-only", "--no-autostash", "--no-overwrite-ignore")
            plain = ("-q", "--no-squash", "--no-verify-signatures")
            await _git(Path(where or self.root), "merge", *careful, *plain, commit)
        else:
            await _git(self.root, "fetch", "-q", "--no-write-fetch-head", ".", f"{commit}:{branch}")


@dataclass(frozen=True)
class Worktree:
    """A disposable worktree with a detached HEAD."""

    repository: Repository
    path: Path

    async def make(self, commit: str) -> None:
        await self.remove()
        # Git reads every worktree's files here, and fails on one that is half made.
        async with file_lock(await self.repository.lock("worktrees")):
            await _git(self.repository.root, "worktree", "add", "--detach", str(self.path), commit)

    async def remove(self) -> None:
        await in_thread(shutil.rmtree, self.path, ignore_errors=True)
        async with file_lock(await self.repository.lock("worktrees")):
            await _ask(self.repository.root, "worktree", "remove", "-f", "-f", str(self.path))

    async def commit(self, parent: str, message: str) -> str:
        """Commit all files as one commit on `parent`, then remove the ignored ones.

        Returns the new commit, or `parent` if nothing changed.
        """
        await self._git("add", "-A")
        tree, commit = await self._git("write-tree"), parent
        if tree != await self._git("rev-parse", f"{parent}^{{tree}}"):
            known = [await _ask(self.path, "var", name) for name in _IDENTITIES]
            who = () if all(known) else _NOBODY
            commit = await self._git(*who, "commit-tree", tree, "-p", parent, "-m", message)
        await self._git("checkout", "-q", "-f", "--detach", commit)
        await self._git("clean", "-q", "-ffdx")
        return commit

    async def apply(self, commit: str) -> list[str]:
        """Cherry-pick a commit without committing. Returns the files that conflict."""
        try:
            await self._git(*_NOBODY, "cherry-pick", "--no-commit", commit)
        except GitError:
            if conflicts := await self._git("diff", "--name-only", "--diff-filter=U"):
                return conflicts.splitlines()
            raise
        return []

    async def _git(self, *arguments: str) -> str:
        # Explicit paths: if a command deleted .git, git would find the user's own tree above.
        return await _git(self.path, "--git-dir=.git", "--work-tree=.", *arguments)
