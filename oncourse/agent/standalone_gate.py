"""`gate` and `agate`: run the gate outside a run, on findings that other code made."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from langchain_core.documents import Document
from pydantic import ValidationError

from oncourse.agent.goal_input import GoalLike, read_goal
from oncourse.agent.roles import ModelChoice, RoleResolver
from oncourse.agent.settings import TIMEOUT
from oncourse.handoff.checks.gate_state import GateState
from oncourse.handoff.gate import FINDING_CHECKS, run_gate
from oncourse.journal.outputs import Reading, as_source
from oncourse.models.model_reply import problem_with
from oncourse.records.artifact import Accepted, Artifact, Rejected, Source
from oncourse.records.case import Case
from oncourse.records.errors import InputError
from oncourse.records.events import ToolCalled
from oncourse.records.record import Record, digest
from oncourse.records.result import Delivery, Result
from oncourse.records.setup import Setup
from oncourse.records.subgoal import Subgoal
from oncourse.runtime.scratch import scratch_journal
from oncourse.system.blocking import run_sync
from oncourse.system.secrets import guard
from oncourse.system.threads import in_thread

Sources = Iterable[Source | Document] | Mapping[str, str]
_NAME = "gate"


class Gated(Record):
    """What `gate` made of the findings.

    Attributes:
        accepted: Each `Accepted` one. A repeat is dropped.
        rejected: Each `Rejected` one.
    """

    accepted: list[Accepted]
    rejected: list[Rejected]


def gate(
    goal: GoalLike,
    artifact: Artifact | Mapping[str, Any],
    sources: Sources,
    *,
    subgoal: Subgoal | str | None = None,
    judge: ModelChoice | Callable[[Case], Any] | None = None,
    checks: Sequence[Callable[[Case], Any]] = (),
) -> Gated:
    """Rule on findings that other code made, with no run and no home. Returns a `Gated`.

    A judge that fails raises `OncourseError`, since there is no run to pause. A model's calls are
    recorded in a temporary folder, which is deleted before this returns.

    Args:
        goal: As for `Agent.run`. Its `sources` are not read.
        artifact: An `Artifact`, or a dict of that shape. Only its findings are ruled on, and they
            can cite only quotes.
        sources: What they may quote: `Source`s, LangChain `Document`s, or a dict from uri to text.
        subgoal: The task that they must serve, as text or a `Subgoal`. By default, the objective.
        judge: As for `Agent`. Claude by default.
        checks: As for `Agent`.

    Example:
        ```python
        from oncourse import gate

        text = "The alumina coating lasted 800 cycles."
        finding = {"claim": text.replace("800", "900"), "evidence": [{"text": text, "uri": "a"}]}
        gated = gate("Which coating lasts?", {"findings": [finding]}, {"a": text}, judge="offline")
        assert gated.rejected[0].why == "the claim has 900 where the quote has 800"
        ```
    """
    return run_sync(agate(goal, artifact, sources, subgoal=subgoal, judge=judge, checks=checks))


async def agate(
    goal: GoalLike,
    artifact: Artifact | Mapping[str, Any],
    sources: Sources,
    *,
    subgoal: Subgoal | str | None = None,
    judge: ModelChoice | Callable[[Case], Any] | None = None,
    checks: Sequence[Callable[[Case], Any]] = (),
) -> Gated:
    """`gate`, for async code."""
    aim, readings = read_goal(goal), _readings(sources)
    try:
        delivery = Delivery(artifact=Artifact(findings=Artifact.model_validate(artifact).findings))
        if not isinstance(subgoal, Subgoal):
            subgoal = Subgoal(id=_NAME, task=subgoal or aim.objective)
    except ValidationError as error:
        raise InputError(f"That is no valid {error.title}: {problem_with(error)}.") from error
    resolver = RoleResolver(None)
    judges = resolver.judges(judge, checks)
    guard()
    try:
        windows = await in_thread(resolver.connect)
    except InputError as error:
        advice = str(error).replace(
            '--model offline (model="offline" in Python)', 'judge="offline"'
        )
        raise InputError(advice) from error
    setup = Setup(
        roles=resolver.names,
        windows=windows,
        executors={},
        concurrency=1,
        max_attempts=1,
        timeout=TIMEOUT,
        listed_judge=resolver.listed_judge(),
    )
    with scratch_journal(aim, setup) as journal:
        state = GateState(judges, journal, aim, subgoal, delivery, readings, Result(goal_version=1))
        result = await run_gate(state, FINDING_CHECKS)
    return Gated(accepted=result.accepted, rejected=result.rejected)


def _readings(sources: Sources) -> list[Reading]:
    given: list[Any]
    if isinstance(sources, Mapping):
        given = [
            Source(uri=str(uri), text=text) if isinstance(text, str) else text
            for uri, text in sources.items()
        ]
    elif isinstance(sources, Iterable) and not isinstance(sources, Source | Document):
        given = list(sources)
    else:
        given = [sources]
    if wrong := [each for each in given if not isinstance(each, Source | Document)]:
        raise InputError(
            f"A source cannot be {type(wrong[0]).__name__}. Give Source objects, LangChain "
            "Documents, or a dict from each uri to its text."
        )
    call = ToolCalled(tool=_NAME, input={}, status="ok")
    read = [as_source(each, _NAME) for each in given]
    return [Reading(source, digest(source.text), call, plain=False) for source in read]
