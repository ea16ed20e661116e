"""Jobs that only act: they finish on their receipts, and `verify` is given their item."""

import subprocess

import pytest
from langchain_core.documents import Document

from oncourse import Agent, Artifact, Finding, Goal, InputError, Quote, Subgoal, Verdict, tool
from oncourse.testing import ScriptedModel, accept_all, call, finish
from oncourse.text.shell_words import fill_item
from tests.world import GOAL, agent, fact, read_page, reader

PLAN = [Subgoal(id="tell", task="Send the notice to {item}", each=["ann", "bob"])]


@tool(effect=True)
def send(to: str) -> str:
    """Send the notice."""
    return "bounced" if to == "bob" else "ticket T-77"


def notify(brief):
    send(brief.subgoal.item)


def test_the_judge_rules_on_receipts_whose_text_goes_no_further(home):
    cases = []

    def judge(case):
        cases.append(case)
        return Verdict(ok="bounced" not in str(case.evidence))

    mine = agent(home, PLAN, notify, judge=judge, max_attempts=1)
    run = mine.run("Send the notice")

    assert [each.status for each in run.subgoals[1:]] == ["done", "failed"]
    shown = [item.text for case in cases for item in case.evidence]
    assert 'It called send(to="ann"), which gave: ticket T-77' in shown
    assert "It made 1 call of send." in run.report and "T-77" not in run.report
    assert mine.replay(run.id).difference is None


def test_a_model_that_reads_then_acts_and_says_so_completes_the_run(home):
    script = [
        call("read_page", name="ann"),
        call("send", to="ann"),
        finish(("I sent notice 42.", [1])),
    ]

    def judge(request):
        codes = ["unsupported" if "notice 42" in str(each) else "accept" for each in request.cases]
        return {"verdicts": [{"case": n, "ruling": code} for n, code in enumerate(codes, 1)]}

    model = ScriptedModel(executor=script, judge=judge, writer=lambda _: {"sentences": []})
    plan = [Subgoal(id="tell", task="Send the notice to ann")]
    mine = Agent(model, planner=plan, tools=[read_page, send], home=home, max_attempts=1)
    run = mine.run("Send the notice")

    assert (run.status, run.findings) == ("completed", [])
    assert "It made 1 call of send." in run.report
    assert [each.text for each in model.requests if each.role == "judge"][-1].count("T-77") == 0


def test_a_model_judge_sees_the_receipts_of_a_subgoal_that_both_finds_and_acts(home):
    def executor(brief):
        send("ann")
        return reader(brief)

    model = ScriptedModel(judge=accept_all)
    agent(home, executor=executor, judge=model).run(GOAL)

    shown = {case["kind"]: case.get("evidence") for each in model.requests for case in each.cases}
    assert shown["subgoal_done"] == [fact("a"), 'It called send(to="ann"), which gave: ticket T-77']
    assert "1 call of send" in str(shown["criterion"]) and "T-77" not in str(shown["criterion"])


@pytest.mark.parametrize(
    ("goal", "status"),
    [("Send the notice to ann", "completed"), ("Which notice does ann need?", "incomplete")],
)
def test_offline_a_receipt_meets_an_order_but_answers_no_question(home, goal, status):
    plan = [Subgoal(id="tell", task="Find which notice ann needs, and send it", item="ann")]

    assert agent(home, plan, notify, judge="offline").run(goal).status == status


@pytest.mark.parametrize("judge", ["offline", lambda case: True, ScriptedModel(judge=accept_all)])
@pytest.mark.parametrize(
    "goal",
    [
        GOAL,
        "Find the life of each coating.",
        Goal(objective="Which coating lasts longest?", done_when=["Each coating's life"]),
    ],
)
def test_receipts_alone_do_not_complete_a_goal_that_needs_findings(home, judge, goal):
    plan = [Subgoal(id="a", task="Send for each coating's life", item="ann")]

    assert agent(home, plan, notify, judge=judge).run(goal).status == "incomplete"


