"""Starts scheduled runs when they are due."""

from oncourse.ledger.database import retry_transaction
from oncourse.memory.membership import Schedule, schedules_of
from oncourse.records.errors import OncourseError, blame
from oncourse.runtime.home import Home


def schedules(home: Home) -> list[Schedule]:
    """The home's schedules, the soonest first."""
    return schedules_of(home.store) if home.exists() else []


def start_due(home: Home) -> list[str]:
    """Make a run for each schedule that is due, and return their ids.

    Each is left `interrupted`, for any process to resume. Creating a run sets its schedule's next
    time, from now and in the same transaction, so no time fires twice and missed times make one
    run. Errors are raised at the end, so that one schedule blocks no other.
    """
    started, faults = [], []
    for schedule in _due(home):
        try:
            if run_id := _start(home, schedule):
                started.append(run_id)
        except Exception as error:
            faults.append(f"The series {schedule.series}, after run {schedule.run}: {blame(error)}")
    if faults:
        raise OncourseError(" ".join(faults))
    return started


@retry_transaction
def _start(home: Home, schedule: Schedule) -> str | None:
    with home.store.transaction():
        if schedule not in _due(home):
            return None  # Another process was quicker.
        plan = home.ledger(schedule.run).state.plan
        home.new_folder(run_id := home.new_id())
        home.create(run_id, plan.goal, plan.setup)
        return run_id


def _due(home: Home) -> list[Schedule]:
    now = home.clock.now()
    return [each for each in schedules(home) if each.next <= now and not each.waits_for]
