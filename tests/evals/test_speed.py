"""The speed benchmark's own side, on a handful of subtasks. It pins whatever is not a time."""

import json
import random
import sqlite3
from contextlib import closing

import pytest

from evals.speed import __main__ as command, bills, own, schedules, work
from evals.speed.prompt_cache import PromptCache
from evals.speed.schedules import Part
from oncourse import Goal

pytestmark = pytest.mark.slow

SUBTASKS = 40


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """Sentences of made-up words, which compress about as well as prose."""
    draw = random.Random(1)
    words = ["".join(draw.choices("etaoinshrdlu", k=draw.randint(2, 8))) for _ in range(300)]
    lines = (" ".join(draw.choices(words, k=14)).capitalize() + "." for _ in range(5_000))
    folder = tmp_path_factory.mktemp("corpus")
    (folder / "text").write_text("".join(line + draw.choice([" ", " ", "\n\n"]) for line in lines))
    return folder


@pytest.fixture(scope="module")
def done(corpus, tmp_path_factory):
    """A run planned one at a time, with its tally and every request. It outgrows the context."""
    requests = []

    class Noting(own.Script):
        def __call__(self, messages, tools):
            turn = super().__call__(messages, tools)
            requests.append((turn.role, tools, [message.text for message in messages]))
            return turn

    script, tally = Noting(work.Corpus(corpus), SUBTASKS, 1), work.Tally()
    agent = own.agent_for(script, tally, tmp_path_factory.mktemp("home"), 1, context=16_000)
    return agent.run(Goal(objective=work.GOAL)), tally.roles, requests


def test_all_that_is_handed_back_passes_the_gate_and_every_prompt_has_the_goal(done):
    run, roles, _ = done
    outcome = own.outcome(run, SUBTASKS)

    assert (outcome["findings"], outcome["refused"]) == (2 * SUBTASKS, 0)
    assert outcome["accepted"] / SUBTASKS == pytest.approx(work.ANSWER, rel=0.02)
    assert sum(role["with_goal"] for role in roles.values()) == run.usage.calls
    calls = [roles[name]["calls"] // SUBTASKS for name in ("planner", "executor", "judge")]
    assert calls == [1, 3, 2]


def test_the_planners_prompt_stops_growing(done):
    sizes = [len("".join(texts)) for role, _, texts in done[2] if role == "planner"]

    assert max(sizes[20:]) < 1.02 * max(sizes[10:20])


def test_each_role_keeps_a_stable_prefix(done):
    _, _, requests = done
    openings = {(role, tools, texts[0]) for role, tools, texts in requests}
    turns = [texts for role, _, texts in requests if role == "executor"]

    # The judge has one each for proposals, findings with their subgoal, criteria and sentences.
    roles = [role for role, _, _ in openings]
    assert [roles.count(name) for name in ("planner", "executor", "judge")] == [1, 1, 4]
    for first, second, third in zip(turns[::3], turns[1::3], turns[2::3], strict=True):
        assert (third[: len(second)], second[: len(first)]) == (second, first)


def test_the_judge_and_the_writer_are_shown_nothing_twice_without_need(done):
    _, _, requests = done
    sifted = [texts[1] for role, _, texts in requests if role == "shortlist"]
    batches = [texts[1] for role, _, texts in requests if '{"kind": "finding"' in texts[1]]

    assert len(sifted) == len(set(sifted)) > 1
    for batch in batches:
        task, *cases, last = [json.loads(line.partition(": ")[2]) for line in batch.split("\n")]
        assert [case["subgoal"] for case in cases] == [1, 1] and last["text"] == task
        assert last["evidence"] == ["the text of case 1", "the text of case 2"]
        for case in cases:
            (evidence,) = case["evidence"]
            assert " ".join(case["text"].split()) in evidence["quote"]


def test_each_subgoal_stores_as_much_as_the_last(done):
    run, _, _ = done
    home = run.folder.parents[1]
    ends = [event.id for event in run.events(kind="merged")]
    with closing(sqlite3.connect(home / "ledger.db")) as sql:
        query = "SELECT count(*), sum(length(body)) FROM events WHERE id > ? AND id <= ?"
        early, late = (sql.execute(query, ends[n : n + 11 : 10]).fetchone() for n in (9, 29))

    assert early[0] == late[0]
    assert late[1] < 1.1 * early[1]


def request(*texts, **mark):
    """A request with 100 tokens in each text, which asks for all of it to be cached."""
    blocks = [{"type": "text", "text": text.ljust(400)} for text in texts]
    body = {"messages": [{"role": "user", "content": blocks}]}
    return body | {"cache_control": {"type": "ephemeral", **mark}}


def test_the_cache_serves_a_long_enough_prefix_that_was_marked_until_it_expires():
    cache = PromptCache(shortest=200)

    def served(now, *texts, **mark):
        return +cache.serve(request(*texts, **mark), now)

    assert served(0, "a") == served(0, "a") == {"fresh": 100}
    assert served(0, *"abc") == {"5m": 300}
    assert served(0, *"abx") == {"5m": 300}
    assert served(299, *"abcd") == {"read": 300, "5m": 100}
    assert served(598, *"abc") == {"read": 300}
    assert served(598, *"abx", ttl="1h") == {"1h": 300}
    assert (served(4_000, *"abc"), served(4_000, *"abx")) == ({"5m": 300}, {"read": 300})


@pytest.mark.parametrize(("added", "read"), [(19, 200), (20, 0)])
def test_the_cache_looks_back_twenty_blocks(added, read):
    cache = PromptCache(shortest=200)
    cache.serve(request(*"ab"), 0)

    assert cache.serve(request(*"ab", *"c" * added), 0)["read"] == read


def test_the_bill_is_of_reworded_claims_at_list_prices(corpus, home):
    roles = own.bill(corpus, home, subtasks=6, batch=1, seconds=30)

    assert own.reworded("It is in the_end, in 3.1") == "It remains within the_end, within 3.1"
    assert roles["executor"]["calls"] == 18 and roles["judge"]["calls"] > 12
    assert roles["planner"]["read"] > 10 * roles["planner"]["fresh"] > 0
    million = dict.fromkeys(["fresh", "5m", "1h", "read", "output"], 10**6)
    assert bills.dollars([million]) == pytest.approx(4 + 5 + 8 + 0.2 + 20)


def test_the_ideal_schedule_keeps_to_slots_and_dependencies(corpus, home):
    parts = [Part(1), Part(1), Part(4, (0,)), Part(1)]

    assert (schedules.lower_bound(parts, 2), schedules.ideal(parts, 2)) == (15, 15)
    assert (schedules.lower_bound(parts, 1), schedules.ideal(parts, 1)) == (21, 21)
    measured = schedules.measure(corpus, home, subgoals=4, slots=2, wait=0.01, seed=1)
    assert measured["wall"] >= measured["bound"] > 0


def test_the_command_resumes_a_run_that_died_and_names_a_bad_corpus(
    corpus, tmp_path, capsys, monkeypatch
):
    monkeypatch.setattr("evals.speed.runs._timed", lambda *_: {"wall": 1.5, "cpu": 1.0})
    command.main([str(corpus), "--parts", "scale", "--sizes", "2", "2", "2"])
    assert "| 1.50 s | 1 s | NO |" in capsys.readouterr().out

    with pytest.raises(SystemExit):
        command.main([str(tmp_path / "missing")])
    assert "is not a folder or a tar archive of text" in capsys.readouterr().err
