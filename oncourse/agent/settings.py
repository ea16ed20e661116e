"""Validates an agent's settings: its limits, prices, and the models' context and effort."""

import re
from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from pydantic import Field, ValidationError, field_validator

from oncourse.models.chat_model import Model
from oncourse.models.model_reply import problem_with
from oncourse.records.budget import Budget
from oncourse.records.errors import InputError
from oncourse.records.record import Record
from oncourse.records.setup import ROLE_NAMES
from oncourse.records.usage import Price

CONCURRENCY, MAX_ATTEMPTS, TIMEOUT = 4, 3, 1_800
LEAST_CONTEXT = 2_000
EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")

_TOKENS = re.compile(r"(\d{1,9}(?:\.\d+)?) ?([km]?)(?: tokens)?")


def _tokens(given: Any) -> int:
    found = _TOKENS.fullmatch(re.sub(r"[,_]", "", str(given)).strip().lower())
    tokens = round(float(found[1]) * {"": 1, "k": 1_000, "m": 1_000_000}[found[2]]) if found else 0
    if tokens < LEAST_CONTEXT:
        raise ValueError(f"{given!r} is not {LEAST_CONTEXT:,} tokens or more, like 32768 or 200k")
    return tokens


def _effort(given: Any) -> str:
    if (level := str(given).strip().lower()) not in EFFORTS:
        raise ValueError(f"{given!r} is not one of {', '.join(EFFORTS)}")
    return level


def _by_role(given: Any) -> dict[str, Any]:
    """One value for every role, or values by role: a mapping, or "judge=low, executor=high"."""
    if isinstance(given, str) and "=" in given:
        pairs = (part.partition("=") for part in re.split(r"[,\s]+(?=[a-z]+\s*=)", given.strip()))
        given = {role.strip(): value for role, _, value in pairs}
    if not isinstance(given, Mapping):
        return {} if given is None else dict.fromkeys(ROLE_NAMES, given)
    if unknown := [role for role in given if role not in ROLE_NAMES]:
        raise ValueError(f"{unknown[0]!r} is not one of {', '.join(ROLE_NAMES)}")
    # The planner's model usually writes too.
    return ({"writer": given["planner"]} if "planner" in given else {}) | dict(given)


class Settings(Record):
    concurrency: int = Field(CONCURRENCY, ge=1, le=10_000)
    max_attempts: int = Field(MAX_ATTEMPTS, ge=1)
    timeout: float = Field(TIMEOUT, gt=0, allow_inf_nan=False)
    budget: Budget | None = None
    prices: dict[str, Price] = {}
    review_plan: bool = False
    clarify: bool = False
    context_window: dict[str, int] = {}
    effort: dict[str, str] = {}
    batch: bool = False

    @field_validator("timeout", mode="before")
    @classmethod
    def _as_seconds(cls, value: Any) -> Any:
        return Budget(time=value).time if isinstance(value, str | timedelta) else value

    @field_validator("context_window", mode="before")
    @classmethod
    def _as_tokens(cls, given: Any) -> Any:
        return {role: _tokens(each) for role, each in _by_role(given).items()}

    @field_validator("effort", mode="before")
    @classmethod
    def _as_levels(cls, given: Any) -> Any:
        return {role: _effort(each) for role, each in _by_role(given).items()}

    def apply_to(self, model: Model) -> None:
        """Give a model, and its fallbacks, the context and effort of its role."""
        for each in model.in_order:
            each.context_window = self.context_window.get(model.role)
            each.effort = self.effort.get(model.role)

    @classmethod
    def checked(cls, arguments: Mapping[str, Any]) -> "Settings":
        given = {name: value for name, value in arguments.items() if name in cls.model_fields}
        try:
            if "budget" in given:
                given["budget"] = Budget.parse(given["budget"])
            return cls(**given)
        except ValidationError as error:
            problem = problem_with(error).replace("Value error, ", "")
            raise InputError(f"The agent cannot take {problem}.") from None
