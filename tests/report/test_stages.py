"""From findings to a report: the outline, its review, the sections, and what comes after."""

import json
import re
from collections import Counter

import pytest

from oncourse import Agent, Artifact, Finding, Goal, InputError, Quote, Source, Step, Verdict, tool
from oncourse.cli import main
from oncourse.testing import ScriptedModel, accept_all
from tests.processes import Diary, crash, die
from tests.report.writing import (
    NAMES,
    asked,
    body,
    is_opening,
    outline_of,
    restates,
    strict,
    writes,
    writing,
    written,
)
from tests.world import GOAL, agent, evidence_of, fact, reader, subgoals

TWO = [outline_of(("First", [1, 2]), ("Second", [3]), left_out=[4])]


def nodes(run):
    return [event.node for event in run.events(kind="checkpoint")]


def listed_under(run, heading):
    part = evidence_of(run).partition(f"## {heading}\n")[2].partition("\n## ")[0]
    return re.findall(r"(?m)^- \*\*(\S+)\*\*", part)


def test_each_section_is_written_from_its_own_evidence_and_the_answer_last(home):
    steps = [Step("critic", lambda view: None, before="report")]
    run, model = written(
        home, outline=TWO, review=[{"notes": ["Mind a."]}], settings={"steps": steps}
    )
    first, second, opening = asked(model, "writer")

    stages = [
        "critic",
        "outline_report",
        "review_outline",
        "write_section",
        "write_section",
        "report",
    ]
    assert nodes(run)[-6:] == stages
    assert (
        list(second.passages.values()) == [fact("c")] and f"[q1] c.txt: {fact('c')}" in second.text
    )
    assert fact("a") in second.text.partition("The report so far")[2].partition("Your section")[0]
    assert all("Mind a." in each.text and "Today is " in each.text for each in (first, opening))
    assert re.findall("(?m)^#+ .*", run.report) == [
        "# Coatings",
        "## First",
        "## Second",
        "## Sources",
    ]
    assert run.report.split("\n\n")[1] == f"{fact('a')} [1]"
    assert listed_under(run, "Findings that the outline left out") == ["d#1"]


def test_a_finding_that_the_outline_passes_over_still_gets_a_section(home):
    run, _ = written(home, outline=[outline_of(("First", [1, 99]), ("Second", [3]))])

    assert all(fact(name) in run.report for name in NAMES)
    assert "The quotes are in evidence.md." in run.report


def test_a_simple_question_takes_one_call_of_the_writer(home):
    run, model = written(home, names=["a"], review=[{}])

    assert [each.role for each in model.requests if each.role != "judge"] == ["writer"]
    assert body(run) == f"# Coatings\n\n{fact('a')} [1]\n"


def test_with_no_usable_outline_there_is_a_section_for_each_criterion(home):
    goal = GOAL.model_copy(update={"done_when": ["Lives are known.", "Costs are known."]})
    run, _ = written(home, goal, outline=lambda _: "no JSON")

    assert re.findall("(?m)^## .*", body(run)) == [
        "## 1. Lives are known.",
        "## 2. Costs are known.",
    ]


@pytest.mark.parametrize(("depth", "rounds"), [("quick", 0), ("normal", 1), ("deep", 3)])
def test_a_review_sends_work_back_to_the_planner_as_often_as_the_depth_allows(home, depth, rounds):
    def planner(view):
        more = [f"more{len(view.subgoals)}"] if "Look for another." in view.text else []
        return subgoals(*NAMES, *more)

    scripts = {"outline": lambda _: TWO[0], "review": lambda _: {"work": ["Look for another."]}}
    made, model = writing(home, settings={"planner": planner}, **scripts)
    run = made.run(GOAL.model_copy(update={"depth": depth}), run_id="r")

    assert (len(asked(model, "review")), len(run.findings)) == (rounds, 4 + rounds)
    assert run.findings[-1].claim in run.report or not rounds
    assert made.replay("r").identical


def test_a_review_asks_for_no_more_work_once_most_of_the_budget_is_spent(home):
    review = [{"work": ["Look for another."]}]
    roles = [each.role for each in written(home / "free", review=review)[1].requests]
    calls = int(roles.index("review") / 0.7)
    run, model = written(home, review=review, settings={"budget": f"{calls} calls"})

    assert "No budget is left" in asked(model, "review")[0].text
    assert run.events(kind="outline_reviewed")[0].work == []


