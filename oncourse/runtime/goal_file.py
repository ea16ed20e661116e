"""Syncs a run's `goal.md` with its ledger, in both directions."""

import asyncio
import json
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from oncourse.ledger.database import retry_transaction, storing
from oncourse.ledger.ledger import Ledger
from oncourse.records.budget import Budget
from oncourse.records.errors import InputError
from oncourse.records.events import GoalEdited, GoalFileRefused
from oncourse.records.goal import MAX_CHARACTERS, Goal
from oncourse.records.goal_merge import merged
from oncourse.records.record import digest
from oncourse.runtime.folder import RunFolder
from oncourse.runtime.limits import goal_edit

if TYPE_CHECKING:
    from oncourse.tools.sources.library import Library

# An editor may save in several writes.
SETTLE_SECONDS = 1.0


def library_for(goal: Goal, home: Path) -> "Library":
    # Imported late: the tools load LangChain, and `status` must not.
    from oncourse.tools.sources.library import Library

    return Library([Path(source) for source in goal.sources], home / "index")


class GoalFile:
    def __init__(self, ledger: Ledger) -> None:
        folder = RunFolder(ledger.store.home, ledger.run_id)
        self._folder, self._ledger = folder, ledger
        self._path = folder.path / "goal.md"
        # The file's hash at the last sync, and the goal edit and the limits that it then showed.
        self._mark = folder.state / "goal.json"
        self._changing: tuple[str | None, float] | None = None

    def _hash(self) -> str | None:
        try:
            with self._path.open("rb") as file:
                return digest(file.read(8 * MAX_CHARACTERS))
        except FileNotFoundError:
            return None
        except OSError as error:
            return f"unreadable {error.errno}"  # Refused like any other edit that does not load.

    def _last_sync(self) -> tuple[str | None, int | None]:
        try:
            content, edit, *_ = json.loads(self._mark.read_bytes())
        except (OSError, ValueError, TypeError):
            return None, None  # Lost or damaged. The next `sync` writes it anew.
        return content, edit

    def _shown_limits(self) -> Budget | None:
        """The limits that an edit of the file started from. Format 1 showed the goal's own."""
        try:
            _, _, limits = json.loads(self._mark.read_bytes())
            return Budget.parse(limits)
        except (OSError, ValueError, TypeError):
            return self._ledger.state.latest_goal.budget

    def is_edited(self) -> bool:
        """Whether the file has an edit that the run has not yet recorded."""
        return self._hash() not in (None, self._last_sync()[0])

    def problem(self) -> str | None:
        """Why the file's edit was refused, if it was."""
        refused = self._ledger.get(f"goal.md:{self._hash()}", GoalFileRefused)
        return refused.error if refused and self.is_edited() else None

    def sync(self, at_once: bool = False) -> bool:
        """Sync the file and the ledger. Returns False while the file is still being saved."""
        # A run polls five times a second, so check first without the lock, which costs more.
        if (self._hash(), self._ledger.refresh().latest_edit) == self._last_sync():
            self._changing = None
            return True
        # Any process that amends the goal does this too.
        with storing(self._path), FileLock(self._folder.state / "goal.lock"):
            with self._ledger.store.lock:
                state = self._ledger.refresh()
                goal, latest = state.editable_goal, state.latest_edit
            current, (synced, edit) = self._hash(), self._last_sync()
            if (current, latest) == (synced, edit):
                self._changing = None
                return True
            # The second is our own text, written just before a crash.
            if current in (synced, digest(goal.markdown)):
                self._write_goal(goal, latest)
            elif not (at_once or self._settled(current)):
                return False
            elif current is None:
                self._write_goal(goal, latest)
            else:
                self._record_edit(current)
            return True

    def _write_goal(self, goal: Goal, edit: int) -> None:
        self._folder.write(self._path, goal.markdown)
        self._mark_synced(digest(goal.markdown), edit, goal)

    async def settle(self) -> None:
        while not self.sync():
            await asyncio.sleep(0.1)

    def _settled(self, content: str | None) -> bool:
        """Whether the file has been unchanged, or missing, for long enough."""
        with suppress(OSError):
            if time.time() - self._path.stat().st_mtime >= SETTLE_SECONDS:
                return True
        if not self._changing or self._changing[0] != content:
            self._changing = content, time.monotonic()
        return time.monotonic() - self._changing[1] >= SETTLE_SECONDS

    @retry_transaction
    def _record_edit(self, current: str) -> None:
        ledger = self._ledger
        try:
            written = Goal.load(self._path)
            goal = self._with_later_edits(written)
            if goal.sources != ledger.state.latest_goal.sources:
                library_for(goal, ledger.store.home).check()
            with ledger.transaction() as state:
                if self._hash() != current:
                    return
                edited = goal_edit(state, goal, "goal.md was edited", self._shown_limits())
                if (edited.limits or edited.goal != state.latest_goal) and not state.ending:
                    ledger.append(edited)
        except InputError as error:
            if not self.problem():
                ledger.append(GoalFileRefused(key=f"goal.md:{current}", error=str(error)))
            return
        edit = ledger.state.latest_edit if ledger.state.editable_goal == written else -1
        self._mark_synced(current, edit, written)

    def _with_later_edits(self, written: Goal) -> Goal:
        """A file that waits to be mended is not rewritten, so it lacks edits made meanwhile."""
        ledger, shown = self._ledger, self._last_sync()[1]
        if shown is None or shown in (-1, ledger.refresh().latest_edit):
            return written
        edits = ledger.store.events(ledger.run_id, kinds=["goal_edited"], before=shown + 1)
        goals = [
            ledger.state.plan.goals[0],
            *(e.goal for e in edits if isinstance(e, GoalEdited)),
        ]
        # As a file would have them, so that spacing is no change.
        base, latest = (Goal.parse(each.markdown) for each in (goals[-1], ledger.state.latest_goal))
        return merged(base, written, latest)

    def _mark_synced(self, content: str, edit: int, shown: Goal) -> None:
        limits = str(shown.budget or Budget())
        self._folder.write(self._mark, json.dumps([content, edit, limits]))
