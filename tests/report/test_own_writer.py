"""`Agent(writer=)` and `Agent(instructions=)`."""

import pytest

from oncourse import Agent, InputError, Subgoal
from oncourse.testing import ScriptedModel, accept_all, call, finish
from tests.report.writing import restates, writing
from tests.world import GOAL, agent, fact, read_page, reader, subgoals


def memo(view):
    rows = "\n".join(f"- {each.claim} [{each.id}]" for each in view.findings)
    return (
        f"# Memo\n\n{fact('a')} [1] Coating a lasted 900 cycles. [1] <script>x</script>\n\n"
        f"## Lives of `all`\n\n{rows}\n\n## Luck\n\nThe lottery was won."
    )


def test_a_functions_report_is_cited_and_checked_as_a_models_is(home):
    plan = [Subgoal(id="a", task="a"), Subgoal(id="each", task="{item}", each=["b"])]

    run = agent(home, plan, writer=memo).run(GOAL)

    assert run.report.startswith(f"# Memo\n\n{fact('a')} [1]")
    assert f"## Lives of `all`\n\n- {fact('a')} [1]\n- {fact('b')} [2]\n" in run.report
    assert [text for text in ("900", "lottery", "Luck", " <script") if text in run.report] == []
    assert {each.claim for each in run.rejected} == {
        "Coating a lasted 900 cycles.",
        "The lottery was won.",
    }


def test_what_it_wrote_is_recorded_for_a_replay_but_a_fork_asks_again(home):
    run = agent(home, writer=memo).run(GOAL)

    async def short(view):
        return f"# Short\n\n{fact('a')} [a#1]"

    other = agent(home, writer=short)
    assert other.replay(run.id).identical
    assert other.fork(run.id).report.startswith("# Short")


def test_with_a_function_as_writer_no_model_writes(home):
    made, model = writing(home, settings={"writer": memo})

    run = made.run(GOAL)

    assert run.report.startswith("# Memo")
    assert {request.role for request in model.requests} == {"judge"}
    with pytest.raises(InputError, match="Only a model"):
        made.rewrite(run.id, "shorter")


@pytest.mark.parametrize(("broken", "why"), [(lambda view: 1 / 0, "Zero"), (print, "NoneType")])
def test_a_writer_that_fails_pauses_the_run(home, broken, why):
    run = agent(home, writer=broken).run(GOAL)

    assert why in run.pauses[0].message
    assert agent(home, writer=memo).resume(run.id).status == "completed"


def test_a_model_given_as_writer_writes_in_place_of_the_agents(home):
    own = ScriptedModel(writer=restates)
    made, model = writing(home, settings={"writer": own})

    assert made.run(GOAL).report.startswith("# Coatings")
    assert {request.role for request in model.requests} == {"judge"} and own.requests


def test_each_role_gets_its_own_instructions_beside_the_goal(home):
    model = ScriptedModel(
        planner=[subgoals("a"), []],
        executor=[call("read_page", name="a"), finish((fact("a"), [1]))],
        judge=accept_all,
        writer=restates,
    )
    told = {role: f"A $word for the {role}." for role in ("planner", "executor", "judge", "writer")}
    made = Agent(model, tools=[read_page], instructions=told, home=home)

    run = made.run(GOAL)

    assert {request.role for request in model.requests} == told.keys()
    for request in model.requests:
        system = request.messages[0].text
        assert [role for role, text in told.items() if text in request.text] == [request.role]
        assert told[request.role] in system and GOAL.text.strip() in system
    assert made.replay(run.id).identical


def test_an_executor_that_is_no_model_has_them_in_its_brief(home):
    texts = []

    def work(brief):
        texts.append(brief.text)
        return reader(brief)

    agent(home, executor=work, instructions={"executor": "Be quick."}).run(GOAL)

    assert "Be quick." in texts[0]


def test_instructions_too_long_for_the_model_pause_the_run_and_never_cut_the_goal(home):
    model = ScriptedModel(context=4_000)

    run = agent(home, model, instructions={"planner": "Plan. " * 3_000}, writer=memo).run(GOAL)

    assert "with the instructions, is too long" in run.pauses[0].message


@pytest.mark.parametrize("given", ["Be brief.", {"critic": "x"}, {"judge": 1}])
def test_other_instructions_are_refused(given):
    with pytest.raises(InputError, match="instructions"):
        Agent("offline", instructions=given)
