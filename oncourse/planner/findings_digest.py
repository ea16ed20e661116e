"""The findings as a capable planner sees them: a digest of the earlier ones, and all the rest.

From plan to plan the text only grows at its end, so a provider's cache serves what came before.
When it outgrows its room, the digest is made anew.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby, islice, zip_longest
from operator import attrgetter

from oncourse.ledger.finding_log import claim_line, task_lines
from oncourse.ledger.plan_state import PlanState
from oncourse.ledger.subgoal_record import SubgoalRecord
from oncourse.records.artifact import Accepted
from oncourse.text.bounded import count, line, size

_SAMPLE_BYTES = 300
_TASK_BYTES = 200
# What a subgoal needs of a digest: its headings, and a claim or two.
_TOPIC_BYTES = 1_200
_FRAME_BYTES = 400


@dataclass(frozen=True)
class ShownFindings:
    """What the planner is shown of the findings.

    Attributes:
        parts: The digest if there is one, then what each round of work has added since.
        tasks: The ids of the subgoals whose tasks those rounds give.
    """

    parts: list[str]
    tasks: set[str]


def shown_findings(plan: PlanState, digest_bytes: int, later_bytes: int) -> ShownFindings:
    """All are listed while they fit in both limits together. The work does not grow with the run.

    After that, the digest is made anew each time that later findings have filled their room.
    """
    log, digest_bytes = plan.finding_log, digest_bytes - _FRAME_BYTES
    all_fit = log.end - log.withdrawn <= digest_bytes + later_bytes
    cut = 0 if all_fit else log.end - log.end % later_bytes
    parts: list[str] = []
    tasks: set[str] = set()
    later: list[Accepted] = []
    for _, merges in groupby(log.since(cut), attrgetter("plans")):
        lines: list[str] = []
        for merge in merges:
            if kept := [f for f in plan.results[merge.event].accepted if f.id in plan.findings]:
                entry = plan.entries[merge.subgoal]
                lines += [*task_lines(entry), *map(claim_line, kept)]
                later += kept
                if not entry.parent:
                    tasks.add(entry.id)
        if lines:
            parts.append("\n".join(lines))
    has_digest = len(later) < len(plan.findings)
    if parts:
        heading = "### Every later finding" if has_digest else "## Accepted findings"
        parts[0] = f"{heading}\n{parts[0]}"
    if has_digest:
        parts.insert(0, _Digest(plan, later).text(digest_bytes))
    return ShownFindings(parts, tasks)


class _Digest:
    """The findings by topic, exactly as they stood before the `later` ones."""

    def __init__(self, plan: PlanState, later: Sequence[Accepted]) -> None:
        self._plan = plan
        self._later = {finding.id for finding in later}
        entries = (plan.entries[finding.subgoal] for finding in later)
        self._later_by_topic = Counter((entry.parent or entry).id for entry in entries)

    def text(self, limit: int) -> str:
        topics = list(islice(self._topics(), limit // _TOPIC_BYTES))
        lines: dict[SubgoalRecord, list[str]] = {}
        # The smallest first, so that what they do not need goes to the larger ones.
        for done, entry in enumerate(sorted(topics, key=self._number)):
            share = limit // (len(topics) - done) - size(heading := self._heading(entry)) - 1
            lines[entry] = list(self._topic_lines(entry, share))
            limit -= sum(size(text) + 1 for text in [heading, *lines[entry]])
        groups: dict[str, list[str]] = {}
        for entry in sorted(topics, key=lambda each: (each.criteria or [], each.number)):
            groups.setdefault(self._heading(entry), []).extend(lines[entry])
        shown = sum(len(each) - 1 for each in lines.values())
        total = len(self._plan.findings) - len(self._later)
        about = (
            f"The first {total:,} are too many to list. These are {shown:,} of them, by "
            "criterion and subgoal. Go by the counts: what is not shown may well have been found."
        )
        if rest := total - sum(map(self._number, topics)):
            about += f" Earlier subgoals, which are left out, have {count(rest, 'finding')}."
        body = (text for heading, texts in groups.items() for text in (heading, *texts))
        return "\n".join(["## Accepted findings", about, *body])

    def _topics(self) -> Iterator[SubgoalRecord]:
        """The latest subgoal of each criterion in turn, so that each criterion is shown."""
        plan, seen = self._plan, set[SubgoalRecord]()
        by_criterion = (
            filter(self._number, map(plan.entries.__getitem__, reversed(names)))
            for names in plan.topics.values()
        )
        for entry in chain.from_iterable(zip_longest(*by_criterion)):
            if entry and entry not in seen:
                seen.add(entry)
                yield entry

    def _number(self, entry: SubgoalRecord) -> int:
        counts = self._plan.topics[entry.criteria[0] if entry.criteria else None]
        return counts[entry.id] - self._later_by_topic[entry.id]

    def _heading(self, entry: SubgoalRecord) -> str:
        serves = self._plan.subgoal(entry).serves
        if serves is None:
            return "### For every criterion"
        numbers = line(", ".join(map(str, serves)), 100)
        return f"### For criteria: {numbers}" if serves else "### For an earlier goal"

    def _topic_lines(self, entry: SubgoalRecord, limit: int) -> Iterator[str]:
        """A line on the subgoal, then the first of its findings."""
        findings = self._plan.findings
        items = f", over {count(len(entry.children), 'item')}" if entry.children else ""
        task, number = line(entry.spec.task, _TASK_BYTES), count(self._number(entry), "finding")
        yield (text := f"{entry.id} ({number}{items}): {task}")
        for name in (name for each in entry.children or [entry] for name in each.findings):
            if name in findings and name not in self._later:
                limit -= size(text) + 1
                if size(text := claim_line(findings[name], _SAMPLE_BYTES)) >= limit:
                    return
                yield text
