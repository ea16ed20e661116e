"""What a reader says of a file reaches the model, the table, the report and a series."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import oncourse
from oncourse import Agent, Artifact, Finding, Goal, Quote, Subgoal
from oncourse.memory import source_snapshots
from oncourse.readers.document import Document, UnreadableError
from oncourse.testing import ScriptedModel, accept_all, call, finish
from oncourse.tools import read
from oncourse.tools.sources import fingerprint, indexing
from oncourse.tools.sources.library import Library
from oncourse.views.report_page import report_page
from tests.memory.watch import Watch, changes, note
from tests.tools.test_library import uris, write

LEASE = Document(
    "The lease is for a flat.\fThe monthly rent is 1,450 euros.\f",
    paged=True,
    unread=("page 3 is a scan",),
    ocr_pages=(2,),
)
FEES = Document("The club fee is 48 euros.", encoding="windows-1252")


@pytest.fixture
def docs(tmp_path, monkeypatch):
    documents = {"lease.pdf": LEASE, "fees.txt": FEES}
    monkeypatch.setattr(indexing, "read_document", lambda path: documents[path.name])
    return write(tmp_path / "docs", {name: name for name in documents})


def test_the_report_marks_ocr_and_names_what_was_unread_or_assumed(docs, tmp_path):
    agent = Agent("offline", home=tmp_path / "home")
    asked = ["What is the monthly rent?", "What is the lease for?"]
    run = agent.run(Goal(objective="Read the lease", done_when=asked, sources=[docs]))
    quotes = {quote.page: quote.ocr for each in run.findings for quote in each.evidence}
    assert quotes == {1: False, 2: True}
    assert "page 2 (read by OCR), [1]" in run.report
    assert "- lease.pdf was only partly read: page 3 is a scan." in run.report
    assert "- fees.txt names no encoding, and was read as windows-1252." in run.report
    assert ", page 2, read by OCR\n> The monthly" in (run.folder / "evidence.md").read_text()
    assert "page 2, read by OCR" in report_page(agent._home.ledger(run.id))


def test_a_model_is_told(docs, tmp_path):
    script = [call("read", uri="lease.pdf"), call("search", query="club fee"), finish()]
    model = ScriptedModel(executor=script, judge=accept_all, writer=lambda _: {"sentences": []})
    plan = [Subgoal(id="a", task="Find the rent")]
    agent = Agent(model, planner=plan, max_attempts=1, home=tmp_path / "home")
    agent.run(Goal(objective="What is the rent?", sources=[docs]))
    seen = [each.text for each in model.requests if each.role == "executor"][-1]
    assert '"lease.pdf" [partly read: page 3 is a scan; page 2 read by OCR]' in seen
    assert '"fees.txt" [encoding assumed to be windows-1252]' in seen


def test_a_table_never_says_not_reported_of_a_partly_read_file(docs, tmp_path):
    attempts = []

    def work(brief):
        attempts.append(read(brief.subgoal.item).uri)
        return Artifact(findings=[Finding(claim="None.", fields={"deposit": "not reported"})])

    plan = [Subgoal(id="rows", task="Find the deposit in {item}", each="*")]
    agent = Agent(
        planner=plan, executors={"default": work}, judge=lambda _: True, home=tmp_path / "home"
    )
    run = agent.run(Goal(objective="List the deposits", sources=[docs], columns=["deposit"]))
    assert "| fees.txt | not reported [1] |" in run.report
    assert "| lease.pdf | — | partly read: page 3 is a scan |" in run.report
    assert (run.status, sorted(attempts)) == ("incomplete", ["fees.txt", "lease.pdf"])


def test_identical_copies_take_one_slot(tmp_path):
    same = "Alumina lasted 800 cycles."
    copies = {f"old/a ({n}).txt": same for n in range(250)}
    files = {"a.txt": same, "final.txt": same, "b.txt": "It lasted 5 cycles.", **copies}
    library = Library([write(tmp_path / "docs", files)], tmp_path / "home" / "index")
    assert uris(library.search("alumina cycles")) == ["a.txt", "b.txt"]
    assert uris(library.search("alumina", within="old")) == ["old/a (0).txt"]
    assert uris(library.search("the final one on alumina")) == ["final.txt"]
    (tmp_path / "docs" / "a.txt").unlink()
    library.refresh()
    assert uris(library.search("alumina")) == ["final.txt"]


def test_the_report_names_a_copy_as_one(tmp_path):
    def work(brief):
        quote = Quote(text=read(brief.subgoal.item).text, uri=brief.subgoal.item)
        return Artifact(findings=[Finding(claim=quote.text, evidence=[quote])])

    docs = write(tmp_path / "docs", dict.fromkeys(["a.txt", "b.txt"], "It lasted 8 days."))
    plan = [Subgoal(id="all", task="Read {item}", each="*")]
    agent = Agent(
        planner=plan, executors={"default": work}, judge=lambda _: True, home=tmp_path / "home"
    )
    assert "- b.txt, a copy of a.txt:" in agent.run(Goal(objective="When?", sources=[docs])).report


@pytest.mark.slow
def test_a_changed_reader_gets_a_new_index_and_the_old_one_goes(tmp_path):
    code = tmp_path / "code"
    shutil.copytree(Path(oncourse.__file__).parent, code / "oncourse")
    with (code / "oncourse" / "readers" / "formats.py").open("a") as formats:
        formats.write("\ndef read_document(path):\n    return Document('Four')\n")
    docs, home = write(tmp_path / "docs", {"a.txt": "Some words."}), tmp_path / "home"
    write(home / "index", {f"{'0' * 32}.db": "of the first release"})
    Library([docs], home / "index").refresh()
    command = [sys.executable, "-m", "oncourse", "sources", docs, "--home", home, "--json"]
    done = subprocess.run(command, cwd=code, capture_output=True, check=True)
    assert [each["characters"] for each in json.loads(done.stdout)] == [4]
    assert len({path.name.partition(".")[0] for path in (home / "index").iterdir()}) == 1


@pytest.mark.slow
@pytest.mark.parametrize("first_release", [False, True])
def test_a_new_readers_text_is_no_change_in_a_series(tmp_path, monkeypatch, first_release):
    def old_reader(path):
        if path.stem == "scan":
            raise UnreadableError("a scan")
        return Document(path.read_text().replace(" coating", "  1coating"))

    watch = Watch(tmp_path, planner=[Subgoal(id="all", task="{item}", each="*.pdf")])
    first = {"a.pdf": note("alumina", 800), "b.pdf": note("titania", 5), "scan.pdf": note("tin", 9)}
    for name in write(watch.folder, first).iterdir():
        os.utime(name, (0, 0))
    with monkeypatch.context() as old:
        old.setattr(indexing, "read_document", old_reader)
        old.setattr(fingerprint, "fingerprint", lambda: "0" * 12)
        if first_release:
            stored = source_snapshots.canonical
            old.setattr(source_snapshots, "canonical", lambda it: stored(it | {"versions": {}}))
        watch.day()
    monkeypatch.setattr(indexing, "read_document", lambda path: Document(path.read_text()))

    for _ in range(2):
        lead, parts = changes(watch.day())
        assert lead.startswith("**No change**")
        assert "Files" not in lead
        assert "Gone" not in parts

    write(watch.folder, {"a.pdf": "Withdrawn."})
    lead, parts = changes(watch.day())
    assert "Files edited: a.pdf." in lead
    assert all("alumina" in each for each in parts["Gone"])
