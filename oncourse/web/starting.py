"""Starts a run from the page: what a person may choose, and what is made of their choices."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from oncourse.agent.goal_input import read_goal
from oncourse.agent.roles import DEFAULTS, OFFLINE
from oncourse.agent.stored_agent import from_recipe
from oncourse.models.providers import keys_for
from oncourse.readers.formats import is_supported
from oncourse.records.budget import Budget
from oncourse.records.errors import InputError
from oncourse.records.goal import Goal
from oncourse.records.record import Json
from oncourse.records.setup import Recipe
from oncourse.runtime import uploads
from oncourse.runtime.home import Home
from oncourse.runtime.uploads import Upload
from oncourse.tools.sources.folders import is_hidden
from oncourse.tools.web_tools import check_web
from oncourse.web.actions import NewRun
from oncourse.web.source_folders import SourceFolders
from oncourse.web.surveys import Surveys
from oncourse.web.window import Window

# The choices of model that are not a model's name.
_OWN_AGENT, _DEFAULT = "agent", "default"


class Starter:
    """`own_code` is the server's `--agent`, if it has one."""

    def __init__(self, home: Home, folders: SourceFolders, own_code: Recipe) -> None:
        self._home, self._folders, self._own_code = home, folders, own_code
        self._surveys = Surveys(home.path)

    def choices(self) -> Json:
        """What the form offers. Of a key it says only whether there is one."""
        return {
            "agent": self._own_code.agent,
            "has_key": bool(keys_for(DEFAULTS["planner"])),
            "web_problem": _web_problem(),
            "has_folders": bool(self._folders.roots),
            "kept_in": str(self._home.path / "uploads") if self._home.address.is_postgres else None,
            "limits": {
                "file": uploads.MAX_FILE_BYTES,
                "files": uploads.MAX_FILES,
                "total": uploads.MAX_TOTAL_BYTES,
            },
        }

    def add(self, upload: Upload, name: str, length: int, chunks: Iterable[bytes]) -> bool:
        if any(is_hidden(part) and part.strip(".") for part in name.split("/")):
            raise InputError("It is a hidden file, which no run reads. Rename it.")
        return upload.add(name, length, chunks)

    def survey(self, upload: Upload, folders: Sequence[str], version: str, window: Window) -> Json:
        if not (roots := self._roots(upload, folders)):
            return {"items": [], "offset": 0, "total": 0, "counts": {}}
        return self._surveys.shown(upload, roots, version, window)

    def discard(self, upload: Upload) -> None:
        self._surveys.stop(upload)
        upload.discard()

    def start(self, asked: NewRun, run_id: str) -> None:
        """Make the run, for the supervisor to drive."""
        upload = Upload(self._home.path, asked.draft)
        launcher = from_recipe(
            self._recipe(asked.model), home=self._home.address, clock=self._home.clock
        )
        with upload.lock:
            goal = self._goal(asked, upload)
            launcher.make(goal, run_id)
            if str(upload.folder) in goal.sources:
                upload.freeze()

    def _recipe(self, model: str) -> Recipe:
        if model == _OWN_AGENT and self._own_code.agent:
            return self._own_code
        return Recipe(arguments={} if model == _DEFAULT else {"model": model.strip()})

    def _goal(self, asked: NewRun, upload: Upload) -> Goal:
        """The question may be a whole goal document. Its settings then outrank the form's."""
        if not asked.question.strip():
            raise InputError("Write a question first.")
        typed = Goal.parse(asked.question, base=Path.cwd())
        budget = Budget.parse(asked.budget) if asked.budget.strip() else None
        roots = self._roots(upload, [*asked.folders, *typed.sources])
        if not any(is_supported(Path(path)) for path in upload.sizes()):
            # The person has seen them skipped. As a source, they would have the run refused.
            roots = [root for root in roots if root != upload.folder]
        goal = read_goal(
            {"web": asked.web, "depth": asked.depth, "budget": budget}
            | {name: getattr(typed, name) for name in typed.model_fields_set}
            | {"sources": roots}
        )
        if not roots and asked.model == OFFLINE:
            raise InputError("An offline run reads only your files. Add some first.")
        if not (roots or goal.web or asked.model == _OWN_AGENT):
            raise InputError("There is nothing to read yet. Add files, or let it search the web.")
        return goal

    def _roots(self, upload: Upload, folders: Sequence[str]) -> list[Path]:
        roots = sorted(set(map(self._folders.checked, folders)))
        return [upload.folder, *roots] if upload.sizes() else roots


def _web_problem() -> str | None:
    try:
        check_web(Goal(objective="any", web=True), (), offline=False)
    except InputError as error:
        return str(error)
    return None
