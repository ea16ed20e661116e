"""`each` covers every item, and a dependant builds on all that its children found."""

import re

import pytest

from oncourse import Agent, Artifact, Finding, Goal, Subgoal
from oncourse.testing import ScriptedModel, accept_all, call
from tests.tables.reviews import EACH, goal_for, papers, review, row_reader, section, table, write
from tests.world import GOAL, agent, found, judge, statuses

pytestmark = pytest.mark.slow

RANK = Subgoal(id="rank", task="Rank the coatings", after=["read"], executor="ranker")


def test_a_list_gives_one_child_for_each_different_item(home):
    briefs = []

    def executor(brief):
        briefs.append(brief.subgoal)
        return Artifact(findings=[found(brief.subgoal.item)])

    each = Subgoal(
        id="e", task="Read {item} as {json}", done_when="{item} is read", each=list("aba")
    )
    run = agent(home, [each], executor, concurrency=1).run(GOAL)
    assert [(s.id, s.item, s.task, s.done_when) for s in briefs] == [
        ("e[1]", "a", "Read a as {json}", "a is read"),
        ("e[2]", "b", "Read b as {json}", "b is read"),
    ]
    assert statuses(run) == {"e": "done", "e[1]": "done", "e[2]": "done"}


def test_a_glob_reaches_nested_folders_and_nothing_else(home, tmp_path):
    papers(tmp_path / "in" / "2024" / "may")
    papers(write(tmp_path / "in", {"README.md": "Notes."}), {"tin": 5})
    run = review(home, tmp_path / "in", planner=[EACH.model_copy(update={"each": "*.TXT"})])
    names = [f"2024/may/{name}.txt" for name in ("alumina", "carbon", "zirconia")]
    assert [row[0] for row in table(run)] == [*names, "tin.txt"]


def test_a_glob_that_matches_nothing_is_named(home, tmp_path):
    run = review(home, papers(tmp_path / "in"), planner=[EACH.model_copy(update={"each": "*.pdf"})])
    assert run.status == "paused"
    assert "*.pdf matches no source" in str(run.pauses[0])


def test_a_model_plans_an_each_and_a_model_fills_its_rows(home, tmp_path):
    def work(request):
        if request.turn == 1:
            return call("read", uri=re.search(r"cycles in (\S+)", request.text)[1])
        ((number, text),) = request.passages.items()
        values = re.search(r"with (?P<coating>\w+).*lasted (?P<cycles>\S+)", text, re.DOTALL)
        cells = [{"column": name, "value": value} for name, value in values.groupdict().items()]
        return call(
            "finish", findings=[{"claim": "It lasted.", "passages": [number], "cells": cells}]
        )

    model = ScriptedModel(
        planner=[[EACH], []], executor=work, judge=accept_all, writer=[{"sentences": []}]
    )
    run = Agent(model=model, home=home).run(goal_for(papers(tmp_path / "in")))
    assert run.status == "completed"
    assert [row[1:3] for row in table(run)] == [
        ["alumina", "1,200"],
        ["carbon", "610"],
        ["zirconia", "950"],
    ]
    assert "each_source" in str(model.requests[0].tools)


def test_a_ranking_pages_through_the_findings_and_cites_them(home, tmp_path):
    lives = {f"film{n:02}": 100 + n * 37 % 60 for n in range(60)}
    best = max(lives, key=lives.get)
    seen = {}

    def rank(request):
        page = request.messages[-1].text
        if request.turn == 1:
            assert "read[60]" not in request.text
            return call("findings")
        seen.update(re.findall(r"(?m)^- (\S+): cycles: (\d+)", page))
        if more := re.search(r"start=(\d+)", page):
            return call("findings", start=int(more[1]))
        top = max(seen, key=seen.get)
        claim = f"The longest life is {seen[top]} cycles."
        return call("finish", findings=[{"claim": claim, "passages": [], "findings": [top]}])

    model = ScriptedModel(executor=rank, context=8_000)
    executors = {"default": row_reader, "ranker": model}
    run = Agent(planner=[EACH, RANK], executors=executors, judge=judge, home=home).run(
        goal_for(papers(tmp_path / "in", lives))
    )
    assert (run.status, len(seen)) == ("completed", 60)
    assert "Go on with start=" in model.requests[-1].text
    assert section(run, "Answer") == "The longest life is 159 cycles. [1]"
    assert re.match(rf"- {best}.txt: \[1\] line", section(run, "Sources"))
    evidence = (run.folder / "evidence.md").read_text()
    assert re.search(rf"\[1\] \[{best}.txt\].*\n> lasted 159 cycles", evidence)


def test_a_ranking_goes_on_without_a_failed_item_and_cites_only_what_was_accepted(home, tmp_path):
    def reader(brief):
        return Artifact() if brief.subgoal.item == "carbon.txt" else row_reader(brief)

    def ranker(brief):
        ids = [each.id for each in brief.findings]
        return Artifact(
            findings=[
                Finding(claim="Alumina (1,200) leads zirconia (950).", evidence=ids),
                Finding(claim="Alumina lasts 5,000 cycles.", evidence=ids),
                Finding(claim="Carbon is last.", evidence=["read[2]#1"]),
            ]
        )

    executors = {"default": reader, "ranker": ranker}
    run = Agent(planner=[EACH, RANK], executors=executors, judge=judge, home=home).run(
        goal_for(papers(tmp_path / "in"))
    )
    assert (run.status, statuses(run)["rank"]) == ("incomplete", "done")
    assert run.findings[-1].evidence == ["read[1]#1", "read[1]#2", "read[3]#1", "read[3]#2"]
    assert [(each.claim, each.reason) for each in run.rejected if each.subgoal == "rank"] == [
        ("Alumina lasts 5,000 cycles.", "unsupported"),
        ("Carbon is last.", "no_evidence"),
    ]


def test_a_failed_item_is_named_when_there_is_no_table(home):
    def executor(brief):
        return Artifact(findings=[] if brief.subgoal.item == "b" else [found(brief.subgoal.item)])

    each = Subgoal(id="e", task="Read {item}", each=["a", "b"])
    run = agent(home, [each], executor).run(Goal(objective="Which coating lasts?"))
    assert run.status == "incomplete"
    assert ", on b, failed after 3 attempts." in section(run, "What is missing")
    assert "failed after 3 attempts (not_done): Read b" in (run.folder / "evidence.md").read_text()
    assert not (run.folder / "table.csv").exists()


def test_children_whose_work_is_files_are_listed_as_done(home):
    def executor(brief):
        (brief.directory / f"{brief.subgoal.item}.svg").write_text("<svg/>")
        return Artifact(files=[f"{brief.subgoal.item}.svg"])

    run = agent(home, [Subgoal(id="e", task="Draw {item}", each=["a", "b"])], executor).run(GOAL)
    assert section(run, "Answer") == "Done. See the files below."
    assert re.findall(r"\w\.svg", section(run, "Files")) == ["a.svg", "b.svg"]
