"""deepagents on the work, as it comes: a main agent, its subagents and the SQLite checkpointer."""

import json
import sys
import time
from pathlib import Path
from typing import Any

from deepagents import create_deep_agent
from langchain_core.messages import AIMessage, BaseMessage
from langgraph.checkpoint.sqlite import SqliteSaver

from evals.speed import work


def measure(corpus: str, home: str, subtasks: int, batch: int) -> dict[str, Any]:
    text, tally, left = work.Corpus(Path(corpus)), work.Tally(), subtasks

    def script(messages: list[BaseMessage], tools: tuple[str, ...]) -> work.Turn:
        nonlocal left
        if not tools:
            return work.Turn("summary", AIMessage(text.take(work.ANSWER)))
        if "task" not in tools:
            if len(read := work.results(messages)) < work.LOOKUPS:
                return work.Turn("subagent", work.calling("lookup", {"query": "packaging"}))
            answer = "".join(page[: work.ANSWER // work.LOOKUPS] for page in read)
            return work.Turn("subagent", AIMessage(answer))
        tasks = [
            {"description": text.take(work.TASK), "subagent_type": "general-purpose"}
            for _ in range(min(batch, left))
        ]
        left -= len(tasks)
        reply = work.calling("task", *tasks) if tasks else AIMessage(text.take(work.ANSWER))
        return work.Turn("main", reply)

    with SqliteSaver.from_conn_string(f"{home}/checkpoints.db") as saver:
        model = work.Counting(script=script, tally=tally)
        agent = create_deep_agent(model, [text.tool()], checkpointer=saver)
        since = time.process_time()
        agent.invoke({"messages": [("user", work.GOAL)]}, {"configurable": {"thread_id": "run"}})
        if tally.roles["subagent"]["calls"] != subtasks * (work.LOOKUPS + 1):
            sys.exit("deepagents did not do every subtask.")
        return work.measures(tally, since)


if __name__ == "__main__":
    print(json.dumps(measure(**json.loads(sys.argv[1]))))
