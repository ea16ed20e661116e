"""The findings as a capable planner sees them: every one if they fit, or else a digest by topic."""

from collections.abc import Iterator
from itertools import chain, islice, zip_longest

from oncourse.ledger.plan_state import PlanState
from oncourse.ledger.subgoal_record import SubgoalRecord
from oncourse.records.artifact import stated
from oncourse.text.bounded import count, line, size

_CLAIM_BYTES = 1_000
_SAMPLE_BYTES = 300
_TASK_BYTES = 200
# What a subgoal needs of a digest: its headings, and a claim or two.
_TOPIC_BYTES = 1_200
_FRAME_BYTES = 400


def findings_text(plan: PlanState, limit: int) -> str:
    """At most `limit` bytes. The work that it takes does not grow with the run."""
    lines, left = ["## Accepted findings"], limit - _FRAME_BYTES
    # Oldest first, so that a later prompt starts as this one does.
    for name in plan.findings:
        lines.append(_claim(plan, name, _CLAIM_BYTES))
        if (left := left - size(lines[-1]) - 1) < 0:
            return _digest(plan, limit - _FRAME_BYTES)
    return "\n".join(lines) if plan.findings else ""


def _digest(plan: PlanState, limit: int) -> str:
    topics = list(islice(_topics(plan), limit // _TOPIC_BYTES))
    lines: dict[SubgoalRecord, list[str]] = {}
    # The smallest first, so that what they do not need goes to the larger ones.
    for done, entry in enumerate(sorted(topics, key=lambda each: _number(plan, each))):
        share = limit // (len(topics) - done) - size(heading := _heading(plan, entry)) - 1
        lines[entry] = list(_topic_lines(plan, entry, share))
        limit -= sum(size(text) + 1 for text in [heading, *lines[entry]])
    groups: dict[str, list[str]] = {}
    for entry in sorted(topics, key=lambda each: (each.criteria or [], each.number)):
        groups.setdefault(_heading(plan, entry), []).extend(lines[entry])
    shown = sum(len(each) - 1 for each in lines.values())
    about = (
        f"There are {len(plan.findings):,}, too many to list. These are {shown:,} of them, by "
        "criterion and subgoal. Go by the counts: what is not shown may well have been found."
    )
    if rest := len(plan.findings) - sum(_number(plan, entry) for entry in topics):
        about += f" Earlier subgoals, which are left out, have {count(rest, 'finding')}."
    body = (text for heading, texts in groups.items() for text in (heading, *texts))
    return "\n".join(["## Accepted findings", about, *body])


def _topics(plan: PlanState) -> Iterator[SubgoalRecord]:
    """The latest subgoal of each criterion in turn, so that each criterion is shown."""
    seen: set[str] = set()
    for name in chain.from_iterable(zip_longest(*map(reversed, plan.topics.values()))):
        if name and name not in seen:
            seen.add(name)
            yield plan.entries[name]


def _number(plan: PlanState, entry: SubgoalRecord) -> int:
    return plan.topics[entry.criteria[0] if entry.criteria else None][entry.id]


def _heading(plan: PlanState, entry: SubgoalRecord) -> str:
    serves = plan.subgoal(entry).serves
    if serves is None:
        return "### For every criterion"
    numbers = line(", ".join(map(str, serves)), 100)
    return f"### For criteria: {numbers}" if serves else "### For an earlier goal"


def _topic_lines(plan: PlanState, entry: SubgoalRecord, limit: int) -> Iterator[str]:
    """A line on the subgoal, then the first of its findings."""
    items = f", over {count(len(entry.children), 'item')}" if entry.children else ""
    task, number = line(entry.spec.task, _TASK_BYTES), count(_number(plan, entry), "finding")
    yield (text := f"{entry.id} ({number}{items}): {task}")
    for name in (name for each in entry.children or [entry] for name in each.findings):
        if name in plan.findings:
            limit -= size(text) + 1
            if size(text := _claim(plan, name, _SAMPLE_BYTES)) >= limit:
                return
            yield text


def _claim(plan: PlanState, name: str, limit: int) -> str:
    return f"- {name}: {line(stated(plan.findings[name]), limit)}"
