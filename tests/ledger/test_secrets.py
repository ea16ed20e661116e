"""No key reaches a home, whatever its characters and whichever process writes."""

import json
import sqlite3
import subprocess
import sys
import zlib
from contextlib import closing

import pytest

from oncourse import Artifact, Finding, Subgoal, ask, tool
from oncourse.system import secrets
from tests import world
from tests.world import GOAL

# Each has this part, which no escaping changes.
PART = "MadeUp77body"
KEYS = [
    f"/Starts7With9Slash{PART}",
    f'Tr0ub4dor"{PART}',
    f"Tr0ub4dor\\{PART}",
    f"it's\"{PART}",
    f"FirstLine11\n{PART}\nThirdLine33",
    f"pässwörd{PART}",
]


@pytest.fixture(autouse=True)
def no_keys_known(monkeypatch):
    monkeypatch.setattr(secrets, "_known", frozenset())
    monkeypatch.setattr(secrets, "_ids", frozenset())


def stored(home):
    with closing(sqlite3.connect(home / "ledger.db")) as ledger:
        texts = [zlib.decompress(body) for (body,) in ledger.execute("SELECT body FROM texts")]
    return b"\n".join(texts + [path.read_bytes() for path in home.rglob("*") if path.is_file()])


@pytest.mark.parametrize("key", KEYS)
def test_a_key_is_removed_from_results_errors_and_files(home, monkeypatch, key):
    monkeypatch.setenv("DB_PASSWORD", key)
    results = []

    @tool
    def settings(password: str) -> dict:
        """Show the settings."""
        return {"plain": key, "json": json.dumps([key]), "bytes": key.encode()}

    def executor(brief):
        results.append(settings(key))
        if brief.subgoal.id == "fails":
            raise RuntimeError(f"login failed for {key}, or {key!r}")
        (brief.directory / "env.txt").write_text(key, encoding="utf-8")
        return Artifact(findings=[world.found("a")], files=["env.txt"], follow_ups=[f"Try {key}"])

    run = world.agent(home, world.subgoals("a", "fails"), executor, max_attempts=1).run(GOAL)
    assert world.statuses(run) == {"a": "done", "fails": "failed"}
    assert "login failed for [key removed], or " in run.subgoals[1].failure
    assert (run.folder / "workspace/env.txt").read_text() == "[key removed]"
    assert PART not in str(results)
    for own in run.folder.glob("attempts/*/env.txt"):
        own.unlink()  # The executor wrote this one itself.
    assert PART.encode() not in stored(home)


def test_bedrocks_key_is_removed_though_no_model_of_the_run_uses_it(home, monkeypatch):
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", key := "ABSKmadeUp0123456789abcdef")

    def executor(brief):
        raise RuntimeError(f"login failed for {key}")

    run = world.agent(home, world.subgoals("a"), executor, max_attempts=1).run(GOAL)
    assert "login failed for [key removed]" in run.subgoals[0].failure
    assert key.encode() not in stored(home)


def test_a_key_that_looks_like_json_does_not_break_what_is_stored(home, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", '"quoted123"')

    @tool
    def words() -> list:
        """List some words."""
        return ["quoted123"]

    def executor(brief):
        return Artifact(findings=[world.found(words()[0])], follow_ups=["quoted123"])

    assert world.agent(home, executor=executor).run(GOAL).status == "completed"


@pytest.mark.parametrize("command", ["answer", "note"])
def test_a_process_that_only_steers_removes_the_keys_in_its_environment(home, monkeypatch, command):
    run = world.agent(home, executor=lambda brief: ask("Which key?")).run(GOAL, "r")
    monkeypatch.setenv("SERVICE_API_KEY", key := f"made-up-{PART}")
    pause = [run.pauses[0].id] if command == "answer" else []
    words = [sys.executable, "-m", "oncourse", command, "r", *pause, f"use {key}", "--home", home]
    subprocess.run(words, check=True)
    (event,) = run.events(kind=["answered", "noted"])
    assert "use [key removed]" in event.model_dump_json()
    assert PART.encode() not in stored(home)


def test_an_answer_with_a_key_may_be_given_twice(home, monkeypatch):
    monkeypatch.setenv("SERVICE_API_KEY", key := f"made-up-{PART}")
    run = world.agent(home, executor=lambda brief: ask("Which key?")).run(GOAL)
    (pause,) = run.pauses
    run.answer(pause.id, key)
    run.answer(pause.id, key)
    assert [event.value for event in run.events(kind="answered")] == ["[key removed]"]


def test_removing_a_short_key_does_not_take_a_text_past_its_limit(home, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "hunter22")

    def executor(brief):
        return Artifact(findings=[world.found("a")], follow_ups=["hunter22".ljust(20_000, "x")])

    assert world.agent(home, executor=executor).run(GOAL).status == "completed"
    assert b"hunter22" not in stored(home)


def test_the_path_of_a_key_file_is_no_key(tmp_path, monkeypatch):
    (file := tmp_path / "id_ed25519").touch()
    monkeypatch.setenv("SSH_KEY", str(file))
    run = world.agent(tmp_path / "home").run(f"Who can read {file}?\n")
    assert str(file) in run.goal.objective


def test_a_label_in_a_variable_named_key_stays_in_the_goal(home, monkeypatch):
    monkeypatch.setenv("JIRA_PROJECT_KEY", "PLATFORM2")
    monkeypatch.setenv("JIRA_API_KEY", "LETMEIN42")
    run = world.agent(home, world.subgoals("PLATFORM2-1")).run("Is PLATFORM2 late? Use LETMEIN42.")
    assert (run.status, run.goal.objective) == ("completed", "Is PLATFORM2 late? Use [key].")
    assert [finding.claim for finding in run.findings] == [world.fact("PLATFORM2-1")]


def test_an_id_is_kept_though_a_key_is_part_of_it(home, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "postgres16")
    plan = [
        Subgoal(id="postgres16-read", task="{item}", each=["a"]),
        Subgoal(id="postgres16-rank", task="Log in with postgres16.", after=["postgres16-read"]),
    ]

    def executor(brief):
        if brief.subgoal.item:
            return world.reader(brief)
        ask("Go on?")
        (first,) = brief.findings
        return Artifact(findings=[Finding(claim=first.claim, evidence=[first.id])])

    agent = world.agent(home, plan, executor)
    run = agent.run(GOAL, "r")
    run.answer(run.pauses[0].id, "yes")
    monkeypatch.setattr(secrets, "_ids", frozenset())  # As in a new process.
    run = agent.resume("r")
    assert (run.status, set(world.statuses(run).values())) == ("completed", {"done"})
    assert run.findings[-1].evidence == ["postgres16-read[1]#1"]
    tasks = {subgoal.id: subgoal.task for subgoal in run.subgoals}
    assert tasks["postgres16-rank"] == "Log in with [key]."
