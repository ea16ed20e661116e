"""The shapes of the writer's replies. A class's name is part of its request's hash."""

from functools import cache
from typing import Any

from pydantic import BaseModel, create_model, model_validator

_SENTENCES = 6


class Written(BaseModel):
    text: str
    findings: list[int]


class Prose(BaseModel):
    """A part of a report: as Markdown, or as sentences that each give their findings' numbers."""

    language: str = ""
    title: str = ""
    markdown: str = ""
    sentences: list[Written] = []

    @model_validator(mode="after")
    def _has_text(self) -> "Prose":
        if not self.model_fields_set & {"markdown", "sentences"}:
            raise ValueError("it has no text")
        return self


@cache
def prose_with(*fields: str) -> type[Prose]:
    """A `Prose` whose schema offers only these fields, though any is read."""

    def narrow(schema: dict[str, Any]) -> None:
        schema["properties"] = {name: schema["properties"][name] for name in fields}
        # Only a small model lists sentences, and with no limit it rewords one until it is cut off.
        if "sentences" in fields:
            schema["properties"]["sentences"]["maxItems"] = _SENTENCES

    return create_model("Prose", __base__=Prose, __cls_kwargs__={"json_schema_extra": narrow})


class Replacement(BaseModel):
    statement: int
    markdown: str


class Repairs(BaseModel):
    repairs: list[Replacement]


class SectionDraft(BaseModel):
    heading: str
    purpose: str = ""
    findings: list[int] = []
    words: int = 0
    limits: bool = False


class OutlineDraft(BaseModel):
    answer: str = ""
    sections: list[SectionDraft]
    left_out: list[int] = []
    opening_words: int = 0


class OutlineReview(BaseModel):
    notes: list[str] = []
    work: list[str] = []


class Translations(BaseModel):
    translations: list[str]
