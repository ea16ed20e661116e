"""Each loop that can spend or wait has a bound, and holds up only what depends on it."""

from itertools import count

from oncourse import ask
from tests.world import GOAL, agent, reader, statuses, subgoals


def test_replanning_stops_after_three_fruitless_rounds_though_a_question_waits(home):
    rounds = count()

    def planner(view):
        number = next(rounds)
        return subgoals("asks", f"try{number}") if number < 20 else []

    def executor(brief):
        if brief.subgoal.id == "asks":
            ask("Which supplier?")
            return reader(brief)
        raise ConnectionError("The database is down.")

    same = agent(home, planner, executor, max_attempts=1)
    run = same.run(GOAL, run_id="r")

    assert statuses(run) == {"asks": "paused", **{f"try{n}": "failed" for n in range(4)}}
    progress = (run.folder / "progress.md").read_text()
    assert "Planning has stopped after 3 rounds" in progress and "oncourse note r " in progress

    run.note("Try the mirror.")
    assert len(same.resume("r").subgoals) == 1 + 4 + 4
