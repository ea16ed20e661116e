"""The scripted model is strict."""

import pytest
from langchain_core.messages import AIMessage, HumanMessage

from oncourse.testing import ScriptedModel, ScriptError
from tests.world import GOAL, agent


def test_a_script_that_runs_out_fails_the_test_and_is_not_retried(home):
    model = ScriptedModel()
    with pytest.raises(ScriptError, match="executor's script has no reply"):
        agent(home, executor=model).run(GOAL)
    assert len(model.requests) == 1


def test_unused_replies_are_reported():
    model = ScriptedModel(executor=["one", "two"])
    assert model.invoke("Hello").text == "one"
    with pytest.raises(ScriptError, match="1 left unused"):
        model.assert_finished()


def test_a_request_over_the_context_is_refused():
    with pytest.raises(ScriptError, match="over the context"):
        ScriptedModel(executor=["hi"], context=10).invoke("word " * 20)


def test_a_tool_call_with_no_result_is_refused():
    asked = AIMessage("", tool_calls=[{"name": "read", "args": {}, "id": "c1"}])
    with pytest.raises(ScriptError, match="c1"):
        ScriptedModel(executor=["hi"]).invoke([HumanMessage("Go"), asked, HumanMessage("And?")])
