"""Summarises a full conversation as notes, with which the executor starts a new one."""

from typing import Any

from pydantic import BaseModel, create_model

from oncourse.journal.attempt import Attempt
from oncourse.journal.messages import encode
from oncourse.journal.readable import readable
from oncourse.models.chat_model import Model
from oncourse.models.conversation import Conversation
from oncourse.models.profiles import Profile
from oncourse.prompts import prompt
from oncourse.records.brief import Brief
from oncourse.records.events import Reanchored
from oncourse.records.record import digest
from oncourse.text.bounded import clip, line, paragraphs, section, size

_FEW = 6


class Fact(BaseModel):
    claim: str
    passages: list[int] = []


class Notes(BaseModel):
    facts: list[Fact] = []
    narrative: str
    broken_constraints: list[str] = []


def _shorten(schema: dict[str, Any]) -> None:
    for name in ("facts", "broken_constraints"):
        schema["properties"][name]["maxItems"] = _FEW


_ShortNotes = create_model("Notes", __base__=Notes, __cls_kwargs__={"json_schema_extra": _shorten})


def notes_shape(profile: Profile) -> type[Notes]:
    return _ShortNotes if profile.short_finish else Notes


async def take_notes(
    model: Model, attempt: Attempt, brief: Brief, conversation: Conversation, room: int, limit: int
) -> str:
    """Ask for notes in a request of at most `room` bytes, and return `limit` bytes of them."""
    system = paragraphs(prompt("notes"), brief.charter)
    shape = notes_shape(model.profile)
    left = model.room_after(system, shape) - (model.room - room)
    turns = [readable(encode(message)) for message in conversation.messages[1:]]
    # Cut the longest turns evenly, so that the brief and the earlier notes at the top survive.
    longest = max(map(size, turns))
    while sum(min(size(turn), longest) + 2 for turn in turns) > left and longest > 8:
        longest = longest * 9 // 10
    transcript = paragraphs(*(clip(turn, longest) for turn in turns))
    notes = await model.structured(attempt, f"{conversation.name}.notes", system, transcript, shape)
    facts = [f"- {line(fact.claim, 400)} (passages {fact.passages[:20]})" for fact in notes.facts]
    broken = [f"- {line(each, 200)}" for each in notes.broken_constraints if each.strip()]
    text = paragraphs(
        f"## Your notes so far\n{line(notes.narrative, limit // 5)}",
        section("What you have learned", facts, len(facts), limit * 3 // 5),
        section("Constraints that you broke, and must now keep", broken, len(broken), limit // 5),
    )
    attempt.record(
        Reanchored,
        key=f"notes:{attempt.name}:{conversation.name}:{digest(text)}",
        notes=text,
        broken_constraints=[each[2:] for each in broken],
    )
    return text
