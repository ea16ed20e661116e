"""A typed result: filled from accepted findings, with each value checked."""

import json
from datetime import datetime
from enum import Enum
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field, RootModel

from oncourse import Agent, Artifact, InputError, Verdict
from oncourse.testing import ScriptedModel
from tests.calls.research import claude
from tests.claude_api import Reply
from tests.report.writing import asked, quoting, writing
from tests.world import GOAL, agent, reader, subgoals


class Kind(Enum):
    COATING = "coating"
    PAINT = "paint"


class Life(BaseModel):
    name: str = Field(max_length=5)
    cycles: int = Field(gt=0)
    kind: Kind | None = None


class Ranking(BaseModel):
    best: Life
    others: list[Life] = []
    cycles: dict[str, int] = {}
    price: float | None


class Lasted(BaseModel):
    state: Literal["lasted"]
    cycles: int


class Failed(BaseModel):
    state: Literal["failed"]


class Tree(BaseModel):
    result: Annotated[Lasted | Failed, Field(discriminator="state")] | None = None
    children: list["Tree"] = Field(default=[], max_length=3)


A, B, C = ({"name": name, "cycles": 100 + ord(name)} for name in "abc")


def reply(value, **support):
    paths = [{"path": path.replace("_", "."), "findings": n} for path, n in support.items()]
    return {"value": json.dumps(value), "support": paths}


def filling(home, *replies, model=Ranking, **scripts):
    return writing(home, output=list(replies), settings={"output": model}, **scripts)


def refusals(run):
    return [(each.claim, each.reason) for each in run.rejected if each.kind == "value"]


def test_it_is_filled_with_evidence_for_each_value_and_survives_a_restart(home):
    value = {"best": C | {"kind": "coating"}, "others": [A, B], "cycles": {"a": 197}, "price": None}
    made, model = filling(home, reply(value, best=[3], others_0=[1], others_1=[2], cycles=[1]))

    run = made.run(GOAL)

    assert (run.status, run.output) == ("completed", Ranking.model_validate(value))
    assert run.output_evidence == {
        **{path: ["c#1"] for path in ["best.name", "best.cycles", "best.kind"]},
        **{path: ["a#1"] for path in ["others.0.name", "others.0.cycles", "cycles.a"]},
        **{path: ["b#1"] for path in ["others.1.name", "others.1.cycles"]},
    }
    again, unused = filling(home)
    assert again.get(run.id).output == again.resume(run.id).output == run.output
    assert again.replay(run.id).identical
    assert again.fork(run.id).output == run.output and unused.requests == []
    assert Agent(home=home).get(run.id).output == value
    (request,) = asked(model, "output")
    assert GOAL.text.strip() in request.text and '"exclusiveMinimum": 0' in request.text


def test_a_wrong_value_is_repaired_once_and_only_what_changed_is_judged_again(home):
    wrong = reply({"best": C, "cycles": {"a": 900}}, best=[3], cycles=[1])
    made, model = filling(
        home, wrong, reply({"best": C, "cycles": {"a": 197}}, best=[3], cycles=[1])
    )

    run = made.run(GOAL)

    assert (run.output.cycles, run.output.price, refusals(run)) == ({"a": 197}, None, [])
    assert "- cycles.a: " in asked(model, "output")[1].text
    assert [case["text"] for case in asked(model, "judge")[-1].cases] == ["cycles a: 197"]


def test_what_fails_twice_is_taken_out_with_any_item_that_needs_it(home):
    value = {"best": C, "others": [A | {"cycles": 900}, B], "price": 12.5}
    wrong = reply(value, best=[3], others_0=[1], others_1=[2], price=[99])

    run = filling(home, wrong, wrong)[0].run(GOAL)

    assert run.status == "completed"
    assert run.output == Ranking(best=Life(**C), others=[Life(**B)], price=None)
    assert run.output_evidence["others.0.cycles"] == ["b#1"]
    assert refusals(run) == [
        ("others.0.cycles: 900", "unsupported"),
        ("price: 12.5", "no_evidence"),
    ]


