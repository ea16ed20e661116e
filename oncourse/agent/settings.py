"""An agent's plain settings, checked once."""

from datetime import timedelta
from typing import Any

from pydantic import Field, ValidationError, field_validator

from oncourse.models.chat_model import problem_with
from oncourse.records.budget import Budget
from oncourse.records.errors import InputError
from oncourse.records.record import Record
from oncourse.records.usage import Price


class Settings(Record):
    concurrency: int = Field(ge=1, le=10_000)
    max_attempts: int = Field(ge=1)
    timeout: float = Field(gt=0, allow_inf_nan=False)
    budget: Budget | None
    prices: dict[str, Price]
    review_plan: bool

    @field_validator("timeout", mode="before")
    @classmethod
    def _as_seconds(cls, value: Any) -> Any:
        return Budget(time=value).time if isinstance(value, str | timedelta) else value

    @classmethod
    def checked(cls, budget: Any, **given: Any) -> "Settings":
        try:
            return cls(budget=None if budget is None else Budget.parse(budget), **given)
        except ValidationError as error:
            raise InputError(f"The agent cannot take {problem_with(error)}.") from None
