"""`oncourse.gate`, with no run around it."""

import asyncio
import tempfile

import pytest
from langchain_core.documents import Document
from langgraph.graph import START, StateGraph

from oncourse import (
    Artifact,
    Finding,
    InputError,
    OncourseError,
    Quote,
    Source,
    Verdict,
    agate,
    gate,
)
from oncourse.testing import ScriptedModel

GOAL = "Which coating lasts longest?"
LIFE, LOTTERY = "The alumina coating lasted 800 cycles.", "The lottery was won by a plumber."
TEXT = f"{LIFE}\n{LOTTERY}"


def cite(claim, text=None, uri="a.txt"):
    return Finding(claim=claim, evidence=[Quote(text=text or claim, uri=uri)])


ARTIFACT = Artifact(
    findings=[
        cite(LIFE),
        cite("The gold coating lasts for ever."),
        cite(LIFE, uri="b.txt"),
        cite(LIFE.replace("800", "900"), LIFE),
        cite(LOTTERY),
    ]
)
RULED = ([LIFE], ["no_evidence", "no_evidence", "unsupported", "off_goal"])


def outcome(gated):
    return [each.claim for each in gated.accepted], [each.reason for each in gated.rejected]


def no_lottery(case):
    return Verdict("lottery" not in case.text)


@pytest.mark.parametrize(
    "sources",
    [
        {"a.txt": TEXT},
        [Source(uri="a.txt", text=TEXT)],
        Source(uri="a.txt", text=TEXT),
        [Document(TEXT, metadata={"source": "a.txt"})],
    ],
)
def test_it_rules_on_each_finding_whatever_form_the_sources_take(sources):
    assert outcome(gate(GOAL, ARTIFACT, sources, judge="offline")) == RULED


def test_it_takes_any_judge_and_leaves_nothing_on_disk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    model = ScriptedModel(judge=[[Verdict(True), Verdict(False, "off_goal")]])

    for judge in (no_lottery, model):
        assert outcome(gate(GOAL, ARTIFACT, {"a.txt": TEXT}, judge=judge)) == RULED

    model.assert_finished()
    assert GOAL in model.requests[0].text
    assert list(tmp_path.iterdir()) == []


def test_checks_see_the_subgoal_and_refuse_as_a_constraint():
    def check(case):
        return Verdict(False, why=case.subgoal.task)

    artifact = {"findings": [cite(LIFE).model_dump()]}
    gated = gate(GOAL, artifact, {"a.txt": TEXT}, subgoal="Look", judge=no_lottery, checks=[check])
    assert [(each.reason, each.why) for each in gated.rejected] == [("constraint", "Look")]


def test_it_works_as_a_node_of_a_sync_or_an_async_graph():
    def node(state):
        return {"ruled": outcome(gate(GOAL, ARTIFACT, state["sources"], judge=no_lottery))}

    async def anode(state):
        return {"ruled": outcome(await agate(GOAL, ARTIFACT, state["sources"], judge=no_lottery))}

    def graph(action):
        return StateGraph(dict).add_node("gate", action).add_edge(START, "gate").compile()

    given = {"sources": {"a.txt": TEXT}}
    assert graph(node).invoke(given)["ruled"] == RULED
    assert asyncio.run(graph(anode).ainvoke(given))["ruled"] == RULED


def test_a_judge_that_fails_raises_since_there_is_no_run_to_pause():
    with pytest.raises(OncourseError, match=r"The judge failed: ZeroDivisionError.*\)\.$"):
        gate(GOAL, ARTIFACT, {"a.txt": TEXT}, judge=lambda case: 1 / 0)


@pytest.mark.parametrize(
    ("artifact", "sources", "judge", "message"),
    [
        ("Alumina is best.", {}, "offline", "no valid Artifact"),
        (ARTIFACT, [TEXT], "offline", "A source cannot be str"),
        (ARTIFACT, TEXT, "offline", "A source cannot be str"),
        (ARTIFACT, None, "offline", "A source cannot be NoneType"),
        (ARTIFACT, {}, 7, "The judge cannot be int"),
        (ARTIFACT, {}, None, r'ANTHROPIC_API_KEY.*judge="offline"'),
    ],
)
def test_bad_input_is_named(artifact, sources, judge, message):
    with pytest.raises(InputError, match=message):
        gate(GOAL, artifact, sources, judge=judge)
