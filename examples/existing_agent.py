"""Keep a LangGraph agent that you already have on its goal.

python examples/existing_agent.py          no key: a script stands in for the agent's model
python examples/existing_agent.py MODEL    such as anthropic:claude-sonnet-5-6
"""

import sys

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.tools import tool

from oncourse import Agent, Goal, Subgoal
from oncourse.testing import ScriptedModel, call

TRIALS = {
    "alumina": "The alumina coating lasted 900 cycles at 55 °C. The canteen has a new menu.",
    "zirconia": "The zirconia coating lasted 640 cycles at 55 °C.",
}


@tool
def trial_log(coating: str) -> str:
    """Read the trial log of one coating."""
    return TRIALS.get(coating.lower(), "There is no such log.")


@tool
def email_lab(text: str) -> str:
    """Email the lab."""
    print(f"Emailed: {text}")
    return "Sent."


# Its answer has two true sentences, one that wanders off, and one that it made up.
SCRIPT = [
    [call("trial_log", coating="alumina"), call("trial_log", coating="zirconia")],
    call("email_lab", text="The alumina coating lasted the most cycles."),
    "The alumina coating lasted 900 cycles at 55 °C. The zirconia coating lasted 640 cycles at "
    "55 °C. The canteen has a new menu. A titania layer survives twice as long.",
]


def main(model: str | None) -> None:
    # Plain LangChain, with nothing of oncourse in it.
    mine = create_agent(
        model or ScriptedModel(executor=SCRIPT),
        tools=[trial_log, email_lab],
        middleware=[HumanInTheLoopMiddleware(interrupt_on={"email_lab": True})],
    )

    question = "How many cycles did the alumina and zirconia coatings last?"
    agent = Agent(
        planner=[Subgoal(id="trials", task=f"{question} Email the lab the best one.")],
        executors={"default": mine},
        judge=model or "offline",
    )
    run = agent.run(Goal(objective=question))
    while approvals := [pause for pause in run.pauses if pause.kind == "approval"]:
        for pause in approvals:
            print(f"Paused: {pause.message} {pause.arguments}")
            run.answer(pause.id, True)  # Or days later, from any process.
        agent.resume(run.id)

    for refused in run.rejected:
        print(f"Refused ({refused.reason}): {refused.claim}")
    print(f"\n{run.report}" if run.report else run.pauses)


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else None)
