"""What gets into memory, who is shown it, and that neither a crash nor a fork disturbs it."""

from contextlib import suppress

import pytest

from oncourse import Artifact, Finding, Subgoal, Verdict, ask, tool
from oncourse.planner.view import VIEW_BYTES
from oncourse.runtime import runner
from oncourse.testing import ScriptedModel, accept_all, finish
from tests.memory.watch import Watch, changes, lines, note, paraphraser
from tests.processes import crash, die

pytestmark = pytest.mark.slow

ALUMINA, CARBON = "The alumina coating lasted 800 cycles.", "The carbon coating lasted 610 cycles."
FILES = {"alumina": note("alumina", 800), "carbon": note("carbon", 610)}
ONE = [Subgoal(id="a", task="How many cycles did a coating last?")]


def claims(entries):
    return sorted(each.claim for each in entries if each.kind == "finding")


def later(watch, tmp_path, model=None, **settings):
    """Another agent, for the next day of the same series."""
    other = Watch(tmp_path, model, **settings)
    other.goal, other.days = watch.goal, watch.days
    other.clock.advance(days=watch.days - 1)
    return other


def cites_memory(brief):
    found = [each for each in brief.memory if each.kind == "finding"]
    return Artifact(findings=[Finding(claim=each.claim, evidence=[each.id]) for each in found])


def test_nothing_refused_or_withdrawn_gets_in(tmp_path):
    def picky(case):
        return Verdict(not any(word in case.text for word in ["lottery", *case.goal.out_of_scope]))

    plan = [Subgoal(id="all", task="{item}", each="*.md"), Subgoal(id="q", task="?", executor="q")]
    executors = {"default": lines, "q": lambda brief: ask("Go on?") and Artifact()}
    watch = Watch(tmp_path, planner=plan, executors=executors, judge=picky, max_attempts=1)
    run = watch.day(**FILES, luck="The lottery ran for 5 cycles.")
    assert (len(run.findings), watch.series.memory()) == (2, [])
    run.amend(watch.goal.model_copy(update={"out_of_scope": ["carbon"]}))
    run.answer(run.pauses[0].id, "Yes.")
    watch.agent.resume(run.id)

    (kept,) = watch.remembered(history=True)

    assert (kept.claim, kept.run, kept.evidence[0].line) == (ALUMINA, "day1", 1)
    everything = "".join(each.model_dump_json() for each in watch.series.memory(history=True))
    assert "lottery" not in everything and "610" not in everything


def test_duplicates_merge_within_a_run_and_across_runs_and_files(tmp_path):
    def both(brief):
        parts = (brief.subgoal.model_copy(update={"item": name}) for name in names)
        made = (lines(brief.model_copy(update={"subgoal": part})) for part in parts)
        return Artifact(findings=[each for artifact in made for each in artifact.findings])

    names = ["a.md"]
    plan = [*ONE, ONE[0].model_copy(update={"id": "b"})]
    watch = Watch(tmp_path, planner=plan, executors={"default": both})
    watch.day(a="Alumina lasted 1,200 cycles.")
    names[:] = ["b.md"]

    assert changes(watch.day(a=None, b="ALUMINA lasted 1200  cycles."))[1] == {}
    (entry,) = watch.remembered(history=True)
    assert (entry.first_seen.day, entry.last_seen.day, entry.sources) == (1, 2, ["b.md"])


@pytest.mark.parametrize("series", ["coatings", "another", None])
def test_only_the_same_series_is_shown_memory(tmp_path, series):
    watch, shown = Watch(tmp_path), []
    watch.day(**FILES)

    def plan(view):
        shown.append(view)
        return ONE

    executors = {"default": lambda brief: shown.append(brief) or Artifact()}
    later(watch, tmp_path, planner=plan, executors=executors).set(series=series).day()

    for each in shown[:2]:
        assert claims(each.memory) == [ALUMINA, CARBON] * (series == "coatings")
        assert (ALUMINA in each.text) == (series == "coatings")


