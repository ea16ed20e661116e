"""MCP servers in `tools=`, as real processes."""

import asyncio
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from langchain_core._api import suppress_langchain_beta_warning

from oncourse import (
    Agent,
    Artifact,
    Finding,
    InputError,
    MCPServer,
    ModelExecutor,
    OncourseError,
    Quote,
    ToolError,
    tool,
)
from oncourse.testing import call, finish
from tests.executors.graphs import claims, following, results, theirs
from tests.world import GOAL, agent, fact, subgoals

pytestmark = pytest.mark.slow

with suppress_langchain_beta_warning():
    from langchain.mcp import MCPAdapter

SERVER = [sys.executable, Path(__file__).with_name("mcp_server.py")]
SENT = "The summary has now reached ann safely."
KEY = "lab-0123456789abcdef"


class Lab:
    def __init__(self, log, target):
        self.log, self.target = log, target

    def seen(self, word):
        lines = (line.partition(" ") for line in self.log.read_text().splitlines())
        return [rest for first, _, rest in lines if first == word]


@pytest.fixture(scope="module")
def listening(tmp_path_factory):
    log = tmp_path_factory.mktemp("lab") / "log"
    with subprocess.Popen([*SERVER, log, "http"], stdout=subprocess.PIPE) as process:
        yield Lab(log, f"http://127.0.0.1:{int(process.stdout.readline())}/mcp")
        process.kill()


@pytest.fixture
def http(listening):
    listening.log.write_text("")
    return listening


@pytest.fixture
def stdio(tmp_path):
    return Lab(tmp_path / "log", [*SERVER, tmp_path / "log"])


@pytest.fixture(params=["stdio", "http"])
def lab(request):
    return request.getfixturevalue(request.param)


def read_and_send():
    return following(
        call("life", name="a"),
        call("send", to="ann"),
        call("send", to="lottery"),
        finish((fact("a"), [1]), (SENT, [2])),
    )


def assert_gated(run, lab):
    """The read is a source. Each send was checked first, and its reply is no evidence."""
    calls = [(each.tool, each.effect, each.status) for each in run.events(kind="tool_call")]
    assert calls == [("life", False, "ok"), ("send", True, "ok"), ("send", True, "refused")]
    assert (run.status, claims(run)) == ("completed", [fact("a")])
    assert [(each.claim, each.reason) for each in run.rejected] == [(SENT, "no_evidence")]
    assert (lab.seen("life"), lab.seen("send")) == (["a"], ["ann"])


def test_a_model_uses_its_tools_under_the_gate(home, lab):
    model = read_and_send()
    ours = agent(home, executor=model, tools=[MCPServer(lab.target)])

    run = ours.run(GOAL)

    assert_gated(run, lab)
    offered = {each["name"]: each for each in model.requests[0].tools}
    assert offered["life"]["description"] == "Look a coating up."
    assert offered["life"]["parameters"]["required"] == ["name"]
    assert ours.replay(run.id).identical
    started = lab.seen("started")
    assert len(started) <= 1 and not any(psutil.pid_exists(int(pid)) for pid in started)


def test_only_what_is_not_read_only_waits_for_approval_and_no_call_is_repeated(home, http):
    def ours():
        server = MCPServer(http.target, approval=True)
        return agent(home, executor=ModelExecutor(read_and_send(), tools=[server]))

    run = ours().run(GOAL)
    assert [(pause.tool, pause.arguments) for pause in run.pauses] == [("send", {"to": "ann"})]
    assert http.seen("send") == []
    run.answer(run.pauses[0].id, True)

    assert_gated(ours().resume(run.id), http)


def test_function_executors_share_one_process_and_a_dead_one_is_started_again(home, stdio):
    server, errors = MCPServer(stdio.target, env={"LAB_TOKEN": KEY}), []

    def executor(brief):
        if brief.subgoal.id == "a":
            server.call("lab.whoami")
            for arguments in [("life", "none"), ("lifer", "a"), ("life", "crash")]:
                with pytest.raises(ToolError) as raised:
                    server.call(arguments[0], name=arguments[1])
                errors.append(str(raised.value))
        text = server.call("life", name=brief.subgoal.id)
        return Artifact(findings=[Finding(claim=text, evidence=[Quote(text=text, uri="life")])])

    run = agent(home, subgoals(*"abc"), executor, tools=[server], concurrency=1).run(GOAL)

    assert claims(run) == [fact(name) for name in "abc"]
    assert "no such coating" in errors[0] and "It has life, send" in errors[1]
    assert (len(stdio.seen("started")), stdio.seen("given")) == (2, [KEY])


