"""The report's text, when a model writes it: draft a part, check each statement, repair once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from pydantic import BaseModel

from oncourse.journal.journal import Journal, StuckError
from oncourse.ledger.ledger import Ledger
from oncourse.ledger.plan_state import PlanState
from oncourse.models.shared_prefix import NOTHING_SHARED, SharedPrefix
from oncourse.models.shortlist import BATCH_BYTES, LINE_BYTES, shortlist
from oncourse.prompts import prompt
from oncourse.prompts.goal_prompt import goal_prompt
from oncourse.records.artifact import Accepted
from oncourse.records.case import Rule, Verdict
from oncourse.records.draft import CheckedText, Element, Section, Sentence
from oncourse.report import background
from oncourse.report.checking import Slot
from oncourse.report.material import Material, bytes_with_quotes, claim_of
from oncourse.report.rendering import markdown_of
from oncourse.report.repairs import refusals, replacements
from oncourse.report.replies import Prose, Repairs, prose_with
from oncourse.report.text_checker import Checked, TextChecker
from oncourse.text.bounded import clip, line, paragraphs, size
from oncourse.text.markdown import inline
from oncourse.text.passages import best

if TYPE_CHECKING:  # Reading a run must not load LangChain.
    from oncourse.models.chat_model import Model

Shape = TypeVar("Shape", bound=BaseModel)

# A writer is shown so many of the sections before its own, if each gets so many bytes.
_SECTIONS_SHOWN, _LEAST_SHARE = 12, 200
# Of many findings, a follow-up sifts only so many that share its words.
_SIFTED = 300


def written_so_far(ledger: Ledger, plan: PlanState, last: int | None = None) -> list[CheckedText]:
    """The finished sections: all, or only the `last` few."""
    names = plan.draft.written[-last:] if last else plan.draft.written
    return [CheckedText.model_validate_json(ledger.text(name)) for name in names]


@dataclass(frozen=True)
class Writer:
    """A model, writing from one run's accepted work.

    `ledger` is that run's. The `journal` of a follow-up has another.
    """

    model: "Model"
    ledger: Ledger
    journal: Journal
    plan: PlanState
    rule: Rule

    @property
    def room(self) -> int:
        """The bytes of a prompt for evidence. The rest is for the outline and the like."""
        return max(self.model.room - size(self.plan.goal.text), 0) // 2

    def fits(self, findings: Sequence[Accepted]) -> bool:
        """Whether one call can be shown them all, and can write them up."""
        claims = sum(size(claim_of(each, LINE_BYTES)) + 24 for each in findings)
        return claims <= self.claim_room and sum(map(self.quote_bytes, findings)) <= self.room

    @property
    def claim_room(self) -> int:
        return min(self.room * 3 // 2, BATCH_BYTES) - LINE_BYTES

    def quote_bytes(self, finding: Accepted) -> int:
        return bytes_with_quotes(finding) if self.model.profile.writes_markdown else 0

    async def ask(
        self,
        name: str,
        orders: str,
        message: str,
        shape: type[Shape],
        check: Callable[[Shape], object] | None = None,
        shared: SharedPrefix = NOTHING_SHARED,
    ) -> Shape | None:
        """A reply, or None if the model gives none that can be used: a run does not stop here."""
        system = paragraphs(orders, goal_prompt(self.plan.goal, self.journal.today()))

        async def ask(name: str) -> Shape | None:
            try:
                self.model.room_after(system, shape)
                return await self.model.structured(
                    self.journal, name, system, message, shape, check, shared
                )
            except StuckError:
                return None

        return await self.journal.pause_on_failure("report's writer", name, ask)

    async def section(self, number: int) -> Checked:
        plan, section = self.plan, self.plan.draft.outline.sections[number]
        findings = [plan.findings[name] for name in section.findings]
        if not (findings or plan.draft.outline.by_model):
            return CheckedText(), []
        earlier = written_so_far(self.ledger, plan, last=_SECTIONS_SHOWN)
        material = self.material(await self.most_telling(section.heading, findings))
        before = plan.draft.outline.sections[:number][-_SECTIONS_SHOWN:]
        text = paragraphs(*(texts := self._texts_of(earlier, before, None)))
        outline = background.outline_text(plan.draft.outline, self.room // 8)
        # The next section's prompt starts as this one does, until the first ones are left out.
        shared = SharedPrefix([outline, *texts] if number <= _SECTIONS_SHOWN else [outline])
        task = paragraphs(
            outline,
            text and f"## The report so far\n<report>\n{text}\n</report>",
            background.assignment(section),
        )
        name, heading = (
            f"section{number}",
            "" if section.criterion or section.part > 1 else section.heading,
        )
        prose = await self._draft(
            name, "section", section.heading, task, material, "markdown", shared=shared
        )
        return await self._checked(name, prose, heading, material, earlier)

    async def opening(self) -> Checked:
        """The answer that the report opens with, written from its finished sections."""
        plan, outline = self.plan, self.plan.draft.outline
        sections = written_so_far(self.ledger, plan)
        marks = (mark for each in sections for s in each.sentences for mark in s.marks)
        cited = dict.fromkeys(name for mark in marks for name in mark.findings)
        if len(plan.criteria) > 1 and not self.model.profile.joins_answers:
            return CheckedText(), []
        findings = [plan.findings[name] for name in cited] or plan.findings_for()
        if not findings:
            return CheckedText(), []
        question = plan.goal.objective
        material = self.material(shown := await self.most_telling(question, findings))
        text = paragraphs(*self._texts_of(sections, outline.sections, material)) if cited else ""
        task = paragraphs(
            text and f"## The rest of the report\n<report>\n{text}\n</report>",
            background.opening_assignment(outline, len(shown), len(findings), alone=not text),
        )
        fields = "language", "title", "markdown"
        prose = await self._draft(
            "answer", "opening", question, task, material, *fields, quotes=not text
        )
        # The quotes of the sections are narrow already.
        title = prose.title if prose else ""
        return await self._checked("answer", prose, title, material, sections, narrow=not text)

    async def follow_up(self, question: str) -> Checked:
        """The answer to a question, from the run's evidence alone."""
        findings = self.plan.findings_for()
        if not self.fits(findings):
            nearest = best(question, [claim_of(each) for each in findings], _SIFTED)
            findings = [findings[n] for n in sorted(nearest)]
        material = self.material(await self.most_telling(question, findings))
        task = f"## The question\n{question}"
        prose = await self._draft("answer", "follow_up", question, task, material, "markdown")
        return await self._checked("answer", prose, "", material, [])

    async def most_telling(self, question: str, findings: Sequence[Accepted]) -> list[Accepted]:
        """As many of them as one call can be shown."""
        if self.fits(findings):
            return list(findings)
        goal = goal_prompt(self.plan.goal, self.journal.today())
        claims = [claim_of(each, LINE_BYTES) for each in findings]

        async def sift(name: str) -> list[int]:
            try:
                return await shortlist(
                    self.model, self.journal, name, goal, question, claims, self.claim_room
                )
            except StuckError:
                return []

        chosen = [
            findings[n]
            for n in await self.journal.pause_on_failure("report's writer", "sift", sift)
        ]
        while len(chosen) > 1 and not self.fits(chosen):
            chosen = chosen[: len(chosen) * 3 // 4]
        return chosen

    async def _draft(
        self,
        name: str,
        orders: str,
        question: str,
        task: str,
        material: Material,
        *fields: str,
        quotes: bool = True,
        shared: SharedPrefix = NOTHING_SHARED,
    ) -> Prose | None:
        if not self.model.profile.writes_markdown:
            message = f"Question: {line(question, LINE_BYTES)}\n\n{material.listed(LINE_BYTES)}"
            return await self.ask(name, prompt("writer"), message, prose_with("sentences"))
        evidence = (
            material.with_quotes() if quotes else f"## Findings\n{material.listed(LINE_BYTES)}"
        )
        message = paragraphs(background.for_writer(self.plan, self.room // 4), task, evidence)
        return await self.ask(
            name, prompt(orders, style=prompt("style")), message, prose_with(*fields), shared=shared
        )

    def _texts_of(
        self, texts: Sequence[CheckedText], sections: Sequence[Section], material: Material | None
    ) -> list[str]:
        """Finished sections as a writer is shown them, each cut to its share of the room."""
        share, parts = self.room // 2 // max(len(texts), 1), []
        for text, section in zip(texts, sections, strict=True):
            body = markdown_of(text.elements, material.marker if material else lambda *_: "")
            if body and share > _LEAST_SHARE:
                parts.append(clip(f"## {line(section.heading, 200)}\n\n{body}", share))
        return parts

    async def _checked(
        self,
        name: str,
        prose: Prose | None,
        heading: str,
        material: Material,
        earlier: Sequence[CheckedText],
        narrow: bool = True,
    ) -> Checked:
        if prose is None:
            return CheckedText(), []
        repair = (
            partial(self._repair, name, material) if "repair" in self.plan.setup.calls else None
        )
        falls_back = bool(prose.sentences) and not repair
        checker = TextChecker(
            self.plan, self.journal, self.rule, material, repair, narrow, falls_back
        )
        text, rejected = await checker.check(name, heading, _elements(prose, material), earlier)
        return text.model_copy(update={"language": line(prose.language, 40)}), rejected

    async def _repair(
        self, name: str, material: Material, refused: dict[Slot, Verdict], slots: Sequence[Slot]
    ) -> dict[Slot, list[Sentence]]:
        evidence = material.with_quotes()
        message = paragraphs(
            background.for_writer(self.plan, self.room // 4),
            f"## Refused statements\n{clip(refusals(refused, material), self.room // 2)}",
            evidence,
        )
        reply = await self.ask(f"{name}.repair", prompt("repair"), message, Repairs)
        given = {each.statement: each.markdown for each in reply.repairs} if reply else {}
        markdown = {slot: given.get(number, "") for number, slot in enumerate(refused, 1)}
        # The narrowing may have been the fault, so a repair keeps its quotes whole.
        return {
            slot: [material.places.settle(each, narrow=False) for each in sentences]
            for slot, sentences in replacements(markdown, slots, material).items()
        }

    def material(self, findings: Sequence[Accepted]) -> Material:
        return Material(self.plan, findings, self.ledger.text)


def _elements(prose: Prose, material: Material) -> list[Element]:
    if not prose.sentences:
        return material.parser.elements(prose.markdown)
    sentences = {
        each.text: Sentence(parts=[inline(each.text), *marks], plain=each.text)
        for each in prose.sentences
        if each.text.strip() and (marks := material.cite([*map(str, each.findings)], each.text))
    }
    return [Element(kind="paragraph", sentences=[*sentences.values()])] if sentences else []
