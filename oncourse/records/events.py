"""The ledger's events. Their kinds and fields are the stored format: add, never rename."""

from datetime import UTC, datetime, timedelta
from typing import Any, Literal

from oncourse.records.artifact import Rejected
from oncourse.records.budget import LimitChanges
from oncourse.records.draft import Outline
from oncourse.records.goal import Goal
from oncourse.records.pause import Pause
from oncourse.records.record import Record
from oncourse.records.result import Assessment, Result
from oncourse.records.setup import Setup
from oncourse.records.subgoal import Subgoal
from oncourse.records.usage import Usage

Answerer = Literal["person", "clock", "resume", "budget", "fork", "batch"]


class Event(Record):
    """One entry in a run's ledger. Each kind has further fields.

    Attributes:
        kind: Such as "merged" or "model_call".
        id: Its place in the run, from 1.
        at: When it was written.
        key: Its journal key, if any. No two events of a run share one.
        subgoal: The id of its subgoal, if any.
        attempt: The number of its attempt, if any.

    Example:
        ```python
        from oncourse import Run

        def plans(run: Run) -> list[str]:
            return [f"{event.at}: {event.why}" for event in run.events(kind="planned")]
        ```
    """

    kind: str
    id: int = 0
    at: datetime = datetime.fromtimestamp(0, UTC)
    key: str | None = None
    subgoal: str | None = None
    attempt: int | None = None


# The run's lifecycle.


class Started(Event):
    kind: Literal["started"] = "started"
    goal: Goal
    setup: Setup


class Opened(Event):
    """A process took the lease. If the run is `shared`, attempts may be running elsewhere.

    `limits` are those that its agent drops, with the budget "unlimited".
    """

    kind: Literal["opened"] = "opened"
    setup: Setup
    shared: bool = False
    limits: LimitChanges = {}


class Indexing(Event):
    kind: Literal["indexing"] = "indexing"
    done: int
    total: int


class Indexed(Event):
    """By uri: why a file was skipped, its unread parts, its assumed encoding, what it copies."""

    kind: Literal["indexed"] = "indexed"
    documents: int
    skipped: dict[str, str]
    unread: dict[str, list[str]] = {}
    encodings: dict[str, str] = {}
    copies: dict[str, str] = {}


class Idled(Event):
    """Nothing can go on until a pause ends."""

    kind: Literal["idled"] = "idled"
    worked: float


class Woke(Event):
    kind: Literal["woke"] = "woke"


class Forked(Event):
    """Earlier events are the parent's. `later_effects` are those it began after the fork point."""

    kind: Literal["forked"] = "forked"
    parent: str
    checkpoint: str
    later_effects: list[tuple[str, dict[str, Any]]]


class Reopened(Event):
    """A retry redoes `subgoals`. `edited` has those of them that the agent now words otherwise."""

    kind: Literal["reopened"] = "reopened"
    subgoals: list[str]
    edited: list[Subgoal] = []


class Closed(Event):
    kind: Literal["closed"] = "closed"
    status: Literal["abandoned", "superseded"]
    why: str


class Archived(Event):
    kind: Literal["archived"] = "archived"


# The inbox: any process may write these.


class GoalEdited(Event):
    """`limits` is what it changes in the limits in force. Format 1 did not record that."""

    kind: Literal["goal_edited"] = "goal_edited"
    goal: Goal
    why: str
    limits: LimitChanges | None = None


class GoalFileRefused(Event):
    kind: Literal["goal_file_refused"] = "goal_file_refused"
    error: str


class Noted(Event):
    kind: Literal["noted"] = "noted"
    text: str


class RewriteAsked(Event):
    """A person wants the report written again, in this way. Only the writer is told."""

    kind: Literal["rewrite_asked"] = "rewrite_asked"
    text: str


class Paused(Event):
    """A pause began. `holds` is what it stops: its subgoal, a planner step, some calls or all.

    `subject` is the model or tool whose calls a cooldown holds. `step` is the user's step that
    paused, if one did. A pause that holds "waiters" stops only the work that has parked on it.
    """

    kind: Literal["paused"] = "paused"
    pause: Pause
    holds: Literal["subgoal", "step", "calls", "run", "waiters"]
    subject: str | None = None
    step: str | None = None

    def waited(self, answer: "Answered") -> timedelta:
        """Up to its timer only: time when no process was there to resume it does not count."""
        return min(answer.at, self.pause.until or answer.at) - self.at


