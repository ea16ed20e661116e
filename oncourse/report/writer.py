"""The report's prose, when a model writes it. Every sentence goes through the judge."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pydantic import BaseModel

from oncourse.journal.journal import Journal, StuckError
from oncourse.models.shortlist import BATCH_BYTES, LINE_BYTES, numbered, shortlist
from oncourse.prompts import prompt
from oncourse.prompts.goal_prompt import goal_prompt
from oncourse.records.artifact import Accepted, stated
from oncourse.records.case import Case, Evidence, Rule
from oncourse.records.goal import Goal
from oncourse.text.bounded import line, paragraphs

if TYPE_CHECKING:  # Reading a run must not load LangChain.
    from oncourse.models.chat_model import Model


@dataclass(frozen=True)
class Sentence:
    text: str
    findings: list[Accepted]


class Written(BaseModel):
    text: str
    findings: list[int]


class Prose(BaseModel):
    sentences: list[Written]


@dataclass(frozen=True)
class Writer:
    model: "Model"
    journal: Journal
    goal: Goal
    rule: Rule

    async def answer(
        self, name: str, question: str, findings: Sequence[Accepted]
    ) -> list[Sentence]:
        """A few checked sentences on `question`, or none if the model cannot write them."""
        if not findings:
            return []
        drafts = await self.journal.pause_on_failure(
            "report's writer", name, lambda name: self._draft(name, question, findings)
        )
        cases = [
            Case(
                kind="sentence",
                goal=self.goal,
                text=draft.text,
                evidence=[Evidence.of(finding) for finding in draft.findings],
            )
            for draft in drafts
        ]
        sentences: dict[str, Sentence] = {}
        for draft, verdict in zip(drafts, await self.rule(f"{name}.judge", cases), strict=True):
            fallback = [Sentence(finding.claim, [finding]) for finding in draft.findings]
            for sentence in [draft] if verdict.ok else fallback:
                sentences.setdefault(sentence.text, sentence)
        return list(sentences.values())

    async def _draft(
        self, name: str, question: str, findings: Sequence[Accepted]
    ) -> list[Sentence]:
        goal, question = goal_prompt(self.goal), line(question, LINE_BYTES)
        system = paragraphs(prompt("writer"), goal)
        claims = [line(stated(finding), LINE_BYTES) for finding in findings]
        try:
            room = min(self.model.room_after(system, Prose), BATCH_BYTES) - LINE_BYTES
            kept = await shortlist(self.model, self.journal, name, goal, question, claims, room)
            message = f"Question: {question}\n\n{numbered(claims[n] for n in kept)}"
            prose = await self.model.structured(self.journal, name, system, message, Prose)
        except StuckError:
            # The findings are all there, so code lays them out: a week's run does not stop here.
            return []
        drafts = [
            Sentence(
                each.text,
                [findings[kept[n - 1]] for n in dict.fromkeys(each.findings) if 0 < n <= len(kept)],
            )
            for each in prose.sentences
        ]
        return [draft for draft in drafts if draft.findings and draft.text.strip()]
