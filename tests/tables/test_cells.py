"""`columns`: a row for each item, and each cell gated against its own evidence."""

import pytest

from oncourse import Agent, Artifact, Finding, Plan, Quote, Subgoal, Verdict
from oncourse.testing import ScriptedModel, accept_all
from oncourse.tools import read
from tests.tables.reviews import (
    EACH,
    cell,
    goal_for,
    paper,
    papers,
    read_csv,
    review,
    row_reader,
    section,
    table,
    write,
)
from tests.world import agent, evidence_of

ONE = {"alumina": "1,200"}


def offering(home, tmp_path, text, column, value, quote=None):
    """The cell and the note that come of offering one value from one file."""

    def executor(brief):
        evidence = [Quote(text=quote or text, uri=read("a.txt").uri)]
        return Artifact(findings=[Finding(claim="It is so.", evidence=evidence, fields=fields)])

    fields = {column: value}
    goal = goal_for(write(tmp_path / "in", {"a.txt": text}), [column])
    run = agent(home, [EACH], executor, max_attempts=1).run(goal)
    return table(run)[0][1]


def test_each_item_has_a_row_in_the_file_and_in_the_report(home, tmp_path):
    run = review(home, papers(tmp_path / "in"))
    assert run.status == "completed"
    assert table(run) == [
        ["alumina.txt", "alumina", "1,200", ""],
        ["carbon.txt", "carbon", "610", ""],
        ["zirconia.txt", "zirconia", "950", ""],
    ]
    evidence = read_csv(run.folder / "table.csv")[1]["evidence"]
    assert evidence == "coating: carbon.txt, line 3; cycles: carbon.txt, line 4"
    assert "| carbon.txt | carbon [3] | 610 [4] |" in section(run, "Table")
    assert "carbon.txt: [3] line 3; [4] line 4\n" in section(run, "Sources")
    assert "line 4\n> lasted 610 cycles" in evidence_of(run).partition("[4] ")[2]


def test_a_wrong_cell_falls_alone_even_if_the_judge_accepts_everything(home, tmp_path):
    def executor(brief):
        source = read(brief.subgoal.item)
        fields = {"coating": "alumina", "cycles": "9,999"}
        evidence = [Quote(text=source.text, uri=source.uri)]
        return Artifact(findings=[Finding(claim="9,999 cycles", evidence=evidence, fields=fields)])

    run = review(home, papers(tmp_path / "in", ONE), executor, max_attempts=1)
    assert run.status == "incomplete"
    assert table(run) == [["alumina.txt", "alumina", "", "failed: unsupported, not_done"]]
    assert (run.rejected[0].claim, run.rejected[0].reason) == ("cycles: 9,999", "unsupported")
    assert "9,999" not in run.report + str(run.findings)
    assert "The row for alumina.txt has no cycles" in section(run, "What is missing")


def test_a_value_in_another_findings_quote_is_no_evidence_for_a_cell(home, tmp_path):
    def executor(brief):
        coating = cell(read(brief.subgoal.item), "coating")
        cycles = cell(read(brief.subgoal.item), "cycles")
        swapped = cycles.model_copy(update={"evidence": coating.evidence})
        return Artifact(findings=[coating, swapped, cycles.model_copy(update={"fields": {}})])

    run = review(home, papers(tmp_path / "in", ONE), executor, max_attempts=1)
    assert table(run)[0][:3] == ["alumina.txt", "alumina", ""]


def test_the_judge_rules_on_cells_one_by_one_when_their_finding_falls(home, tmp_path):
    def executor(brief):
        source = read(brief.subgoal.item)
        # Both values are in the quote, so only a judge can tell that one is in the wrong column.
        fields = {"coating": "cells", "cycles": "1,200"}
        evidence = [Quote(text=source.text, uri=source.uri)]
        return Artifact(findings=[Finding(claim="A row.", evidence=evidence, fields=fields)])

    def judge(case):
        return Verdict(ok="coating: cells" not in case.text, reason="unsupported")

    run = review(home, papers(tmp_path / "in", ONE), executor, judge=judge, max_attempts=1)
    assert table(run)[0][:3] == ["alumina.txt", "", "1,200"]


def test_a_retry_is_told_which_cell_is_empty_and_need_fill_only_that(home, tmp_path):
    def executor(brief):
        source = read(brief.subgoal.item)
        if brief.attempt == 1:
            return Artifact(findings=[cell(source, "coating")])
        assert "these cells are empty: cycles" in brief.text
        return Artifact(findings=[cell(source, "cycles")])

    run = review(home, papers(tmp_path / "in", ONE), executor)
    assert (run.status, table(run)) == ("completed", [["alumina.txt", "alumina", "1,200", ""]])


