"""Validates an agent's settings: concurrency, attempts, timeout, budget and prices."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from pydantic import Field, ValidationError, field_validator

from oncourse.models.chat_model import problem_with
from oncourse.records.budget import Budget
from oncourse.records.errors import InputError
from oncourse.records.record import Record
from oncourse.records.usage import Price

CONCURRENCY, MAX_ATTEMPTS, TIMEOUT = 4, 3, 1_800


class Settings(Record):
    concurrency: int = Field(CONCURRENCY, ge=1, le=10_000)
    max_attempts: int = Field(MAX_ATTEMPTS, ge=1)
    timeout: float = Field(TIMEOUT, gt=0, allow_inf_nan=False)
    budget: Budget | None = None
    prices: dict[str, Price] = {}
    review_plan: bool = False
    clarify: bool = False
    batch: bool = False

    @field_validator("timeout", mode="before")
    @classmethod
    def _as_seconds(cls, value: Any) -> Any:
        return Budget(time=value).time if isinstance(value, str | timedelta) else value

    @classmethod
    def checked(cls, arguments: Mapping[str, Any]) -> "Settings":
        given = {name: value for name, value in arguments.items() if name in cls.model_fields}
        try:
            if "budget" in given:
                given["budget"] = Budget.parse(given["budget"])
            return cls(**given)
        except ValidationError as error:
            raise InputError(f"The agent cannot take {problem_with(error)}.") from None
