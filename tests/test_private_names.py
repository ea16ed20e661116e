"""LangGraph's and LangChain's private names are in one module, and each is needed only late."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest
from langchain_core.language_models import BaseChatModel, BaseLanguageModel
from langgraph._internal import _constants
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph

import oncourse
from oncourse import Agent, OncourseError, ask
from oncourse.testing import ScriptedModel
from tests.world import GOAL, agent, found

PACKAGE = Path(oncourse.__file__).parent
ADAPTER = PACKAGE / "adapters" / "private_names.py"
# Private, though nothing in their spelling says so.
UNDOCUMENTED = {"var_child_runnable_config", "checkpoint_map", "CONFIG_KEY_CHECKPOINTER"}
THEIR_ATTRIBUTES = {name for name in dir(BaseChatModel) if name[0] == "_" != name[1]}

RENAMED = """
import sys
import langgraph.checkpoint.sqlite, langgraph.graph, langgraph.runtime
import langchain_core.documents, langchain_core.language_models.chat_models, langchain_core.tools
from langgraph._internal import _constants

del _constants.CONFIG_KEY_CHECKPOINTER, _constants.NULL_TASK_ID, _constants.RESUME
del langchain_core.language_models.BaseChatModel._get_ls_params
del langchain_core.language_models.BaseLanguageModel._get_ls_params

from oncourse import Agent, MCPServer
from tests.world import GOAL, agent

print(agent(sys.argv[1]).run(GOAL).status)
"""


def private_names_in(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                parts = f"{getattr(node, 'module', None) or ''}.{alias.name}".strip(".").split(".")
                if parts[0].startswith(("langgraph", "langchain")):
                    yield from (p for p in parts if p[0] == "_" or p in UNDOCUMENTED)
        elif isinstance(node, ast.Attribute) and getattr(node.value, "id", None) != "self":
            yield from THEIR_ATTRIBUTES & {node.attr}
        elif isinstance(node, ast.Constant) and (
            node.value in UNDOCUMENTED | THEIR_ATTRIBUTES or str(node.value).startswith("__pregel")
        ):
            yield node.value


def test_only_one_module_uses_their_private_names():
    used = {path: {*private_names_in(path.read_bytes())} for path in PACKAGE.rglob("*.py")}
    assert used.pop(ADAPTER) == {
        *("_internal", "_constants", "_llm_type", "_get_ls_params"),
        *("CONFIG_KEY_CHECKPOINTER", "checkpoint_map"),
        *("_messages", "var_child_runnable_config", "__pregel_", "_get_all_injected_args"),
    }
    assert {path: names for path, names in used.items() if names} == {}


@pytest.mark.slow
def test_a_rename_breaks_neither_the_import_nor_a_run_that_does_not_need_the_name(home):
    command = [sys.executable, "-c", RENAMED, str(home)]
    done = subprocess.run(command, cwd=PACKAGE.parent, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("completed\n", "")


def test_a_model_object_says_which_name_it_lacks(home, monkeypatch):
    for base in (BaseChatModel, BaseLanguageModel):
        monkeypatch.delattr(base, "_get_ls_params")
    with pytest.raises(OncourseError, match=r"chat model .*_get_ls_params.* Upgrade oncourse"):
        Agent(ScriptedModel(), home=home).run(GOAL)


@pytest.mark.parametrize("name", ["CONFIG_KEY_CHECKPOINTER", "NULL_TASK_ID"])
def test_the_agent_as_a_node_says_which_name_it_lacks_only_when_it_pauses(home, monkeypatch, name):
    def invoke(node, thread):
        graph = StateGraph(dict).add_node("research", node.graph).add_edge(START, "research")
        config = {"configurable": {"thread_id": thread}}
        return graph.compile(InMemorySaver()).invoke({"goal": GOAL}, config)

    monkeypatch.delattr(_constants, name)
    assert invoke(agent(home), "one")["status"] == "completed"
    with pytest.raises(OncourseError, match=rf"`agent.graph`.*{name}.* Upgrade oncourse"):
        invoke(agent(home, executor=lambda brief: ask("Which cell?")), "two")


def test_a_graph_executor_says_which_name_it_lacks(home, monkeypatch):
    def read(state):
        return {"messages": [("ai", found("a").claim)]}

    graph = StateGraph(MessagesState).add_node(read).add_edge(START, "read").compile()
    monkeypatch.delattr(_constants, "CONFIG_KEY_CHECKPOINTER")
    run = agent(home, executor=graph, max_attempts=1).run(GOAL)
    (merged,) = run.events(kind="merged")
    assert "CONFIG_KEY_CHECKPOINTER" in merged.result.why
    assert "Upgrade oncourse" in merged.result.why
