"""Whole runs over the kinds of file that people have."""

import io
import shutil
import time
from itertools import count
from pathlib import Path
from unittest.mock import Mock

import docx
import pytest
from fpdf import FPDF

from oncourse import Agent, Artifact, Finding, Goal, Quote, Subgoal, ToolError, tool
from oncourse.cli import main
from oncourse.runtime import run_sources
from oncourse.tools import read, search
from tests.tables.reviews import (
    EACH,
    goal_for,
    paper,
    papers,
    read_csv,
    review,
    section,
    table,
    write,
)
from tests.world import agent

pytestmark = pytest.mark.slow

# Set by pdfTeX from the .tex file beside it.
TYPESET = Path(__file__).parent.parent / "data" / "two_columns.pdf"
TYPED = {
    "The first difficulty in flattening a fluoride film is insufficient diffusion": 1,
    "the electrochemically active surface. Affine baffles offer an efficient fix.": 1,
    'Our manufacturer\'s so-called "self-limiting" deposition needs a well-characterised,': 1,
    "near the foot of the left column carries on without interruption": 1,
    "The naïve café protocol of Zoë's laboratory cycled 24 cells at 45°C for 10-12 weeks.": 1,
    "Storage was at -20 degrees.": 1,
    "Another sentence begins on the first page of the paper and continues": 1,
    "retained 91.5% of their capacity after 1,200 cycles, significantly outperforming": 2,
    "which was unable to finish the official qualification.": 2,
    "Sufficiently fine films effectively stifle the degradation": 3,
}
ALTERED = [
    "The first difficulty in flattening a fluoride film is sufficient diffusion",
    "retained 95.1% of their capacity after 1,200 cycles",
    "which was able to finish the official qualification.",
    "Storage was at 20 degrees.",
    "cycled 24 cells at 45°C for 1012 weeks",
    "Sufficiently fine films stifle the degradation",
    # What the eye meets if it reads straight across both columns.
    "1 Introduction of the left column",
]


def quoting(home, tmp_path, texts, look=lambda: read(TYPESET.name)):
    def executor(brief):
        look()
        quotes = (Quote(text=text, uri=TYPESET.name) for text in texts)
        return Artifact(findings=[Finding(claim=each.text, evidence=[each]) for each in quotes])

    goal = Goal(objective="What does the paper say?", sources=[str(shutil.copy(TYPESET, tmp_path))])
    return agent(home, [Subgoal(id="a", task="Read it")], executor).run(goal)


def test_quotes_typed_from_a_typeset_paper_are_accepted_and_altered_ones_are_not(home, tmp_path):
    run = quoting(home, tmp_path, [*TYPED, *ALTERED])
    assert {each.claim: each.evidence[0].page for each in run.findings} == TYPED
    assert {each.claim: each.reason for each in run.rejected} == dict.fromkeys(
        ALTERED, "no_evidence"
    )
    kept = [each.evidence[0].text for each in run.findings]
    assert kept[0] == (
        "The first difficulty in flattening a fluo-\nride film is insufficient diffusion"
    )
    assert kept[6].startswith("An-\n\n\fother")
    assert "page 3, [10] “Sufficiently fine films" in section(run, "Sources")


def test_search_finds_a_word_that_was_set_with_a_ligature_and_broken(home, tmp_path):
    run = quoting(home, tmp_path, ["official qualification"], lambda: search("qualification"))
    assert [each.evidence[0].page for each in run.findings] == [2]


def test_an_offline_answer_from_a_typeset_page_has_whole_words(home):
    question = "How much capacity did cells with the fluoride finish retain?"
    run = Agent(model="offline", home=home).run(Goal(objective=question, sources=[str(TYPESET)]))
    assert "outperforming the uncoated" in section(run, "Answer")


