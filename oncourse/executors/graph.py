"""A compiled LangGraph graph as an executor."""

from dataclasses import dataclass
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver


@dataclass(frozen=True)
class Threads:
    """Where a run's graphs keep their checkpoints. `prefix` starts each of its thread ids."""

    saver: BaseCheckpointSaver[Any]
    prefix: str


def graph_thread(attempt_thread: str) -> str:
    """The thread of the user's graph, given that of its attempt."""
    return f"{attempt_thread}:graph"
