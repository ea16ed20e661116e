"""Add a critic before the report. It needs no key: python examples/critic.py"""

from pathlib import Path

from oncourse import Agent, Goal, Step, Subgoal, View, ask


def critic(view: View) -> list[Subgoal]:
    covered = any("zirconia" in finding.claim for finding in view.findings)
    if covered or ask("The findings leave out zirconia. Look into it?") != "yes":
        return []
    return [Subgoal(id="zirconia", task="cathodes coated with zirconia")]


goal = Goal(objective="Cathodes coated with alumina", sources=[f"{Path(__file__).parent}/coatings"])
agent = Agent(model="offline", steps=[Step("critic", critic, before="report")])
if __name__ == "__main__":
    (run := agent.run(goal)).answer(run.pauses[0].id, "yes")  # As a person would, hours later.
    print(agent.resume(run.id).report)
