"""Ruling on each statement that a writer wrote, before a reader sees it."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from oncourse.ledger.plan_state import PlanState
from oncourse.records.artifact import MAX_TEXT, Rejected
from oncourse.records.case import REPORT, Case, Evidence, Rule, Verdict
from oncourse.records.draft import Element, Sentence
from oncourse.text.bounded import clip, line, paragraphs, size


@dataclass(eq=False)
class Slot:
    """Where one statement stands. `sentences` is empty once it is left out.

    Attributes:
        element: The block that it is in.
        follows: The words that a reader needs with it, such as those that open its list.
        header: For a row, its table's header.
    """

    element: Element
    sentences: list[Sentence]
    follows: str
    header: Sentence | None


Refusal = tuple[Slot, Sentence, Verdict]
# Given the refusals and every slot, says what to put in those slots and in any that they change.
Repair = Callable[[dict[Slot, Verdict], Sequence[Slot]], Awaitable[dict[Slot, list[Sentence]]]]


@dataclass(frozen=True)
class StatementChecker:
    """Checks one section.

    Attributes:
        background: What code knows of the run, such as its gaps. Analysis may rest on it too.
        earlier: The checked facts of each section before it.
        room: The most bytes of facts that a judge is shown.
    """

    plan: PlanState
    rule: Rule
    background: str
    earlier: Sequence[Sequence[Sentence]]
    room: int

    async def check(
        self, name: str, elements: Sequence[Element], repair: Repair | None
    ) -> tuple[list[Slot], list[tuple[Slot, Rejected]]]:
        """Each statement's slot, with only accepted text in it, and what was left out."""
        slots = list(_slots(elements))
        refused = await self._rule(name, _statements(slots), slots)
        lost_a_fact = _has_fact(refused)
        if refused and repair:
            repairs = await repair({slot: verdict for slot, _, verdict in refused}, slots)
            for slot, sentences in repairs.items():
                slot.sentences = sentences
            refused = [each for each in refused if not each[0].sentences]
            due = [
                (slot, sentence)
                for slot, sentence in _statements(slots)
                if slot in repairs or (lost_a_fact and not sentence.marks)
            ]
            again = await self._rule(f"{name}.again", due, slots)
            refused, lost_a_fact = refused + again, _has_fact(again)
        _remove(refused)
        if lost_a_fact:
            # Analysis was judged beside that fact, and must hold without it.
            uncited = [pair for pair in _statements(slots) if not pair[1].marks]
            fallen = await self._rule(f"{name}.analysis", uncited, slots)
            _remove(fallen)
            refused += fallen
        return slots, [(slot, _rejected(sentence, verdict)) for slot, sentence, verdict in refused]

    async def _rule(
        self, name: str, due: Sequence[tuple[Slot, Sentence]], slots: Sequence[Slot]
    ) -> list[Refusal]:
        """Facts and analysis in one batch, as if every fact stood. Usually all do."""
        facts = self._facts([each for _, each in _statements(slots) if each.marks])
        cases = [
            self._fact(*pair) if pair[1].marks else self._uncited(*pair, facts) for pair in due
        ]
        verdicts = await self.rule(name, cases)
        return [(*pair, v) for pair, v in zip(due, verdicts, strict=True) if not v.ok]

    def _fact(self, slot: Slot, sentence: Sentence) -> Case:
        findings = dict.fromkeys(name for mark in sentence.marks for name in mark.rests_on)
        evidence = [Evidence.of(self.plan.findings[name]) for name in findings]
        for mark in sentence.marks:
            if not mark.rests_on:
                quote = mark.quote
                about = {
                    "title": quote.title or quote.uri,
                    "header": quote.header,
                    "call": quote.call,
                }
                text = quote.cells_apart
                evidence.append(Evidence(text=text, context=text, uri=mark.finding, **about))
        return self._case(slot, sentence, evidence, "Code." if slot.element.kind == "code" else "")

    def _uncited(self, slot: Slot, sentence: Sentence, evidence: Evidence) -> Case:
        kinds = {"heading": "Heading.", "header": "Heading.", "code": "Code."}
        return self._case(slot, sentence, [evidence], kinds.get(slot.element.kind, "Analysis."))

    def _case(self, slot: Slot, sentence: Sentence, evidence: list[Evidence], kind: str) -> Case:
        note = f"{kind} It follows: “{slot.follows}”" if slot.follows else kind
        goal = self.plan.goal
        return Case(
            kind="sentence", goal=goal, text=sentence.plain, evidence=evidence, note=note.strip()
        )

    def _facts(self, own: Sequence[Sentence]) -> Evidence:
        """The background and the facts. The next section's will repeat all but one paragraph."""
        background = clip(self.background, self.room // 3)
        sections = [[line(s.plain, 1_000) for s in each] for each in (*self.earlier, own)]
        text = paragraphs(background, *map("\n".join, sections))
        if size(text) <= self.room and len(self.earlier) >= len(self.plan.draft.written):
            return Evidence(text=text, uri=REPORT)
        # As many as fit: the section's own first, and then the latest before it.
        lines, left = [], self.room - size(background)
        for fact in chain(sections.pop(), *map(reversed, reversed(sections))):
            if (left := left - size(fact) - 1) < 0:
                break
            lines.append(fact)
        return Evidence(text=paragraphs(background, "\n".join(lines)), uri=REPORT)


def kept(slots: Sequence[Slot]) -> list[Element]:
    """The elements again, with what stands in their slots."""
    elements: dict[int, tuple[Element, list[Sentence]]] = {}
    headers = {id(s.element.sentences[0]): s for s in slots if s.element.kind == "header"}
    for slot in slots:
        # A row means nothing without its header.
        if not slot.header or headers[id(slot.header)].sentences:
            elements.setdefault(id(slot.element), (slot.element, []))[1].extend(slot.sentences)
    return [
        element.model_copy(update={"sentences": sentences})
        for element, sentences in elements.values()
        if sentences
    ]


def _slots(elements: Sequence[Element]) -> Iterator[Slot]:
    # For each depth, the last words before the list that is one deeper.
    leads: dict[int, str] = {}
    header = None
    for element in elements:
        header = header if element.kind == "row" else None
        follows = leads.get(element.depth - 1, "") if element.kind == "item" else ""
        for sentence in element.sentences:
            yield Slot(element, [sentence], follows, header)
            follows = line(sentence.plain, 160)
        if element.kind == "header":
            header = element.sentences[0]
        leads[element.depth] = line(element.sentences[-1].plain, 160)


def _statements(slots: Sequence[Slot]) -> list[tuple[Slot, Sentence]]:
    return [(slot, sentence) for slot in slots for sentence in slot.sentences]


def _has_fact(refused: Sequence[Refusal]) -> bool:
    return any(sentence.marks for _, sentence, _ in refused)


def _remove(refused: Sequence[Refusal]) -> None:
    for slot, sentence, _ in refused:
        slot.sentences = [each for each in slot.sentences if each is not sentence]


def _rejected(sentence: Sentence, verdict: Verdict) -> Rejected:
    return Rejected(
        claim=sentence.plain[:MAX_TEXT],
        reason=verdict.reason or "unsupported",
        why=verdict.why,
        subgoal="",
        kind="sentence",
        evidence=[*dict.fromkeys(mark.finding for mark in sentence.marks)],
    )