def test_research_that_only_acted_is_tried_again_and_an_action_beside_it_is_done(home):
    def executor(brief):
        send("ann")
        return reader(brief) if brief.attempt == 2 else Artifact()

    plan = [Subgoal(id="a", task="a"), Subgoal(id="tell", task="Tell ann of the result")]
    goal = GOAL.model_copy(update={"done_when": [*GOAL.done_when, "Ann has been told."]})
    plan = [each.model_copy(update={"serves": [n]}) for n, each in enumerate(plan, 1)]

    run = agent(home, plan, executor).run(goal)

    assert (run.status, [each.claim for each in run.findings]) == ("completed", [fact("a")])


@pytest.mark.parametrize("goal", ["Find the late payers and remind them", "Can you tell ann?"])
def test_an_order_that_is_worded_like_research_is_still_a_job(home, goal):
    assert (
        agent(home, [Subgoal(id="a", task=goal, item="ann")], notify).run(goal).status
        == "completed"
    )


@pytest.mark.parametrize("depth", [1, 2])
def test_a_nested_agent_that_only_acts_finishes_on_its_receipts(home, depth):
    plan, executor = [Subgoal(id="a", task="Send the notice")], agent(None, PLAN, notify)
    if depth == 2:
        executor = agent(None, plan, executor)
    outer = agent(home, plan, executor)

    run = outer.run("Send the notice")

    assert run.status == "completed" and "It made 2 calls of send." in run.report
    assert outer.replay(run.id).identical


def test_an_effect_does_not_pass_research_that_failed(home):
    def executor(brief):
        send("ann")
        return Artifact(findings=[Finding(claim="Made up", evidence=[Quote(text="x", uri="u")])])

    run = agent(home, executor=executor, max_attempts=1).run(GOAL)

    assert run.subgoals[0].failure == "not_done: nothing was accepted"


def test_verify_gets_each_item_as_one_word(home):
    def write(brief):
        (brief.directory / brief.subgoal.item).write_text("x")

    verify = 'item=own; test -f {item} && test "${item}" = own'
    plan = [Subgoal(id="w", task="Write {item}", each=["a b.py", "it's; false"], verify=verify)]

    assert agent(home, plan, write, max_attempts=1).run(GOAL).status == "completed"


@pytest.mark.parametrize(
    "word",
    [
        "<{item}>",
        "'<{item}>'",
        '"<{item}>"',
        '"<$(printf %s {item})>"',
        """"<$(printf %s "{item}")>\"""",
    ],
)
def test_an_item_is_text_inside_any_quotes(word):
    word = word.replace("<", r"\<").replace(">", r"\>") if word[0] == "<" else word
    item = """a  b' "c" $(echo ran) `echo ran` \\ * ; {item}\n$HOME"""
    command = fill_item(f""": "it's" \\"; printf %s {word}""", item)

    assert subprocess.check_output(["sh", "-c", command], text=True) == f"<{item}>"


@pytest.mark.parametrize("verify", ["test `cat {item}`", "cat <<E\n{item}\nE", "# it's\nls {item}"])
def test_a_verify_that_cannot_be_quoted_is_refused(home, verify):
    with pytest.raises(InputError, match="cannot be quoted safely"):
        agent(home, [Subgoal(id="w", task="{item}", each=["a"], verify=verify)]).run(GOAL)


def test_a_refusal_by_the_echo_guard_says_so(home):
    said = "Limit all lines to a maximum of 79 characters."

    def lookup(query: str) -> list[Document]:
        """Search."""
        return [Document(query, metadata={"source": "style.rst"})]

    model = ScriptedModel(
        executor=[call("lookup", query=said), finish((said, [1]))], judge=accept_all
    )
    run = agent(home, executor=model, tools=[lookup], max_attempts=1).run(GOAL)

    assert "only echoes what the executor itself gave to lookup" in run.rejected[0].why
