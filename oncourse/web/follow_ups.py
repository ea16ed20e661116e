"""Asks an ended run a further question, and lists the answers."""

from pathlib import Path
from uuid import uuid4

from filelock import FileLock

from oncourse.agent.run import checked_text
from oncourse.agent.saved_answers import SavedAnswer, answer_path, answer_paths
from oncourse.ledger.database import storing
from oncourse.ledger.ledger import Ledger
from oncourse.records.errors import InputError
from oncourse.records.record import Json
from oncourse.runtime.folder import RunFolder
from oncourse.runtime.run_process import Question
from oncourse.runtime.supervisor import Supervisor
from oncourse.web.markup import MarkupTree
from oncourse.web.window import Window


def ask(supervisor: Supervisor, ledger: Ledger, text: str, key: str | None) -> None:
    """Returns once the answer is saved. A request with the same `key` is answered only once."""
    if not ledger.state.ending:
        raise InputError(f"Run {ledger.run_id} has not ended. Ask when it has, or leave it a note.")
    name = key.removeprefix("request:") if key else uuid4().hex
    question, path = Question(checked_text(text, "question"), name), answer_path(ledger, name)
    RunFolder(ledger.store.home, ledger.run_id).make()
    # The first sending may still be under way.
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            supervisor.ask(ledger.run_id, question)


def answers(ledger: Ledger, window: Window) -> Json:
    return window.of(answer_paths(ledger), _shown)


def _shown(path: Path) -> Json:
    with storing(path):
        saved = SavedAnswer.model_validate_json(path.read_bytes())
    tree = MarkupTree(saved.answer.markdown, saved.answer.marks)
    about = saved.model_dump(mode="json", exclude={"answer"})
    return about | {"id": path.stem, "nodes": tree.nodes, "quotes": tree.quotes}
