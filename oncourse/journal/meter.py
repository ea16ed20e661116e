"""The budget: what has been spent, and whether one more call fits."""

from typing import Any

from oncourse.ledger.ledger import Ledger
from oncourse.records.budget import Budget
from oncourse.records.usage import Usage

# Planner and executors stop at this share of the budget, leaving the rest for gate and report.
OPEN_SHARE = 0.9


class Meter:
    """Measures a run against its budget, for as long as one runner drives it."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._worked = ledger.state.worked
        self._since: float | None = ledger.clock.ticks()

    def worked(self) -> float:
        """Seconds of work over the whole run."""
        if self._since is None:
            return self._worked
        return round(self._worked + self._ledger.clock.ticks() - self._since, 3)

    def rest(self) -> None:
        self._worked, self._since = self.worked(), None

    def work(self) -> None:
        self._worked, self._since = self.worked(), self._ledger.clock.ticks()

    def share_spent(self) -> float:
        """How much of the budget is used, in the unit that is nearest its limit."""
        state = self._ledger.state
        used = {unit: _amount(state.spent, unit) for unit in ("dollars", "tokens", "calls")}
        used["time"] = self.worked()
        limits = {unit: getattr(state.budget, unit) for unit in used}
        return max((used[unit] / limit for unit, limit in limits.items() if limit), default=0.0)

    def out_of_time(self) -> dict[str, Any] | None:
        """The details of a budget pause, if the time is used up."""
        limit = self._ledger.state.budget.time
        if limit is None or self.worked() < limit:
            return None
        return self._shortfall("time", "is used up")

    def shortfall(self, more: Usage, closing: bool) -> dict[str, Any] | None:
        """The details of a budget pause, if `more` does not fit on top of what is spent."""
        outer = self._ledger.outer
        return self._own_shortfall(more, closing) or (outer.shortfall(more) if outer else None)

    def must_wait(self, more: Usage, closing: bool) -> bool:
        """Whether the calls in flight hold what `more` needs."""
        ledger = self._ledger
        if self._own_shortfall(ledger.state.in_flight + more, closing):
            return True
        return bool(ledger.outer and ledger.outer.must_wait(more))

    def _own_shortfall(self, more: Usage, closing: bool) -> dict[str, Any] | None:
        state = self._ledger.state
        if self._ledger.outer and not state.own_budget:
            return None  # The default limit is for the outer run as a whole.
        for unit in ("dollars", "tokens", "calls"):
            limit: float | None = getattr(state.budget, unit)
            if limit is None:
                continue
            held_back = 0 if closing else limit * (1 - OPEN_SHARE)
            if unit == "calls":
                held_back = int(round(held_back, 6))
            spent, needed = _amount(state.spent, unit), _amount(more, unit)
            if spent + needed > limit - held_back:
                return self._shortfall(
                    unit,
                    f"cannot cover the next model call (spent: {_shown(spent, unit)}; its worst "
                    f"case: {_shown(needed, unit)}; kept for the gate and the report: "
                    f"{_shown(held_back, unit)})",
                )
        return None

    def _shortfall(self, unit: str, what: str) -> dict[str, Any]:
        state = self._ledger.state
        name = "budget" if state.own_budget else "default limit"
        limit = Budget(**{unit: getattr(state.budget, unit)})
        message = f"The {name} of {limit} {what}. Answer with a new total."
        return {"message": message, "budget": state.budget, "unit": unit}


def _amount(usage: Usage, unit: str) -> float:
    amount: float = getattr(usage, unit)
    return amount + usage.lost_calls if unit == "calls" else amount


def _shown(amount: float, unit: str) -> str:
    return f"${amount:,.2f}" if unit == "dollars" else f"{amount:,.0f}"