def test_indexing_shows_its_progress(home, tmp_path, monkeypatch, capsys):
    # As if each file took two seconds.
    monkeypatch.setattr(run_sources, "time", Mock(wraps=time, monotonic=count(step=2).__next__))
    options = ["--sources", str(papers(tmp_path / "in")), "--model", "offline", "--home", str(home)]
    with pytest.raises(SystemExit):
        main(["run", "How many cycles did carbon last?", *options])
    assert "indexing, 2 of 3 files" in capsys.readouterr().err


def pdf(*pages, password=None):
    document = FPDF()
    document.set_font("Helvetica", size=10)
    if password:
        document.set_encryption(owner_password="owner", user_password=password)
    for text in pages:
        document.add_page()
        document.multi_cell(0, 5, text)
    return bytes(document.output())


def test_every_kind_of_file_fills_a_row_and_each_unreadable_one_is_listed(home, tmp_path):
    word = docx.Document()
    word.add_paragraph(paper("zinc", 2))
    word.save(saved := io.BytesIO())
    files = {
        "a/b/paper.pdf": pdf("A cover.", paper("tin", 1)),
        "a/draft.docx": saved.getvalue(),
        "a/page.html": "<p>It was coated with <b>gold</b>.<p>It lasted 3 cycles.",
        "a/results.csv": "how,life\ncoated with lead.,lasted 4 cycles\n",
        "a/rig.py": "# coated with iron.\nprint('lasted 5 cycles')\n",
        "huge.pdf": b"",
        "locked.pdf": pdf(paper("tin", 1), password="secret"),
        "scan.pdf": pdf(""),
    }
    with (write(tmp_path / "in", files) / "huge.pdf").open("wb") as huge:
        huge.truncate(100_000_001)
    run = review(home, tmp_path / "in")
    skipped = {
        "huge.pdf": "skipped: past the size limit of 100 MB; split it",
        "locked.pdf": "skipped: encrypted; save a copy with no password",
        "scan.pdf": "skipped: no text, as in a scan; run OCR on it",
    }
    assert table(run) == [
        ["a/b/paper.pdf", "tin", "1", ""],
        ["a/draft.docx", "zinc", "2", ""],
        ["a/page.html", "gold", "3", ""],
        ["a/results.csv", "lead", "4", ""],
        ["a/rig.py", "iron", "5", ""],
        *([name, "", "", why] for name, why in skipped.items()),
    ]
    assert "cycles: a/b/paper.pdf, page 2" in read_csv(run.folder / "table.csv")[0]["evidence"]
    assert run.status == "incomplete"
    for name, why in skipped.items():
        assert f"{name} has no coating, cycles ({why})" in section(run, "What is missing")


def test_a_skipped_file_that_no_subgoal_asked_for_is_still_in_the_report(home, tmp_path):
    folder = write(papers(tmp_path / "in"), {"photo.png": b"\x89PNG"})
    run = review(home, folder, planner=[EACH.model_copy(update={"each": "*.txt"})])
    assert run.status == "completed"
    assert "The source photo.png was skipped: unsupported kind of file." in run.report


def test_a_skipped_file_is_tried_again_only_with_a_tool_of_ones_own(home, tmp_path):
    attempts = []

    @tool
    def scanner(name: str) -> str:
        """Read a picture."""
        raise ToolError("It is warming up.")

    def executor(brief):
        attempts.append(brief.subgoal.item)
        (scanner if brief.subgoal.item == "b.png" else read)(brief.subgoal.item)

    folder = write(papers(tmp_path / "in"), {"a.png": b"\x89PNG", "b.png": b"\x89PNG"})
    reviewer = agent(home, [EACH.model_copy(update={"each": "*.png"})], executor)
    run = reviewer.run(goal_for(folder))
    assert sorted(attempts) == ["a.png", "b.png", "b.png", "b.png"]
    assert reviewer.replay(run.id).identical


def test_a_labelled_line_at_the_top_of_a_page_fills_its_cell(home, tmp_path):
    folder = write(tmp_path / "in", {"a.pdf": pdf("A cover.", "Coating: tin", "Cycles: 5")})
    run = Agent(model="offline", home=home).run(goal_for(folder))
    assert table(run) == [["a.pdf", "tin", "5", ""]]
