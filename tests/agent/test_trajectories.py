import json

import pytest

from oncourse import Agent, Artifact, Subgoal, Verdict, ask
from oncourse.cli import main
from oncourse.testing import ScriptedModel, accept_all, call, finish
from tests.world import GOAL, agent, fact, found, read_page, reader, subgoals


def export(home, *flags):
    with pytest.raises(SystemExit) as ended:
        main(["export", "--trajectories", "--home", str(home), "-o", str(home / "t"), *flags])
    return ended.value.code


def exported(home, *flags):
    assert export(home, *flags) == 0
    return [json.loads(line) for line in (home / "t").read_text().splitlines()]


def scores(records, **where):
    chosen = [each for each in records if where.items() <= each.items()]
    return [(each["reward"], each["return"]) for each in chosen]


@pytest.fixture
def model(home):
    """Two plans. The first's subgoal cites a passage that it never saw, then does it right."""
    model = ScriptedModel(
        planner=[subgoals("a"), [Subgoal(id="b", task="Read {item}", each=["x", "y"])], []],
        executor=[
            finish((fact("a"), [7])),
            *(step for n in "axy" for step in (call("read_page", name=n), finish((fact(n), [1])))),
        ],
        judge=accept_all,
        writer=[{"sentences": []}],
    )
    assert Agent(model, tools=[read_page], home=home, concurrency=1).run(GOAL).status == "completed"
    return model


def test_rewards_come_at_accepted_subgoals_and_each_level_has_its_own_returns(home, model):
    records = exported(home, "--discount", "0.5")

    # One subgoal, then two items, then the completed run.
    assert scores(records, role="planner") == [(1, 1 + 0.5 * 2.5), (2, 2.5), (1, 1)]
    assert scores(records, subgoal="a", attempt=1) == [(0, 0)]
    assert scores(records, subgoal="a", attempt=2) == [(0, 0.5), (1, 1)]
    assert scores(records, subgoal="b[2]") == [(0, 0.5), (1, 1)]
    refused = next(each for each in records if each.get("attempt") == 1)
    assert (refused["outcome"], refused["refused"]) == ("not_done", {"no_evidence": 1})
    assert scores(exported(home), role="planner") == [(1, 4), (2, 3), (1, 1)]


def test_a_models_steps_are_the_very_messages_that_it_saw_and_wrote(home, model):
    records = exported(home)

    asked = [each for each in model.requests if each.role in ("planner", "executor")]
    assert [each["role"] for each in records] == [each.role for each in asked]
    for record, request in zip(records, asked, strict=True):
        assert [m["content"] for m in record["messages"]] == [m.text for m in request.messages]
    last = [each for each in records if each["role"] == "executor"][-1]
    assert [m["role"] for m in last["messages"]] == ["system", "user", "assistant", "tool"]
    assert last["reply"]["tool_calls"][0]["function"]["name"] == "finish"
    assert "read_page" in [each["function"]["name"] for each in last["tools"]]


def test_functions_give_their_views_calls_and_artifacts(home):
    views = []

    def planner(view):
        views.append(view.text)
        return subgoals("a")

    agent(home, planner).run(GOAL)
    first, read, delivered, last = exported(home)

    assert [first["view"], last["view"]] == views
    assert first["plan"]["add"] == [{"id": "a", "task": "a"}]
    assert (read["call"]["tool"], read["call"]["arguments"]) == ("read_page", {"name": "a"})
    assert fact("a") in read["call"]["result"]["text"]
    assert delivered["artifact"]["findings"][0]["claim"] == fact("a")
    assert [(each["step"], each["last"], each["reward"]) for each in (read, delivered)] == [
        (0, False, 0),
        (1, True, 1),
    ]


def test_withdrawn_work_earns_nothing_and_an_unjudged_attempt_is_left_out(home):
    def executor(brief):
        if brief.subgoal.id == "c":
            found("c")
            ask("Go on?")
            return Artifact()
        return reader(brief)

    def judge(case):
        return Verdict(not (case.goal.constraints and case.text == fact("a")))

    mine = agent(home, subgoals("a", "b", "c"), executor, judge=judge)
    mine.run(GOAL, run_id="r").amend(GOAL.model_copy(update={"constraints": ["Not a."]}))
    mine.resume("r")
    records = exported(home)

    rewards = {each["subgoal"]: each["reward"] for each in records if "artifact" in each}
    assert rewards == {"a": 0, "b": 1}
    assert scores(records, subgoal="c") == []
    assert scores(records, role="planner")[0] == (1, 1)


def test_a_discount_over_one_is_refused(home, capfd):
    agent(home).run(GOAL)
    assert export(home, "--discount", "1.5") == 2
    assert "from 0 to 1" in capfd.readouterr().err