class Answered(Event):
    kind: Literal["answered"] = "answered"
    pause: str
    value: Any = None
    by: Answerer = "person"


class Notified(Event):
    kind: Literal["notified"] = "notified"
    pause: str
    error: str | None = None


# The journal: calls, and attempts' results. `input` and `output` name stored texts.


class Taken(Event):
    """A process took an attempt from the queue, or from an earlier process. No other runs it.

    With no subgoal, it took over the step that was due.
    """

    kind: Literal["taken"] = "taken"
    by: str


class HandedBack(Event):
    """The process that took an attempt stopped it in good order, and did not die in it."""

    kind: Literal["handed_back"] = "handed_back"


class Briefed(Event):
    """An executor was given the goal at this version, and the assignment that is `output`."""

    kind: Literal["briefed"] = "briefed"
    goal_version: int
    output: str


class BatchedCall(Record):
    """A call for a batch. `call` is its journal key, and `request` names the texts to send."""

    call: str
    role: str
    model: str
    input: list[str]
    request: list[str]


class Reserved(Event):
    """A model call is about to start, or is queued for a batch, and may cost `worst`."""

    kind: Literal["reserved"] = "reserved"
    worst: Usage
    batched: BatchedCall | None = None


class ModelCalled(Event):
    kind: Literal["model_call"] = "model_call"
    role: str
    model: str
    input: list[str]
    output: str
    status: Literal["ok", "cut_off", "refused", "filtered", "paused", "overflow"]
    usage: Usage
    reservation: int
    worked: float = 0.0


class ModelFailed(Event):
    """A call got no reply. If it may have been `billed`, its reservation counts as spent.

    Format 1 recorded no `input` or `traceback`.
    One that failed in a batch is sent again, unless it was `rejected`.
    """

    kind: Literal["model_failed"] = "model_failed"
    model: str
    failure: str
    reservation: int
    billed: bool
    input: list[str] = []
    traceback: str = ""
    rejected: bool = False


class ToolCalled(Event):
    kind: Literal["tool_call"] = "tool_call"
    tool: str
    input: dict[str, Any]
    output: str | None = None
    status: Literal["ok", "failed", "refused"]
    failure: str | None = None
    error_type: str | None = None
    effect: bool = False


class Intended(Event):
    """An effect is about to run. Its receipt is the `tool_call` whose key is `effect`."""

    kind: Literal["intent"] = "intent"
    effect: str
    tool: str
    input: dict[str, Any]
    idempotency_key: str


class Recorded(Event):
    """Any other value that was not deterministic, such as the matches of a glob."""

    kind: Literal["recorded"] = "recorded"
    output: str


class Nested(Event):
    """An event of the run that an `Agent` makes as this subgoal's executor.

    `inner` is its kind, `summary` tells of it in a line, and `output` has it as JSON.
    """

    kind: Literal["nested"] = "nested"
    inner: str
    summary: str
    output: str


class Reanchored(Event):
    """An executor started a fresh conversation from its brief and these notes."""

    kind: Literal["reanchored"] = "reanchored"
    notes: str
    broken_constraints: list[str]


class Delivered(Event):
    kind: Literal["delivered"] = "delivered"
    output: str


class AttemptParked(Event):
    kind: Literal["attempt_parked"] = "attempt_parked"
    pauses: list[str]


class AttemptEnded(Event):
    """`output` is the result. `standing` are the accepted findings that the gate relied on."""

    kind: Literal["attempt_ended"] = "attempt_ended"
    output: str
    status: str
    standing: list[str] = []


# Plan events: only the planner graph writes these, each step's in one transaction.


class PlanEvent(Event):
    """A change to the plan state."""


class GoalVersioned(PlanEvent):
    """`criteria` has the stable id of each criterion, in order."""

    kind: Literal["goal_version"] = "goal_version"
    version: int
    goal: Goal
    why: str
    criteria: list[int]


class NoteTaken(PlanEvent):
    kind: Literal["note_taken"] = "note_taken"
    text: str


