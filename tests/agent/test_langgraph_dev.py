"""`agent.graph` under a real `langgraph dev`, with its check for blocking calls left on."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest
from langgraph_sdk import get_sync_client

from oncourse import Agent
from tests.world import GOAL, fact

pytestmark = pytest.mark.slow

SERVED = """
from oncourse import ask
from oncourse.testing import ScriptedModel, accept_all
from tests.agent.product import talker
from tests.world import Agent, Subgoal, reader

def asker(brief):
    ask(f"Go on, {brief.context['name']}?")
    return reader(brief)

graph = Agent(
    planner=[Subgoal(id="a", task="a", executor="talker"), Subgoal(id="b", task="b")],
    executors={"default": asker, "talker": talker()},
    judge=ScriptedModel(judge=accept_all),
).graph
reading = Agent("offline", home="reading").graph
"""
OFFLINE = {
    "LANGGRAPH_CLI_NO_ANALYTICS": "1",
    "LANGGRAPH_NO_VERSION_CHECK": "1",
    "LANGSMITH_TRACING": "false",
    "LANGCHAIN_TRACING_V2": "false",
}


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def client(tmp_path):
    if not os.environ.get("ONCOURSE_TESTS_NEED_ALL"):
        pytest.importorskip("langgraph_cli")
    (tmp_path / "served.py").write_text(SERVED)
    graphs = {"research": "./served.py:graph", "reading": "./served.py:reading"}
    settings = {"dependencies": ["."], "graphs": graphs}
    (tmp_path / "langgraph.json").write_text(json.dumps(settings))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    paths = filter(None, [str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH")])
    # With a key from any of these, the server would report to its maker.
    theirs = ("LANGSMITH", "LANGCHAIN", "LANGGRAPH")
    env = {name: value for name, value in os.environ.items() if not name.startswith(theirs)}
    with (tmp_path / "log").open("wb") as log:
        server = subprocess.Popen(
            [sys.executable, "-m", "langgraph_cli", "dev", "--no-browser", "--port", str(port)],
            cwd=tmp_path,
            env=env | OFFLINE | {"PYTHONPATH": os.pathsep.join(paths)},
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        while not is_listening(port):
            assert server.poll() is None
            time.sleep(0.2)
        with get_sync_client(url=f"http://127.0.0.1:{port}", api_key=None) as made:
            yield made
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()
        print((tmp_path / "log").read_text()[-6_000:])


def test_it_has_schemas_takes_a_json_goal_streams_and_takes_an_answer(client, tmp_path):
    (assistant,) = client.assistants.search(graph_id="research")
    schemas = client.assistants.get_schemas(assistant["assistant_id"])
    assert {*schemas["input_schema"]["properties"]} == {"goal", "run_id", "messages"}
    assert "done_when" in schemas["input_schema"]["$defs"]["Goal"]["properties"]
    assert {"status", "report", "findings"} < {*schemas["output_schema"]["properties"]}
    thread, context = client.threads.create()["thread_id"], {"name": "Ann"}
    goal = {"objective": GOAL.objective, "done_when": GOAL.done_when}

    modes = ["custom", "messages-tuple", "updates"]
    given = {"input": {"goal": goal}, "context": context, "stream_mode": modes}
    parts = list(client.runs.stream(thread, "research", **given))

    def sent(event):
        return [part.data for part in parts if part.event == event]

    assert sent("error") == []
    assert "".join(chunk["content"] for chunk, _ in sent("messages")) == fact("a")
    assert "merged" in [each.get("kind") for each in sent("custom")]
    assert sent("updates")[-1]["__interrupt__"][0]["value"]["message"] == "Go on, Ann?"

    output = client.runs.wait(thread, "research", command={"resume": "yes"}, context=context)

    assert output["status"] == "completed"
    assert [each["claim"] for each in output["findings"]] == [fact("a"), fact("b")]
    (run,) = Agent(home=tmp_path / ".oncourse").runs()
    assert (run.goal.done_when, run.report) == (GOAL.done_when, output["report"])

    # In the same server, since one takes long to start: a chat that indexes and searches a folder.
    defaults = {"sources": [str(Path(__file__).parents[2] / "examples" / "coatings")]}
    asked = {"messages": [{"role": "user", "content": "How many cycles did alumina reach?"}]}
    config = {"configurable": {"goal_defaults": defaults}}
    output = client.runs.wait(None, "reading", input=asked, config=config)
    assert "1,200 cycles" in output["messages"][-1]["content"]
