"""Takes the run through its days, as a person who answers, steers and kills it."""

import os
import re
import signal
import sys
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from evals.month import plant
from evals.month.served import RUN, Served, make_run
from evals.month.waiting import Waiter
from oncourse import Budget, Goal, Pause, Run
from oncourse.runtime.goal_file import GoalFile
from oncourse.runtime.home import Home
from oncourse.runtime.pause_watch import can_go_on

# What is killed, and where the run is at that moment. Day 1 has the first.
KILLS = [
    ("run", "after the order"),
    ("server", "in publishing"),
    ("run", "in a model call"),
    ("run", "before the order"),
    ("run", "in publishing"),
    ("run", "after the order"),
]
STEERING = ["note", "goal", "budget"]
# `ru_maxrss` is in bytes on macOS, and in kilobytes elsewhere.
_MEGABYTE = 2**20 if sys.platform == "darwin" else 2**10


@dataclass(frozen=True)
class Day:
    """`cpu` is in seconds. `relative_cpu` is the same, in units of the waiter's fixed work."""

    number: int
    kill: str
    steering: str
    processes: int
    events: int
    cpu: float
    relative_cpu: float
    run_megabytes: float
    server_megabytes: float


def amount(day: int) -> int:
    """The answer to a day's question."""
    return 10 + day


def steering_on(day: int) -> str:
    return STEERING[(day - 1) % len(STEERING)]


class Month:
    """`budget` is what the limits in force should be by now."""

    def __init__(self, days: int) -> None:
        self.days, self.budget = days, Budget.parse("1000 calls, 8h")
        plant.CLOCK.set(plant.morning(0))
        self._change_sources(0)
        goal = Goal(
            objective=f"What did the plant's instruments show, for {days} days?",
            done_when=["Each day's readings are known."],
            sources=[str(plant.SOURCES.absolute())],
            budget=self.budget,
        )
        Path("goal.md").write_text(goal.markdown)
        make_run(Path("goal.md"))
        self._ledger = Home("home", plant.CLOCK).ledger(RUN)
        self.run = Run(self._ledger)
        self.server, self._waiter = Served(), Waiter()
        self._cpu, self._position = 0.0, 0

    def begin(self) -> None:
        """Let the run plan its first day. That, and the server's first start, count for no day."""
        self._settle(0, killed=False)
        self._cpu, self._position = self.server.cpu(), len(self.run.events())

    def live(self, day: int) -> Day:
        """From one morning to the next."""
        victim, point = KILLS[(day - 1) % len(KILLS)]
        self._change_sources(day)
        plant.TRAP.write_text(point)
        plant.CLOCK.set(plant.morning(day))
        killed = steered = False
        while True:
            trapped = self._settle(day, killed)
            pauses = self.run.pauses
            asking = next((each for each in pauses if not each.until), None)
            timers = [p.until for p in pauses if p.until and p.until < plant.morning(day + 1)]
            if trapped:
                self._kill(victim, trapped)
                killed = True
            elif asking and not steered:
                self._steer(day)
                steered = True
            elif asking:
                self.server.call("answer", pause=asking.id, value=self._answer(asking, day))
            elif timers:
                plant.CLOCK.set(min(timers))
            else:
                return self._measured(day, f"{victim}, {point}")

    def _change_sources(self, day: int) -> None:
        plant.SOURCES.mkdir(exist_ok=True)
        for name in ["gauge", "log", "pump"] + ["assay"] * (day == self.days):
            (plant.SOURCES / f"{name}.txt").write_text(plant.fact(name, day))

    def _settle(self, day: int, killed: bool) -> int | None:
        """Wait until nothing more happens by itself. Returns the process in the trap, if any."""

        def trapped() -> list[int]:
            return [] if killed else plant.seen("trapped", day)

        def is_still() -> bool:
            file = GoalFile(self._ledger)
            if problem := file.problem():
                raise RuntimeError(f"On day {day} an edit was refused: {problem}")
            if file.is_edited() or can_go_on(self._ledger):
                return False
            return (
                self.run.status not in ("running", "interrupted") and not self.server.is_driving()
            )

        self._waiter.until(lambda: trapped() or is_still())
        return next(iter(trapped()), None)

    def _kill(self, victim: str, pid: int) -> None:
        if victim == "server":
            self.server.kill()
            self.server.start()
        else:
            os.kill(pid, signal.SIGKILL)
            trouble = self._waiter.until(lambda: self.server.call()["trouble"])
            plant.CLOCK.set(datetime.fromisoformat(trouble["retry"]))

    def _steer(self, day: int) -> None:
        match steering_on(day):
            case "note":
                self.server.call("note", text=f"Read the pump of day {day} too.")
            case "goal":
                goal = Goal.parse(self.server.call()["document"])
                excluded = [*goal.out_of_scope, f"Anything from the log of day {day - 1} is void."]
                edited = goal.model_copy(update={"out_of_scope": excluded})
                self.server.call("amend", goal=edited.markdown, why="a faulty log")
            case "budget":
                # More hours, and so few calls that the run reaches the limit today.
                self.budget = Budget(calls=self._calls() + 3, time=f"{8 + day}h")
                text = (file := self.run.folder / "goal.md").read_text()
                file.write_text(re.sub(r"(?m)^budget: .*$", f"budget: {self.budget}", text))

    def _calls(self) -> int:
        return self.run.usage.calls + self.run.usage.lost_calls

    def _answer(self, pause: Pause, day: int) -> str | int:
        plant.note("answered", pause.kind)
        match pause.kind:
            case "question":
                return amount(day)
            case "uncertain":
                return "done" if plant.seen("order", day) else "retry"
            case "budget" if self._calls() <= (self.budget.calls or 0):
                self.budget = self.budget.updated(Budget(calls=1_000 + day))
                return 1_000 + day
        raise RuntimeError(f"On day {day} the run should not have paused with: {pause.message}")

    def _measured(self, day: int, kill: str) -> Day:
        events, cpu = self.run.events(after=self._position), self.server.cpu()
        measured = Day(
            number=day,
            kill=kill,
            steering=steering_on(day),
            processes=sum(event.kind == "opened" for event in events),
            events=len(events),
            cpu=cpu - self._cpu,
            relative_cpu=(cpu - self._cpu) / self._waiter.reference(),
            run_megabytes=max(plant.seen("peak memory", day), default=0) / _MEGABYTE,
            server_megabytes=self.server.megabytes(),
        )
        self._cpu, self._position = cpu, self._position + len(events)
        return measured
