"""Steering a live or a stopped run: editing goal.md, amending the goal, leaving a note."""

import os
import threading

import pytest

from oncourse import Artifact, Finding, Goal, InputError, Subgoal, Verdict, ask
from oncourse.testing import ScriptedModel, call, finish
from tests.processes import PATIENCE, beside, until
from tests.world import GOAL, agent, fact, found, read_page, reader, statuses, subgoals


def without(*names):
    return GOAL.model_copy(update={"out_of_scope": [f"Coating {name}" for name in names]})


def in_scope(case):
    text = f"Coating {case.text}" if case.kind == "proposal" else case.text
    return Verdict(not any(text.startswith(each) for each in case.goal.out_of_scope))


def save(run, content):
    """Write goal.md, as if a while ago."""
    path = run.folder / "goal.md"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    os.utime(path, (0, 0))


def by_amend(run, goal):
    run.amend(goal, why="too dear")
    return "too dear"


def by_file(run, goal):
    save(run, goal.markdown)
    return "goal.md was edited"


def asks_at_z(brief):
    if brief.subgoal.id == "z":
        ask("Which?")
    return reader(brief)


@pytest.fixture
def steered(home):
    return agent(home, subgoals("a", "b", "z"), asks_at_z, judge=in_scope)


def go_on(steered, run):
    run.answer(run.pauses[0].id, "This one.")
    return steered.resume(run.id)


def versions(run):
    return [(event.version, event.why) for event in run.events(kind="goal_version")]


def progress(run):
    return (run.folder / "progress.md").read_text()


@pytest.mark.parametrize("steer", [by_amend, by_file])
def test_narrowing_a_stopped_run_withdraws_what_no_longer_fits_and_says_so(steered, steer):
    run = steered.run(GOAL)

    why = steer(run, without("a"))
    go_on(steered, run)

    assert (run.status, run.goal, versions(run)) == ("completed", without("a"), [(2, why)])
    assert [finding.claim for finding in run.findings] == [fact("b"), fact("z")]
    assert [(each.claim, each.reason) for each in run.rejected] == [(fact("a"), "off_goal")]
    assert fact("a") not in run.report
    assert Goal.load(run.folder / "goal.md") == without("a")
    assert "kept 1 finding, withdrew 1, cancelled 0 subgoals" in progress(run)


@pytest.mark.parametrize("steer", [by_amend, by_file])
def test_narrowing_a_live_run_judges_attempts_in_flight_by_the_new_version(home, steer):
    go, began = threading.Event(), {}

    def executor(brief):
        began[brief.subgoal.id] = brief.goal
        if brief.subgoal.id in "bc":
            go.wait(PATIENCE)
        return Artifact(findings=[found(brief.subgoal.task), found("x")])

    plan = [*subgoals("a", "b", "c"), Subgoal(id="d", task="d", after=["b"])]
    driving = beside(agent(home, plan, executor, judge=in_scope).run, GOAL, run_id="r")
    until(lambda: len(began) == 3)
    run = agent(home).get("r")
    until(lambda: run.findings)

    steer(run, without("c", "x"))
    until(lambda: versions(run))
    go.set()

    assert driving.result(PATIENCE).status == "completed"
    assert statuses(run) == {"a": "done", "b": "done", "c": "cancelled", "d": "done"}
    assert [finding.claim for finding in run.findings] == [fact(name) for name in "abd"]
    assert [(each.subgoal, each.kind) for each in run.rejected] == [
        ("a", "withdrawn"),
        ("b", "finding"),
        ("d", "finding"),
    ]
    assert (began["b"], began["d"]) == (GOAL, without("c", "x"))
    assert [event.result.goal_version for event in run.events(kind="merged")] == [1, 2, 2]


def test_an_edit_made_while_the_gate_rules_is_applied_to_that_result(home):
    def rule(case):
        if case.kind == "subgoal_done" and not case.goal.out_of_scope:
            run = agent(home).get("r")
            run.amend(without("x"))
            until(lambda: versions(run))
        return in_scope(case)

    both = agent(home, executor=lambda b: Artifact(findings=[found("a"), found("x")]), judge=rule)
    run = both.run(GOAL, run_id="r")

    assert [finding.claim for finding in run.findings] == [fact("a")]


