"""Before the first plan: working questions for a bare question, and asking what is unclear."""

from dataclasses import dataclass

from pydantic import BaseModel

from oncourse.journal.journal import Journal, StuckError, pause_id
from oncourse.ledger.plan_state import PlanState
from oncourse.models.chat_model import Model
from oncourse.planner.resources import FindResources, resources_prompt
from oncourse.prompts import prompt
from oncourse.prompts.goal_prompt import goal_prompt
from oncourse.records.events import Scoped
from oncourse.text.bounded import line, paragraphs, section

_PAUSE_KEY = "clarify"
_MOST_QUESTIONS = {"normal": 6, "deep": 10}
_MOST_UNCLEAR = 3
_QUESTION_BYTES = 400
_NONE = "give none."


class WorkingQuestions(BaseModel):
    questions: list[str] = []
    unclear: list[str] = []


@dataclass(frozen=True)
class Scoping:
    model: Model
    plan: PlanState
    journal: Journal
    resources: FindResources

    async def event(self) -> Scoped:
        """If it asks the person, their answer comes back as a note, and the step runs again."""
        plan, journal = self.plan, self.journal
        earlier = journal.ledger.state.raised.get(pause_id(_PAUSE_KEY))
        asked = earlier.pause.message if earlier else ""
        may_ask = plan.setup.clarify and not asked and not plan.plans
        most = _MOST_QUESTIONS[plan.goal.depth] if plan.wants_questions else 0
        if not (may_ask or most):
            return Scoped(asked=asked)
        reply = await journal.pause_on_failure(
            "planner", "scope", lambda name: self._ask(name, most, may_ask, asked)
        )
        if may_ask and (unclear := _tidy(reply.unclear, _MOST_UNCLEAR)):
            numbered = (f"{number}. {text}" for number, text in enumerate(unclear, 1))
            journal.pause(_PAUSE_KEY, "question", "\n".join(["Before planning:", *numbered]))
        return Scoped(questions=_tidy(reply.questions, most), asked=asked)

    async def _ask(self, name: str, most: int, may_ask: bool, asked: str) -> WorkingQuestions:
        model, plan = self.model, self.plan
        system = paragraphs(
            prompt(
                "scope",
                wanted=prompt("scope_split", most=most) if most else _NONE,
                unclear=prompt("scope_clarify") if may_ask else _NONE,
            ),
            goal_prompt(plan.goal, self.journal.today()),
            await resources_prompt(self.journal, self.resources, model.room),
        )
        try:
            limit = model.room_after(system, WorkingQuestions) // 2
            notes = (f"- {line(note, limit // 2)}" for note in reversed(plan.notes))
            message = paragraphs(
                asked and f"## What the person was asked\n{asked}",
                section("Notes from the person, latest first", notes, len(plan.notes), limit),
                "Scope the goal.",
            )
            return await model.structured(self.journal, name, system, message, WorkingQuestions)
        except StuckError:
            if may_ask:
                raise  # The person wants to be asked before anything is spent on research.
            return WorkingQuestions()


def _tidy(texts: list[str], most: int) -> list[str]:
    lines = (line(text, _QUESTION_BYTES) for text in texts)
    return list(dict.fromkeys(filter(None, lines)))[:most]