@pytest.mark.parametrize("best", [{"name": "c"}, {"name": "c", "cycles": 900}, None])
def test_with_no_evidence_for_a_required_value_there_is_no_output_and_the_run_says_why(home, best):
    lacking = reply({"best": best, "others": [A]}, best=[3], others=[1])
    made, model = filling(home, lacking, lacking)

    run = made.run(GOAL)

    assert (run.status, run.output, run.output_evidence) == ("incomplete", None, {})
    assert "**Incomplete.**" in run.report and "lacks a required value: best" in run.report
    # A value that was left out is not asked for again, since that would invite a guess.
    assert len(asked(model, "output")) == 1 + bool(refusals(run))


def test_the_judge_is_told_what_a_value_is_about(home):
    def judge(request):
        swapped = ("cycles: 197" in c["text"] and "name: b" in c["note"] for c in request.cases)
        return [Verdict(not each, "unsupported") for each in swapped]

    mixed = reply({"best": C, "others": [B | {"cycles": 197}]}, best=[3], others=[1, 2])

    assert filling(home, mixed, mixed, judge=judge)[0].run(GOAL).output.others == []


def test_a_reply_that_breaks_a_constraint_is_told_so(home):
    long = reply({"best": C | {"name": "Coating c"}}, best=[3])
    made, model = filling(home, long, reply({"best": C}, best=[3]))

    assert made.run(GOAL).output.best.name == "c"
    assert "best.name: String should have at most 5" in asked(model, "output")[1].text


def test_a_field_that_the_model_lacks_is_never_stored(home):
    extra = reply({"best": C, "coating": "c"}, best=[3], coating=[3])

    run = filling(home, extra, extra)[0].run(GOAL)

    assert list(run.output_evidence) == ["best.name", "best.cycles"]


@pytest.mark.slow
def test_unions_and_recursion_need_no_schema_that_claude_refuses(home):
    value = {"children": [{"result": {"state": "lasted", "cycles": n}} for n in (900, 198)]}
    given = reply(value, children_0=[1], children_1=[2])
    settings = {"output": Tree, "writer": "claude-opus-5-6"}

    def respond(request):
        fills = "typed result" in str(request.system)
        return Reply(json.dumps(given if fills else {"markdown": "", "sections": []}))

    with claude(respond):
        run = agent(home, subgoals("a", "b"), **settings).run(GOAL)

    assert [each.result for each in run.output.children] == [
        None,
        Lasted(state="lasted", cycles=198),
    ]


def test_with_no_findings_no_model_is_asked(home):
    made, model = filling(home, executor=lambda brief: Artifact(), names="a", outline=())

    run = made.run(GOAL)

    assert (run.output, asked(model, "output")) == (None, [])


def test_a_changed_model_is_an_error_until_a_fork_fills_it(home):
    run = filling(home, reply({"best": C}, best=[3]))[0].run(GOAL)
    changed, _ = filling(home, reply(C, name=[3], cycles=[3]), model=Life)

    with pytest.raises(InputError, match="Fork the run"):
        _ = changed.get(run.id).output
    assert changed.fork(run.id).output == Life(**C)


@pytest.mark.parametrize(
    ("output", "why"),
    [(dict, "subclass"), (Life(**A), "subclass"), (RootModel[list[int]], "needs fields")],
)
def test_what_cannot_be_an_output_is_refused_at_once(output, why):
    with pytest.raises(InputError, match=why):
        Agent(ScriptedModel(), output=output)


def test_it_needs_a_model(home):
    with pytest.raises(InputError, match="Only a model can fill"):
        agent(home, output=Life)


def test_start_and_a_parent_graph_give_it_too(home):
    given = reply({"best": C}, best=[3])

    started = filling(home, given)[0].start(GOAL)
    assert started.wait().output == Ranking(best=Life(**C), price=None)
    state = filling(home, given)[0].graph.invoke({"goal": GOAL})
    assert state["output"] == {"best": C, "price": None}
    assert state["output_evidence"] == {"best.name": ["c#1"], "best.cycles": ["c#1"]}
    assert "output" not in agent(home).graph.invoke({"goal": GOAL})


