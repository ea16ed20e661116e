from itertools import count

import pytest

from oncourse import Artifact, Goal, Plan, Subgoal, Verdict
from oncourse.testing import ManualClock
from tests.world import GOAL, agent, found, reader, subgoals

pytestmark = pytest.mark.slow

TWO = Goal(objective="Which coating?", done_when=["Lives are known.", "Prices are known."])


def strays(brief):
    """Returns a true finding that the judge finds off the goal."""
    finding = found(brief.subgoal.task)
    quote = finding.evidence[0].model_copy(update={"text": "The lottery was won by a plumber."})
    return Artifact(
        findings=[finding.model_copy(update={"claim": quote.text, "evidence": [quote]})]
    )


def many(number, prefix="s"):
    return subgoals(*(f"{prefix}{n}" for n in range(number)))


def drift_in(text):
    return text.partition("## Drift\n")[2].partition("\n## ")[0].strip().replace("\\", "")


def evidence_of(run):
    return (run.folder / "evidence.md").read_text()


def test_a_run_with_no_refusals_has_no_drift_to_show(home):
    run = agent(home, many(3)).run(GOAL)
    assert "Drift" not in evidence_of(run) + (run.folder / "progress.md").read_text()


def test_the_evidence_and_the_status_count_refusals_by_reason_over_time(home):
    clock = ManualClock()
    start = f"{clock.now():%Y-%m-%d}"

    def executor(brief):
        number = int(brief.subgoal.id[1:])
        if number == 10:
            clock.advance(days=1)
        more = strays(brief).findings if number >= 10 else []
        if number >= 13:
            more.append(found("x").model_copy(update={"evidence": []}))
        return Artifact(findings=[found(brief.subgoal.task), *more])

    run = agent(home, many(15), executor, concurrency=1, clock=clock).run(GOAL)

    for text in (evidence_of(run), (run.folder / "progress.md").read_text()):
        early, late = drift_in(text).splitlines()[:2]
        assert early.startswith(f"- Attempts 1 to 10, from {start}")
        assert early.endswith("kept 10 findings, refused 0.")
        assert late.startswith(f"- Attempts 11 to 15, from {clock.now():%Y-%m-%d}")
        assert late.endswith("kept 5 findings, refused 7 (5 off_goal, 2 no_evidence).")
    assert "lottery" not in run.report + evidence_of(run)


def test_a_long_run_keeps_a_few_periods_that_still_add_up(home):
    def executor(brief):
        return Artifact(findings=[*reader(brief).findings, *strays(brief).findings])

    run = agent(home, many(85), executor, concurrency=16).run(GOAL)
    lines = drift_in(evidence_of(run)).splitlines()

    assert [text.partition(",")[0] for text in lines] == [
        f"- Attempts {first} to {min(first + 19, 85)}" for first in range(1, 85, 20)
    ]
    assert sum(int(text.rpartition("(")[2].split()[0]) for text in lines) == 85


def test_a_neglected_criterion_is_named_to_the_planner_and_in_the_evidence(home):
    views = []

    def planner(view):
        views.append(view.text)
        return [Subgoal(id=f"s{n}", task=f"s{n}", serves=[1]) for n in range(20)]

    run = agent(home, planner).run(TWO)

    assert "2. Prices are known. (0 findings; no accepted work in the last 20 attempts)" in views[1]
    assert "1. Lives are known. (20 findings)" in views[1]
    assert drift_in(evidence_of(run)) == (
        "- No accepted work in the last 20 attempts for criterion 2: Prices are known."
    )


def test_a_streak_of_refusals_makes_the_planner_rethink(home):
    views = []

    def planner(view):
        views.append(view.text)
        if "refused all the work of 10 attempts in a row (10 off_goal)" in view.text:
            return Plan(subgoals("better"), cancel=["stray"])
        return subgoals("stray")

    def executor(brief):
        return reader(brief) if brief.subgoal.id == "better" else strays(brief)

    run = agent(home, planner, executor, max_attempts=50).run(GOAL)

    assert run.status == "completed"
    assert [(each.status, each.attempts) for each in run.subgoals] == [
        ("cancelled", 10),
        ("done", 1),
    ]
    assert "in a row" not in views[-1]
    assert "lottery" not in "".join(views)


def test_a_streak_that_goes_on_asks_a_person_and_the_answer_reaches_the_planner(home):
    def planner(view):
        told = "Look at coatings only." in view.text
        return Plan(subgoals("better"), cancel=["stray"]) if told else subgoals("stray")

    def executor(brief):
        return reader(brief) if brief.subgoal.id == "better" else strays(brief)

    mine = agent(home, planner, executor, max_attempts=50)
    run = mine.run(GOAL, run_id="r")

    (pause,) = run.pauses
    assert (run.status, pause.kind, pause.subgoal) == ("paused", "question", None)
    assert "20 attempts in a row (20 off_goal)" in pause.message
    assert mine.resume("r").subgoals[0].attempts == 20

    run.answer(pause.id, "Look at coatings only.")

    assert mine.resume("r").status == "completed"
    assert mine.replay("r").identical


def test_a_note_also_ends_the_question_and_a_new_streak_asks_again(home):
    mine = agent(home, subgoals("stray"), strays, max_attempts=50)
    run = mine.run(GOAL, run_id="r")
    (first,) = run.pauses

    run.note("Go on.")
    (second,) = mine.resume("r").pauses

    assert second.id != first.id
    assert run.subgoals[0].attempts == 40


def test_accepted_work_between_refusals_is_no_streak(home):
    turns = count(1)

    def executor(brief):
        return strays(brief) if next(turns) % 9 else reader(brief)

    run = agent(home, many(3), executor, concurrency=1, max_attempts=9).run(GOAL)

    assert (run.status, len(run.rejected)) == ("completed", 24)


def test_errors_are_not_drift(home):
    run = agent(home, many(8), lambda brief: 1 / 0, judge=lambda case: Verdict(True)).run(GOAL)
    assert (run.status, run.pauses) == ("incomplete", [])
