"""How an agent was put together, as a run remembers it."""

from typing import Any, Literal

from oncourse.records.budget import Budget
from oncourse.records.record import Record
from oncourse.records.usage import Price

OWN_CODE = "code"
ROLE_NAMES = ("planner", "executor", "judge", "writer")
# Kinds of call that a run can do without, each with the role whose model makes it. A small model
# is asked none, and a scripted one only those that it has a script for.
OPTIONAL_CALLS = {
    "scope": "planner",
    "outline": "writer",
    "review": "writer",
    "repair": "writer",
    "translate": "writer",
}


ContextSource = Literal["given", "profile", "server", "genai-prices", "assumed"]


class Abilities(Record):
    """What a run took a model to be able to do. `effort` is set only if it was given and taken."""

    model: str
    context: int
    context_from: ContextSource
    native_tools: bool
    longest_reply: int | None = None
    effort: str | None = None


class Recipe(Record):
    """Arguments that override a plain agent's, or those of `agent` (MODULE:NAME in `directory`)."""

    arguments: dict[str, Any] = {}
    agent: str | None = None
    directory: str | None = None


class Setup(Record):
    """The settings of a run at one start or resume. It holds names, never keys or code.

    `roles` maps planner, executor, judge and writer to a model's name, "offline" or "code".
    `windows` has each model role's context size, which shapes its prompts. `executors` maps each
    name to what the planner is told of it. `recipe` is how to make the agent again, if that can be
    said without code. `steps` maps each of the user's steps, in order, to the one it runs before.
    """

    roles: dict[str, str]
    windows: dict[str, int] = {}
    executors: dict[str, str]
    concurrency: int
    max_attempts: int
    timeout: float
    budget: Budget | None = None
    prices: dict[str, Price] = {}
    review_plan: bool = False
    clarify: bool = False
    batch: bool = False
    recipe: Recipe | None = None
    steps: dict[str, str] = {}
    # The optional kinds of call that its models are asked: see `OPTIONAL_CALLS`.
    calls: list[str] = []
    # The judge's replies are a list in a script, which counts on the first release's calls.
    listed_judge: bool = False
    # A function writes the report, so a writer's model makes no outline and no sections.
    own_writer: bool = False
    # The name of the agent's `output` model.
    output: str = ""
    # A hash of the prompts of this version of oncourse. The first release recorded none.
    prompts: str = ""
    # The class of each of the agent's own `sources`.
    retrievers: list[str] = []
    # The name of every model that it may call, with those of named executors and fallbacks.
    models: list[str] = []
    # The run has been given a context, so only a process that has one may work on it.
    needs_context: bool = False
    # All that its callers have given as `metadata`.
    metadata: dict[str, Any] = {}
    # For each role, its models and their fallbacks.
    abilities: dict[str, list[Abilities]] = {}
    # What the user gave, by role.
    context_window: dict[str, int] = {}
    effort: dict[str, str] = {}

    def following(self, before: "Setup") -> "Setup":
        """This setup, with what a run keeps from its last one."""
        needs_context = before.needs_context or self.needs_context
        metadata = before.metadata | self.metadata
        return self.model_copy(update={"needs_context": needs_context, "metadata": metadata})
