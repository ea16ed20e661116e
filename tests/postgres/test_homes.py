"""A home in Postgres as a user meets it: its URL, its password, and its folder on each machine."""

import asyncio
import json
import os
import socket
from pathlib import Path

import pytest

from oncourse import Agent, Artifact, InputError, Run, StorageError, ask
from oncourse.agent.hosting import supervisor_for
from oncourse.cli import main
from oncourse.ledger.address import Address
from oncourse.records.setup import Recipe
from oncourse.runtime.home import Home
from oncourse.runtime.queues import Queue
from oncourse.system.secrets import scrub
from oncourse.tools import write_file
from tests.postgres.fleet import scribe
from tests.postgres.server import PASSWORD, sql
from tests.processes import Diary, exit_of, start
from tests.world import GOAL, agent, found, reader


@pytest.fixture
def cli(capfd, tmp_path, monkeypatch):
    def call(*words):
        with pytest.raises(SystemExit) as ended:
            main([*map(str, words)])
        return ended.value.code, "".join(capfd.readouterr())

    monkeypatch.chdir(tmp_path)
    return call


@pytest.mark.parametrize(
    ("given", "name", "password"),
    [
        ("postgresql://ann:s%40cret@db:5432/runs", "postgresql://ann@db:5432/runs", "s@cret"),
        (" Postgres://ann:a@b/c?d:e@db/runs\n", "postgresql://ann@db/runs", "a@b/c?d:e"),
        ("postgresql+psycopg://ann:x@db/runs", "postgresql://ann@db/runs", "x"),
        ("postgresql:/ann:x@db/runs", "postgresql://ann@db/runs", "x"),
        ("postgresql://db:1/r?password=x@y&user=a@b", "postgresql://db:1/r?user=a@b", "x@y"),
        ("postgresql://ann@db:5432/runs", "postgresql://ann@db:5432/runs", None),
        ("postgresql:///runs?host=/run/pg", "postgresql:///runs?host=/run/pg", None),
    ],
)
def test_a_url_as_people_write_it_is_parted_from_its_password(given, name, password):
    address = Address.of(given)
    assert (str(address), address.secrets.get("password")) == (name, password)
    assert repr(address) == f"Address(name={name!r})"


def scrubbed_in_a_sitting(address, url, home):
    Home(address)
    Diary(home).note(scrub(f"ONCOURSE_HOME={url}"))


@pytest.mark.slow
def test_a_process_that_is_handed_the_address_keeps_it_out_of_what_it_stores(home):
    url = "postgresql://ann:sesame@db.example.org/runs"
    assert exit_of(start(scrubbed_in_a_sitting, Address.of(url), url, home)) == 0
    assert Diary(home).read() == ["ONCOURSE_HOME=[key removed]"]


@pytest.mark.parametrize(
    "given",
    [
        "mysql://ann:sesame@db/runs",
        "host=db password=sesame",
        "jdbc:postgresql://ann:sesame@db/runs",
        '"postgresql://ann:sesame@db/runs"',
        "ONCOURSE_HOME=postgresql://db/runs",
        "postgresql//ann:sesame@db/runs",
        "ann:sesame@db/runs",
    ],
)
def test_another_kind_of_address_is_neither_repeated_nor_taken_for_a_folder(given):
    with pytest.raises(InputError, match="postgresql://USER@HOST") as refused:
        Agent(home=given)
    assert "sesame" not in str(refused.value)


@pytest.mark.parametrize("given", ["runs", "ann@work/12:30", "./a:b@c", "/mnt/sftp:user=a@b/runs"])
def test_a_folder_may_still_have_a_colon_and_an_at_sign(given):
    assert Address.of(given).name == str(Path(given).absolute())


def test_each_mistake_gets_one_line_with_its_cause_and_no_password(cli, url, postgres):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        nowhere = url.replace(f":{postgres.port}/", f":{deaf.getsockname()[1]}/")
        mistakes = {
            "password authentication failed": ["list", "--home", url.replace("@", "-typo@")],
            "does not exist": ["list", "--home", f"{url}0000"],
            "refused": ["worker", "--home", nowhere],
            "invalid URI query parameter": ["list", "--home", f"{url}?colour=red"],
            "extra argument": ["worker", url],
            "is a folder": ["worker"],
        }
        for cause, words in mistakes.items():
            status, said = cli(*words)
            assert (bool(status), cause in said, said.count("\n")) == (True, True, 1), said
            assert PASSWORD not in said


def test_a_database_that_cannot_hold_every_text_is_refused(postgres):
    with (
        postgres.database("ENCODING 'LATIN1' TEMPLATE template0") as url,
        pytest.raises(StorageError, match=r"LATIN1.*UTF8"),
    ):
        agent(url).run(GOAL)


