from langchain.agents import create_agent

from oncourse import Agent, ModelExecutor, Subgoal, tool
from oncourse.testing import ScriptedModel, call, finish
from tests.executors.graphs import claims, following, lookup
from tests.world import GOAL, fact, judge, read_page, reader


@tool
def measure(name: str) -> str:
    """Measure a coating."""
    return fact(name)


def test_the_planner_chooses_among_executors_that_each_keep_their_own_parts(home):
    plan = [
        Subgoal(id=name, task=task, executor=name)
        for name, task in {"library": "a", "lab": "b", "scout": "c", "script": "d"}.items()
    ]
    planner = ScriptedModel(planner=[plan, []], writer=[{"sentences": []}] * 3)
    library = following(call("read_page", name="a"), finish((fact("a"), [1])))
    lab = following(
        call("read_page", name="b"), call("measure", name="b"), finish((fact("b"), [1]))
    )
    scout = create_agent(following(call("lookup", name="c"), fact("c")), [lookup])

    def script(brief):
        """Reads one page by its name."""
        return reader(brief)

    executors = {
        "library": ModelExecutor(library, instructions="You read the literature.\nBe brief."),
        "lab": ModelExecutor(lab, [measure], "You run the rig.", description="Takes measurements"),
        "scout": scout.with_config(metadata={"description": "Knows the suppliers"}),
        "script": script,
    }
    agent = Agent(planner=planner, executors=executors, judge=judge, tools=[read_page], home=home)

    run = agent.run(GOAL)

    assert claims(run) == [fact(name) for name in "abcd"]
    assert (
        "- library: You read the literature.\n- lab: Takes measurements\n"
        "- scout: Knows the suppliers\n- script: Reads one page by its name."
    ) in planner.requests[0].text
    for model, own, other, tools in [
        (library, "literature", "rig.", {"read_page"}),
        (lab, "rig.", "literature", {"measure"}),
    ]:
        request = model.requests[0]
        assert own in request.text and other not in request.text
        assert {each["name"] for each in request.tools} & {"read_page", "measure"} == tools
    assert "there is no such tool" in lab.requests[1].text
