"""Any LangGraph checkpointer serves, sync or async."""

import asyncio
from contextlib import asynccontextmanager

import pytest
from langchain_core import tools as lc
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.types import interrupt

from oncourse import Artifact, InputError, OncourseError, ask
from oncourse.graphs.nodes import NODES_PER_THREAD
from oncourse.testing import call
from tests.executors.graphs import claims, lookup, theirs
from tests.world import GOAL, agent, fact, found, subgoals

pytestmark = pytest.mark.slow


def asking(brief):
    return Artifact(findings=[found(ask("Which one?"))])


def delegating():
    """A graph whose sync tool runs another graph, which interrupts."""

    @lc.tool
    def confirm() -> str:
        """Ask a person."""
        return interrupt("Go on?")

    helper = theirs(call("lookup", name="a"), call("confirm"), "Done.", tools=[lookup, confirm])

    @lc.tool
    def delegate() -> str:
        """Hand the task to a helper."""
        return helper.invoke({"messages": ["Find a."]})["messages"][-1].text

    return theirs(call("delegate"), fact("a"), tools=[delegate])


@pytest.fixture(params=[InMemorySaver, SqliteSaver, AsyncSqliteSaver])
def opened(request, tmp_path):
    memory, path = InMemorySaver(), str(tmp_path / "theirs.db")

    @asynccontextmanager
    async def open_it():
        if request.param is AsyncSqliteSaver:
            async with AsyncSqliteSaver.from_conn_string(path) as saver:
                yield saver
        elif request.param is SqliteSaver:
            with SqliteSaver.from_conn_string(path) as saver:
                yield saver
        else:
            yield memory

    return open_it


def test_a_graph_pauses_into_it_and_goes_on_from_it(home, opened):
    async def drive_in_foreground(start):
        async with opened() as saver:
            ours = agent(home, executor=delegating(), checkpointer=saver)
            run = await (ours.arun(GOAL, "r") if start else ours.aresume("r"))
            saved = await asyncio.to_thread(lambda: list(saver.list(None)))
            return run, {each.config["configurable"]["thread_id"] for each in saved}

    run, paused = asyncio.run(drive_in_foreground(start=True))
    run.answer(run.pauses[0].id, "yes")
    _, ended = asyncio.run(drive_in_foreground(start=False))

    assert (claims(run), run.usage.calls) == ([fact("a")], 5)
    assert (len(paused), len(ended)) == (3, 1), "the planner's, the attempt's and the graph's"
    assert not list(home.rglob("checkpoints*"))


def test_the_sync_api_works_with_a_sync_saver_and_with_one_that_has_forgotten(home, tmp_path):
    run = agent(home, executor=asking, checkpointer=InMemorySaver()).run(GOAL)
    run.answer(run.pauses[0].id, "b")

    with SqliteSaver.from_conn_string(str(tmp_path / "theirs.db")) as saver:
        agent(home, executor=asking, checkpointer=saver).resume(run.id)

    assert claims(run) == [fact("b")]


@pytest.mark.parametrize("batch", [1, NODES_PER_THREAD])
def test_checkpoints_do_not_pile_up(home, batch):
    names = [f"s{number}" for number in range(NODES_PER_THREAD)]

    def planner(view):
        return subgoals(*names[sum(view.counts.values()) :][:batch])

    saver = InMemorySaver()
    run = agent(home, planner, checkpointer=saver, concurrency=1).run(GOAL)

    assert run.status == "completed"
    assert len(list(saver.list(None))) <= NODES_PER_THREAD + 3


def test_the_sync_api_does_not_block_the_loop_that_an_async_saver_needs(home, tmp_path):
    async def main():
        async with AsyncSqliteSaver.from_conn_string(str(tmp_path / "theirs.db")) as saver:
            return agent(home, executor=delegating(), checkpointer=saver).run(GOAL)

    with pytest.raises(InputError, match=r"await agent\.arun"):
        asyncio.run(main())


def test_a_saver_that_is_not_open_is_named(home, tmp_path):
    with pytest.raises(InputError, match="entered with `with`"):
        agent(home, checkpointer=SqliteSaver.from_conn_string(":memory:"))
    with SqliteSaver.from_conn_string(":memory:") as saver:
        ours = agent(home, checkpointer=saver)
    with pytest.raises(OncourseError, match=r"checkpointer.*closed"):
        ours.run(GOAL)
