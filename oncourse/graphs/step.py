"""`Step`: a user's own node of the planner graph."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, get_args

from langgraph.graph import StateGraph
from langgraph.pregel import Pregel

from oncourse.executors.langgraph.graph_executor import UserGraph
from oncourse.records.brief import View
from oncourse.records.errors import InputError

Before = Literal["plan", "dispatch", "assess", "report"]


@dataclass(frozen=True)
class Step:
    """A step of your own in the planner graph, for `Agent(steps=)`.

    It runs when the step that it comes before is due, once for each state of the plan. What it
    returns is recorded, so a resume or a replay does not run it again.

    Args:
        name: The name of its node and its checkpoints. Its effects are keyed by it.
        work: A sync or async function of `View`, which may call tools and `ask`. It returns
            subgoals to add, a `Plan`, a note for the planner, or None. It may also be a compiled
            graph with `messages` in its state.
        before: "plan", "dispatch", "assess" or "report".

    Example:
        ```python
        from oncourse import Agent, Step, Subgoal

        def critique(view):
            if not any("cost" in finding.claim for finding in view.findings):
                return [Subgoal(id="cost", task="Find each coating's cost")]

        agent = Agent(steps=[Step("critique", critique, before="report")])
        ```
    """

    name: str
    work: Callable[[View], Any] | Pregel[Any, Any, Any, Any]
    before: Before

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and re.fullmatch(r"[^\W\d_][\w-]{0,63}", self.name)):
            raise InputError(
                f"{self.name!r:.80} cannot be a step's name. Use a letter, then up to 63 letters, "
                "digits, _ and -."
            )
        if self.before not in get_args(Before):
            raise InputError(
                f"The step {self.name} cannot come before {self.before!r:.80}. Use one of "
                f"{', '.join(get_args(Before))}."
            )
        if isinstance(self.work, StateGraph):
            raise InputError(f"The graph given as the step {self.name} needs `.compile()`.")
        if isinstance(self.work, Pregel):
            UserGraph(f"step {self.name}", self.work)  # It refuses a graph that it cannot run.
        elif not callable(self.work):
            raise InputError(
                f"The step {self.name} cannot be {type(self.work).__name__}. Give a function of "
                "the view, or a compiled graph."
            )
