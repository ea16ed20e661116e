"""Homes that a release wrote, and was killed in, still open, resume, fork and replay."""

import json
import shutil
from datetime import date
from functools import partial

import psycopg
import pytest

from oncourse import tool
from oncourse.runtime.home import Home
from oncourse.testing import call
from oncourse.web import article
from oncourse.web.documents import in_document
from oncourse.web.window import Window
from tests.processes import until
from tests.released import program
from tests.released.make_homes import HOMES, RUNS
from tests.released.program import FACTS, REVISED, Program, read_run, write_sources

FORMATS = ["format-1"]
CLAIMS = [FACTS["alumina"], FACTS["zirconia"]]


class Kept:
    """A restored run: what its release `read` of it, and the logs from `before` and `since`."""

    def __init__(self, home, folder, name):
        kept = json.loads((folder / "runs.json").read_text())[name]
        self.home, self.name = home, name
        self.read, self.before, self.since = kept["read"], kept["log"], []
        self.agent = Program(home, name, self.since.append, weeks=3).agent

    def see_through(self, run):
        """Answer each pause and resume, until the run ends."""
        for _ in range(4):
            for pause in run.pauses:
                run.answer(pause.id, True if pause.kind == "approval" else "The first.")
            run = self.agent.resume(run.id)
        return run


class Rewording(Program):
    """Its model rewords each order. `briefs` are what it was told."""

    def __init__(self, *args, **settings):
        super().__init__(*args, **settings)
        self.briefs = []

    def study(self, request):
        self.briefs.append(request.messages[1].text)
        reply = super().study(request)
        if isinstance(reply, dict) and reply["name"] == "order":
            return call("order", name=f"{reply['args']['name']}, one sample")
        return reply


def logged(log, kind):
    return [(what, key) for each, what, key in log if each == kind]


def claims(run):
    return [finding.claim for finding in run.findings]