def test_headers_are_sent_and_their_key_is_not_stored(home, http):
    key = KEY + "http"
    server = MCPServer(http.target, headers={"Authorization": f"Bearer {key}"})
    model = following(call("lab_whoami"), call("life", name="a"), finish((fact("a"), [2])))

    agent(home, executor=model, tools=[server]).run(GOAL)

    assert http.seen("given") == [f"Bearer {key}"]
    assert "You gave Bearer [key removed]." in results(model.requests[1])[0]


def test_a_call_that_hangs_times_out(home, http):
    model = following(call("life", name="slow"), finish(blocker="The lab is slow."))
    server = MCPServer(http.target, timeout=0.05)

    agent(home, executor=model, tools=[server]).run(GOAL)

    assert "timed out" in results(model.requests[1])[0]


def test_two_servers_with_the_same_tools_need_a_prefix(home, http):
    model = following(call("b_life", name="a"), finish((fact("a"), [1])))

    def run(**options):
        servers = [MCPServer(http.target), MCPServer(http.target, **options)]
        return agent(home, executor=model, tools=servers).run(GOAL, "r")

    with pytest.raises(InputError, match=r"life is taken.*prefix"):
        run()
    assert run(prefix="b_").status == "completed"


def test_tools_made_by_langchain_work_after_their_loop_has_closed(home, lab):
    command, *arguments = map(str, lab.target)
    config = {"mcpServers": {"lab": {"command": command, "args": arguments}}}
    adapter = MCPAdapter(lab.target if isinstance(lab.target, str) else config)
    tools = asyncio.run(adapter.list_tools())

    assert_gated(agent(home, executor=read_and_send(), tools=tools).run(GOAL), lab)


def test_they_work_inside_the_adapters_own_context_and_in_a_graph(home, http):
    steps = call("life", name="a"), call("send", to="ann"), call("send", to="lottery")

    async def main():
        async with MCPAdapter(http.target) as adapter:
            tools = await adapter.list_tools()
            assert_gated(await agent(home, None, read_and_send(), tools=tools).arun(GOAL), http)

            http.log.write_text("")
            graph = theirs(*steps, f"{fact('a')} {SENT}", tools=map(tool, tools))
            assert_gated(await agent(home, executor=graph).arun(GOAL), http)

            # Not wrapped in `tool`, a graph's calls are only watched.
            graph = theirs(*steps[:2], f"{fact('a')} {SENT}", tools=tools)
            run = await agent(home, executor=graph).arun(GOAL)
            assert [event.effect for event in run.events(kind="tool_call")] == [False, True]
            assert claims(run) == [fact("a")]

    asyncio.run(main())


def test_a_server_that_cannot_be_reached_stops_the_run_before_it_takes_its_id(home, tmp_path):
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{ours.getsockname()[1]}/mcp?key={KEY}"
        for target in (url, [tmp_path / "missing"], [sys.executable, "-c", "", KEY]):
            with pytest.raises(OncourseError, match="Cannot connect to MCPServer") as raised:
                agent(home, tools=[MCPServer(target)]).run(GOAL, "r")
            assert KEY not in str(raised.value)

    assert agent(home).run(GOAL, "r").status == "completed"


@pytest.mark.parametrize(
    ("make", "said"),
    [
        (lambda: MCPServer("python server.py"), "command as a list"),
        (lambda: MCPServer(["python"], headers={"a": "b"}), "`headers` with a URL"),
        (lambda: MCPServer(["python"], env={"LAB_TOKEN": None}), "LAB_TOKEN is NoneType"),
        (lambda: Agent(tools=[MCPAdapter(SERVER[1])]), "oncourse.MCPServer"),
    ],
)
def test_mistakes_are_named(make, said):
    with pytest.raises(InputError, match=said):
        make()


def test_a_missing_extra_is_named(home, monkeypatch):
    monkeypatch.setitem(sys.modules, "fastmcp", None)

    with pytest.raises(OncourseError, match=r"oncourse\[mcp\]"):
        agent(home, tools=[MCPServer(SERVER)]).run(GOAL)