def test_the_writer_is_told_the_persons_notes_the_length_the_language_and_the_gaps(home):
    def executor(brief):
        found = reader(brief)
        return Artifact(nothing_found="No page gives e.") if brief.subgoal.id == "e" else found

    goal = GOAL.model_copy(update={"length": 300, "language": "Welsh"})
    made, model = writing(
        home, names=[*NAMES, "e"], executor=executor, settings={"review_plan": True}
    )
    run = made.run(goal, run_id="r")
    run.note("Write it as a memo.")
    run.answer(made.resume("r").pauses[0].id, True)
    made.resume("r")

    for request in (*asked(model, "outline"), *asked(model, "writer")):
        assert all(
            said in request.text for said in ("as a memo", "300 words", "Welsh", "No page gives e.")
        )
    assert "## What is missing\n\n- No page gives e." in run.report
    assert run.gaps == ["No page gives e."]


def test_codes_own_headings_and_status_line_are_translated_and_judged(home):
    german = {
        "Sources": "Quellen",
        "Incomplete.": "Die lottery.",
        "0 of 1 criterion met.": "2 von 2.",
    }

    def translate(request):
        return {
            "translations": [german.get(text, f"DE {text}") for text in request.passages.values()]
        }

    def judge(request):
        return [Verdict(False)] if request.cases[0]["kind"] == "criterion" else strict(request)

    writer = writes(f"{fact('a')} [q1]", language="German")
    run, _ = written(home, writer=writer, judge=judge, translate=translate)

    assert "\n## Quellen\n" in run.report and "DE The quotes" in run.report
    # The two wrong translations give way to those that come with oncourse.
    assert "**Unvollständig.** Erfüllte Kriterien: 0 von 1." in run.report


