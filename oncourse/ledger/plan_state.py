"""`PlanState`: the goal, subgoals and findings, updated in constant time per plan event."""

from collections import Counter, OrderedDict, deque
from collections.abc import Container, Iterable, Iterator, Sequence

from oncourse.ledger.draft_state import DraftState
from oncourse.ledger.drift import RETHINK_AFTER, Drift
from oncourse.ledger.finding_log import FindingLog
from oncourse.ledger.merged_results import FindingIndex, MergedResults
from oncourse.ledger.subgoal_record import SubgoalRecord
from oncourse.ledger.workspace import occupy
from oncourse.records import events as ev
from oncourse.records.artifact import Accepted, Citation, Rejected, stated
from oncourse.records.goal import Goal
from oncourse.records.record import digest
from oncourse.records.result import Assessment, Result
from oncourse.records.setup import Setup
from oncourse.records.subgoal import Subgoal, SubgoalStatus
from oncourse.text.bounded import line
from oncourse.text.shell_words import fill_item

FINISHED = ("done", "failed", "cancelled")
# Rounds of planning with no new accepted work, after which the planner is not asked again.
MAX_STALLS = 3
_REVISING = (ev.Merged, ev.Cancelled, ev.GoalVersioned, ev.NoteTaken, ev.Assessed, ev.Reopened)


