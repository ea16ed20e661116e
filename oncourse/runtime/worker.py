"""A worker's shift on one run: it takes attempts, and the planner's job if nobody has that."""

import asyncio
import time
from dataclasses import replace

from oncourse.agent.launcher import Launcher
from oncourse.agent.toolset import connected
from oncourse.ledger.database import LeaseLostError
from oncourse.ledger.ledger import Ledger
from oncourse.ledger.postgres.queues import Claim, Queue
from oncourse.records.errors import RunBusyError
from oncourse.runtime.consumer import POLL_SECONDS, QueueConsumer
from oncourse.runtime.folder import RunFolder
from oncourse.runtime.pause_watch import can_go_on
from oncourse.runtime.queued_pool import SharedSitting

# With nothing to take for so long, it makes room for another run.
_IDLE_SECONDS = 30.0


async def work_on(driver: Launcher, ledger: Ledger, slots: int) -> None:
    """Return once the run has nothing for this process, or has been given another agent."""
    # Before anything is taken, so that a machine which lacks a key or a source uses no attempt.
    driver.check(ledger)
    driver = replace(driver, unattended=True, stands_in=False)
    folder, planners = RunFolder(ledger.store.home, ledger.run_id), Queue(ledger, "planner")
    folder.make()
    lease = ledger.store.lease(ledger.run_id)
    agents = ledger.state.plan.setup.recipe, driver.recipe

    def is_current() -> bool:
        return ledger.state.plan.setup.recipe in agents

    async def plan(claim: Claim) -> None:
        try:
            await driver.resume(ledger, wait=False)
        except (RunBusyError, LeaseLostError):
            pass  # Another process has the run.
        finally:
            # If the run can still go on, whoever sees so queues a new job.
            planners.release(claim, done=True)

    quiet = {"sleeps": False, "on_pause": None, "on_progress": lambda: None}
    async with connected(driver.resolver.toolsets):
        sitting = SharedSitting(
            driver.roles, ledger, folder, driver.checkpointer, stands_in=False, **quiet
        )
        await sitting.read_sources()
        hand = QueueConsumer(
            ledger, sitting.attempt, lambda _, in_hand: (slots - in_hand) * is_current()
        )
        with planners.member.present():
            tasks, needed_at = {asyncio.create_task(hand.run())}, time.monotonic()
            try:
                while True:
                    wanted = can_go_on(ledger) and is_current()
                    if wanted and len(tasks) == 1 and not lease.holder():
                        planners.offer({"": 0})
                        if claim := planners.take():
                            tasks.add(asyncio.create_task(plan(claim)))
                    if hand.busy or len(tasks) > 1:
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
