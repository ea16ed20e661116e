"""Copies the accepted files of a subgoal's dependencies into its attempt's directory."""

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from oncourse.ledger.database import storing
from oncourse.ledger.ledger import Ledger
from oncourse.ledger.plan_state import PlanState
from oncourse.ledger.subgoal_record import SubgoalRecord
from oncourse.records.brief import Brief
from oncourse.records.record import digest
from oncourse.system.files import atomic_write
from oncourse.text.bounded import line, paragraphs, section

_LISTED_BYTES = 500


def handed(plan: PlanState, entry: SubgoalRecord) -> dict[str, tuple[str, str]]:
    """Each file's path in the workspace and its hash, by name. Namesakes go by their paths."""
    needed = (plan.entries[name] for name in entry.spec.after)
    merges = (n for each in needed for part in each.children or [each] for n in part.merges)
    latest: dict[str, tuple[str, str]] = {}
    for result in map(plan.results.__getitem__, sorted(merges)):
        latest |= {result.path_of(name): (name, stored) for name, stored in result.files.items()}
    uses = Counter(each for path, (name, _) in latest.items() for each in {path, name})
    return {
        name if uses[name] == 1 else path: (path, stored) for path, (name, stored) in latest.items()
    }


def inherited(plan: PlanState, entry: SubgoalRecord) -> dict[str, str]:
    """The stored files by name."""
    return {name: stored for name, (_, stored) in handed(plan, entry).items()}


def with_outer(ledger: Ledger, files: Mapping[str, str]) -> Mapping[str, str]:
    """In a nested run, each subgoal also gets the files that the outer subgoal got."""
    return {**ledger.outer.files, **files} if ledger.outer else files


def lay_out(ledger: Ledger, files: Mapping[str, str], directory: Path) -> None:
    """Copy the files in, except where an earlier pass of this attempt has left its own."""
    with storing(directory):
        directory.mkdir(parents=True, exist_ok=True)
        for name, stored in files.items():
            path = directory / name
            if not (path.exists() or any(parent.is_file() for parent in path.parents)):
                with atomic_write(path, scratch=directory.parent) as partial:
                    partial.write_bytes(ledger.store.data(stored))


def mention(brief: Brief, files: Mapping[str, str], directory: Path) -> Brief:
    """The brief, with a list of the inherited files added."""
    if not files:
        return brief
    where = "your directory" if brief.directory == directory else directory
    names = (f"- {line(name, 200)}" for name in files)
    listed = section(f"Accepted files to build on, in {where}", names, len(files), _LISTED_BYTES)
    return brief.model_copy(update={"assignment": paragraphs(brief.assignment, listed)})


def take_back(files: Mapping[str, str], directory: Path) -> None:
    """Delete the unchanged copies, so that 700 dependent subgoals do not keep 700 copies."""
    for name, stored in files.items():
        with suppress(OSError):  # The executor moved it, or has files of its own beside it.
            if (path := directory / name).is_file() and digest(path.read_bytes()) == stored:
                path.unlink()
                for parent in Path(name).parents[:-1]:
                    (directory / parent).rmdir()
