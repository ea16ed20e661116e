"""The state machine: one run, and all that may happen to it, in any order."""

import os
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from evals.faults import cases, invariants, person
from evals.faults.cases import Fault, Program
from evals.faults.cast import Cast
from evals.faults.driving import drive
from evals.faults.outside import OBJECTIVE, Outside
from evals.faults.services import TIMEOUT, Services
from oncourse import Agent, Budget, Event, Goal, Pause, Run

_MOST_RESUMES = 25
_MOST_PAUSES = 200
_SERVICES = Services()
# `return` leaves at any pause, `sleep` waits out timers, and `attend` answers in the live run too.
_manners = st.sampled_from(["return", "return", "sleep", "attend"])


class FaultMachine(RuleBasedStateMachine):
    """No rule has a precondition: threads interleave freely, and what is drawn must not vary."""

    def __init__(self, counts: Counter[str]) -> None:
        super().__init__()
        self._counts = counts
        self._outside: Outside | None = None
        self._opened: Run | None = None
        self._events: list[Event] = []
        self._calls_before = 0
        self._file_edited = False

    @property
    def outside(self) -> Outside:
        assert self._outside
        return self._outside

    @property
    def run(self) -> Run | None:
        self._opened = self._opened or self.outside.run()
        return self._opened

    def _live(self, step: str) -> Run | None:
        """The run, if it can be steered. Only then is the step counted as taken."""
        if not self.run or self.run.status in invariants.ENDED:
            return None
        self.outside.count(f"step: {step}")
        return self.run

    @initialize(program=cases.programs, faults=cases.faults.filter(bool), sleeps=st.booleans())
    def start(self, program: Program, faults: Sequence[Fault], sleeps: bool) -> None:
        os.environ["SERVICE_PASSWORD"] = program.secret
        folder = Path(tempfile.mkdtemp(prefix="faults-"))
        self._outside = _SERVICES.outside = outside = Outside(folder, program)
        budgets = (Budget.parse(each or {}) for each in (program.goal_budget, program.agent_budget))
        outside.limits = Budget.updated(*budgets)
        outside.change_source()
        outside.count("step: start")
        self._go_on(faults, "sleep" if sleeps else "return")

    @rule(faults=cases.faults, manner=_manners, willing=st.sampled_from([True, True, False]))
    def answer_all_and_resume(self, faults: Sequence[Fault], manner: str, willing: bool) -> None:
        if self._live("resume") or not self.run:
            self._answer_all(willing)
            self._go_on(faults, manner)

    @rule(faults=cases.faults, manner=_manners)
    def resume(self, faults: Sequence[Fault], manner: str) -> None:
        if self._live("resume") or not self.run:
            self._go_on(faults, manner)

    @rule(which=st.integers(0, 2), willing=st.booleans())
    def answer_one(self, which: int, willing: bool) -> None:
        if (run := self._live("answer")) and (pauses := self._answerable()):
            person.answer(self.outside, run, pauses[which % len(pauses)], willing)

    @rule(how=st.sampled_from(["pause", "note"]))
    def steer(self, how: str) -> None:
        if run := self._live(how):
            run.pause() if how == "pause" else run.note(f"Try {self.outside.program.secret}")

    @rule(excluded=st.sampled_from(["", "", "a", "b"]))
    def edit_goal(self, excluded: str) -> None:
        if run := self._live("goal edit"):
            run.amend(self.outside.edited_goal(excluded))
            self._file_edited = False

    @rule(
        unit=st.sampled_from(["time", "calls", "tokens", "dollars"]),
        room=st.sampled_from([1, 0, 5, None]),
        by_file=st.booleans(),
    )
    def edit_budget(self, unit: str, room: int | None, by_file: bool) -> None:
        """Change or drop one limit. An edit says nothing of a limit that it leaves as shown."""
        outside = self.outside
        if outside.limits is None or not (run := self._live("budget edit")):
            return
        file = run.folder / "goal.md"
        if not file.exists():
            return
        by_file = by_file or self._has_unread_edit()
        goal = Goal.load(file) if by_file else run.goal
        limit = None if room is None else person.raised_limit(run, unit, room)
        if getattr(goal.budget, unit, None) == limit:
            return
        edited = goal.model_copy(
            update={"budget": person.with_limit(goal.budget, unit, limit) or None}
        )
        outside.limits = person.with_limit(outside.limits, unit, limit)
        if by_file:
            file.write_text(edited.markdown, encoding="utf-8")
            os.utime(file, (0, 0))  # Or the run would wait a second for the editor to finish.
            self._file_edited = True
        else:
            run.amend(edited)

    @rule(hours=st.sampled_from([0.1, 2, 24 * 40]), source_changes=st.booleans())
    def let_time_pass(self, hours: float, source_changes: bool) -> None:
        if self._live("clock jump"):
            if source_changes:
                self.outside.count("step: source change")
                self.outside.change_source()
            self.outside.clock.advance(hours=hours)

    @rule()
    def rename_tools(self) -> None:
        # The docs say that an effect is not recognised under both a new name and new arguments.
        if not self.outside.program.has(note="varies") and self._live("rename"):
            self.outside.renamed = not self.outside.renamed

    @rule(back=st.integers(0, 12), faults=cases.faults)
    def fork(self, back: int, faults: Sequence[Fault]) -> None:
        """Go on in a fork, and leave the parent for good. The world keeps the parent's effects."""
        outside = self.outside
        if not self.run or outside.numbers["fork"] == 2:
            return
        outside.count("step: fork")
        cuts = [event for event in self._events if event.kind == "checkpoint"]
        cut = cuts[-1 - back % len(cuts)]
        parent = outside.run_id, outside.calls, outside.limits, self._events, self._file_edited
        outside.run_id, outside.limits = f"fork{outside.next_number('fork')}", None
        outside.calls = sum(event.kind == "model_call" for event in self._events[: cut.id])
        self._events, self._opened, self._file_edited = [], None, False
        self._drive(faults, lambda agent: agent.fork(parent[0], cut.step, new_id=outside.run_id))
        if not self.run:
            outside.run_id, outside.calls, outside.limits, self._events, self._file_edited = parent
            self._calls_before = outside.calls

    @invariant()
    def check(self) -> None:
        outside, problems = self.outside, self.outside.problems
        problems += [*invariants.effects(outside), *invariants.secrets(outside)]
        if run := self.run:
            self._events += (new := run.events(after=len(self._events)))
            if new:
                problems += invariants.secrets_in_texts(outside)
                problems += [*invariants.rounds(self._events), *invariants.swallowed_errors(new)]
            if outside.calls > self._calls_before:
                problems += invariants.spend(outside, run)
        self._calls_before = outside.calls
        assert not problems, f"{problems[0]}\nIt is kept in {outside.folder}"

    def teardown(self) -> None:
        """With the faults over, answering what it asks must bring the run to its end."""
        if not self._outside or sys.exception():
            return
        outside = self.outside
        outside.faults, outside.service_down = [], False
        for _ in range(_MOST_RESUMES):
            if self.run and self.run.status in invariants.ENDED:
                break
            self._answer_all(willing=True)
            self._go_on([], "attend")
            self.check()
        else:
            outside.problems.append(f"stuck: it has not ended after {_MOST_RESUMES} resumes")
            self.check()
        outside.count(f"ended: {self.run.status}")
        timeouts = (each for each in self._events if each.kind == "attempt_ended")
        outside.counts["attempt timed out"] += sum(each.status == "timeout" for each in timeouts)
        self._counts.update(outside.counts)
        self._counts["clean sequences"] += 1
        self._opened = None
        shutil.rmtree(outside.folder)

    def _has_unread_edit(self) -> bool:
        """Whether `run.goal` is behind the last edit, so that amending it would undo that one."""
        edits = [each.id for each in self._events if each.kind == "goal_edited"]
        anchors = [
            e.position for e in self._events if e.kind == "checkpoint" and e.node == "anchor"
        ]
        return self._file_edited or max(edits, default=0) > max(anchors, default=0)

    def _answerable(self) -> list[Pause]:
        # One who has edited the limits in the file waits to see what comes of that.
        pauses = self.run.pauses if self.run else []
        return [each for each in pauses if not (each.kind == "budget" and self._file_edited)]

    def _answer_all(self, willing: bool) -> None:
        for pause in self._answerable():
            person.answer(self.outside, self.run, pause, willing)

    def _go_on(self, faults: Sequence[Fault], manner: str) -> None:
        outside, wait = self.outside, manner != "return"
        if self.run:
            for pause in self.run.pauses if wait else ():
                person.sleep_until(outside, pause)
            self._drive(faults, lambda agent: agent.resume(outside.run_id, wait=wait), manner)
        else:
            sources = [str(outside.sources)] if outside.program.has(kind="watch") else []
            goal = Goal(**OBJECTIVE, sources=sources, budget=outside.program.goal_budget)
            self._drive(faults, lambda agent: agent.run(goal, outside.run_id, wait=wait), manner)

    def _drive(
        self, faults: Sequence[Fault], work: Callable[[Agent], Any], manner: str = "return"
    ) -> None:
        """A fault stays armed until it fires, except a timeout, which needs an agent set for it."""
        outside = self.outside
        outside.faults += map(replace, faults)
        hangs = any(each.kind == "timeout" for each in outside.faults)
        opened, told = cache(outside.run), count(1)

        def on_pause(pause: Pause) -> None:
            if next(told) > _MOST_PAUSES:
                outside.problems.append(f"stuck: {_MOST_PAUSES} pauses in one drive")
                opened().close()
            # While a call that timed out may still be running, nobody can say what has happened.
            elif manner == "attend" and pause.kind != "budget" and not hangs:
                person.answer(outside, opened(), pause)
            else:
                person.sleep_until(outside, pause)

        settings = {"timeout": TIMEOUT} if hangs else {}
        agent = Cast(_SERVICES).agent
        if any(each.kind in cases.KILLS for each in outside.faults):
            self._opened = None  # A SQLite connection must not be carried across a fork.
        hook = None if manner == "return" else on_pause
        began = outside.clock.ticks()
        survived = drive(outside, lambda: work(agent(on_pause=hook, **settings)))
        outside.seconds_driven += outside.clock.ticks() - began
        outside.count("drives")
        outside.faults = [each for each in outside.faults if each.kind != "timeout"]
        if survived and not outside.problems:
            self._file_edited = False
            if outside.limits is None:
                outside.limits = invariants.shown_limits(self.run)
                self._calls_before = outside.calls
            outside.problems += [
                *invariants.standing(self.run),
                *invariants.accounts(outside, self.run),
            ]
