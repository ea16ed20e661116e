"""Working questions for a bare question, and asking the person what is unclear."""

import pytest

from oncourse import Goal, InputError, Step
from oncourse.testing import ScriptedModel
from tests.graphs.test_drawn_graphs import Watching, drawn
from tests.world import GOAL, agent, subgoals

BARE = Goal(objective="Which coating should we buy?")
SPLIT = {"questions": ["How long does each last?", "What does each cost?"]}
UNCLEAR = {"questions": ["A guess?"], "unclear": ["For which cells?", "At what temperature?"]}


def scoping(home, *replies, context=200_000, **settings):
    model = ScriptedModel(
        scope=replies,
        planner=lambda _: subgoals("a"),
        writer=lambda _: {"sentences": []},
        context=context,
    )
    return agent(home, model, **settings), model


def asked(model, role):
    return [request.text for request in model.requests if request.role == role]


def test_a_bare_question_is_split_once_and_the_goal_stays_as_it_was(home):
    saver = Watching()
    made, model = scoping(home, SPLIT, checkpointer=saver)
    run = made.run(BARE)

    assert (run.status, run.goal, len(run.criteria)) == ("completed", BARE, 1)
    assert [event.questions for event in run.events(kind="scoped")] == [SPLIT["questions"]]
    assert BARE.objective in asked(model, "scope")[0] and "Today is " in asked(model, "scope")[0]
    assert all("- What does each cost?" in text for text in asked(model, "planner"))
    assert {("anchor", "scope_goal"), ("scope_goal", "plan")} <= saver.transitions <= drawn(made)
    assert made.replay(run.id).difference is None


@pytest.mark.parametrize(
    ("goal", "context"),
    [(GOAL, 200_000), (BARE.model_copy(update={"depth": "quick"}), 200_000), (BARE, 8_000)],
    ids=["criteria", "quick", "small model"],
)
def test_there_is_no_call_for_criteria_a_quick_answer_or_a_small_model(home, goal, context):
    made, model = scoping(home, SPLIT, context=context)

    assert made.run(goal).status == "completed"
    assert asked(model, "scope") == []


def test_a_run_that_began_without_the_step_does_not_take_it_later(home):
    run = scoping(home, review_plan=True)[0].run(BARE)
    run.note("Mind the cost.")
    made, model = scoping(home, SPLIT, review_plan=False)
    made.resume(run.id)

    assert asked(model, "planner") and asked(model, "scope") == []


def test_with_no_usable_reply_the_run_goes_on_without_questions(home):
    made, model = scoping(home, "no", "JSON", "here")

    assert made.run(BARE).status == "completed"
    assert "Working questions" not in asked(model, "planner")[0]


def test_the_questions_are_few_short_and_one_line_each(home):
    many = ["", "Why?\n## Criteria", "Why? ## Criteria", "x" * 9_000, *map(str, range(50))]
    (scoped,) = scoping(home, {"questions": many})[0].run(BARE).events(kind="scoped")

    assert scoped.questions[0] == "Why? ## Criteria" and len(scoped.questions[1]) <= 400
    assert scoped.questions[2:] == ["0", "1", "2", "3"]


def test_a_new_question_is_split_afresh_but_a_note_or_a_setting_is_not(home):
    again = {"questions": ["Who sells them?"]}
    made, model = scoping(home, SPLIT, again, review_plan=True)
    run = made.run(BARE)
    run.note("Be brief.")
    run.amend(BARE.model_copy(update={"length": 200}))
    made.resume(run.id)
    assert len(asked(model, "scope")) == 1
    run.amend("Where can we buy a coating?")
    made.resume(run.id)

    last = asked(model, "planner")[-1]
    assert "Who sells them?" in last and "What does each cost?" not in last


def test_a_step_before_the_plan_comes_before_scoping(home):
    made, _ = scoping(home, SPLIT, steps=[Step("first", lambda view: None, before="plan")])
    steps = [event.node for event in made.run(BARE).events(kind="checkpoint")]

    assert steps[1:4] == ["first", "scope_goal", "plan"]


def test_with_clarify_the_person_is_asked_once_before_anything_is_planned(home):
    made, model = scoping(home, UNCLEAR, SPLIT | {"unclear": ["And?"]}, clarify=True)
    run = made.run(BARE)
    (pause,) = made.resume(run.id).pauses

    assert (pause.kind, [each.role for each in model.requests]) == ("question", ["scope"])
    assert pause.message.splitlines()[1:] == ["1. For which cells?", "2. At what temperature?"]

    run.answer(pause.id, "Pouch, and 55.")
    assert made.resume(run.id).status == "completed"
    for text in (asked(model, "scope")[1], asked(model, "planner")[0]):
        assert "2. At what temperature?" in text and "Pouch, and 55." in text
    assert "What does each cost?" in text and "A guess?" not in text
    assert made.replay(run.id).difference is None


def test_a_goal_with_criteria_is_clarified_but_not_split(home):
    made, model = scoping(home, UNCLEAR, clarify=True)
    run = made.run(GOAL)
    run.answer(run.pauses[0].id, "Pouch.")

    assert made.resume(run.id).status == "completed"
    first = asked(model, "planner")[0]
    assert "For which cells?" in first and "Pouch." in first and "A guess?" not in first
    assert made.replay(run.id).difference is None


def test_editing_the_goal_answers_too(home):
    made, _ = scoping(home, UNCLEAR, UNCLEAR, clarify=True)
    run = made.run(BARE)
    run.amend("Which coating should we buy for pouch cells?")

    assert made.resume(run.id).status == "completed"


@pytest.mark.parametrize(("reply", "clarify"), [(SPLIT, True), (UNCLEAR, False)])
def test_there_is_no_pause_for_a_clear_goal_or_without_clarify(home, reply, clarify):
    assert scoping(home, reply, clarify=clarify)[0].run(BARE).status == "completed"


def test_with_clarify_no_research_starts_until_the_model_has_replied(home):
    made, model = scoping(home, "no", "JSON", "here", SPLIT, clarify=True)
    run = made.run(BARE)

    assert ([pause.kind for pause in run.pauses], asked(model, "planner")) == (["user"], [])
    assert made.resume(run.id).status == "completed"


def test_clarify_is_refused_if_the_planner_cannot_ask(home):
    for made in (agent(home, clarify=True), scoping(home, SPLIT, context=8_000, clarify=True)[0]):
        with pytest.raises(InputError, match="can ask what is unclear"):
            made.run(BARE)
