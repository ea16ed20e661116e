"""A worker's loop for one run: takes its attempts, and drives its planner if no process does."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from oncourse.ledger.database import LeaseLostError
from oncourse.records.errors import RunBusyError
from oncourse.records.setup import Recipe
from oncourse.runtime.attempt_runner import AttemptRunner
from oncourse.runtime.consumer import POLL_SECONDS, QueueConsumer
from oncourse.runtime.pause_watch import can_be_served
from oncourse.runtime.queues import Claim, Queue

# After this long with no job, the process exits to make room for another run.
_IDLE_SECONDS = 30.0


async def work_on(
    attempts: AttemptRunner,
    recipe: Recipe | None,
    resume: Callable[[], Awaitable[object]],
    slots: int,
) -> None:
    """Work until the run has nothing for this process, or has been given another agent.

    Args:
        attempts: Runs the attempts that this process takes.
        recipe: The agent that this process loaded.
        resume: Drives the run's planner.
        slots: How many attempts to run at once.
    """
    ledger = attempts.ledger
    planners, lease = Queue(ledger, "planner"), ledger.store.lease(ledger.run_id)
    agents = ledger.state.plan.setup.recipe, recipe

    def is_current() -> bool:
        return ledger.state.plan.setup.recipe in agents

    def share(waiting: list[int], taken: int) -> int:
        # Only the process that was given the context can run such a run's attempts.
        return slots - taken if is_current() and not ledger.state.plan.setup.needs_context else 0

    async def plan(claim: Claim) -> None:
        try:
            await resume()
        except (RunBusyError, LeaseLostError):
            pass  # Another process has the run.
        finally:
            # If the run can still go on, whoever sees so queues a new job.
            planners.release(claim, done=True)

    await attempts.sources.index(recorded=False)
    consumer = QueueConsumer(attempts, share, asyncio.Event())
    with planners.member.present():
        tasks, needed_at = {asyncio.create_task(consumer.run())}, time.monotonic()
        try:
            while True:
                wanted = can_be_served(ledger) and is_current()
                if wanted and len(tasks) == 1 and not lease.holder():
                    planners.offer({"": 0})
                    if claim := planners.take():
                        tasks.add(asyncio.create_task(plan(claim)))
                if consumer.busy or len(tasks) > 1:
                    needed_at = time.monotonic()
                elif not wanted or time.monotonic() - needed_at > _IDLE_SECONDS:
                    return
                done, tasks = await asyncio.wait(
                    tasks, timeout=POLL_SECONDS, return_when=asyncio.FIRST_COMPLETED
                )
                for task in done:
                    task.result()
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
