"""The attempt pool of a home in Postgres: a queue, which any worker takes from."""

import time

from oncourse.ledger.postgres.members import heartbeat
from oncourse.records.events import Answered
from oncourse.runtime.attempt_runner import AttemptRunner
from oncourse.runtime.consumer import QueueConsumer
from oncourse.runtime.pool import AttemptPool
from oncourse.runtime.queues import Queue

# The name of the consumer's task. No subgoal has an empty id.
_CONSUMER = ""


class QueuedPool(AttemptPool):
    """One job in the queue for each running subgoal.

    If it `consumes`, this process takes the jobs that no worker does. When the pool stops, workers
    go on with theirs, and the next runner merges the results.
    """

    def __init__(self, attempts: AttemptRunner, consumes: bool) -> None:
        super().__init__(attempts)
        self._queue = Queue(self._ledger, "attempt")
        self._consumer = (
            QueueConsumer(attempts, self._unclaimed, self.changed) if consumes else None
        )
        self._offered: dict[str, int] = {}
        self._first_seen: dict[int, float] = {}

    @property
    def busy(self) -> bool:
        return bool(self._legs().items() & self._offered.items())

    def sync(self) -> None:
        self._ledger.check_lease()
        legs = self._legs()
        if new := {name: leg for name, leg in legs.items() if self._offered.get(name) != leg}:
            self._queue.offer(new)
        self._offered = legs
        if self._consumer and new:
            self._consumer.wake.set()
            if not (self._tasks or self.crashed.done()):
                self._start(_CONSUMER, self._consumer.run())

    async def stop(self) -> None:
        await super().stop()
        if self._ledger.state.ending:
            self._queue.clear()

    def _legs(self) -> dict[str, int]:
        """The leg of each running subgoal that has not ended or paused."""
        state = self._ledger.state
        over = {each.subgoal for each in state.attempts if not isinstance(each, Answered)}
        return {name: each.leg for name, each in state.plan.running.items() if name not in over}

    def _unclaimed(self, waiting: list[int], taken: int) -> int:
        """All the jobs if there is no worker, and otherwise those that have waited a heartbeat."""
        setup = self._ledger.state.plan.setup
        if setup.needs_context or not self._ledger.store.db.has_workers(setup.recipe is None):
            return len(waiting)
        now = time.monotonic()
        self._first_seen = {job: self._first_seen.get(job, now) for job in waiting}
        return sum(now - since > heartbeat() for since in self._first_seen.values())
