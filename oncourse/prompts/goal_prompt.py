"""The goal as every prompt carries it."""

from oncourse.prompts import prompt
from oncourse.records.goal import Goal


def goal_prompt(goal: Goal) -> str:
    """The goal word for word, with its constraints framed as choices that were made on purpose."""
    limits = prompt("limits") if goal.constraints or goal.out_of_scope else ""
    return prompt("goal", goal=goal.text.strip(), limits=limits)
