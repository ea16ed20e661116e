"""A damaged home, or a plan past a limit, gives one clear line."""

import gc
import sqlite3
from contextlib import closing

import pytest
from pydantic import ValidationError

from oncourse import InputError, StorageError, Subgoal, ask
from tests import world
from tests.world import GOAL


def asks(brief):
    ask("Go on?")
    return world.reader(brief)


@pytest.fixture
def answered(home):
    """A home whose run `r` can go on."""
    run = world.agent(home, executor=asks).run(GOAL, "r")
    run.answer(run.pauses[0].id, "yes")
    del run
    gc.collect()
    sql(home / "ledger.db", "PRAGMA wal_checkpoint(TRUNCATE)")
    return lambda: world.agent(home, executor=asks).resume("r")


def sql(file, statement):
    with closing(sqlite3.connect(file)) as db, db:
        db.execute(statement)


@pytest.mark.parametrize("kind", ["started", "planned", "paused"])
def test_a_missing_event_is_named(home, answered, kind):
    sql(home / "ledger.db", f"DELETE FROM events WHERE kind = '{kind}'")
    with pytest.raises(StorageError, match=r"lacks event \d+ of run r\. Restore"):
        answered()


def test_an_emptied_ledger_is_not_taken_for_a_new_home(home, answered):
    (home / "ledger.db").write_bytes(b"")
    with pytest.raises(StorageError, match=r"ledger\.db is empty, though .* has runs"):
        answered()


def test_a_garbled_checkpoint_says_what_to_delete_and_that_works(home, answered):
    file = home / "runs/r/.state/checkpoints.db"
    sql(file, "UPDATE checkpoints SET checkpoint = substr(checkpoint, 1, 40)")
    with pytest.raises(StorageError, match=r"checkpoints\.db cannot be read.*delete"):
        answered()
    file.unlink()
    assert answered().status == "completed"


def test_an_item_may_fill_a_task_but_not_pass_its_limit(home):
    def plan(length):
        return [Subgoal(id="a", task="Read {item}", each=["short", "x" * length])]

    with pytest.raises(InputError, match="an item of a makes a task of over 20,000 characters"):
        world.agent(home, plan(19_996)).run(GOAL)
    run = world.agent(home, plan(19_995), asks).run(GOAL)
    assert max(len(subgoal.task) for subgoal in run.subgoals) == 20_000


@pytest.mark.parametrize("field", ["task", "done_when"])
def test_an_overlong_task_raises_what_it_did_when_released_and_says_what_to_do(field):
    with pytest.raises(ValidationError, match="20,000 characters, not 20,001") as raised:
        Subgoal(**{"id": "a", "task": "a", field: "x" * 20_001})
    (error,) = raised.value.errors()
    assert (error["type"], error["loc"]) == ("string_too_long", (field,))