def test_what_was_built_on_a_withdrawn_finding_goes_with_it(home):
    def executor(brief):
        if not brief.findings:
            return asks_at_z(brief)
        return Artifact(findings=[Finding(claim="It lasts.", evidence=[brief.findings[0].id])])

    plan = [*subgoals("a", "z"), Subgoal(id="sum", task="sum", after=["a"])]
    building = agent(home, plan, executor, judge=in_scope)
    run = building.run(GOAL)
    assert len(run.findings) == 2

    run.amend(without("a"))
    building.resume(run.id)

    assert run.findings == []
    assert [each.reason for each in run.rejected] == ["off_goal", "no_evidence"]


def test_a_subgoal_whose_findings_were_withdrawn_is_not_shown_as_work_done(home):
    views = []

    def planner(view):
        views.append(view.text)
        return [Subgoal(id="a", task="a", serves=[1]), Subgoal(id="z", task="z", serves=[2])]

    two = {"done_when": ["Lives are known.", "Prices are known."]}
    steered = agent(home, planner, asks_at_z, judge=in_scope)
    run = steered.run(GOAL.model_copy(update=two))
    run.amend(without("a").model_copy(update=two))

    assert go_on(steered, run).status == "incomplete"
    assert "- a: a (a new goal withdrew its findings)" in views[-1]
    assert "Done" not in run.report
    assert "No evidence was accepted." in run.report


def test_a_paused_subgoal_that_no_longer_fits_is_cancelled_and_its_question_dropped(steered):
    run = steered.run(GOAL)
    run.amend(without("z"))

    assert steered.resume(run.id).status == "completed"
    assert (statuses(run)["z"], run.pauses) == ("cancelled", [])


def test_a_model_that_resumes_is_briefed_with_the_current_goal(home):
    def script(request):
        if request.turn == 1:
            return [call("ask", question="Which?"), call("read_page", name="a")]
        return finish((fact("a"), [n for n, t in request.passages.items() if fact("a") in t]))

    model = ScriptedModel(executor=script)
    asking = agent(home, executor=model, tools=[ask, read_page])
    run = asking.run(GOAL)
    run.amend(without("q"))

    assert go_on(asking, run).status == "completed"
    assert ["Coating q" in request.text for request in model.requests] == [False, True, True]


def test_another_criterion_is_planned_for_and_earlier_work_is_not_judged_again(home):
    judged = []

    def rule(case):
        judged.append(case.text)
        return Verdict(True)

    def planner(view):
        more = [Subgoal(id="cost", task="cost", serves=[1])] * (len(view.goal.criteria) == 2)
        return subgoals("a", "z") + more

    growing = agent(home, planner, asks_at_z, judge=rule)
    run = growing.run(GOAL)
    run.amend(GOAL.model_copy(update={"done_when": ["Each cost is known.", *GOAL.done_when]}))

    assert go_on(growing, run).status == "completed"
    assert (statuses(run)["cost"], judged.count(fact("a"))) == ("done", 1)
    assert run.events(kind="goal_version")[0].criteria == [2, 1]


@pytest.mark.parametrize("live", [True, False])
def test_a_note_reaches_the_planner_and_leaves_the_goal_alone(home, live):
    def planner(view):
        return subgoals("z", "b") if "Try coating b." in view.text else subgoals("z")

    def executor(brief):
        if live and brief.subgoal.id == "z":
            run = agent(home).get("r")
            run.note("Try coating b.")
            until(lambda: statuses(run).get("b") == "done")
            return reader(brief)
        return asks_at_z(brief)

    noted = agent(home, planner, executor)
    run = noted.run(GOAL, run_id="r")
    if not live:
        run.note("Try coating b.")
        go_on(noted, run)

    assert (statuses(run), versions(run)) == ({"z": "done", "b": "done"}, [])


def test_each_of_several_edits_is_a_version_with_its_reason(steered):
    run = steered.run(GOAL)
    by_file(run, without("a"))
    run.amend(without("b"), why="b instead")

    go_on(steered, run)

    assert versions(run) == [(2, "goal.md was edited"), (3, "b instead")]
    assert [finding.id for finding in run.findings] == ["a#1", "z#1"]