@pytest.mark.parametrize(
    ("text", "value", "kept"),
    [
        ("It lasted 1,200 cycles.", "1200", True),
        ("It lasted 1,200 cycles.", "200", False),
        ("It ran at 20 °C.", "20°C", True),
        ("It ran at −20 °C.", "-20", True),
        ("It ran at −20 °C.", "20 °C", False),
        ("It kept 91.5% of it.", "91%", False),
        ("The ﬂuo-\nride held.", "Fluoride", True),
        ("It used zinc, tin and lead.", "lead, zinc", True),
        ("It is not stable.", "stable", False),
        ("It is unstable.", "stable", False),
        ("Result: Draft\nOther: Final", "Final", False),
    ],
)
def test_a_cell_must_say_what_its_quote_says(home, tmp_path, text, value, kept):
    assert offering(home, tmp_path, text, "Result", value) == (value if kept else "")


@pytest.mark.parametrize(
    ("line", "quote", "value", "kept"),
    [
        ("Standards Track", None, "Standards", False),
        ("Standards Track", "Result: Standards", "Standards", False),
        ("Standards Track", "Track", "Track", False),
        ("Standards Track", "Standards Track", "standards track", True),
        ("2.7, 3.1", None, "2.7", False),
        ("about 45 °C", None, "45", True),
        ("Ann Lee <a@x.org>, Bo Roy (chair)", None, "Ann Lee, Bo Roy", True),
        ("Final. See below.", None, "Final", True),
        ("the cells were coated with tin", None, "tin", True),
    ],
)
def test_a_cell_takes_all_of_a_labelled_value(home, tmp_path, line, quote, value, kept):
    text = f"Title: A note\nResult: {line}\nOther: Final\n"
    assert offering(home, tmp_path, text, "Result", value, quote) == (value if kept else "")


def test_a_row_takes_a_cell_from_its_items_supplement_but_not_from_another_item(home, tmp_path):
    def executor(brief):
        cells = [cell(read("tin-notes.txt"), "coating"), cell(read("zinc.txt"), "cycles")]
        return Artifact(findings=cells)

    folder = papers(tmp_path / "in", {"tin": 1, "tin-notes": 2, "zinc": 3})
    each = EACH.model_copy(update={"each": ["tin.txt"]})
    run = review(home, folder, executor, [each], max_attempts=1)
    assert table(run)[0][:3] == ["tin.txt", "tin-notes", ""]
    assert run.rejected[0].why == "it quotes another file than tin.txt"


def absent(brief):
    source = read(brief.subgoal.item)
    unsaid = Finding(claim="It gives no cycles.", fields={"cycles": "Not stated"})
    return Artifact(findings=[cell(source, "coating"), unsaid])


def test_not_reported_needs_no_quote_and_fills_the_cell(home, tmp_path):
    run = review(home, write(tmp_path / "in", {"a.txt": "It was coated with tin."}), absent)
    assert (run.status, table(run)) == ("completed", [["a.txt", "tin", "not reported", ""]])
    assert "1 filled, 1 not reported" in section(run, "Table")


def test_not_reported_is_refused_if_the_item_was_not_read_or_has_a_line_for_it(home, tmp_path):
    def executor(brief):
        read("labelled.txt")
        return Artifact(findings=[Finding(claim="None.", fields={"cycles": "not reported"})])

    files = {"labelled.txt": "A note.\n\nCycles: 800\n", "unread.txt": "A note."}
    run = review(home, write(tmp_path / "in", files), executor, max_attempts=1)
    assert [row[2] for row in table(run)] == ["", ""]
    assert {(each.subgoal, each.reason) for each in run.rejected} >= {
        ("read[1]", "unsupported"),
        ("read[2]", "no_evidence"),
    }


def test_a_failed_item_keeps_its_row_and_its_error_stays_out(home, tmp_path):
    def executor(brief):
        if brief.subgoal.item == "carbon.txt":
            raise RuntimeError("a private remark")
        return row_reader(brief)

    run = review(home, papers(tmp_path / "in"), executor)
    assert run.status == "incomplete"
    assert table(run)[1] == ["carbon.txt", "", "", "failed: error"]
    assert "| carbon.txt | — | — | failed |" in run.report
    assert "private remark" not in run.report


def test_a_later_subgoal_fills_the_row_of_a_failed_item(home, tmp_path):
    def planner(view):
        again = EACH.model_copy(update={"id": "again", "each": ["carbon.txt"]})
        return [EACH, again] if "read[2]" in view.text and "not_done" in view.text else [EACH]

    def executor(brief):
        return Artifact() if brief.subgoal.id == "read[2]" else row_reader(brief)

    run = agent(home, planner, executor, max_attempts=1).run(goal_for(papers(tmp_path / "in")))
    assert run.status == "completed"
    assert [row[2:] for row in table(run)] == [["1,200", ""], ["610", ""], ["950", ""]]


@pytest.mark.parametrize(
    ("row", "status", "note"),
    [
        (3, "completed", "cancelled: the planner cancelled it"),
        (1, "incomplete", "failed: not_done"),
    ],
)
def test_the_planner_may_drop_a_row_but_not_one_that_failed(home, tmp_path, row, status, note):
    def planner(view):
        return Plan([EACH], cancel=[f"read[{row}]"] if begun else [])

    def executor(brief):
        begun.append(brief.subgoal.id)
        findings = [] if brief.subgoal.id == f"read[{row}]" else row_reader(brief).findings
        return Artifact(findings=findings, follow_ups=["Drop a paper."])

    begun = []
    reviewer = agent(home, planner, executor, max_attempts=1, concurrency=1)
    run = reviewer.run(goal_for(papers(tmp_path / "in")))
    assert (run.status, table(run)[row - 1][1:]) == (status, ["", "", note])