class Scoped(PlanEvent):
    """The working questions, and what the person was `asked` first, which their notes answer."""

    kind: Literal["scoped"] = "scoped"
    questions: list[str] = []
    asked: str = ""


class Planned(PlanEvent):
    """`items` has, for each added subgoal with `each`, what it expanded to.

    `form_criteria` has the stable ids of criteria that are only about the report's form.
    `later_steps` has, for a subgoal of a small model's, its drafts of the steps that follow it.
    """

    kind: Literal["planned"] = "planned"
    add: list[Subgoal]
    items: dict[str, list[str]] = {}
    why: str = ""
    rejected: list[Rejected] = []
    form_criteria: list[int] = []
    later_steps: dict[str, list[str]] = {}


class StepRan(PlanEvent):
    """What a user's step added, as in `Planned`, and its note if the judge accepted that.

    It is `stale` if it answered from an earlier state of the plan, and so must run again.
    """

    kind: Literal["step_ran"] = "step_ran"
    name: str
    add: list[Subgoal] = []
    items: dict[str, list[str]] = {}
    why: str = ""
    note: str = ""
    stale: bool = False
    rejected: list[Rejected] = []


class Reviewed(PlanEvent):
    kind: Literal["reviewed"] = "reviewed"
    approved: bool


class Cancelled(PlanEvent):
    """A subgoal was cancelled. With `keeps_gaps`, its failed children must still be redone."""

    kind: Literal["cancelled"] = "cancelled"
    why: str
    keeps_gaps: bool = False


class Withdrawn(PlanEvent):
    kind: Literal["withdrawn"] = "withdrawn"
    finding: str
    rejected: Rejected


class GapWithdrawn(PlanEvent):
    """A new goal rules out the gap that is `rejected.claim`."""

    kind: Literal["gap_withdrawn"] = "gap_withdrawn"
    rejected: Rejected


class Dispatched(PlanEvent):
    kind: Literal["dispatched"] = "dispatched"


class Waiting(PlanEvent):
    """A subgoal gave up its slot until one of `pauses` ends."""

    kind: Literal["waiting"] = "waiting"
    pauses: list[str]


class Released(PlanEvent):
    kind: Literal["released"] = "released"


class Merged(PlanEvent):
    kind: Literal["merged"] = "merged"
    result: Result
    next: Literal["done", "retry", "failed"]


class Assessed(PlanEvent):
    kind: Literal["assessed"] = "assessed"
    criteria: list[Assessment]


class Outlined(PlanEvent):
    kind: Literal["outlined"] = "outlined"
    outline: Outline


class OutlineReviewed(PlanEvent):
    """`work` goes to the planner as follow-ups, and `notes` go to the writer."""

    kind: Literal["outline_reviewed"] = "outline_reviewed"
    work: list[str]
    notes: list[str]


class SectionWritten(PlanEvent):
    """`output` is the next section of the outline, checked. `rejected` is what was left out."""

    kind: Literal["section_written"] = "section_written"
    output: str
    rejected: list[Rejected] = []


class Ended(PlanEvent):
    """`output` is the report, `evidence` its evidence file, and `quotes` what its marks stand for.

    If its marks number documents, `numbered` is the same report with a number for each quote.
    If a writer wrote it, `tagged` is its `TaggedText`, for the page.
    `result` is the `FilledOutput`, if the agent has an `output`.
    A report of format 1 has only `output`, which lists its own quotes.
    """

    kind: Literal["ended"] = "ended"
    status: Literal["completed", "incomplete"]
    output: str
    evidence: str | None = None
    quotes: str | None = None
    numbered: str | None = None
    result: str | None = None
    rejected: list[Rejected] = []
    tagged: str | None = None


class Stepped(Event):
    """The last event of a planner step, and a checkpoint. It read the ledger up to `position`."""

    kind: Literal["checkpoint"] = "checkpoint"
    step: int
    node: str
    position: int
    summary: str
    worked: float = 0.0


KINDS: dict[str, type[Event]] = {
    cls.model_fields["kind"].default: cls
    for cls in (*Event.__subclasses__(), *PlanEvent.__subclasses__())
    if cls is not PlanEvent
}
