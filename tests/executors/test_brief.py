"""What an executor is told of the date and of the run so far, and the gaps that it reports."""

from oncourse import Artifact, Goal, Source, Subgoal, ask
from oncourse.records.result import Delivery
from oncourse.testing import ManualClock, ScriptedModel, call, finish
from tests.tools.test_library import write
from tests.world import GOAL, agent, fact, found, read_page, subgoals

GAP = "No page gives the life of ceria."


def test_a_later_subgoal_is_told_the_gaps_and_a_resumed_one_what_it_was_told_before(home):
    briefs, clock = {}, ManualClock()
    today = clock.now().astimezone().date()

    def work(brief):
        briefs.setdefault(name := brief.subgoal.id, []).append(brief.text)
        if name == "a":
            ask("Go on?")
        if name == "b":
            read_page(name)
            return Artifact(nothing_found=GAP)
        return Artifact(findings=[found(name)])

    plan = [*subgoals("a", "b"), Subgoal(id="c", task="c", after=["a", "b"])]
    mine = agent(home, plan, work, clock=clock, concurrency=1)
    run = mine.run(GOAL)
    clock.advance(days=2)
    run.answer(run.pauses[0].id, "Yes.")
    mine.resume(run.id)

    first, second = briefs["a"]
    assert first == second
    assert f"Today is {today}." in first
    assert f"Today is {clock.now().astimezone().date()}." in briefs["c"][0]
    assert f"not found\n- b: {GAP}" in briefs["c"][0]


def test_a_retry_is_told_what_was_read(home, tmp_path):
    goal = Goal(objective="Which?", sources=[write(tmp_path / "docs", {"a.md": fact("a")})])
    calls = [call("search", query="cycles"), call("read", uri="a.md"), call("read", uri="no.md")]
    again = [call("read", uri="a.md"), finish((fact("a"), [1]))]
    model = ScriptedModel(executor=[calls, finish(), *again])

    assert agent(home, executor=model).run(goal).status == "completed"

    first, retry = model.requests[0].text, model.requests[2].text
    assert "Read by earlier attempts" not in first
    assert {'- search(query="cycles"): a.md', '- read(uri="a.md")'} < set(retry.splitlines())
    assert "no.md" not in retry


def test_a_brief_keeps_to_a_share_of_the_models_context(home):
    def page_of(name: str) -> Source:
        """Read a page."""
        return Source(uri=name, text="Nothing.")

    names = [f"{n} {'long name ' * 20}" for n in range(12)]
    wrong = [(f"Claim {n} {'is wrong ' * 30}", [99]) for n in range(20)]
    model = ScriptedModel(
        executor=[[call("page_of", name=name) for name in names], finish(*wrong), finish()],
        context=9_000,
    )
    agent(home, executor=model, tools=[page_of], max_attempts=2).run(GOAL)

    first, retry = (model.requests[n].messages[1].text for n in (0, 2))
    assert retry.count("more not shown") == 2
    assert len(retry) - len(first) < 9_000 * 3 // 5


def test_gaps_are_handed_back_beside_findings(home):
    model = ScriptedModel(
        executor=[call("read_page", name="a"), finish((fact("a"), [1]), gaps=[GAP])]
    )
    run = agent(home, executor=model, tools=[read_page]).run(GOAL)

    (offered,) = (each for each in model.requests[0].tools if each["name"] == "finish")
    assert "gaps" in offered["parameters"]["properties"]
    (delivered,) = run.events(kind="delivered")
    artifact = Delivery.model_validate_json(run._ledger.text(delivered.output)).artifact
    assert ([each.claim for each in artifact.findings], artifact.gaps) == ([fact("a")], [GAP])


def test_a_fresh_conversation_gets_in_full_what_the_last_would_have_got_as_a_pointer(home):
    def log(number: int) -> list[Source]:
        """Read a log."""
        filler = "\n\n".join(f"Entry {number}.{n} is about other things. " * 12 for n in range(6))
        return [Source(uri="a.txt", text=fact("a")), Source(uri=f"{number}.txt", text=filler)]

    def work(request):
        if "Your notes so far" in request.text:
            return finish((fact("a"), [1]))
        return call("log", number=request.turn)

    model = ScriptedModel(executor=work, notes=[{"narrative": "Reading on."}], context=9_000)
    assert agent(home, executor=model, tools=[log]).run(GOAL).status == "completed"

    *_, before, _, fresh = model.requests
    assert (before.text.count(fact("a")), "(same as [1])" in before.text) == (1, True)
    assert (fresh.text.count(fact("a")), "same as" in fresh.text) == (1, False)
