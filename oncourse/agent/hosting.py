"""Builds the supervisor for `serve` and `worker`, and the entry point of its run processes."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from oncourse.agent.goal_input import written_goal
from oncourse.agent.run import Run
from oncourse.agent.saved_answers import SavedAnswer, save_answer
from oncourse.journal.trace_export import exporting
from oncourse.ledger.ledger import Ledger
from oncourse.records.setup import Recipe
from oncourse.report.citations import Citations
from oncourse.report.labels import Labels
from oncourse.runtime import run_process
from oncourse.runtime.home import Home
from oncourse.runtime.supervisor import Supervisor
from oncourse.text.bounded import line
from oncourse.views.next_command import explain

if TYPE_CHECKING:
    from oncourse.agent.launcher import Launcher


def supervisor_for(
    home: Home, own_code: Recipe, max_runs: int, tell: Callable[[str], None], slots: int = 0
) -> Supervisor:
    """The supervisor of a home. The arguments are `Supervisor`'s."""
    preload = [__name__, "oncourse.agent.agent"]
    if home.address.is_postgres:
        preload.append("oncourse.runtime.worker")
    start = partial(run_process.RunProcess, drive=_drive, preload=preload)
    return Supervisor(home, own_code, max_runs, tell, slots, start, _describe)


def _describe(ledger: Ledger) -> str:
    if (status := Run(ledger).status) != "paused":
        return status
    with ledger.store.lock:
        return f"paused. {line(explain(ledger, 'this server')[0], 300)}"


async def _drive(job: run_process.Job) -> None:
    # Late, since the supervisor's own process needs no LangGraph.
    from oncourse.agent.stored_agent import remembered

    ledger = Home(job.home, job.clock).ledger(job.parent or job.run)
    own = ledger.state.plan.setup.recipe
    if directory := (own or job.own_code).directory:
        with suppress(OSError):  # Loading the agent names a folder that is gone.
            os.chdir(directory)
    launcher = remembered(ledger, Recipe() if own else job.own_code)
    with exporting(run_process.tell):
        if job.question:
            await _answer(launcher, ledger, job.question)
        elif job.rewrite is not None:
            await launcher.rewrite(ledger, job.rewrite, job.run, wait=False)
        elif job.retry:
            await launcher.retry(ledger, None, job.run, wait=False)
        elif job.parent:
            goal = None if job.goal is None else written_goal(ledger, job.goal)
            await launcher.fork(ledger, job.checkpoint, goal, job.run, wait=False)
        elif job.slots:
            await launcher.work_on(ledger, job.slots)
        else:
            await launcher.resume(ledger, wait=False, unattended=True)


async def _answer(launcher: "Launcher", ledger: Ledger, question: run_process.Question) -> None:
    citations = Citations(ledger.state.plan, Labels(), tags=True)
    reply = await launcher.ask(ledger, question.text, citations)
    answer, now = citations.tagged(reply.text), ledger.clock.now()
    saved = SavedAnswer(question=question.text, at=now, answer=answer, usage=reply.usage)
    save_answer(ledger, question.name, saved)
