"""`RunState`: a run's plan, inbox, pauses and spend, folded from its events."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from oncourse.ledger.batch_state import REPLIES, SEND, BatchState
from oncourse.ledger.deaths import Deaths
from oncourse.ledger.plan_state import PlanState
from oncourse.records import events as ev
from oncourse.records.budget import Budget, LimitChanges, changed, changes_between
from oncourse.records.goal import Goal
from oncourse.records.record import canonical
from oncourse.records.usage import Usage

DEFAULT_BUDGET = Budget(calls=2_000)


@dataclass(frozen=True)
class PendingEvents:
    """A planner step's input: the events not yet processed, as of one ledger position."""

    position: int
    steering: tuple[ev.GoalEdited | ev.Noted, ...]
    attempts: tuple[ev.AttemptEnded | ev.AttemptParked | ev.Answered, ...]
    held: bool
    closed: bool


class RunState:
    """A fold over every event of a run."""

    def __init__(self, started: ev.Started) -> None:
        self.plan = PlanState(started)
        self.started = started.at
        self.position = started.id
        self.updated: datetime = started.at
        self.step = 0
        self.steering: list[ev.GoalEdited | ev.Noted] = []
        self.attempts: list[ev.AttemptEnded | ev.AttemptParked | ev.Answered] = []
        self.last_input = 0
        # The latest goal edit, which the planner may not have processed yet.
        self.latest_goal: Goal = started.goal
        # The id of the last event that changed `editable_goal`.
        self.latest_edit = 0
        self.raised: dict[str, ev.Paused] = {}
        self.pauses: dict[str, ev.Paused] = {}
        # The open pauses by subgoal. The key None has those of the run itself.
        self._pauses_of: dict[str | None, dict[str, ev.Paused]] = {}
        self.answers: dict[str, ev.Answered] = {}
        self.notified: set[str] = set()
        # Ended pauses of the run, by kind and subject: the next one of each needs a new key.
        self.rounds: Counter[tuple[str, str | None]] = Counter()
        self.outages: Counter[str] = Counter()
        # Seconds of each model's cooldowns since its last reply, delivered work or a resume.
        self.outage_seconds: Counter[str] = Counter()
        self.deaths = Deaths()
        self.spent = Usage()
        self.reserved: dict[int, ev.Reserved] = {}
        self.batches = BatchState()
        self.worked = 0.0
        # When `worked` was last true.
        self.worked_at: datetime = started.at
        self.own_budget = (started.goal.budget or Budget()).updated(
            started.setup.budget or Budget()
        )
        self.agents_budget = started.setup.budget
        # For each version of the goal, the limits in force when it was made.
        self.version_limits = [self.own_budget]
        self.intents: dict[str, ev.Intended] = {}
        # The same intents, by subgoal.
        self.intents_of: dict[str | None, list[ev.Intended]] = {}
        self.receipts: set[str] = set()
        # The intents that have no receipt.
        self.unsettled: dict[str, ev.Intended] = {}
        # The events that the re-entry brief lists as changes.
        self.changes: list[ev.Event] = []
        self.refused_calls: list[ev.ToolCalled] = []
        # The tools that a fork's parent went on to call, and for each call's arguments, its tool.
        self.guarded_tools: set[str] = set()
        self.guarded_arguments: dict[str, str] = {}
        self.fork: ev.Forked | None = None
        self.closed: ev.Closed | None = None
        self.archived = False
        self.idle = False
        self._idled = 0

    @property
    def ending(self) -> str | None:
        """The status that the run ended with, if it has."""
        last = self.closed or self.plan.ending
        return last.status if last else None

    @property
    def budget(self) -> Budget:
        return self.own_budget or DEFAULT_BUDGET

    @property
    def editable_goal(self) -> Goal:
        """The goal as `goal.md` and the page's editor show it: with the limits in force."""
        return self.latest_goal.model_copy(update={"budget": self.own_budget or None})

    @property
    def in_flight(self) -> Usage:
        """The worst case of the model calls now under way, or waiting in batches."""
        return self.batches.held + Usage(
            lost_calls=len(self.reserved),
            tokens=sum(each.worst.tokens for each in self.reserved.values()),
            dollars=sum(each.worst.dollars for each in self.reserved.values()),
        )

    def holds(self) -> list[ev.Paused]:
        """The open pauses that hold the run or its planner, rather than one subgoal."""
        return [each for each in self._pauses_of.get(None, {}).values() if each.holds != "waiters"]

    @property
    def has_new_input(self) -> bool:
        """Whether an answer or a person's steering came after the run went idle."""
        return self.idle and self.last_input > self._idled

    def pending(self) -> PendingEvents:
        return PendingEvents(
            self.position,
            tuple(self.steering),
            tuple(self.attempts),
            held=bool(self.holds()),
            closed=self.closed is not None,
        )

    def apply(self, event: ev.Event) -> None:
        """Take one event into account."""
        self.position, self.updated = event.id, event.at
        self._meter(event)
        self._remember(event)
        match event:
            case ev.GoalEdited() | ev.Noted():
                self.steering.append(event)
                self.last_input = event.id
                if isinstance(event, ev.GoalEdited):
                    self._edit_limits(event)
                    self.latest_goal, self.latest_edit = event.goal, event.id
            case ev.AttemptEnded() | ev.AttemptParked():
                self._await_only(event.subgoal, getattr(event, "pauses", []))
                self.attempts.append(event)
                self.last_input = event.id
            case ev.Paused():
                self.raised[event.pause.id] = event
                self._open(event)
            case ev.Answered():
                self._answer(event)
            case ev.Notified():
                self.notified.add(event.pause)
            case ev.Stepped():
                self.step = event.step
                if event.node == "anchor":
                    self.steering = [e for e in self.steering if e.id > event.position]
                elif event.node == "merge":
                    self.attempts = [e for e in self.attempts if e.id > event.position]
            case ev.Opened():
                self._take_agents_limits(event)
                self.idle = False
                # The pause of a step that this agent lacks stays unanswered, until it is back.
                for name, paused in self.raised.items():
                    if paused.step and name not in self.answers:
                        (self._open if paused.step in event.setup.steps else self._close)(paused)
            case ev.Idled() | ev.Woke():
                self.idle, self._idled = isinstance(event, ev.Idled), event.id
            case ev.Forked():
                self.fork, self.closed, self.archived = event, None, False
                for tool, arguments in event.later_effects:
                    self.guarded_tools.add(tool)
                    self.guarded_arguments[canonical(arguments)] = tool
                # Calls in flight at the cut are the parent's to pay for.
                self.reserved.clear()
                self.notified.clear()
            case ev.Closed():
                self.closed, self.last_input = event, event.id
            case ev.Archived():
                self.archived = True
            case ev.GoalVersioned():
                self.version_limits.append(self.own_budget)
        self.deaths.apply(event)
        self.plan.apply(event)
        if isinstance(event, ev.GoalVersioned | ev.NoteTaken):
            for paused in self.holds():
                if paused.holds == "step" and not paused.step:
                    self._close(paused)
        elif isinstance(event, ev.Cancelled):
            entry = self.plan.entries[event.subgoal or ""]
            for each in (entry, *entry.children):
                self._await_only(each.id, [])

    def _remember(self, event: ev.Event) -> None:
        if isinstance(event, ev.ToolCalled) and event.status == "refused":
            self.refused_calls.append(event)
        match event:
            case ev.Intended():
                self.intents[event.effect] = self.unsettled[event.effect] = event
                self.intents_of.setdefault(event.subgoal, []).append(event)
            case ev.ToolCalled(key=str(key)) if key in self.intents:
                self.receipts.add(key)
                self.unsettled.pop(key, None)
                if key.startswith(f"{SEND}:"):
                    del self.intents[key]  # Batches would crowd the user's effects out of a list.
            case ev.Forked() | ev.GoalVersioned() | ev.NoteTaken() | ev.Stepped(node="anchor"):
                self.changes.append(event)
            case ev.Notified(error=str()) | ev.Reopened():
                self.changes.append(event)

    def _meter(self, event: ev.Event) -> None:
        if lost := self.batches.apply(event):
            self.spent += lost
        if isinstance(event, ev.Reserved) and not event.batched:
            self.reserved[event.id] = event
        elif isinstance(event, ev.ModelCalled | ev.ModelFailed):
            reserved = self.reserved.pop(event.reservation, None)
            if reserved and isinstance(event, ev.ModelFailed) and event.billed:
                self.spent += reserved.worst
        elif isinstance(event, ev.Opened):
            self._charge_lost(lambda subgoal: not (event.shared and subgoal in self.plan.running))
        elif isinstance(event, ev.Taken):
            self._charge_lost(lambda subgoal: subgoal == event.subgoal)
        if isinstance(event, ev.ModelCalled):
            self.spent += event.usage
            del self.outages[event.model], self.outage_seconds[event.model]
        elif isinstance(event, ev.ToolCalled):
            del self.outages[event.tool], self.outage_seconds[event.tool]
        elif isinstance(event, ev.Delivered | ev.StepRan):
            # A user's own call to a model leaves no other sign that it got through.
            self.outage_seconds.clear()
        if isinstance(event, ev.ModelCalled | ev.Stepped | ev.Idled):
            self.worked = max(self.worked, event.worked)
        if isinstance(event, ev.ModelCalled | ev.Stepped | ev.Opened | ev.Woke):
            self.worked_at = event.at

    def _charge_lost(self, lost: Callable[[str | None], bool]) -> None:
        """Charge lost calls at their worst case, since they may have been billed."""
        for each in [each for each in self.reserved.values() if lost(each.subgoal)]:
            self.spent += self.reserved.pop(each.id).worst

    def _answer(self, event: ev.Answered) -> None:
        paused = self.raised[event.pause]
        self._close(paused)
        self.answers[event.pause] = event
        self.attempts.append(event)
        self.last_input = event.id
        self.rounds[paused.pause.kind, paused.subject] += 1
        if paused.subject:
            self.outages[paused.subject] += 1
        if paused.subject and paused.pause.kind == "cooldown":
            self.outage_seconds[paused.subject] += round(paused.waited(event).total_seconds())
        elif paused.pause.kind == "user":
            self.outage_seconds.clear()
        if paused.pause.kind == "question" and paused.holds == "step" and not paused.step:
            # The planner itself asked, so the answer is a note to it.
            text = event.value if isinstance(event.value, str) else canonical(event.value)
            self.steering.append(ev.Noted(id=event.id, at=event.at, text=text))
        if paused.pause.kind == "budget" and event.by == "person":
            self._change_limits(event, event.value)

    def _edit_limits(self, event: ev.GoalEdited) -> None:
        if event.limits is not None:
            self._change_limits(event, event.limits)
        elif event.goal.budget and event.goal.budget != self.latest_goal.budget:
            # In format 1 an edit set every limit that it named.
            self._change_limits(event, event.goal.budget.model_dump(exclude_none=True))

    def _take_agents_limits(self, event: ev.Opened) -> None:
        """A limit that the agent gave before must not take back a later change."""
        self._change_limits(event, event.limits)
        if (budget := event.setup.budget) is not None:
            changes = changes_between(self.agents_budget, budget)
            self._change_limits(event, {unit: new for unit, new in changes.items() if new})
            self.agents_budget = budget

    def _change_limits(self, event: ev.Event, changes: LimitChanges) -> None:
        if (budget := changed(self.own_budget, changes)) != self.own_budget:
            self.own_budget, self.latest_edit = budget, event.id

    def _await_only(self, subgoal: str | None, awaited: list[str]) -> None:
        """Keep only the `awaited` pauses open: after a goal edit an attempt may drop a question."""
        for name in self._pauses_of.get(subgoal, {}).keys() - awaited:
            self._close(self.raised[name])
        for name in awaited:
            if name not in self.answers:
                self._open(self.raised[name])

    def _open(self, paused: ev.Paused) -> None:
        name, subgoal = paused.pause.id, paused.pause.subgoal
        if paused.subject == REPLIES:
            return  # Nobody can answer it. A person sees the timer of the next check instead.
        # An attempt may ask just as its subgoal is cancelled.
        if subgoal is None or subgoal in self.plan.unfinished:
            self.pauses[name] = self._pauses_of.setdefault(subgoal, {})[name] = paused

    def _close(self, paused: ev.Paused) -> None:
        if self.pauses.pop(paused.pause.id, None):
            del self._pauses_of[paused.pause.subgoal][paused.pause.id]