def test_the_commands_need_no_worker_and_never_show_or_store_the_password(
    cli, url, tmp_path, monkeypatch
):
    (tmp_path / "papers").mkdir()
    (tmp_path / "papers" / "a.md").write_text("Alumina cells reached 1,200 cycles.")
    hook = 'echo "$ONCOURSE_HOME ${#PGPASSWORD}" > hook.txt'
    flags = "--model", "offline", "--sources", "papers", "--review-plan", "--on-pause", hook
    status, shown = cli("run", "How many cycles did alumina reach?", *flags, "--home", url)
    bare = url.replace(f":{PASSWORD}", "")
    assert (status, f"yes/no --home {bare}\n" in shown) == (3, True)
    assert (tmp_path / "hook.txt").read_text() == f"{bare} {len(PASSWORD)}\n"

    monkeypatch.setenv("ONCOURSE_HOME", url)
    assert (cli("note", f"The home is {url}")[0], cli("resume")[0]) == (0, 3)
    pause = Run(Home(url).ledger(None)).pauses[0].id
    for words in (
        *(["status"], ["answer", pause, "yes"], ["resume"]),
        *(["report"], ["list"], ["log"], ["show", "1"], ["checkpoints"], ["replay"], ["archive"]),
        *(["export"], ["memory"], ["schedule"]),
    ):
        status, said = cli(*words)
        assert (status, "--home" in said) == (0, False), said
        shown += said

    assert ("1,200 cycles" in shown, PASSWORD in shown) == (True, False)
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert [path for path in files if PASSWORD.encode() in path.read_bytes()] == []
    assert PASSWORD not in json.dumps(sql(url, "SELECT body FROM events"))
    assert sql(url, "SELECT count(*) FROM checkpoints") == [(0,)]


@pytest.fixture
def on(url, tmp_path, monkeypatch):
    """The agent as a machine of this name has it."""

    def machine(name):
        monkeypatch.setenv("ONCOURSE_FOLDER", str(tmp_path / name))
        return agent(url, executor=scribe)

    return machine


def test_an_edit_of_goal_md_counts_on_a_machine_that_does_not_have_the_planner(on, url):
    run = on("first").run(GOAL, run_id="r")

    file = on("second").get("r").folder / "goal.md"
    file.write_text(file.read_text().replace("lasts longest", "lasts best"))
    os.utime(file, (0, 0))
    with (home := Home(url)).store.lease("r").held():
        supervisor_for(home, Recipe(), 1, print).tick()

    assert [event.why for event in run.events(kind="goal_edited")] == ["goal.md was edited"]
    assert "lasts best" in (run.folder / "goal.md").read_text()


def test_an_attempt_moves_with_its_files_and_any_machine_gets_the_results(on, url, tmp_path):
    first = on("first").run(GOAL, run_id="r")
    assert sql(url, "SELECT count(*) > 0 FROM checkpoints") == [(True,)]
    first.answer(first.pauses[0].id, "Yes.")

    run = on("second").resume("r")
    assert (run.status, run.subgoals[0].attempts) == ("completed", 1)
    for machine in ("first", "second", "third"):
        folder = on(machine).get("r").folder
        assert folder.is_relative_to(tmp_path / machine)
        assert (folder / "workspace" / "notes.txt").read_text() == "Begun."
        assert (folder / "report.md").read_text() == run.report


def test_a_machine_that_saw_what_a_restore_undid_copies_the_files_again(on, url):
    def answer(word):
        def executor(brief):
            write_file("notes.txt", said := ask("Which?"))
            return Artifact(findings=[found(said)], files=["notes.txt"])

        on("planner")
        (run := agent(url).get("r")).answer(run.pauses[0].id, word)
        run = agent(url, executor=executor).resume("r")
        folder = on("laptop").get("r").folder
        assert (folder / "workspace" / "notes.txt").read_text() == word
        assert (folder / "report.md").read_text() == run.report

    backup = agent(url, executor=lambda brief: ask("Which?")).run(GOAL, run_id="r").events()[-1]
    answer("a")
    sql(url, "DELETE FROM events WHERE id > %s", backup.id)
    sql(url, "TRUNCATE checkpoints, checkpoint_blobs, checkpoint_writes")
    answer("b")

    (on("laptop").get("r").folder / ".state" / "mirrored").write_bytes(b"\xff\0")
    assert (on("laptop").get("r").folder / "workspace" / "notes.txt").read_text() == "b"


def test_a_run_does_itself_what_a_living_worker_leaves_waiting(url, monkeypatch):
    monkeypatch.setenv("ONCOURSE_HEARTBEAT", "0.5")
    with Home(url).store.db.member.present("all"):
        run = agent(url).run(GOAL)

    (dispatched,), (taken,) = run.events(kind="dispatched"), run.events(kind="taken")
    assert run.status == "completed"
    assert (taken.at - dispatched.at).total_seconds() >= 0.5


def test_a_detached_run_says_who_will_start_it(cli, url, tmp_path, monkeypatch):
    monkeypatch.setenv("ONCOURSE_HOME", url)
    (tmp_path / "a.md").write_text("Alumina cells reached 1,200 cycles.")
    flags = "--model", "offline", "--sources", "a.md", "--id", "r", "--detach"

    assert "once `oncourse worker` is running" in cli("run", "How many cycles?", *flags)[1]
    assert "Next: oncourse resume r" in cli("status")[1]
    with Home(url).store.db.member.present("recipes"):
        assert "its first step. `oncourse worker` will go on with it" in cli("status")[1]


def test_a_stopped_process_hands_its_attempts_back_at_once(url):
    async def main():
        async def executor(brief):
            launch.cancel()
            await asyncio.Event().wait()

        launch = asyncio.create_task(agent(url, executor=executor).arun(GOAL, run_id="r"))
        await launch

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(main())

    assert len(Queue(Home(url).ledger("r"), "attempt").waiting()) == 1
    assert agent(url).get("r").status == "interrupted"
    run = agent(url, executor=reader).resume("r")
    assert (run.status, run.subgoals[0].attempts) == ("completed", 1)