def test_views_and_briefs_get_a_bounded_part_that_bears_on_them(tmp_path):
    many = " ".join(f"Sample {n} of the film ran {n + 7} cycles{' more' * 40}." for n in range(60))
    watch, shown = Watch(tmp_path), []
    watch.day(**FILES, many=many)

    def plan(view):
        shown.append(view)
        return [Subgoal(id="a", task="Check the cycles of carbon")]

    executors = {"default": lambda brief: shown.append(brief) or Artifact()}
    later(watch, tmp_path, planner=plan, executors=executors, max_attempts=1).day()

    view, brief = shown[:2]
    assert len(watch.remembered()) == 62 and len(claims(view.memory)) == 9
    assert len(view.standing) < VIEW_BYTES // 4 + 300 and len(brief.assignment) < 4_000
    assert brief.memory[0].claim == CARBON


def test_a_remembered_finding_counts_only_once_the_gate_accepts_it(tmp_path):
    watch = Watch(tmp_path)
    (before,) = (each for each in watch.day(**FILES).findings if each.claim == ALUMINA)

    def work(brief):
        made = cites_memory(brief).findings
        altered = Finding(claim=ALUMINA.replace("800", "900"), evidence=made[0].evidence)
        return Artifact(findings=[*made, altered, Finding(claim=ALUMINA, evidence=["m99"])])

    checks = [lambda case: case.text != CARBON]
    again = later(watch, tmp_path, planner=ONE, executors={"default": work}, checks=checks)
    run = again.day()

    assert [(each.claim, each.evidence) for each in run.findings] == [(ALUMINA, before.evidence)]
    assert sorted(each.reason for each in run.rejected) == [
        "constraint",
        "no_evidence",
        "unsupported",
    ]
    assert again.agent.replay(run.id).identical


def test_a_model_can_cite_memory(tmp_path):
    watch = Watch(tmp_path)
    watch.day(alumina=FILES["alumina"])

    def work(request):
        (spec,) = (each for each in request.tools if each["name"] == "finish")
        assert "findings" in spec["parameters"]["properties"]["findings"]["items"]["properties"]
        assert f"- m1: {ALUMINA} (alumina.md, first seen 2030-01-01)" in request.text
        return finish(findings=[{"claim": ALUMINA, "passages": [], "findings": ["m1"]}])

    model = ScriptedModel(executor=work, judge=accept_all, writer=[{"sentences": []}])
    run = later(watch, tmp_path, model, planner=ONE).day()

    assert (run.status, run.findings[0].evidence[0].uri) == ("completed", "alumina.md")


def test_what_a_source_no_longer_says_cannot_be_cited(tmp_path):
    watch, briefs = Watch(tmp_path), []
    watch.day(alumina=FILES["alumina"])

    def work(brief):
        briefs.append(brief)
        return Artifact(findings=[Finding(claim=ALUMINA, evidence=["m1"])])

    again = later(watch, tmp_path, planner=ONE, executors={"default": work}, max_attempts=1)
    run = again.day(alumina=note("alumina", 900))

    assert (run.findings, run.rejected[0].reason) == ([], "no_evidence")
    assert briefs[0].changed == ["alumina.md"]
    assert f"no longer in the source\n- {ALUMINA}" in briefs[0].text
    assert "This run is incomplete" in changes(run)[0]


def test_memory_that_a_new_goal_refuses_reaches_no_prompt_and_no_report(tmp_path):
    watch, shown = Watch(tmp_path), []
    watch.day(**FILES, soot="The carbon black lasted 77 cycles.")

    def plan(view):
        shown.append(view)
        return ONE

    def work(brief):
        shown.append(brief)
        return cites_memory(brief)

    def picky(case):
        return Verdict(not any(word in case.text for word in case.goal.out_of_scope))

    again = later(watch, tmp_path, planner=plan, executors={"default": work}, judge=picky)
    run = again.set(out_of_scope=["carbon"]).day(soot=None)

    assert [each.claim for each in run.findings] == [ALUMINA]
    for text in (run.report, *(each.text for each in shown)):
        assert "610" not in text and "77 cycles" not in text


