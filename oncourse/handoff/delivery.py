"""Collects an artifact's files, changes and `verify` result before the gate judges it."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from oncourse.ledger.ledger import Ledger
from oncourse.records.artifact import Artifact
from oncourse.records.errors import OncourseError
from oncourse.records.record import digest
from oncourse.records.result import Delivery, Result
from oncourse.system.commands import file_lock, in_shell, run_command
from oncourse.system.secrets import scrub
from oncourse.text.bounded import clip, size

MAX_FILE = 100_000_000
CHANGES_SHOWN = 12_000
_MOST_PARTS = 40


def take_files(
    ledger: Ledger, artifact: Artifact, folder: Path, inherited: Mapping[str, str]
) -> Delivery:
    """Store the artifact's files as they are now. An unchanged inherited file counts as missing."""
    root = folder.resolve()
    files: dict[str, str] = {}
    missing: list[str] = []
    for given in artifact.files:
        path = (root / given).resolve()
        name = path.is_relative_to(root) and path.is_file() and path.relative_to(root).as_posix()
        if name and digest(content := _content(path)) != inherited.get(name):
            files[name] = ledger.put(content)
        else:
            missing.append(given)
    return Delivery(artifact=artifact, files=files, missing_files=missing)


def with_changes(ledger: Ledger, delivery: Delivery, name: str, parts: Sequence[str]) -> Delivery:
    """Attach changes made outside the attempt: in full as a file, and clipped for the judge."""
    if not parts:
        return delivery
    parts = [scrub(part) for part in parts]
    whole = ledger.put(clip("\n".join(parts), MAX_FILE) + "\n")
    files = delivery.files | {f"changes/{name}.diff": whole}
    return delivery.model_copy(update={"files": files, "changes": _bounded(parts)})


async def verify(ledger: Ledger, command: str, folder: Path) -> tuple[bool, str]:
    """Whether a subgoal's `verify` passes in this folder, and the end of its output."""
    async with file_lock(folder):
        ledger.check_lease()
        status, output = await run_command(in_shell(command), folder)
    return status == 0, output


def unmerged(result: Result, why: str) -> Result:
    """Mark a result that passed the gate as failed, because it conflicts with work merged since."""
    if result.failure:
        return result
    return result.model_copy(
        update={"failure": "conflict", "why": why, "files": {}, "verified": False}
    )


def _bounded(parts: Sequence[str]) -> list[str]:
    # Shortest first, each with a fair share of what is left: one huge file must not hide the rest.
    shown, left = list(parts[:_MOST_PARTS]), CHANGES_SHOWN
    for done, n in enumerate(sorted(range(len(shown)), key=lambda n: size(shown[n]))):
        if size(shown[n]) > (share := left // (len(shown) - done)):
            shown[n] = clip(shown[n], share - 30) + "\n(the rest is not shown)"
        left -= size(shown[n])
    if hidden := len(parts) - len(shown):
        shown.append(f"({hidden:,} more changed files are not shown)")
    return shown


def _content(path: Path) -> bytes:
    if path.stat().st_size > MAX_FILE:
        raise OncourseError(f"{path.name} is over the limit of {MAX_FILE // 10**6} MB for a file.")
    return scrub(path.read_bytes().decode("latin-1")).encode("latin-1")