def cut_to(now, then):
    """`now` without the fields that were added since `then`."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {name: cut_to(value, then[name]) for name, value in now.items() if name in then}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(cut_to, now, then))
    return now


@pytest.fixture(params=FORMATS)
def unpack(request, tmp_path):
    return lambda kind: shutil.unpack_archive(HOMES / request.param / f"{kind}.zip", tmp_path)


def test_every_format_that_is_kept_is_tested():
    assert sorted(path.name for path in HOMES.glob("format-*")) == sorted(FORMATS)


class AnyHome:
    """These hold for each run of each home. A subclass gives the fixture `kept`."""

    def test_it_opens_whole(self, kept):
        assert cut_to(read_run(kept.home, kept.name), kept.read) == kept.read

    def test_its_replay_calls_nothing_and_says_that_the_prompts_are_older(self, kept):
        replay = kept.agent.replay(kept.name)

        assert kept.since == []
        # That one was killed before it had recorded a reply.
        assert replay.identical == (kept.name == "in-plan")
        assert replay.identical or "recorded under older prompts" in replay.difference


class HomeWithEffects(AnyHome):
    def test_it_resumes_and_repeats_no_effect_and_no_model_call(self, kept):
        run = kept.see_through(kept.agent.get(kept.name))

        assert (run.status, claims(run)) == ("completed", CLAIMS)
        assert "Alumina lasts longest, at 800 cycles. [1]" in run.report
        assert (run.folder / "workspace" / "alumina.txt").read_text() == "Read."
        assert [subgoal.attempts for subgoal in run.subgoals] == [1, 1]
        assert set(logged(kept.since, "request")) & set(logged(kept.before, "request")) == set()
        effects = logged(kept.before + kept.since, "effect")
        if kept.name == "in-effect":  # With no receipt it is called again, with the same key.
            assert effects.pop() == effects[-1]
        trials = ["trial zirconia"] if kept.name == "in-graph" else []
        assert [what for what, _ in effects] == ["order alumina", *trials, "order zirconia"]
        asked = [event.pause.kind for event in run.events(kind="paused")]
        assert asked == (["question"] if kept.name == "paused" else [])

    @pytest.mark.parametrize("repeatable", [False, True])
    def test_a_model_that_rewords_its_calls_orders_nothing_twice(
        self, kept, monkeypatch, repeatable
    ):
        def declared(function=None, **flags):
            return tool(function) if function else partial(tool, repeatable=repeatable, **flags)

        monkeypatch.setattr(program, "tool", declared)
        rewording = Rewording(kept.home, kept.name, kept.since.append, weeks=3)
        run, asked = rewording.agent.get(kept.name), []
        for _ in range(4):
            for pause in run.pauses:
                asked.append(pause.tool)
                run.answer(pause.id, False if pause.kind == "approval" else "The first.")
            run = rewording.agent.resume(run.id)

        assert (run.status, claims(run)) == ("completed", CLAIMS)
        effects = [what.partition(",")[0] for what, _ in logged(kept.before + kept.since, "effect")]
        assert [each for each in effects if "order" in each] == ["order alumina", "order zirconia"]
        in_flight = kept.name in ("in-effect", "in-attempt", "paused")
        assert asked.count("order") == (1 if in_flight else 0)
        if in_flight:
            outcome = "was begun" if kept.name == "in-effect" else "gave Ordered."
            assert f'- order({{"name":"zirconia"}}) {outcome}' in rewording.briefs[0]
        if kept.name == "paused":
            assert "- Which batch?: The first." in rewording.briefs[0]

    @pytest.mark.parametrize("kept", ["ended", "in-attempt"], indirect=True)
    def test_it_forks_and_orders_nothing_again_unasked(self, kept):
        parent = kept.agent.get(kept.name)
        checkpoints, events = parent.checkpoints(), parent.events()
        ordered = {what for what, _ in logged(kept.before, "effect") if what.startswith("order")}

        fork = kept.agent.fork(kept.name, checkpoints[len(checkpoints) // 2])

        assert [(pause.kind, pause.tool) for pause in fork.pauses][:1] == [("approval", "order")]
        assert ordered.isdisjoint(what for what, _ in logged(kept.since, "effect"))
        fork = kept.see_through(fork)
        assert (fork.status, claims(fork)) == ("completed", CLAIMS)
        assert (fork.folder / "workspace" / "alumina.txt").read_text() == "Read."
        assert parent.events() == events


class TestKilled(HomeWithEffects):
    @pytest.fixture(params=RUNS["killed"])
    def kept(self, request, unpack, tmp_path):
        unpack("killed")
        return Kept(tmp_path / "home", tmp_path, request.param)


class TestPostgres(HomeWithEffects):
    @pytest.fixture(params=RUNS["postgres"])
    def kept(self, request, unpack, tmp_path, url):
        unpack("postgres")
        with psycopg.connect(url) as connection:
            connection.execute((tmp_path / "home.sql").read_text(encoding="utf-8"))
        kept = Kept(url, tmp_path, request.param)
        # The killed process's lease outlasts the server's start by about a second.
        until(lambda: kept.agent.get(kept.name).status != "running")
        return kept


class TestSeries(AnyHome):
    """Its sources have moved, as after a restore on another machine."""

    @pytest.fixture(params=RUNS["series"])
    def kept(self, request, unpack, tmp_path):
        unpack("series")
        return Kept(tmp_path / "home", tmp_path, request.param)

    @pytest.mark.parametrize("kept", ["week-2"], indirect=True)
    def test_its_next_run_builds_on_its_memory(self, kept, tmp_path):
        run = kept.agent.run(write_sources(tmp_path / "moved", week=3), run_id="week-3")

        series = kept.agent.series("coatings")
        assert (run.status, series.runs) == ("completed", ["week-1", "week-2", "week-3"])
        assert "**No change**" in run.report
        current = {each.claim: each.run for each in series.memory() if each.kind == "finding"}
        assert current == {FACTS["zirconia"]: "week-1", FACTS["ceria"]: "week-2", REVISED: "week-2"}
        assert series.ask("When did ceria first appear?").first_seen.date() == date(2030, 1, 15)
        assert (series.schedule.run, series.schedule.next.date()) == ("week-3", date(2030, 1, 28))

    @pytest.mark.parametrize("kept", ["week-2"], indirect=True)
    def test_it_forks(self, kept, tmp_path):
        goal = write_sources(tmp_path / "moved", week=2)

        fork = kept.agent.fork(kept.name, goal=goal)

        assert (fork.status, fork.findings) == ("completed", kept.agent.get(kept.name).findings)
        assert "executor" not in [role for role, _ in logged(kept.since, "request")]


def test_its_report_keeps_its_citations_on_the_page(unpack, tmp_path):
    unpack("series")
    home = Home(tmp_path / "home")
    ended = [ledger for ledger in map(home.ledger, home.ids()) if ledger.state.plan.ending]

    assert ended
    for ledger in ended:
        marks = article.report(ledger, Window())["quotes"].values()
        opened = [in_document(ledger, each["address"], None)["text"][1] for each in marks]
        assert opened and opened == [each["text"] for each in marks]
