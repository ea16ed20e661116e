"""Follow-up questions that were asked on the page, kept with their answers in the run's folder."""

from datetime import datetime
from pathlib import Path

from oncourse.ledger.database import storing
from oncourse.ledger.ledger import Ledger
from oncourse.records.record import Record
from oncourse.records.usage import Usage
from oncourse.report.tagging import TaggedText
from oncourse.runtime.folder import RunFolder
from oncourse.system.secrets import scrub_json


class SavedAnswer(Record):
    question: str
    at: datetime
    answer: TaggedText
    usage: Usage


def answer_path(ledger: Ledger, name: str) -> Path:
    return RunFolder(ledger.store.home, ledger.run_id).state / f"answer-{name}.json"


def answer_paths(ledger: Ledger) -> list[Path]:
    """Newest first."""
    pattern = answer_path(ledger, "*")
    with storing(pattern.parent):
        return sorted(pattern.parent.glob(pattern.name), key=lambda path: -path.stat().st_mtime_ns)


def save_answer(ledger: Ledger, name: str, saved: SavedAnswer) -> None:
    folder = RunFolder(ledger.store.home, ledger.run_id)
    folder.write(answer_path(ledger, name).absolute(), scrub_json(saved.model_dump_json()))
