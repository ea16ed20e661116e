"""Fork: a new run that goes on from a checkpoint of another."""

import pytest

from oncourse import Artifact, InputError, Subgoal, Verdict, ask, tool
from oncourse.testing import ScriptedModel
from tests.graphs.eventful import answer_all, eventful_agent, eventful_run, scripted
from tests.processes import Diary
from tests.world import GOAL, agent, fact, found, reader, subgoals


def at(run, words):
    return next(each.id for each in run.checkpoints() if words in each.summary)


def snapshot(run):
    files = (path for path in run.folder.rglob("*") if path.is_file() and path.suffix != ".lock")
    return run.events(), {path: path.read_bytes() for path in files}


@pytest.mark.slow
def test_a_fork_from_any_checkpoint_redoes_nothing_before_it_and_leaves_its_parent_alone(home):
    parent = eventful_run(home)
    before = snapshot(parent)

    for cut in parent.events(kind="checkpoint")[::3]:
        forking, sent = eventful_agent(home), len(Diary(home).read())
        fork = forking.fork("r", cut.step)
        while fork.pauses:
            answer_all(fork)
            forking.resume(fork.id)

        past, own = parent.events()[: cut.id], fork.events(after=cut.id)
        assert (fork.status, fork.events()[: cut.id]) == ("completed", past)
        assert calls(past) & calls(own) == set()
        assert len(Diary(home).read()) - sent == all(each.kind != "intent" for each in past)
        assert forking.replay(fork.id).difference is None
    assert snapshot(parent) == before


def calls(events):
    """What was asked of models and tools, however it was keyed."""
    return {
        (each.subgoal, each.attempt, str(each.input))
        for each in events
        if each.kind in ("model_call", "tool_call")
    }


@pytest.mark.slow
def test_a_fork_at_the_end_asks_its_model_nothing(home):
    parent, model = eventful_run(home), scripted()
    fork = eventful_agent(home, model).fork("r")
    assert (fork.report, model.requests) == (parent.report, [])


@pytest.mark.slow
def test_a_fork_may_have_another_model(home):
    class Other(ScriptedModel):
        @property
        def _llm_type(self):
            return "other"

    parent, other = eventful_run(home), Other(**dict(scripted()))

    fork = eventful_agent(home, other).fork("r", at(parent, "1 criterion met"))

    old, new = (run.events(kind="model_call") for run in (parent, fork))
    assert {request.role for request in other.requests} == {"writer", "judge"}
    assert (new[0].model == old[0].model, new[-1].model == old[-1].model) == (True, False)


def test_a_fork_with_another_goal_judges_its_past_again(home):
    def rule(case):
        return Verdict(not (case.goal.out_of_scope and case.text == fact("a")))

    forking = agent(home, subgoals("a", "b"), judge=rule)
    parent = forking.run(GOAL, run_id="r")
    narrowed = GOAL.model_copy(update={"out_of_scope": ["Coating a."]})

    fork = forking.fork("r", goal=narrowed, new_id="f")

    assert (fork.id, fork.status, fork.goal) == ("f", "completed", narrowed)
    assert ([each.id for each in fork.findings], len(parent.findings)) == (["b#1"], 2)
    assert (fork.folder / "goal.md").read_text() == narrowed.markdown


def chain(home, executor):
    return agent(home, [*subgoals("a"), Subgoal(id="b", task="b", after=["a"])], executor)


def test_a_fork_inherits_the_files_accepted_before_its_checkpoint(home):
    def executor(brief):
        (brief.directory / "notes.txt").write_text(f"by {brief.subgoal.id}")
        return Artifact(findings=[found(brief.subgoal.id)], files=["notes.txt"])

    parent = chain(home, executor).run(GOAL)
    fork = chain(home, lambda brief: ask("Which?")).fork(parent.id, at(parent, "a done"))

    notes = [(run.folder / "workspace" / "notes.txt").read_text() for run in (parent, fork)]
    assert notes == ["by b", "by a"]


def mailing(home):
    @tool(effect=True)
    def send(to: str, idempotency_key: str) -> None:
        Diary(home).note([to, idempotency_key])

    def executor(brief):
        send(brief.subgoal.id)
        return reader(brief)

    return chain(home, executor)


def test_effects_that_the_parent_made_after_the_cut_are_listed_and_need_approval(home):
    parent = mailing(home).run(GOAL)

    fork = mailing(home).fork(parent.id, at(parent, "a done"))
    grandchild = mailing(home).fork(fork.id, at(parent, "a done"))

    for run in (fork, grandchild):
        assert [(each.kind, each.arguments) for each in run.pauses] == [("approval", {"to": "b"})]
        assert 'send({"to":"b"})' in (run.folder / "progress.md").read_text()
    fork.answer(fork.pauses[0].id, True)
    assert mailing(home).resume(fork.id).status == "completed"
    names, keys = zip(*Diary(home).read(), strict=True)
    assert (names, len(set(keys))) == (("a", "b", "b"), 3)


def test_an_approval_in_the_parent_is_not_one_in_the_fork(home):
    @tool(approval=True)
    def send() -> None:
        Diary(home).note("sent")

    sending = agent(home, executor=lambda brief: send())
    parent = sending.run(GOAL)
    fork = sending.fork(parent.id)

    parent.answer(parent.pauses[0].id, True)

    assert [pause.kind for pause in sending.resume(fork.id).pauses] == ["approval"]
    assert Diary(home).read() == []


def test_a_closed_run_can_be_forked_and_stays_closed(home):
    parent = agent(home, executor=lambda brief: ask("Which?")).run(GOAL)
    parent.close()

    fork = agent(home).fork(parent.id)
    answer_all(fork)

    assert (agent(home).resume(fork.id).status, parent.status) == ("completed", "abandoned")


@pytest.mark.parametrize(
    "bad", [{"new_id": "r"}, {"new_id": "../up"}, {"checkpoint": "99"}, {"goal": ""}], ids=str
)
def test_a_fork_that_cannot_start_leaves_nothing_behind(home, bad):
    agent(home).run(GOAL, run_id="r")
    with pytest.raises(InputError):
        agent(home).fork("r", **bad)
    assert [path.name for path in (home / "runs").iterdir()] == ["r"]