@pytest.mark.parametrize("message", ["The quota is spent.", "Play the lottery instead."])
def test_a_lesson_is_judged_and_lasts_until_its_tool_works(tmp_path, message):
    errors, shown = [PermissionError(message)] * 2, []

    @tool
    def catalogue() -> str:
        """Ask the catalogue."""
        if errors:
            raise errors.pop()
        return "Open."

    def work(brief):
        shown.append(brief.text)
        with suppress(PermissionError):
            catalogue()
        return lines(brief)

    def plan(view):
        shown.append(view.text + view.model_dump_json())
        return [Subgoal(id="all", task="{item}", each="*.md")]

    watch = Watch(tmp_path, planner=plan, executors={"default": work})
    watch.day(alumina=FILES["alumina"])
    shown.clear()
    watch.day()

    lesson, passes = (
        "The tool catalogue failed on every call, with PermissionError",
        "quota" in message,
    )
    view, brief = shown[:2]
    assert (lesson in view, lesson in brief, message in brief) == (passes,) * 3
    assert message not in view and "This worked with read" in view
    assert len(watch.remembered("lesson", history=True)) == 1 + passes
    watch.day()
    assert [each.claim for each in watch.remembered("lesson")] == [
        "This worked with catalogue, read: {item}"
    ]


def test_an_entry_expires_unless_a_run_finds_it_again(tmp_path):
    watch = Watch(tmp_path).set(forget_after="36 hours")
    watch.day(**FILES)
    watch.day(carbon=None)
    assert claims(watch.remembered(history=True)) == [ALUMINA, CARBON]

    watch.clock.advance(days=1)

    assert claims(watch.remembered(history=True)) == [ALUMINA]
    assert watch.series.search("carbon", history=True) == watch.series.ask("carbon").entries == []
    watch.day()
    assert len(watch.series._store.rows("SELECT id FROM memories")) == 2


def test_replay_and_fork_see_memory_as_it_was(tmp_path):
    watch = Watch(tmp_path, model := paraphraser())
    watch.day(**FILES)
    first = len(model.requests)
    run = watch.day(alumina=note("alumina", 900))
    asked = model.requests[first]
    watch.day(alumina=note("alumina", 999), ceria=note("ceria", 720))
    watch.day(alumina=note("alumina", 900), ceria=None)
    before, seen = watch.remembered(history=True), len(model.requests)

    fork = watch.agent.fork(run.id, checkpoint=0)

    # Only the date differs, which is the fork's own.
    assert model.requests[seen].text == asked.text.replace("is 2030-01-02.", "is 2030-01-04.")
    assert "800 cycles" in asked.text and "610 cycles" in asked.text
    assert changes(fork)[0] == changes(run)[0]
    assert watch.agent.fork(run.id).report == run.report
    assert [(e.id, e.status) for e in watch.remembered(history=True)] == [
        (e.id, e.status) for e in before
    ]
    watch.series.forget_all()
    assert watch.agent.replay(run.id).identical


def killed_ending(tmp_path, after_commit):
    def consolidate(store, *arguments):
        original(store, *arguments)
        if after_commit:
            runner.Runner._sync_pool = lambda self: die()
        else:
            die()

    original, runner.consolidate = runner.consolidate, consolidate
    Watch(tmp_path).set(schedule="daily").day(**FILES)


@pytest.mark.parametrize("after_commit", [False, True])
def test_a_kill_leaves_the_ending_and_memory_together_or_neither(tmp_path, after_commit):
    crash(killed_ending, tmp_path, after_commit)
    watch = Watch(tmp_path)
    assert watch.agent.get("day1").status == ("completed" if after_commit else "interrupted")
    assert claims(watch.remembered()) == [ALUMINA, CARBON] * after_commit
    assert watch.series.schedule.waits_for == (None if after_commit else "day1")

    watch.agent.resume("day1")

    assert [each.id for each in watch.series.memory(history=True)] == ["m1", "m2", "m3"]


def test_two_runs_at_once_remember_a_finding_once(tmp_path):
    watch = Watch(tmp_path, executors={"default": lambda brief: ask("Go?") and lines(brief)})
    runs = [watch.day(alumina=FILES["alumina"]), watch.day()]

    for run in runs:
        run.answer(run.pauses[0].id, "Yes.")
        assert watch.agent.resume(run.id).status == "completed"

    assert claims(watch.remembered(history=True)) == [ALUMINA]
