"""A run's folder: the files that users read and edit, and internal ones in `.state/`."""

import re
import shutil
from pathlib import Path

from oncourse.ledger.database import storing
from oncourse.records.record import digest
from oncourse.system.files import atomic_write


class RunFolder:
    def __init__(self, home: Path, run_id: str) -> None:
        self.path = home / "runs" / run_id
        self.state = self.path / ".state"
        self.workspace = self.path / "workspace"
        self.checkpoints = self.state / "checkpoints.db"

    def make(self) -> None:
        with storing(self.path):
            self.state.mkdir(parents=True, exist_ok=True)
            self.workspace.mkdir(exist_ok=True)

    def attempt(self, subgoal: str, attempt: int) -> Path:
        """The directory that one attempt works in."""
        name = re.sub(r"[^\w-]+", "_", subgoal)[:40]
        return self.path / "attempts" / f"{name}-{digest(subgoal)[:6]}-{attempt}"

    def write(self, path: Path | str, content: str | bytes) -> None:
        """Replace a file atomically, so that no reader and no crash sees half of it."""
        path = self.path / path
        with storing(path), atomic_write(path, scratch=self.state) as partial:
            partial.write_bytes(content.encode() if isinstance(content, str) else content)

    def publish(self, name: str, content: bytes) -> None:
        """Put an accepted file in the workspace, in place of whatever had its name."""
        path = self.workspace / name
        with storing(path):
            if path.is_dir():
                shutil.rmtree(path)
            for parent in path.relative_to(self.workspace).parents:
                if (self.workspace / parent).is_file():
                    (self.workspace / parent).unlink()
        self.write(path, content)

    def tidy(self) -> None:
        """Delete the working files that an ended run no longer needs."""
        with storing(self.path):
            for file in [*self.state.glob("checkpoints.db*"), *self.state.glob("partial-*")]:
                file.unlink()
            if (self.path / "attempts").exists():
                shutil.rmtree(self.path / "attempts")