def many(home, total, **scripts):
    @tool
    def look(name: str) -> Source:
        """Read a page."""
        return Source(uri=name, text="\n\n".join(f"Coating {name}x{n} held." for n in range(100)))

    def executor(brief):
        page = look(brief.subgoal.id)
        lines = page.text.split("\n\n")
        return Artifact(
            findings=[Finding(claim=t, evidence=[Quote(text=t, uri=page.uri)]) for t in lines]
        )

    scripts |= {"judge": accept_all, "shortlist": lambda _: {"keep": [1, 2, 3]}}
    names = [f"s{n}" for n in range(total // 100)]
    return written(home, names=names, executor=executor, **scripts)


@pytest.mark.slow
@pytest.mark.parametrize("outlined", [True, False])
def test_each_of_2000_findings_is_in_a_section_or_left_out_at_a_linear_cost(home, outlined):
    def outline(request):
        numbers = list(request.passages)
        return outline_of(("Even", numbers[1::4]), ("Odd", numbers[2::4]), left_out=numbers[::4])

    def no_json(request):
        return "no JSON"

    costs = []
    for total in (1_000, 2_000):
        run, model = many(home / str(total), total, outline=outline if outlined else no_json)
        costs.append(sum(len(request.text) for request in model.requests))
    cited = listed_under(run, "Findings that the report cites")
    left_out = listed_under(run, "Findings that the outline left out")

    assert sorted(cited + left_out) == sorted(each.id for each in run.findings)
    assert (len(cited), len(left_out)) == ((1_500, 500) if outlined else (2_000, 0))
    assert all(each.claim in run.report for each in run.findings if each.id in set(cited))
    assert costs[1] < 2.2 * costs[0]
    assert "do not count them" in asked(model, "writer")[-1].text


def test_a_writer_with_no_outline_sifts_and_what_it_passes_over_is_listed(home):
    run, model = many(home, 1_000, outline=())
    cited = listed_under(run, "Findings that the report cites")
    unused = listed_under(run, "Findings that the writer did not use")

    assert len(asked(model, "writer")) == 1
    assert cited and sorted(cited + unused) == sorted(each.id for each in run.findings)
    assert "the findings that are not cited here, are in evidence.md" in run.report


def logged(home, fatal=0):
    """An agent that notes each request of the report, and dies just after so many."""

    def noting(script):
        def reply(request):
            if len(Diary(home).read()) == fatal > 0:
                die()
            Diary(home).note([request.role, request.text])
            return script(request)

        return reply

    def writer(request):
        return restates(request) | ({} if is_opening(request) else {"markdown": "A lottery [q1]."})

    scripts = {
        "outline": lambda _: TWO[0],
        "review": lambda _: {},
        "writer": writer,
        "repair": lambda _: {"repairs": [{"statement": 1, "markdown": "It is known [q1]."}]},
    }
    scripts = {role: noting(script) for role, script in scripts.items()}
    judge = noting(strict)
    return writing(
        home, judge=lambda r: (judge if '"sentence"' in r.text else strict)(r), **scripts
    )[0]


def killed(home, fatal):
    logged(home, fatal).run(GOAL, run_id="r")


@pytest.mark.parametrize("fatal", range(1, 12, 2))
def test_a_kill_during_writing_repeats_no_call(home, fatal):
    whole = logged(home / "whole" / "home")
    (home / "whole").mkdir(parents=True)
    report = whole.run(GOAL).report
    crash(killed, home, fatal)
    run = logged(home).resume("r")

    assert Diary(home).read() == Diary(home / "whole" / "home").read()
    assert run.report == report
    assert logged(home).replay("r").identical


def test_a_fork_at_the_end_makes_no_call_and_lists_no_refusal_twice(home):
    made, model = writing(home, writer=writes(f"{fact('a')} [q1] The lottery."))
    run = made.run(GOAL, run_id="r")
    calls = len(model.requests)
    fork = made.fork("r")

    assert (fork.report, fork.rejected, len(model.requests)) == (run.report, run.rejected, calls)


def test_a_rewrite_is_a_fork_that_does_no_research(home):
    def writer(request):
        return restates(request) | ({"title": "Memo"} if "one-page memo" in request.text else {})

    views = []
    planner = {"planner": lambda view: views.append(view) or subgoals(*NAMES)}
    made, model = writing(
        home, outline=lambda _: TWO[0], review=[{}], writer=writer, settings=planner
    )
    run = made.run(GOAL, run_id="r")
    before = len(views), len(run.events(kind="tool_call")), run.report
    memo = made.rewrite("r", "as a one-page memo")

    assert memo.report.startswith("# Memo") and memo.findings == run.findings
    assert (len(views), len(memo.events(kind="tool_call")), run.report) == before
    assert "one-page memo" in asked(model, "outline")[-1].text
    assert made.replay(memo.id).identical


def test_a_rewrite_needs_a_model_a_report_and_a_request(home):
    agent(home).run(GOAL, run_id="r")
    agent(home, review_plan=True).run(GOAL, run_id="paused")
    made, _ = writing(home)

    for rewriter, name, how, said in [
        (agent(home), "r", "shorter", "Only a model"),
        (made, "paused", "shorter", "no report"),
        (made, "r", " ", "needs from 1"),
    ]:
        with pytest.raises(InputError, match=said):
            rewriter.rewrite(name, how)


def test_a_follow_up_is_answered_from_the_evidence_checked_and_cited(home):
    follow_ups = [{"markdown": f"{fact('b')} [q2] It won the lottery [q2]."}, {"markdown": ""}]
    made, model = writing(home, writer=[*writes(f"{fact('a')} [q1]"), *follow_ups])
    run = made.run(GOAL, run_id="r")
    events = run.events()
    answer = made.get("r").ask("How long did b last?")

    assert str(answer) == f"{fact('b')} [1]\n\n## Sources\n\n- b.txt: [1] “{fact('b')}”"
    assert ([each.id for each in answer.findings], answer.usage.calls) == (["b#1"], 2)
    assert "How long did b last?" in asked(model, "writer")[-1].text
    assert run.ask("Who won?").text == "The run's evidence does not answer that."
    assert run.events() == events


def test_only_an_ended_run_can_be_asked(home):
    with pytest.raises(InputError, match="has not ended"):
        agent(home, review_plan=True).run(GOAL).ask("Which?")


def test_ask_means_a_series_first_and_a_run_with_the_flag(home, tmp_path, capsys):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes" / "a.txt").write_text("The alumina coating lasted 800 cycles.")
    goal = Goal(
        objective="alumina coating cycles", sources=[str(tmp_path / "notes")], series="both"
    )
    for name in ("both", "alone"):
        Agent("offline", home=home).run(goal, run_id=name)

    def ask(*words):
        with pytest.raises(SystemExit):
            main(["ask", *words, "alumina cycles?", "--home", str(home), "--json"])
        return json.loads(capsys.readouterr().out)

    assert "entries" in ask("both")
    assert all("800 cycles. [1]" in ask(*words)["text"] for words in (["alone"], ["both", "--run"]))
    assert "No run has that id either" in ask("neither")["error"]


def test_a_script_for_the_released_roles_alone_is_asked_nothing_new(home):
    def sentences(request):
        return {"sentences": [{"text": t, "findings": [n]} for n, t in request.passages.items()]}

    model = ScriptedModel(writer=sentences, judge=accept_all)
    goal = GOAL.model_copy(update={"done_when": ["Lives are known.", "Costs are known."]})
    run = Agent(model, planner=subgoals(*NAMES), executors={"default": reader}, home=home).run(goal)

    assert Counter(each.role for each in model.requests if each.role != "judge") == {"writer": 3}
    assert f"## Answer\n\n{fact('a')} [1]" in run.report