class PlanState:
    """The plan as the planner graph has left it."""

    def __init__(self, started: ev.Started) -> None:
        self.setup: Setup = started.setup
        self.goals: list[Goal] = [started.goal]
        # For each version of the goal, the stable ids of its criteria.
        self.criteria_ids = [list(range(1, len(started.goal.criteria) + 1))]
        # The criteria that the planner says are only about the report's form, and need no subgoal.
        self.form_criteria: set[int] = set()
        # Working questions guide the plan and the outline. They are not part of the goal.
        self.questions: Sequence[str] = ()
        self.asked = ""
        self._scoped = False
        self._began_with_scope = "scope" in started.setup.calls
        self.entries: dict[str, SubgoalRecord] = {}
        # A plain dict that is emptied from the front takes ever longer to find its first item.
        self.unfinished: dict[str, SubgoalRecord] = OrderedDict()
        self.ready: dict[str, SubgoalRecord] = OrderedDict()
        # The ready ones that were dispatched before: retries, and attempts whose pause has ended.
        self.begun: dict[str, SubgoalRecord] = {}
        self.running: dict[str, SubgoalRecord] = {}
        self.waiting: dict[str, dict[str, SubgoalRecord]] = {}
        self.counts: Counter[str] = Counter()
        self.failed: list[SubgoalRecord] = []
        self.recent: deque[SubgoalRecord] = deque(maxlen=20)
        self.results = MergedResults()
        self.findings = FindingIndex(self.results)
        self.finding_log = FindingLog()
        self.withdrawn: dict[str, Accepted] = {}
        # Findings' ids by the stable id of a criterion; None holds those that serve all.
        self.serving: dict[int | None, dict[str, None]] = {}
        # By criterion again, how many findings each subgoal has, counting its children's.
        self.topics: dict[int | None, Counter[str]] = {}
        self.rejected: list[Rejected] = []
        # The hash of the accepted file at each path of the workspace.
        self.workspace: dict[str, str] = {}
        self.drift = Drift()
        self.notes: list[str] = []
        self.has_new_note = False
        # What executors have proposed since the last plan, and what the report's review asks for.
        self.follow_ups: list[str] = []
        self.review_follow_ups: list[str] = []
        self.decisions: deque[str] = deque(maxlen=5)
        # As in `Planned`, until the first plan after their subgoal is done, which a retry may do.
        self.later_steps: dict[str, list[str]] = {}
        self.assessment: list[Assessment] = []
        self.assessed = False
        self.skipped: dict[str, str] = {}
        self.unread: dict[str, list[str]] = {}
        self.encodings: dict[str, str] = {}
        self.copies: dict[str, str] = {}
        self.documents = 0
        self.plans = 0
        self.planned_at = started.at
        # Whether the planner itself, as against a user's step, has added any subgoal.
        self.has_planned = False
        self.wants_plan = True
        self.progressed = True
        self.stalls = 0
        self._work_seen: set[int] = set()
        self.approved = False
        # What was looked for and not found, each with the subgoal that looked.
        self.gaps: dict[str, str] = {}
        self.draft = DraftState()
        # Counts changes to the goal, the subgoals and the findings: the state of the plan.
        self.revision = 0
        # For each of the user's steps: how often it has run, the revision that it last left, and
        # how many times it has added subgoals or a note since the last progress.
        self.step_runs: Counter[str] = Counter()
        self.step_revisions: dict[str, int] = {}
        self.step_additions: Counter[str] = Counter()
        self.step_notes: dict[str, None] = {}
        self._step_is_stale = False
        self.ending: ev.Ended | None = None

    @property
    def goal(self) -> Goal:
        return self.goals[-1]

    @property
    def version(self) -> int:
        return len(self.goals)

    @property
    def criteria(self) -> list[int]:
        return self.criteria_ids[-1]

    @property
    def wants_questions(self) -> bool:
        """Whether the goal is a bare question that is worth splitting."""
        return not self.goal.done_when and self.goal.depth != "quick"

    @property
    def wants_scope(self) -> bool:
        if self._scoped or not (self._began_with_scope and "scope" in self.setup.calls):
            return False
        return self.wants_questions or (self.setup.clarify and not self.plans)

    @property
    def stalled(self) -> bool:
        """Whether planning has stopped, until there is new accepted work or a person steers."""
        return self.stalls >= MAX_STALLS and not self.progressed

    def subgoal(self, entry: SubgoalRecord, criteria: list[int] | None = None) -> Subgoal:
        """The subgoal, with `serves` numbered by these criteria, which are today's by default."""
        serves = [n for n, name in enumerate(criteria or self.criteria, 1) if entry.serves(name)]
        if entry.criteria is None or serves == entry.spec.serves:
            return entry.spec
        return entry.spec.model_copy(update={"serves": serves})

    def findings_of(self, entry: SubgoalRecord) -> list[Accepted]:
        """The accepted findings of a subgoal, or of its children, less any that were withdrawn."""
        ids = (name for each in entry.children or [entry] for name in each.findings)
        return [self.findings[name] for name in ids if name in self.findings]

    def findings_for(self, criterion: int | None = None) -> list[Accepted]:
        """A criterion's findings, or all, in the plan's order rather than that of finishing."""
        return [
            finding
            for entry in self.entries.values()
            if not entry.parent and (criterion is None or entry.serves(criterion))
            for finding in self.findings_of(entry)
        ]

    def gaps_of(self, entry: SubgoalRecord) -> Iterator[str]:
        """A subgoal's accepted gaps. `nothing_found` gets the task added, as it may not name it."""
        for result in entry.results if self.gaps else ():
            yield from (gap for gap in result.gaps if gap in self.gaps)
            if result.nothing_found in self.gaps:
                task = line(entry.spec.task, 300)
                yield f"Nothing was found for “{task}”: {result.nothing_found}"

    def quotes_under(
        self, evidence: Iterable[Citation | str], within: Container[str] | None = None
    ) -> list[Citation]:
        """The quotes behind this evidence, following the findings it cites, or those `within`."""
        found: dict[Citation | str, None] = {}
        due = list(evidence)[::-1]
        while due:
            if (item := due.pop()) not in found:
                found[item] = None
                if isinstance(item, str) and (within is None or item in within):
                    due += reversed((self.findings.get(item) or self.withdrawn[item]).evidence)
        return [item for item in found if isinstance(item, Citation)]

    def apply(self, event: ev.Event) -> None:
        """Take one event into account."""
        if isinstance(event, _REVISING) or getattr(event, "add", None):
            self.revision += 1
        self.draft.apply(event, self.revision)
        match event:
            case ev.Dispatched():
                self._dispatch(self._entry(event), event.attempt or 1)
            case ev.Merged():
                self._merge(self._entry(event), event)
            case ev.Planned():
                self._plan(event)
            case ev.Scoped():
                self.questions, self.asked, self._scoped = event.questions, event.asked, True
            case ev.StepRan():
                self._step(event)
            case ev.Stepped() if event.node in self.setup.steps and not self._step_is_stale:
                self.step_revisions[event.node] = self.revision
            case ev.Waiting():
                self._move(entry := self._entry(event), "paused")
                entry.pauses, entry.resuming = event.pauses, True
                for pause in event.pauses:
                    self.waiting.setdefault(pause, {})[entry.id] = entry
            case ev.Released():
                self._move(self._entry(event), "open")
            case ev.Cancelled():
                self._cancel(self._entry(event), event)
            case ev.Withdrawn():
                self.withdrawn[event.finding] = self.findings.pop(event.finding)
                self.finding_log.withdraw(self.withdrawn[event.finding])
                for findings in self.serving.values():
                    findings.pop(event.finding, None)
                self._count_findings(self._entry(event), -1)
                self.rejected.append(event.rejected)
            case ev.GapWithdrawn():
                del self.gaps[event.rejected.claim]
                self.rejected.append(event.rejected)
            case ev.GoalVersioned():
                self.drift.begin([name for name in event.criteria if name not in self.criteria])
                if (event.goal.text, event.goal.depth) != (self.goal.text, self.goal.depth):
                    self.questions, self._scoped, self.later_steps = (), False, {}
                self.goals.append(event.goal)
                self.criteria_ids.append(event.criteria)
                self.assessment, self.assessed = [], False
                self.form_criteria.clear()  # A reworded criterion keeps its id.
                self.step_notes.clear()  # They were judged against the old goal.
                self._steer()
            case ev.NoteTaken():
                self.notes.append(event.text)
                self.has_new_note = True
                self._steer()
            case ev.Reviewed():
                self.approved = event.approved
                if not event.approved:
                    self.decisions.append("A person refused that plan. Offer a different one.")
                    self.wants_plan = True
            case ev.Assessed():
                self.assessment, self.assessed = event.criteria, True
                self.wants_plan = not all(each.met for each in event.criteria)
            case ev.Ended():
                self.ending = event
                self.rejected += event.rejected
            case ev.SectionWritten():
                self.rejected += event.rejected
            case ev.OutlineReviewed():
                self.review_follow_ups += event.work
                self.wants_plan |= bool(event.work)
            case ev.Forked():
                self.ending = None
                self.rejected = [r for r in self.rejected if r.kind not in ("sentence", "value")]
            case ev.Reopened():
                self._reopen(event)
            case ev.Opened():
                self.setup = event.setup
            case ev.Indexed():
                self.documents, self.skipped = event.documents, event.skipped
                self.unread, self.encodings = event.unread, event.encodings
                self.copies = event.copies

    def _entry(self, event: ev.Event) -> SubgoalRecord:
        return self.entries[event.subgoal or ""]

    def _steer(self) -> None:
        self.wants_plan = self.progressed = True
        self.stalls = 0
        self.step_additions.clear()
        self.drift.end_streak()

    def _plan(self, event: ev.Planned) -> None:
        if self.progressed:
            self.stalls = 0
        elif event.add or not self.unfinished:
            # A round that adds nothing, while earlier work is unfinished, has tried nothing yet.
            self.stalls += 1
        self.plans += 1
        self.planned_at = event.at
        self.has_planned |= bool(event.add)
        self.wants_plan = self.progressed = False
        self.follow_ups, self.review_follow_ups = [], []
        if not self.form_criteria.issuperset(event.form_criteria):
            self.form_criteria.update(event.form_criteria)
            self.assessed = False
        self.has_new_note = False
        for name in [name for name in self.later_steps if self.entries[name].status == "done"]:
            del self.later_steps[name]
        self.later_steps |= event.later_steps
        if event.why:
            self.decisions.append(event.why)
        self._add_all(event)

    def _step(self, event: ev.StepRan) -> None:
        self.step_runs[event.name] += 1
        self.step_additions[event.name] += bool(event.add)
        self._step_is_stale = event.stale
        if event.note and (note := f"{event.name}: {event.note}") not in self.step_notes:
            self.step_notes[note] = None
            self.wants_plan |= self.step_additions[event.name] < MAX_STALLS
            self.step_additions[event.name] += 1
        self._add_all(event)

    def _add_all(self, event: ev.Planned | ev.StepRan) -> None:
        self.rejected += event.rejected
        for entry in [self._add(spec) for spec in event.add]:
            for n, item in enumerate(event.items.get(entry.id, ()), 1):
                entry.children.append(self._add(child_of(entry.spec, n, item), entry))
            entry.waits_for = len(entry.children)
        for spec in event.add:
            for entry in self.entries[spec.id].children or [self.entries[spec.id]]:
                self._wait_for_needs(entry)

    def _wait_for_needs(self, entry: SubgoalRecord) -> None:
        entry.waits_for = 0
        for needed in {self.entries[name]: None for name in entry.spec.after}:
            if needed.status != "done":
                needed.dependants.append(entry.id)
                entry.waits_for += 1
        self._move(entry, "open")

    def _reopen(self, event: ev.Reopened) -> None:
        """Give finished subgoals new attempts, whose numbers go on from the old ones."""
        edited = {spec.id: spec for spec in event.edited}
        reopened = {self.entries[name]: None for name in event.subgoals}
        for entry in reopened:
            entry.why, entry.lost_at, entry.attempts_before = "", None, entry.attempt
            entry.spec = edited.get(entry.id, entry.spec)
            if (parent := entry.parent) and parent.id in edited:
                number = int(entry.id.rpartition("[")[2].removesuffix("]"))
                entry.spec = child_of(edited[parent.id], number, entry.spec.item or "")
            if parent:
                parent.waits_for += 1
            self.unfinished[entry.id] = entry
        for entry in reopened:
            self._move(entry, "open")
        for entry in self.unfinished.values():
            entry.dependants = []
        for entry in self.unfinished.values():
            if entry.status == "open" and not (entry.children or entry.resuming):
                self._wait_for_needs(entry)
        self.failed = [entry for entry in self.failed if entry not in reopened]
        self.recent = deque((e for e in self.recent if e not in reopened), self.recent.maxlen)
        self.assessment, self.assessed = [], False
        self._steer()
        self.wants_plan = False  # The planner is asked once they have finished.

    def _add(self, spec: Subgoal, parent: SubgoalRecord | None = None) -> SubgoalRecord:
        criteria = spec.serves and [self.criteria[n - 1] for n in spec.serves]
        entry = SubgoalRecord(spec, len(self.entries), criteria, self.results, parent)
        self.entries[spec.id] = self.unfinished[spec.id] = entry
        self.counts["open"] += 1
        self.assessed = False
        return entry

    def _dispatch(self, entry: SubgoalRecord, attempt: int) -> None:
        entry.attempt, entry.resuming = attempt, False
        entry.leg += 1
        self._move(entry, "running")

    def _merge(self, entry: SubgoalRecord, event: ev.Merged) -> None:
        result = self.results[event.id] = event.result
        entry.merges.append(event.id)
        self.findings.add(event.id)
        self.finding_log.add(entry, event, self.plans)
        criteria: Sequence[int | None] = (None,) if entry.criteria is None else entry.criteria
        for finding in result.accepted:
            entry.findings.append(finding.id)
            for criterion in criteria:
                self.serving.setdefault(criterion, {})[finding.id] = None
        self._count_findings(entry, len(result.accepted))
        self.rejected += result.rejected
        for name, stored in result.files.items():
            occupy(self.workspace, result.path_of(name), stored)
        self.follow_ups += result.follow_ups
        self.gaps |= dict.fromkeys(filter(None, [*result.gaps, result.nothing_found]), entry.id)
        if self._advances(entry, result, criteria):
            self.progressed = True
            self.step_additions.clear()
        self.wants_plan |= bool(result.follow_ups) or event.next == "failed"
        streak = self.drift.streak
        self.drift.merge(event, criteria)
        self.wants_plan |= streak < RETHINK_AFTER <= self.drift.streak
        if event.next == "retry":
            self._move(entry, "open")
        else:
            self._finish(entry, event.next)

    def _count_findings(self, entry: SubgoalRecord, more: int) -> None:
        name = (entry.parent or entry).id
        criteria: Sequence[int | None] = entry.criteria or (None,)
        for criterion in criteria:
            counts = self.topics.setdefault(criterion, Counter())
            counts[name] += more
            if not counts[name]:
                del counts[name]

    def _advances(
        self, entry: SubgoalRecord, result: Result, criteria: Sequence[int | None]
    ) -> bool:
        """Whether this is progress. Repeating work that was already judged insufficient is not."""
        work = [*map(stated, result.accepted), *result.files.values()]
        said = (repr((each, entry.spec.item, name)) for each in work for name in criteria)
        marks = {int(digest(each)[:15], 16) for each in said}
        new = marks - self._work_seen if self.assessment else work
        self._work_seen |= marks
        return bool(new) or result.verified or bool(result.effects)

    def _cancel(self, entry: SubgoalRecord, event: ev.Cancelled) -> None:
        """Cancel deliberately, which leaves no gap. Only a person can excuse failed work."""
        for each in (entry, *entry.children):
            if not event.keeps_gaps:
                each.lost_at = None
            if each.status not in FINISHED:
                self._finish(each, "cancelled", event.why, lost=False)

    def _finish(
        self, entry: SubgoalRecord, status: SubgoalStatus, why: str = "", lost: bool = True
    ) -> None:
        """Finish a subgoal, and update its parent and its dependants to match."""
        due = deque([(entry, status, why)])
        while due:
            entry, status, why = due.popleft()
            if entry.status in FINISHED:
                continue
            self._move(entry, status)
            entry.why = why
            self.recent.append(entry)
            if status == "failed":
                self.failed.append(entry)
            if status != "done" and lost and not entry.children:
                entry.lost_at = len(self.entries)
            for dependant in map(self.entries.__getitem__, entry.dependants):
                if status != "done":
                    due.append((dependant, "cancelled", f"it needs {entry.id}, which is {status}"))
                elif dependant.status == "open":
                    dependant.waits_for -= 1
                    self._move(dependant, "open")
            if parent := entry.parent:
                parent.waits_for -= 1
                if not parent.waits_for:
                    # One unreadable paper must not cancel the ranking of the other 399.
                    seen = {child.status for child in parent.children}
                    due.append((parent, next(s for s in _BEST_FIRST if s in seen), why))
        self.wants_plan |= not self.unfinished

    def _move(self, entry: SubgoalRecord, status: SubgoalStatus) -> None:
        self.counts[entry.status] -= 1
        self.counts[status] += 1
        entry.status = status
        for index in (self.ready, self.begun, self.running):
            index.pop(entry.id, None)
        for pause in entry.pauses:
            del self.waiting[pause][entry.id]
            if not self.waiting[pause]:
                del self.waiting[pause]
        entry.pauses = []
        if status == "running":
            self.running[entry.id] = entry
        elif status == "open" and not entry.waits_for:
            self.ready[entry.id] = entry
            if entry.leg:
                self.begun[entry.id] = entry
        elif status in FINISHED:
            del self.unfinished[entry.id]


_BEST_FIRST: tuple[SubgoalStatus, ...] = ("done", "failed", "cancelled")


def child_of(parent: Subgoal, number: int, item: str) -> Subgoal:
    """The child that `each` makes for one item."""
    task = parent.task if "{item}" in parent.task else f"{parent.task}\n\nItem: {{item}}"
    return parent.model_copy(
        update={
            "id": f"{parent.id}[{number}]",
            "task": task.replace("{item}", item),
            "done_when": parent.done_when.replace("{item}", item),
            "verify": parent.verify and fill_item(parent.verify, item),
            "each": None,
            "item": item,
        }
    )
