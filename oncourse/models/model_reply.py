"""A model's reply, and what the model is told when one cannot be used."""

from dataclasses import dataclass
from typing import Any

from langchain_core.messages import AIMessage
from pydantic import ValidationError

from oncourse.journal.journal import StuckError
from oncourse.models import sending
from oncourse.text.bounded import line
from oncourse.text.json_reply import json_in

CORRECTION_BYTES = 400

UNUSABLE = {
    "cut_off": "it was cut off. Keep it shorter",
    "refused": "it was a refusal",
    "filtered": "a content filter stopped it. Use other words",
    "paused": "it was not finished",
    "overflow": "the request did not fit the model's context",
}


class DeclinedError(StuckError):
    """The model or its provider refused a request, and would refuse it again."""


@dataclass(frozen=True)
class Reply:
    message: AIMessage
    status: sending.Status

    def json(self) -> Any:
        """The JSON that it holds, in a tool call or in its text."""
        if self.message.tool_calls:
            return self.message.tool_calls[0]["args"]
        return json_in(self.message.text)

    def raise_if_refused(self, model: str) -> None:
        if self.status == "refused":
            why = self.message.additional_kwargs.get("refusal") or "it gave no reason"
            raise DeclinedError(f"{model} refused the request ({line(str(why), 600)})")


def problem_with(error: ValueError) -> str:
    """What was wrong with a reply or with a tool's arguments, on one line."""
    if not isinstance(error, ValidationError):
        return str(error)
    return "; ".join(f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()[:5])


def correction(problem: str) -> str:
    return f"Your reply was not used: {line(problem, CORRECTION_BYTES - 100)}. Reply again."
