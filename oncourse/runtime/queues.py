"""A run's two procrastinate queues. A job is taken together with a lease on it."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, cast

from procrastinate.jobs import Job, Status

from oncourse.ledger.database import LeaseLostError, retry_transaction
from oncourse.ledger.lease import busy
from oncourse.ledger.ledger import Ledger
from oncourse.ledger.postgres.backend import Postgres
from oncourse.ledger.postgres.jobs import manager, run_now
from oncourse.records.record import digest


@dataclass(frozen=True)
class Claim:
    """A job that this process has taken: one `leg` of work on `subgoal`, or driving the planner."""

    job: Job
    fence: int
    subgoal: str
    leg: int


class Queue:
    """One queue of a run. Changes to it are fenced by `ledger`'s lease, if it has one."""

    def __init__(self, ledger: Ledger, kind: Literal["planner", "attempt"]) -> None:
        db = cast(Postgres, ledger.store.db)
        self._ledger, self._connection, self.member = ledger, db.connection, db.member
        self._kind, self._name = kind, f"{kind} {ledger.run_id}"
        self._jobs = manager(self._connection)

    @retry_transaction
    def offer(self, legs: Mapping[str, int]) -> None:
        """Queue a job for each subgoal's leg, unless it has one."""
        with self._connection.transaction(self._name, self._ledger.fence):
            queued = {
                (job.lock, job.task_kwargs["leg"])
                for job in self._jobs.list_jobs(queue=self._name)
                if job.status in ("todo", "doing")
            }
            wanted = map(self._job, legs, legs.values())
            if jobs := [job for job in wanted if (job.lock, job.task_kwargs["leg"]) not in queued]:
                self._jobs.batch_defer_jobs(jobs)

    def _job(self, subgoal: str, leg: int) -> Job:
        return Job(
            queue=self._name,
            task_name=self._kind,
            # procrastinate runs jobs with the same lock one at a time, so no two legs overlap.
            lock=f"{self._name} {digest(subgoal)}",
            queueing_lock=None,
            # Escaped, since an id may have a NUL and Postgres's JSON may not.
            task_kwargs={"subgoal": subgoal.encode("unicode_escape").decode(), "leg": leg},
        )

    def waiting(self) -> list[int]:
        """The numbers of the jobs that nobody has taken."""
        return [job.id or 0 for job in self._jobs.list_jobs(queue=self._name, status="todo")]

    @retry_transaction
    def take(self) -> Claim | None:
        """The next job, if there is one. The member must be present."""
        with self._connection.transaction(None, self._ledger.fence):
            worker = self.member.worker(self._connection)
            if not (job := run_now(self._jobs.fetch_job([self._name], worker))):
                return None
            fence = self.member.lease(f"job {job.id}")
            assert fence, "a job returns to its queue in the transaction that ends its lease"
            subgoal = str(job.task_kwargs["subgoal"]).encode().decode("unicode_escape")
            return Claim(job, fence, subgoal, int(str(job.task_kwargs["leg"])))

    @retry_transaction
    def release(self, claim: Claim, done: bool) -> None:
        """Finish the job, or requeue it. Does nothing if the lease was lost to another process."""
        with suppress(LeaseLostError), self._connection.transaction(None, claim.fence):
            self.member.release(claim.fence)
            if done:
                run_now(self._jobs.finish_job(claim.job, Status.SUCCEEDED, delete_job=True))
            else:
                run_now(self._jobs.retry_job(claim.job))

    @retry_transaction
    def clear(self) -> None:
        """Delete the jobs that nobody has taken, once the run has ended."""
        with self._connection.transaction():
            for number in self.waiting():
                run_now(self._jobs.cancel_job_by_id_async(number, delete_job=True))


@retry_transaction
def drop_jobs(ledger: Ledger) -> None:
    """Delete all of a run's jobs, or none if a worker has taken one."""
    store, run = ledger.store, ledger.run_id
    query = "DELETE FROM procrastinate_jobs WHERE queue_name IN (?, ?) RETURNING status::text"
    with store.transaction(run):
        if ("doing",) in store.rows(query, f"attempt {run}", f"planner {run}"):
            raise busy(run, "a worker")
