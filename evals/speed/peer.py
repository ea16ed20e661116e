"""deepagents on the work, as it comes: a main agent, its subagents and the SQLite checkpointer."""

import time
from collections import Counter
from pathlib import Path
from typing import Any

from deepagents import create_deep_agent
from langchain_core.messages import AIMessage, BaseMessage
from langgraph.checkpoint.sqlite import SqliteSaver

from evals.speed import work


class Script:
    """The replies of the main agent, its subagents and its summaries."""

    def __init__(self, text: work.Corpus, subtasks: int, batch: int) -> None:
        self.text, self.left, self.batch = text, subtasks, batch

    def __call__(self, messages: list[BaseMessage], tools: tuple[str, ...]) -> work.Turn:
        text = self.text
        if not tools:
            return work.Turn("summary", AIMessage(text.take(work.ANSWER)))
        if "task" not in tools:
            if len(read := work.results(messages)) < work.LOOKUPS:
                return work.Turn("subagent", work.calling("lookup", {"query": "packaging"}))
            answer = "".join(page[: work.ANSWER // work.LOOKUPS] for page in read)
            return work.Turn("subagent", AIMessage(answer))
        tasks = [
            {"description": text.take(work.TASK), "subagent_type": "general-purpose"}
            for _ in range(min(self.batch, self.left))
        ]
        self.left -= len(tasks)
        reply = work.calling("task", *tasks) if tasks else AIMessage(text.take(work.ANSWER))
        return work.Turn("main", reply)


def _run(agent: Any, roles: dict[str, Counter[str]], subtasks: int) -> None:
    agent.invoke({"messages": [("user", work.GOAL)]}, {"configurable": {"thread_id": "run"}})
    if roles["subagent"]["calls"] != subtasks * (work.LOOKUPS + 1):
        raise SystemExit("deepagents did not do every subtask.")


def measure(corpus: str, home: str, subtasks: int, batch: int) -> dict[str, Any]:
    text, tally = work.Corpus(Path(corpus)), work.Tally()
    with SqliteSaver.from_conn_string(f"{home}/checkpoints.db") as saver:
        model = work.Counting(script=Script(text, subtasks, batch), tally=tally)
        agent = create_deep_agent(model, [text.tool()], checkpointer=saver)
        since = time.process_time()
        _run(agent, tally.roles, subtasks)
        return work.measures(tally, since)


def bill(corpus: str, home: str, subtasks: int, batch: int, **settings: Any) -> dict[str, Any]:
    """Tokens by role. A checkpointer would change no request, so it has none."""
    from evals.speed.billed_claude import billed_claude

    text = work.Corpus(Path(corpus))
    model = billed_claude(Script(text, subtasks, batch), batch, **settings)
    _run(create_deep_agent(model, [text.tool()]), model.bill.roles, subtasks)
    return model.bill.roles


if __name__ == "__main__":
    work.answer_with(measure, bill)
