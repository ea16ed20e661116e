"""Models made with `with_fallbacks`, `with_config` and `bind`."""

import pytest
from langchain_anthropic import ChatAnthropic

from oncourse import Agent, InputError, Price
from oncourse.testing import ManualClock, ScriptedModel, call, finish
from tests.agent.product import Recorder
from tests.calls import research
from tests.world import GOAL, agent, fact, read_page

SCRIPT = [call("read_page", name="a"), finish((fact("a"), [1]))]
PRICES = {"cheap": Price(input=1, output=1), "dear": Price(input=1_000, output=1_000)}


class Named(ScriptedModel):
    model: str


def down(request):
    raise ConnectionRefusedError("it is down")


def run_with(home, model, config=None, **settings):
    ours = agent(home, executor=model, tools=[read_page], prices=PRICES, **settings)
    return ours.run(GOAL, config=config)


def backed(first=down, second=SCRIPT, **options):
    fallback = Named(model="dear", executor=second)
    return Named(model="cheap", executor=first).with_fallbacks([fallback], **options)


def test_a_fallback_answers_and_the_call_is_priced_as_its_own(home):
    run = run_with(home, backed())

    assert run.status == "completed"
    assert [each.model for each in run.events(kind="model_failed")] == ["named:cheap"] * 2
    assert [each.model for each in run.events(kind="model_call")] == ["named:dear"] * 2
    assert run.usage.dollars == pytest.approx(run.usage.tokens * 1_000 / 1e6)


def test_a_fallback_that_the_budget_cannot_cover_is_not_called(home):
    assert run_with(home, backed(SCRIPT), budget="$1").status == "completed"

    run = run_with(home, model := backed(), budget="$1")

    assert ([each.kind for each in run.pauses], model.fallbacks[0].requests) == (["budget"], [])


def test_a_dollar_budget_needs_each_ones_price(home):
    model = Named(model="cheap").with_fallbacks([Named(model="unheard-of")])
    with pytest.raises(InputError, match="price for named:unheard-of"):
        run_with(home, model, budget="$1")


@pytest.mark.parametrize(
    "options", [{"second": down}, {"exceptions_to_handle": (KeyError,)}], ids=["down", "unhandled"]
)
def test_with_no_fallback_that_answers_the_run_cools_down(home, options):
    run = run_with(home, backed(**options), clock=ManualClock())
    assert ([each.kind for each in run.pauses], run.usage.calls) == (["cooldown"], 0)


def test_a_model_with_retries_is_called_only_as_the_journal_sees(home):
    model = backed()
    first = model.runnable.with_config(tags=["own"]).with_retry(stop_after_attempt=9)

    run = run_with(home, first.with_fallbacks([model.fallbacks[0].with_retry()]))

    assert run.status == "completed"
    assert len(model.runnable.requests) == len(run.events(kind="model_failed")) == 2


def test_prompts_fit_the_smallest_context(home):
    model = Named(model="cheap", executor=SCRIPT)
    run = run_with(home, model.with_fallbacks([Named(model="dear", context=50_000)]))
    assert run.events(kind="started")[0].setup.windows == {"executor": 50_000}


def test_a_models_own_config_is_kept_beside_the_runs(home):
    own, runs = Recorder(), Recorder()
    model = backed().with_config(tags=["own"], callbacks=[own])

    run_with(home, model, {"tags": ["run"], "callbacks": [runs]})

    for recorder in (own, runs):
        seen = [{*tags} for sort, _, tags, _ in recorder.calls if sort == "model"]
        assert len(seen) == 4 and all(tags >= {"own", "run"} for tags in seen)


@pytest.mark.slow
def test_bound_arguments_are_sent_in_every_role_and_set_the_price_and_the_reservation(home):
    with research.claude() as api:
        model = ChatAnthropic(model="claude-opus-5-6")
        bound = model.bind(model="claude-sonnet-5-6", max_tokens=900).with_config(tags=["own"])
        run = Agent(bound, tools=[research.lookup], home=home).run(research.GOAL)

    assert run.status == "completed"
    sent = {(each.body["model"], each.body["max_tokens"]) for each in api.requests}
    assert sent == {("claude-sonnet-5-6", 900)}
    assert {each.model for each in run.events(kind="model_call")} == {"anthropic:claude-sonnet-5-6"}
    assert run.events(kind="reserved")[0].worst.tokens < 16_000


@pytest.mark.parametrize(
    ("wrap", "why"),
    [
        (lambda model: model.bind_tools([read_page]), "`tools` bound"),
        (lambda model: model.with_fallbacks([model | str]), "cannot be RunnableSequence"),
    ],
)
def test_a_wrapper_that_would_hide_or_change_calls_is_refused(wrap, why):
    with pytest.raises(InputError, match=why):
        Agent(wrap(ScriptedModel()))