@pytest.mark.parametrize(
    "broken", [b"", b"---\nbudgit: $5\n---\n# Which?", b"\x00\xff\x00\x80\x80"]
)
def test_an_edit_that_does_not_parse_is_kept_and_reported_until_it_is_mended(steered, broken):
    run = steered.run(GOAL)
    save(run, broken)

    steered.resume(run.id)

    assert (run.goal, (run.folder / "goal.md").read_bytes()) == (GOAL, broken)
    assert "was not taken" in progress(run)
    by_file(run, without("a"))
    assert steered.resume(run.id).goal == without("a")
    assert "was not taken" not in progress(run)


def test_a_mended_file_keeps_an_edit_made_meanwhile_or_says_that_it_cannot(steered):
    run = steered.run(without("x", "y"))
    save(run, "---\nbudget: lots\n---\n# Broken")
    steered.resume(run.id)
    run.amend(without("x", "y", "w").model_copy(update={"objective": "Which is cheapest?"}))

    save(run, without("x", "y").model_copy(update={"objective": "Which is thinnest?"}).markdown)
    assert steered.resume(run.id).goal.objective == "Which is cheapest?"
    assert "changes `objective`, and so did a later edit" in progress(run)

    save(run, without("y", "v").markdown)
    goal = steered.resume(run.id).goal
    assert (goal.objective, goal.out_of_scope) == (
        "Which is cheapest?",
        without(*"ywv").out_of_scope,
    )
    assert (run.folder / "goal.md").read_text() == goal.markdown


def test_saving_the_same_goal_in_another_form_is_no_new_version(steered):
    run = steered.run(GOAL)
    saved = "\ufeff" + GOAL.markdown.replace("\n", "\r\n") + "\r\n"
    save(run, saved)

    go_on(steered, run)

    assert (versions(run), (run.folder / "goal.md").read_bytes()) == ([], saved.encode())


def test_a_file_that_is_still_being_saved_is_not_taken(steered, monkeypatch):
    monkeypatch.setattr("oncourse.runtime.goal_file.SETTLE_SECONDS", PATIENCE)
    run = steered.run(GOAL)
    (run.folder / "goal.md").write_text("# Which coating")
    driving = beside(steered.resume, run.id)
    with pytest.raises(TimeoutError):
        driving.result(0.3)

    save(run, without("a").markdown)

    assert driving.result(PATIENCE).goal == without("a")
    assert len(versions(run)) == 1


def test_a_run_does_not_end_over_an_edit_made_during_its_last_steps(home):
    def rule(case):
        if case.kind == "criterion" and not case.goal.out_of_scope:
            by_file(agent(home).get("r"), without("a"))
        return in_scope(case)

    run = agent(home, subgoals("a", "b"), judge=rule).run(GOAL, run_id="r")

    assert (run.goal, fact("a") in run.report) == (without("a"), False)


def test_a_changed_copy_of_a_goal_is_read_as_a_new_goal_would_be(steered, tmp_path):
    run = steered.run(GOAL)
    (source := tmp_path / "a.txt").write_text("A source.")

    for field, wrong in {"objective": " ", "constraint": ["Be brief."]}.items():
        with pytest.raises(InputError, match=f"The goal's `{field}` cannot be used"):
            run.amend(GOAL.model_copy(update={field: wrong}))
    run.amend(GOAL.model_copy(update={"sources": str(source)}))

    assert steered.resume(run.id).goal.sources == [str(source)]


def test_steering_that_cannot_be_used_is_refused_and_changes_nothing(steered):
    run = steered.run(GOAL)
    before = run.events()
    missing = GOAL.model_copy(update={"sources": [str(run.folder / "nowhere")]})

    for bad in (lambda: run.note(" "), lambda: run.amend(""), lambda: run.amend(missing)):
        with pytest.raises(InputError):
            bad()

    assert run.events() == before


@pytest.mark.parametrize("damage", [b"", b"{", b"\xff\0", b"null", b"[1]"])
def test_a_damaged_mark_of_the_goal_file_loses_no_edit_and_invents_none(home, damage):
    asking = agent(home, executor=lambda brief: ask("Go?") and reader(brief))
    run = asking.run(GOAL)
    mark = run.folder / ".state" / "goal.json"

    mark.write_bytes(damage)
    assert asking.resume(run.id).events(kind="goal_edited") == []

    mark.write_bytes(damage)
    run.amend("Which coating is cheapest?")
    assert asking.resume(run.id).goal.objective == "Which coating is cheapest?"

    mark.write_bytes(damage)
    run.close()
    assert run.status == "abandoned"
