"""Reads and reviews memory for a run. Reads are journaled, and see memory as at the run's start."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import Any

from oncourse.journal.journal import Journal
from oncourse.journal.outputs import Reading
from oncourse.ledger.ledger import Ledger
from oncourse.memory import lessons, recall
from oncourse.memory.comparison import compare
from oncourse.memory.consolidation import local
from oncourse.memory.likeness import key_of
from oncourse.memory.membership import SeriesHistory, history_of
from oncourse.memory.rereading import with_earlier_texts
from oncourse.memory.source_snapshots import Difference, SourceSnapshot
from oncourse.memory.support import SourceTexts
from oncourse.records.artifact import Artifact, Citation, Quote, Source, stated
from oncourse.records.case import SUPPORT_CHECKED, Case, Evidence, Verdict
from oncourse.records.events import Merged, Recorded, ToolCalled
from oncourse.records.goal import Goal
from oncourse.records.memory import LISTED, Memory, Recalled, Review, Sighting, StoredMemory
from oncourse.records.record import canonical, digest
from oncourse.system.threads import in_thread

# Together they are one batch for a model judge.
_FINDINGS, _LESSONS = 9, 3
_SOURCES_NAMED = 20


def _snapshot_key(goal: Goal) -> str:
    return digest(canonical([goal.series, goal.sources]))[:12]


class RunMemory:
    """Reads a series' memory for one run.

    Args:
        rule: The judges, which rule on entries that were accepted under another goal.
        snapshot: Stores the sources as they are now, and returns that snapshot's hash.
    """

    def __init__(
        self,
        rule: Callable[[Journal, str, Sequence[Case]], Awaitable[list[Verdict]]],
        snapshot: Callable[[Ledger], Awaitable[str]],
    ) -> None:
        self._rule, self._snapshot = rule, snapshot
        self._differences: dict[str, Difference] = {}

    def difference(self, goal: Goal) -> Difference | None:
        """How the sources changed since the last run, once this run has recalled anything."""
        return self._differences.get(_snapshot_key(goal))

    async def recall(self, journal: Journal, query: str) -> Recalled:
        """The entries relevant to `query`, except those that the judge refuses under this goal."""
        ledger, plan = journal.ledger, journal.ledger.state.plan
        goal, name = plan.goal, f"memory.{plan.version}"
        if not goal.series:
            return Recalled()
        files = await self._at_start(journal, goal)

        async def read() -> Any:
            asked = ledger.store, _past(ledger, goal), query, ledger.clock.now()
            found = [*recall.recall(*asked, _FINDINGS), *recall.lessons(*asked, _LESSONS)]
            unfit = await self._unfit(journal, name, goal, found)
            found = [each for each in found if each.id not in unfit]
            sources = SourceTexts(ledger, files)
            stands = {each.id: all(map(sources.still_has, each.evidence)) for each in found}
            return Recalled(
                entries=[each.public() for each in found if stands[each.id]],
                outdated=[each.public() for each in found if sources.lost(each)],
                changed=files.changed[:_SOURCES_NAMED],
            ).model_dump(mode="json", exclude_defaults=True)

        return Recalled.model_validate(await journal.once(name, read))

    async def review(self, journal: Journal) -> Review | None:
        """What an ending run adds to memory, and how that differs from what was there."""
        ledger, goal = journal.ledger, journal.ledger.state.plan.goal
        if not goal.series:
            return None

        async def make() -> Any:
            # The next run looks for what is new since this one began, in case this one missed it.
            first = (await self._at_start(journal, goal)).new.name
            sources = SourceTexts(ledger, _difference(ledger, goal, await self._take(ledger, goal)))
            made = await in_thread(_compared, ledger, sources)
            replaced = [old for each in made.sightings for old in each.replaces]
            told = [*replaced[:LISTED], *made.gone[:LISTED]]
            unfit = await self._unfit(journal, "changes", goal, told)
            drafts, mended = lessons.draw(ledger)
            verdicts = await self._rule(journal, "lessons", [each.case for each in drafts])
            learnt = [
                _entry(ledger, kind="lesson", key=each.key, claim=each.claim, detail=each.detail)
                for each, verdict in zip(drafts, verdicts, strict=True)
                if verdict.ok
            ]
            rest = {"unfit": unfit, "lessons": learnt, "mended": mended, "edition": first}
            return made.model_copy(update=rest).model_dump(mode="json", exclude_defaults=True)

        return Review.model_validate(await journal.once("review", make))

    async def _at_start(self, journal: Journal, goal: Goal) -> Difference:
        """The sources as this run first saw them, compared with what the last run saw."""
        if (name := _snapshot_key(goal)) not in self._differences:
            ledger = journal.ledger
            shared = Journal(ledger, journal.meter, "series")
            snapshot = await shared.once(name, lambda: self._take(ledger, goal))
            self._differences[name] = _difference(ledger, goal, snapshot)
        return self._differences[name]

    async def _take(self, ledger: Ledger, goal: Goal) -> str:
        return with_earlier_texts(ledger, await self._snapshot(ledger), _past(ledger, goal))

    async def _unfit(
        self, journal: Journal, name: str, goal: Goal, entries: Sequence[StoredMemory]
    ) -> list[str]:
        """The ids of entries accepted under another goal that the judge refuses under this one."""
        others = [each for each in entries if each.goal != digest(goal.text)]
        verdicts = await self._rule(journal, name, [_case(goal, each) for each in others])
        return [each.id for each, verdict in zip(others, verdicts, strict=True) if not verdict.ok]


def recorded(ledger: Ledger, scope: str) -> list[Recalled]:
    """What an attempt or a planner step was shown, under each version of the goal."""
    events = ledger.under(f"once:{scope}:memory.", Recorded)
    return [Recalled.model_validate_json(ledger.text(event.output)) for event in events]


def with_quotes(ledger: Ledger, attempt: str, artifact: Artifact) -> tuple[Artifact, list[Reading]]:
    """The artifact with quotes in place of the entries that it cites, and the texts they are in.

    The gate then judges a remembered finding just as it would a new one.
    """
    shown = {
        entry.id: entry.evidence
        for each in recorded(ledger, attempt)
        for entry in each.entries
        if entry.evidence
    }
    if not shown:
        return artifact, []
    used: dict[Citation, None] = {}
    findings = []
    for finding in artifact.findings:
        evidence: list[Quote | str] = []
        for item in finding.evidence:
            quotes = shown.get(item, []) if isinstance(item, str) else []
            evidence += [Quote(text=each.text, uri=each.uri) for each in quotes] or [item]
            used |= dict.fromkeys(quotes)
        findings.append(finding.model_copy(update={"evidence": evidence}))
    return artifact.model_copy(update={"findings": findings}), [_reading(ledger, q) for q in used]


def _compared(ledger: Ledger, sources: SourceTexts) -> Review:
    sources.read_calls()
    past = _past(ledger, ledger.state.plan.goal)
    return compare(ledger, past, list(_sightings(ledger, sources)), sources)


def _sightings(ledger: Ledger, sources: SourceTexts) -> Iterator[Sighting]:
    plan = ledger.state.plan
    accepted = {
        finding.id: local(plan.goal, event.at)
        for event in ledger.store.events(ledger.run_id, kinds=["merged"])
        if isinstance(event, Merged)
        for finding in event.result.accepted
    }
    for finding in plan.findings_for():
        quotes = plan.quotes_under(finding.evidence)
        entry = _entry(
            ledger,
            key="",
            claim=finding.claim,
            fields=finding.fields,
            item=plan.entries[finding.subgoal].spec.item,
            evidence=quotes,
            grounds=sources.support(stated(finding), quotes),
            concludes=any(isinstance(item, str) for item in finding.evidence),
            first_seen=accepted[finding.id],
            last_seen=accepted[finding.id],
        )
        yield Sighting(
            finding=finding.id,
            entry=entry.model_copy(update={"key": key_of(entry)}),
            checked=any(map(sources.was_read, quotes)) or sources.lost(entry) == [],
        )


def _entry(ledger: Ledger, **fields: Any) -> StoredMemory:
    goal = ledger.state.plan.goal
    now = local(goal, ledger.clock.now())
    usual = {"series": goal.series, "run": ledger.run_id, "goal": digest(goal.text)}
    return StoredMemory.model_validate(usual | {"first_seen": now, "last_seen": now} | fields)


def _case(goal: Goal, entry: Memory) -> Case:
    if entry.kind == "lesson":
        text = f"{entry.claim}\n{entry.detail}".strip()
        return Case(kind="proposal", goal=goal, text=text, note=lessons.NOTE)
    evidence = [
        Evidence(text=each.cells_apart, uri=each.uri, title=each.title, context=each.cells_apart)
        for each in entry.evidence
    ]
    return Case(kind="finding", goal=goal, text=entry.text, evidence=evidence, note=SUPPORT_CHECKED)


def _past(ledger: Ledger, goal: Goal) -> SeriesHistory:
    return history_of(ledger.store, goal.series or "", ledger.run_id)


def _difference(ledger: Ledger, goal: Goal, snapshot: str) -> Difference:
    return Difference(
        SourceSnapshot(ledger, _past(ledger, goal).edition), SourceSnapshot(ledger, snapshot)
    )


def _reading(ledger: Ledger, quote: Citation) -> Reading:
    text = ledger.text(quote.stored)
    source = Source(
        **quote.model_dump(include={"uri", "title", "link", "fetched"}),
        text=text,
        line=quote.line and quote.line - text.count("\n", 0, quote.start),
        page=quote.page and quote.page - text.count("\f", 0, quote.start),
        ocr_pages=[quote.page or 1] if quote.ocr else [],
    )
    call = ToolCalled(key="memory", tool="memory", input={}, status="ok")
    return Reading(source, quote.stored, call, plain=False)
