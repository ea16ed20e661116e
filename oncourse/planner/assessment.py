"""Assesses accepted work against each criterion: code checks coverage, then the judge rules."""

from collections.abc import Sequence

from oncourse.ledger.plan_state import PlanState
from oncourse.ledger.subgoal_record import SubgoalRecord
from oncourse.records.case import Case, Evidence, Rule
from oncourse.records.result import Assessment, tally_of
from oncourse.report.table import Table
from oncourse.text.bounded import count
from oncourse.text.questions import asks_for_facts

# This omits the task's words, which a word-overlap judge would mistake for an answer.
_NOTHING = "A fair search found nothing."
_ACTED = "Done, by"
_FORM = (
    "The planner takes this criterion to be only about the report's form, which the writer will "
    "see to. If so, accept it."
)


async def assess(plan: PlanState, rule: Rule) -> list[Assessment]:
    """The state of each criterion, in the goal's order."""
    found: dict[int, Assessment] = {}
    cases: dict[int, Case] = {}
    table = Table(plan)
    for name, text in zip(plan.criteria, plan.goal.criteria, strict=True):
        entries = [e for e in plan.entries.values() if e.serves(name) and not e.children]
        # The report is made from all the work, so all of it counts toward the report's form.
        is_form = name in plan.form_criteria
        counted = plan.entries.values() if is_form else entries
        work = [item for entry in counted if not entry.children for item in _work(plan, entry)]
        only_acts = all(item.text.startswith((_ACTED, _NOTHING)) for item in work)
        if only_acts and not is_form and _needs_findings(plan, text):
            work = [item for item in work if item.text == _NOTHING]
        if lost := [entry.id for entry in gaps(entries)]:
            why = f"{count(len(lost), 'subgoal')} for it failed or never ran, and must be redone"
            found[name] = Assessment(criterion=name, met=False, why=why, gaps=lost)
        elif why := table.shortfall(name):
            found[name] = Assessment(criterion=name, met=False, why=why)
        elif not work:
            found[name] = Assessment(criterion=name, met=False, why="no evidence was accepted")
        else:
            done = [entry for entry in entries if entry.status == "done"]
            items = sum(entry.spec.item is not None for entry in done)
            note = _FORM if is_form else f"Done for it: {count(len(done), 'subgoal')}."
            if items:
                note += f" {items} of them each covered one item."
            if plan.documents:
                note += f" The sources have {count(plan.documents, 'document')}."
            if plan.goal.series:
                note += " The goal recurs: if it asks what is new, a fair search may find nothing."
            # Gaps alone are no answer.
            has_work = any(item.text != _NOTHING for item in work)
            open_points = [gap for entry in entries for gap in plan.gaps_of(entry) if has_work]
            cases[name] = Case(
                kind="criterion",
                goal=plan.goal,
                text=text,
                evidence=work,
                note=note,
                gaps=list(dict.fromkeys(open_points)),
            )
    for name, verdict in zip(cases, await rule("criteria", list(cases.values())), strict=True):
        why = "" if verdict.ok else verdict.why or "the accepted work does not meet it"
        found[name] = Assessment(criterion=name, met=verdict.ok, why=why)
    return [found[name] for name in plan.criteria]


def _needs_findings(plan: PlanState, criterion: str) -> bool:
    """Whether actions alone cannot meet it, whatever a judge would say."""
    goal = plan.goal
    if any(map(asks_for_facts, goal.criteria)):
        return asks_for_facts(criterion)
    # Some criterion must stand for what the objective asks, and code cannot tell which.
    return asks_for_facts(goal.objective) and not plan.findings


def gaps(entries: Sequence[SubgoalRecord]) -> list[SubgoalRecord]:
    """The failed or cancelled subgoals of one criterion that no later subgoal has made up for.

    Each failure needs a subgoal of its own, planned after it, and for the same item if it had one.
    If that fails too, whatever makes up for it makes up for both. A subgoal that only fell with
    another is made up for by any such later work that is done.
    """
    lost = [entry for entry in entries if entry.lost_at is not None]
    if not lost:
        return []
    first = min(entry.lost_at or 0 for entry in lost)
    later = [entry for entry in entries if entry.number >= first]
    done = [entry for entry in later if entry.status == "done"]
    failed = [entry for entry in lost if entry.status == "failed"]
    redone_by = _next_tries(failed, later)
    made_up = set(done)
    for entry in reversed(failed):
        if redone_by.get(entry) in made_up:
            made_up.add(entry)
    return [
        entry
        for entry in lost
        if entry not in made_up
        and (entry.status == "failed" or not any(_redoes(each, entry) for each in done))
    ]


def _next_tries(
    failed: Sequence[SubgoalRecord], later: Sequence[SubgoalRecord]
) -> dict[SubgoalRecord, SubgoalRecord]:
    """For each failure, the subgoal that redid its work, preferring one with the same task."""
    spare = {e: None for e in later if e.status == "done" or (e.status == "failed" and e.lost_at)}
    by_task: dict[str, list[SubgoalRecord]] = {}
    for entry in spare:
        by_task.setdefault(entry.spec.task, []).append(entry)
    tries: dict[SubgoalRecord, SubgoalRecord] = {}
    waiting = sorted(failed, key=lambda entry: (entry.spec.item is None, entry.lost_at))
    for same_task in (True, False):
        for entry in (each for each in waiting if each not in tries):
            pool = by_task.get(entry.spec.task, ()) if same_task else spare
            if redo := next((e for e in pool if e in spare and _redoes(e, entry)), None):
                tries[entry] = redo
                del spare[redo]
    return tries


def _redoes(later: SubgoalRecord, lost: SubgoalRecord) -> bool:
    item = lost.spec.item
    same = (
        item is None or later.spec.item == item or (not later.spec.item and item in later.spec.task)
    )
    return later.number >= (lost.lost_at or 0) and same


def _work(plan: PlanState, entry: SubgoalRecord) -> list[Evidence]:
    work = [Evidence.of(finding) for finding in plan.findings_of(entry)]
    if entry.status == "done":
        result, task = entry.results[-1], entry.spec.task
        if result.files:
            text = f"Done, with the files {', '.join(result.files)}: {task}"
            work.append(Evidence(text=text, uri=entry.id))
        if result.verified:
            work.append(Evidence(text=f"Done, and verified by a command: {task}", uri=entry.id))
        if result.effects:
            text = f"{_ACTED} {tally_of(result.effects)}: {task}"
            work.append(Evidence(text=text, uri=entry.id))
        if entry.found_nothing:
            work.append(Evidence(text=_NOTHING, uri=entry.id))
    return work
