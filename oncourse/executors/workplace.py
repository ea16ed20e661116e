"""`Workplace`: the folder that an attempt works in, and how its accepted changes are applied."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from pathlib import Path

from oncourse.journal.journal import Journal

# Runs the subgoal's `verify` in a folder, and says why it failed if it did.
Verify = Callable[[Path], Awaitable[str | None]]


class Workplace:
    """The attempt's own directory. Its methods may be called again after a pause or a crash."""

    def __init__(self, journal: Journal, directory: Path) -> None:
        self.journal, self.directory = journal, directory
        # The end of the output of a command that worked here.
        self.printed = ""

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[Path]:
        """The folder for the executor and `verify`. Waiting for it is outside the timeout."""
        yield self.directory

    async def changes(self) -> list[str]:
        """What was changed outside the attempt's own files: a summary, then a part for each."""
        return []

    async def accept(self, verify: Verify) -> str | None:
        """Apply the changes that passed the gate, once. Returns the reason if that fails."""
        return None
