"""The report: the answer first, then its sections, its limits, the table and the references."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from oncourse.ledger.plan_state import PlanState
from oncourse.ledger.subgoal_record import SubgoalRecord
from oncourse.records.draft import CheckedText, Section
from oncourse.records.events import Intended
from oncourse.records.memory import Review
from oncourse.report.background import unmet_criteria
from oncourse.report.changes import changes
from oncourse.report.citations import Citations
from oncourse.report.labels import Labels
from oncourse.report.listing import Listing
from oncourse.report.table import Table
from oncourse.report.tagging import TaggedText
from oncourse.report.tally import only_finds_passages, tally
from oncourse.text.bounded import count, line, paragraphs
from oncourse.text.caveats import first_parts
from oncourse.text.markdown import inline

_OFFLINE = (
    "This is an evidence brief, made offline with no language model: passages that match each "
    "question, word for word."
)
_OFFLINE_TABLE = (
    "This was made offline with no language model. A cell is filled only from a line that starts "
    "with its column's name and a colon; to read values from prose, run it with a model."
)
_JUDGED = {
    "offline": "They were matched by shared words alone, so check that they answer it.",
    "embedding": "They were matched by shared words and embeddings, so check that they answer it.",
}
_UNCERTAIN = (
    "These calls were started, and no result was recorded, so they may or may not have happened. "
    "The run's intent events have their arguments."
)
_SKIPPED = "The source {uri} was skipped: {why}."
_PARTLY_READ = "{uri} was only partly read: {parts}."
_ENCODING = "{uri} names no encoding, and was read as {encoding}."
_LOST_ROWS = "Part of a table is left out here, since its sources did not bear it out."
# Of gaps, empty rows and skipped sources, so many are named. `evidence.md` has them all.
_NAMED = 10


def _is_complete(plan: PlanState) -> bool:
    return plan.assessed and all(each.met for each in plan.assessment) and Table(plan).complete


class Layout:
    """One report in Markdown, made of checked text and the plan alone.

    Args:
        opening: The writer's answer. With no writer it is None, and code lists the findings.
        sections: The text of each section of the outline.
        review: For a series, how its findings differ from its memory.
        final: Whether the run is ending, and so has an evidence file.
        style: How it cites.
        tags: Whether it is for the page, which takes it from `tagged`.
        uncertain: The effects that were started and have no receipt.
        unfilled: The required fields that the typed result lacks.

    Attributes:
        complete: Whether the run has all that it was asked for.
        pieces: The report, a paragraph at a time.
        quotes: What its marks stand for, from [1] on.
    """

    def __init__(
        self,
        plan: PlanState,
        labels: Labels,
        opening: CheckedText | None = None,
        sections: Sequence[CheckedText] = (),
        review: Review | None = None,
        final: bool = True,
        style: type[Citations] = Citations,
        uncertain: Sequence[Intended] = (),
        unfilled: Sequence[str] = (),
        tags: bool = False,
    ) -> None:
        self._uncertain, self._unfilled = uncertain, unfilled
        self.complete = _is_complete(plan) and not unfilled
        self.plan, self.labels, self._final = plan, labels, final
        self.citations = style(plan, labels, tags)
        self.listing = Listing(plan, labels, self.citations)
        self._opening, self._review = opening or CheckedText(), review
        outlined = plan.draft.outline.sections
        if plan.setup.own_writer:
            outlined = [Section(heading=text.heading) for text in sections]
        self._sections = list(zip(outlined, sections, strict=False))
        self.title = self._opening.heading or inline(plan.goal.objective)
        self.pieces = [f"# {self.title}"]
        for part in filter(None, self._parts()):
            self.pieces += ["\n\n", part]
        self.pieces.append("\n")
        self.quotes = self.citations.quotes

    def tagged(self) -> TaggedText:
        return self.citations.tagged("".join(self.pieces))

    def _parts(self) -> Iterator[str]:
        plan, say, opening = self.plan, self.labels, self._opening
        has_text = bool(opening.elements) or any(text.elements for _, text in self._sections)
        # A writer's report has a status line only if the reader must know that it falls short.
        answer_first = bool(opening.heading) and self.complete
        yield "" if answer_first else self._status()
        yield self._offline()
        if self._review:
            yield changes(self._review, self.citations, say, _is_complete(plan))
        if opening.elements:
            yield "" if opening.heading and not self._review else f"## {say('Answer')}"
            yield self._markdown(opening)
        elif not has_text:
            yield from (f"## {say('Answer')}", self.listing.answer())
        yield from self._written() if has_text else self.listing.sections()
        yield self._under("What is missing", self._missing())
        yield self._under("How the sources were read", self._caveats())
        yield self._under("Uncertain effects", self._uncertain_effects())
        yield self._under("Files", self.listing.files())
        yield from self.listing.table_lines()
        yield self._under("Sources", self.citations.references())
        yield " ".join(self._closing()) if self._final else ""

    def _status(self) -> str:
        plan, say = self.plan, self.labels
        if not plan.assessed:
            return "**Unfinished.** This is the accepted work so far; it has not been assessed."
        word = say("Completed." if self.complete else "Incomplete.")
        said = f"**{word}** {say(f'{tally(plan, plan.assessment).capitalize()}.')}"
        return said if self.listing.table.complete else f"{said} {say('The table is not full.')}"

    def _offline(self) -> str:
        roles = self.plan.setup.roles
        if roles.get("executor") != "offline":
            return ""
        if self.plan.goal.columns:
            return self.labels(_OFFLINE_TABLE)
        judged = _JUDGED.get(roles.get("judge", ""))
        return " ".join(map(self.labels, filter(None, [_OFFLINE, judged])))

    def _written(self) -> Iterator[str]:
        for _, group in groupby(self._sections, lambda pair: (pair[0].heading, pair[0].criterion)):
            parts = list(group)
            if body := paragraphs(*(self._body(section, text) for section, text in parts)):
                section, text = parts[0]
                own = self.listing.heading(section.criterion) if section.criterion else text.heading
                yield from (f"## {own or self.labels('Findings')}", body)

    def _body(self, section: Section, text: CheckedText) -> str:
        """If nothing that the writer wrote stands, code lists the section's findings."""
        if text.elements:
            return self._markdown(text)
        return self.listing.bullets(self.plan.findings[name] for name in section.findings)

    def _markdown(self, text: CheckedText) -> str:
        """A reader takes a table to be whole, unless told."""
        note = self.labels(_LOST_ROWS) if text.lost_rows else ""
        return paragraphs(self.citations.markdown(text.elements), note)

    def _missing(self) -> Iterator[str]:
        plan, say = self.plan, self.labels
        lacking = "No close match for:" if only_finds_passages(plan) else "Evidence is missing for:"
        for text in unmet_criteria(plan) if plan.assessed else ():
            yield f"- {say(lacking)} {inline(text)}"
        for name in self._unfilled:
            yield f"- {say('The typed result lacks a required value:')} {inline(name)}"
        in_rows = {entry.id for row in self.listing.table.open_rows for entry in row.entries}
        lost = dict.fromkeys(n for each in plan.assessment for n in each.gaps if n not in in_rows)
        if lost and self._opening.heading:
            yield "- " + say(f"{count(len(lost), 'piece')} of the research failed or never ran.")
        else:
            yield from self._first([_lost(plan.entries[name]) for name in lost])
        is_told = any(section.limits and text.elements for section, text in self._sections)
        if not (is_told or only_finds_passages(plan)):
            yield from self._first([inline(line(gap, 1_000)) for gap in plan.gaps])
        yield from self._first(list(self.listing.empty_rows()))
        if not self._opening.heading:
            yield from self._first(
                [say(_SKIPPED, uri=uri, why=why) for uri, why in self._skipped()]
            )

    def _caveats(self) -> Iterator[str]:
        plan, say = self.plan, self.labels
        unread, assumed = plan.unread.items(), plan.encodings.items()
        yield from self._first([say(_PARTLY_READ, uri=u, parts=first_parts(p)) for u, p in unread])
        yield from self._first([say(_ENCODING, uri=uri, encoding=name) for uri, name in assumed])

    def _uncertain_effects(self) -> Iterator[str]:
        """Their arguments are left out, since the goal may have changed since they were judged."""
        calls = Counter((each.tool, each.subgoal) for each in self._uncertain)
        if calls:
            yield self.labels(_UNCERTAIN) + "\n"
        for (tool, subgoal), number in calls.items():
            by = f"subgoal {subgoal}" if subgoal else "a step"
            yield "- " + inline(f"{tool}: {count(number, 'call')} by {by}")

    def _skipped(self) -> list[tuple[str, str]]:
        items = {row.item for row in self.listing.table.open_rows}
        return [(uri, why) for uri, why in self.plan.skipped.items() if uri not in items]

    def _closing(self) -> Iterator[str]:
        plan, say = self.plan, self.labels
        if any(name not in self.citations.findings for name in plan.findings):
            yield say("The quotes, and the findings that are not cited here, are in evidence.md.")
        elif plan.findings:
            yield say("The quotes are in evidence.md.")
        if self._opening.heading and (skipped := self._skipped()):
            yield say(f"It also names {count(len(skipped), 'file')} that gave no text.")

    def _first(self, lines: Sequence[str]) -> Iterator[str]:
        yield from (f"- {text}" for text in lines[:_NAMED])
        if rest := lines[_NAMED:]:
            yield f"- {self.labels(f'And {len(rest):,} more, in evidence.md.')}"

    def _under(self, heading: str, lines: Iterable[str]) -> str:
        body = "\n".join(lines)
        return body and f"## {self.labels(heading)}\n\n{body}"


def _lost(entry: SubgoalRecord) -> str:
    tried = f"failed after {count(entry.attempt, 'attempt')}"
    item = f", on {inline(line(entry.spec.item, 200))}," if entry.spec.item else ""
    return f"Subgoal {inline(entry.id)}{item} {tried if entry.status == 'failed' else 'never ran'}."