def test_a_retry_fills_it_again_with_what_had_failed(home):
    def broken(brief):
        if brief.subgoal.id == "c":
            raise ValueError("a bug")
        return reader(brief)

    given = reply({"best": C}, best=[3])
    run = filling(home, given, given, executor=broken, names="abc", outline=())[0].run(GOAL)
    assert run.output is None and refusals(run)

    again = filling(home, given, names="abc", outline=())[0].retry(run.id)

    assert (again.status, again.output.best, refusals(again)) == ("completed", Life(**C), [])


def test_an_agent_without_the_model_warns_that_there_will_be_no_result(home, caplog):
    run = filling(home, reply({"best": C}, best=[3]))[0].run(GOAL)

    assert writing(home)[0].fork(run.id).output is None
    assert "no `output=Ranking`" in caplog.text


def test_a_figure_stands_in_the_form_that_its_type_has(home):
    class Trial(BaseModel):
        when: datetime
        right: list[float]
        wrong: list[float] = []

    text = "On 3 May 2021 it held 120 kg at −40 °C, and lost 0.00001 g, or 35%, for $1.2 million."
    right = [120.0, -40.0, 0.00001, 0.35, 1_200_000.0]
    value = {"when": "2021-05-03T00:00:00", "right": right, "wrong": [40.0, -41.0, 0.36]}
    given = reply(value, when=[1], right=[1], wrong=[1])
    scripts = {"names": "a", "executor": quoting(text), "outline": ()}

    run = filling(home, given, given, model=Trial, **scripts)[0].run(GOAL)

    assert run.output == Trial(when="2021-05-03", right=right)


class Film(BaseModel):
    film_name: str
    cycles: int | None = None
    rank: int | None = None
    price: float | None = None


class Films(BaseModel):
    tested_films: list[Film] = []
    cycles: dict[str, int] = {}


def films_from(home, value, settings=None, **support):
    """The run, whose first finding is about alumina and whose second is about zirconia."""
    lives = {"alumina": 1200, "zirconia": 900}

    def executor(brief):
        text = f"The {brief.subgoal.id} coating lasted {lives[brief.subgoal.id]} cycles."
        return quoting(text, text)(brief)

    paths = [{"path": path.replace("__", "."), "findings": n} for path, n in support.items()]
    given = {"value": value, "support": paths}
    settings = {"output": Films} | (settings or {})
    scripts = {"names": list(lives), "executor": executor, "outline": (), "output": [given] * 2}
    return writing(home, settings=settings, **scripts)[0].run(GOAL)


def test_code_refuses_a_true_figure_that_is_given_for_another_item(home):
    films = [{"film_name": name, "cycles": 900} for name in ("Alumina film", "Zirconia film")]
    value = {"tested_films": films, "cycles": {"alumina": 900, "zirconia": 900, "least": 900}}

    run = films_from(home, value, tested_films=[2], tested_films__0__film_name=[1], cycles=[2])

    assert [each.cycles for each in run.output.tested_films] == [None, 900]
    assert run.output.cycles == {"zirconia": 900, "least": 900}
    assert run.rejected[-1].why == "its findings speak of zirconia, and none of them of alumina"


def test_a_small_whole_number_needs_evidence_where_it_cannot_be_a_rank(home):
    value = {"tested_films": [{"film_name": "alumina", "rank": 1, "price": 3}]}

    run = films_from(home, value, tested_films=[1])

    assert run.output.tested_films == [Film(film_name="alumina", rank=1)]


def test_the_offline_judge_keeps_a_quoted_name_whatever_its_field_is_called(home):
    value = {"tested_films": [{"film_name": "alumina"}, {"film_name": "titania"}]}

    run = films_from(home, value, {"judge": "offline"}, tested_films=[1])

    assert run.output.tested_films == [Film(film_name="alumina")]
