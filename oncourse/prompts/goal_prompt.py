"""The goal as every prompt carries it."""

from datetime import date

from oncourse.prompts import prompt
from oncourse.records.goal import Goal


def goal_prompt(goal: Goal, today: date | None = None) -> str:
    """The goal word for word, with its constraints framed as choices that were made on purpose."""
    limits = prompt("limits") if goal.constraints or goal.out_of_scope else ""
    said = prompt("goal", goal=goal.text.strip(), limits=limits)
    return f"{said}\n\nToday is {today.isoformat()}." if today else said
