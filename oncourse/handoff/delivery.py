"""What code can see of an artifact before anyone judges it: its files, and `verify`."""

from pathlib import Path

from oncourse.calls.commands import run_shell
from oncourse.ledger.ledger import Ledger
from oncourse.records.artifact import Artifact
from oncourse.records.brief import Brief
from oncourse.records.errors import OncourseError
from oncourse.records.result import Delivery

MAX_FILE = 100_000_000


async def take_delivery(ledger: Ledger, brief: Brief, artifact: Artifact) -> Delivery:
    """Store the artifact's files as they are now, and run the subgoal's `verify` beside them."""
    root = brief.directory.resolve()
    files: dict[str, str] = {}
    missing: list[str] = []
    for name in artifact.files:
        path = (root / name).resolve()
        if path.is_relative_to(root) and path.is_file():
            files[path.relative_to(root).as_posix()] = ledger.put(_content(path))
        else:
            missing.append(name)
    if not brief.subgoal.verify or missing:
        return Delivery(artifact=artifact, files=files, missing_files=missing)
    status, output = await run_shell(brief.subgoal.verify, cwd=root)
    return Delivery(artifact=artifact, files=files, verified=status == 0, verify_output=output)


def _content(path: Path) -> bytes:
    if path.stat().st_size > MAX_FILE:
        raise OncourseError(f"{path.name} is over the limit of {MAX_FILE // 10**6} MB for a file.")
    return path.read_bytes()