@pytest.mark.parametrize(("by_model", "shown"), [(True, "yes"), (False, "")])
def test_only_a_model_judge_may_take_a_yes_from_other_words(home, tmp_path, by_model, shown):
    def executor(brief):
        finding = cell(read(brief.subgoal.item), "coating")
        return Artifact(findings=[finding.model_copy(update={"fields": {"coated": "yes"}})])

    judge = ScriptedModel(judge=accept_all) if by_model else lambda case: Verdict(ok=True)
    goal = goal_for(papers(tmp_path / "in", ONE), ["coated"])
    run = agent(home, [EACH], executor, judge=judge, max_attempts=1).run(goal)
    assert table(run)[0][1] == shown


def test_two_values_for_one_cell_are_both_shown(home, tmp_path):
    def executor(brief):
        second = Quote(text="lasted 700 cycles", uri="a.txt")
        other = Finding(
            claim="Others lasted 700 cycles.", evidence=[second], fields={"Cycles": 700}
        )
        return Artifact(findings=[*row_reader(brief).findings, other])

    text = paper("tin", 600) + "Others lasted 700 cycles."
    run = review(home, write(tmp_path / "in", {"a.txt": text}), executor)
    assert table(run) == [["a.txt", "tin", "600 | 700", "conflict in cycles"]]
    assert "Findings disagree on 1 cell" in run.report


def test_with_no_each_there_is_a_row_for_each_source_quoted(home, tmp_path):
    def executor(brief):
        sources = [read("alumina.txt"), read("carbon.txt")]
        return Artifact(findings=[cell(s, c) for s in sources for c in ("coating", "cycles")])

    run = review(home, papers(tmp_path / "in"), executor, [Subgoal(id="all", task="Read them")])
    assert table(run) == [
        ["alumina.txt", "alumina", "1,200", ""],
        ["carbon.txt", "carbon", "610", ""],
    ]


def test_a_goal_with_columns_is_not_completed_without_a_table(home, tmp_path):
    def executor(brief):
        finding = cell(read("carbon.txt"), "cycles")
        return Artifact(findings=[finding.model_copy(update={"fields": {}})])

    run = review(home, papers(tmp_path / "in"), executor, [Subgoal(id="all", task="Read them")])
    assert run.status == "incomplete"
    assert "No cell of the table was filled." in run.report


def test_a_column_may_have_the_name_of_one_of_the_tables_own(home, tmp_path):
    folder = write(tmp_path / "in", {"a.txt": "Item: tin\nNote: soft\n"})
    run = Agent(model="offline", home=home).run(goal_for(folder, ["Item", "note"]))
    (row,) = read_csv(run.folder / "table.csv")
    assert list(row.items())[:4] == [
        ("row item", "a.txt"),
        ("Item", "tin"),
        ("note", "soft"),
        ("row note", ""),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "Coating: tin oxide\nCycles: 1,200\n",
        "\ufeffCoating: tin oxide\r\nCycles: 1,200",
        "# A note\n\n- **Coating:** tin oxide\n- **Cycles**: 1,200\n",
        ":coating: tin\n   oxide\n:CYCLES:\t1,200  \n\nCoating: of another paper\n",
        "Coating : tin oxide\nCycles:1,200\n",
        "Coating:\u00a0tin oxide\nCycles：1,200\n",
    ],
)
def test_offline_mode_fills_cells_from_labelled_lines(home, tmp_path, text):
    run = Agent(model="offline", home=home).run(goal_for(write(tmp_path / "in", {"a.md": text})))
    assert (run.status, table(run)) == ("completed", [["a.md", "tin oxide", "1,200", ""]])


def test_offline_mode_does_not_call_prose_unreported(home, tmp_path):
    folder = write(tmp_path / "in", {"a.md": "Coating: tin\n\nIt lasted 600 cycles."})
    run = Agent(model="offline", home=home).run(goal_for(folder))
    assert run.status == "incomplete"
    assert table(run) == [["a.md", "tin", "", "failed: no line such as “cycles: …”"]]
    assert "to read values from prose, run it with a model" in run.report


def test_documents_with_the_same_value_each_keep_their_row(home, tmp_path):
    files = {"a.txt": paper("tin", 300), "b.txt": paper("tin", 300), "c.txt": paper("tin", 500)}

    def executor(brief):
        return Artifact(findings=[cell(read(name), "cycles") for name in [*files, "a.txt"]])

    run = agent(home, executor=executor).run(goal_for(write(tmp_path / "in", files), ["cycles"]))

    assert [row[:2] for row in table(run)] == [["a.txt", "300"], ["b.txt", "300"], ["c.txt", "500"]]
    assert len(run.findings) == 3
