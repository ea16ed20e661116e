"""The page's JSON routes, through real HTTP."""

import pytest

from oncourse import Budget, ask
from oncourse.cli import main
from tests import world
from tests.processes import until
from tests.web.lab import FILLER
from tests.world import GOAL, fact

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def held(site):
    """A run that is open to steering, and that nothing will wake."""
    run = site.run("asks")
    run.pause()
    return run


def test_the_editor_shows_a_limit_that_was_raised(site):
    run = site.run("modelled", GOAL.model_copy(update={"budget": Budget(calls=2)}))
    run.answer(run.pauses[0].id, 77)
    assert "budget: 77 calls" in site.get(f"runs/{run.id}")["document"]


def test_a_runs_overview_agrees_with_the_run(site, mixed):
    seen = site.get(f"runs/{mixed.id}")

    assert (seen["status"], seen["needs_person"]) == ("incomplete", False)
    assert seen["subgoals"] == {"done": 4, "failed": 1, "cancelled": 1}
    assert (seen["findings"], seen["rejected"]) == (len(mixed.findings), len(mixed.rejected))
    assert seen["usage"] == mixed.usage.model_dump()
    assert [(each["met"], each["findings"]) for each in seen["criteria"]] == [(False, 3)]
    assert seen["checkpoint"] == mixed.checkpoints()[-1].id


@pytest.mark.parametrize(
    ("query", "ids"),
    [
        ("", ["a", "papers", "broken", "rank"]),
        ("offset=1&limit=2", ["papers", "broken"]),
        ("offset=-1", ["rank"]),
        ("offset=99", []),
        ("id=papers", ["papers"]),
        ("subgoal=papers", ["papers[1]", "papers[2]"]),
        ("status=done", ["a", "papers", "papers[1]", "papers[2]"]),
        ("search=READ+PAPER", ["a"]),
        ("search=%25", []),
    ],
)
def test_subgoals_are_chosen_by_window_and_filter(site, mixed, query, ids):
    assert [each["id"] for each in site.get(f"runs/{mixed.id}/subgoals?{query}")["items"]] == ids


def test_the_lists_have_what_the_run_has(site, mixed):
    def listed(name, field):
        items = []
        while window := site.get(f"runs/{mixed.id}/{name}&limit=7&offset={len(items)}")["items"]:
            items += window
        return [each[field] for each in items]

    assert listed("events?", "id") == [each.id for each in mixed.events()]
    assert listed("checkpoints?", "id") == [each.id for each in mixed.checkpoints()]
    assert sorted(listed("findings?subgoal=papers", "claim")) == [fact("x"), fact("y")]
    assert listed("rejected?subgoal=papers", "why") == [each.why for each in mixed.rejected]
    assert listed("attempts?subgoal=broken", "outcome") == ["retry", "retry", "failed"]
    assert set(listed("events?subgoal=broken&attempt=2", "attempt")) == {2}


def test_a_quote_comes_with_a_bounded_part_of_its_source(site, mixed):
    (finding,) = site.get(f"runs/{mixed.id}/findings?search={fact('x').split()[3]}")["items"]
    (quote,) = finding["evidence"]

    where = "{stored}?start={start}&length={length}".format(**quote)
    text = site.get(f"runs/{mixed.id}/sources/{where}")

    assert text["quote"] == fact("x")
    assert text["before"].startswith("… ") and text["before"].endswith("Results follow. ")
    assert text["after"].endswith(" …") and len(text["after"]) < len(FILLER)


def test_a_prompt_starts_with_its_words_and_not_its_tools(site, mixed):
    parts = site.get(f"runs/{mixed.id}/events/{mixed.events(kind='model_call')[0].id}")["parts"]

    assert parts["prompt"].startswith("[system]") and GOAL.objective in parts["prompt"]
    assert "Read a long paper." in parts["tools and schema"]


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("subgoals?limit=201", None, 400, "limit"),
        ("subgoals?offset=many", None, 400, "offset"),
        ("subgoals?id=nobody", None, 400, "no subgoal 'nobody'"),
        (f"events?subgoal=a&attempt={10**30}x", None, 400, "attempt"),
        ("events?kind=gossip", None, 400, "errors"),
        ("nothing", None, 404, "lists are"),
        ("events/0", None, 400, "no event"),
        (f"events/{10**30}", None, 400, "no event"),
        ("sources/nothing?start=0&length=1", None, 400, "no readable text"),
        ("note", {"text": " "}, 400, "from 1 to"),
        ("note", {"txet": "a slip"}, 400, "text"),
        ("note", b"not json", 400, "JSON"),
        ("answer", {"pause": "p0", "value": 1}, 400, "no pause 'p0'"),
        ("amend", {"goal": ""}, 400, "empty"),
        ("amend", {"goal": GOAL.markdown}, 400, "already has"),
        ("amend", {"goal": "# New", "edit": 999}, 409, "changed elsewhere"),
        ("amend", {"goal": "---\nsources: [gone]\n---\n# New"}, 400, "gone"),
        ("fork", {"checkpoint": 999}, 400, "no checkpoint"),
        ("fork", {"id": "two words"}, 400, "cannot be a run's id"),
        ("fork", {"goal": " "}, 400, "empty"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(site, held, path, body, status, cause):
    before = len(held.events()), site.get("runs")["total"]

    got, said = site.call(f"runs/{held.id}/{path}", body)

    assert (got, cause in said["error"], "\n" in said["error"]) == (status, True, False), said
    assert (len(held.events()), site.get("runs")["total"]) == before


def test_half_an_emoji_in_a_note_costs_only_that_character(site, held):
    _, seen = site.call(f"runs/{held.id}/note", {"text": "gloves \ud83e"})

    assert seen["inbox"] == [{"kind": "noted", "text": "gloves ?"}]


def test_every_note_can_be_paged_to(site):
    run = site.run("asks")
    run.pause()
    for number in range(25):
        run.note(f"note {number}")

    found = site.get(f"runs/{run.id}/notes?limit=1")

    assert (found["items"], found["total"]) == ([{"text": "note 0", "waits": True}], 25)


def test_a_body_past_the_limit_is_refused_unread(site, held):
    headers = {"Authorization": f"Bearer {site.server.token}", "Content-Length": "2000001"}

    assert site.server.request(f"/api/runs/{held.id}/note", "POST", **headers).status == 413


@pytest.mark.parametrize(
    ("verb", "body"),
    [("note", {"text": "late"}), ("amend", {"goal": "# Late"}), ("pause", {}), ("resume", {})],
)
def test_an_ended_run_cannot_be_steered(site, mixed, verb, body):
    status, said = site.call(f"runs/{mixed.id}/{verb}", body)

    assert (status, "has ended" in said["error"]) == (400, True)


def test_a_goal_that_is_a_files_name_is_taken_as_its_words(site, tmp_path):
    run = site.run("asks")
    run.pause()
    (file := tmp_path / "goal.md").write_text("# From the file")

    _, seen = site.call(f"runs/{run.id}/amend", {"goal": str(file)})

    assert "From the file" not in seen["document"] and "goal.md" in seen["document"]


def test_the_list_follows_a_run_as_it_is_closed_and_archived(site):
    run = site.run("asks")

    def row():
        rows = site.get("runs?limit=200")["items"]
        return [(r["status"], r["needs_person"], r["subgoals"]) for r in rows if r["id"] == run.id]

    assert row() == [("paused", True, {"done": 1, "paused": 1})]
    run.close()
    assert row() == [("abandoned", False, {"done": 1, "cancelled": 1})]
    run.archive()
    assert row() == []
    assert site.get(f"runs/{run.id}")["status"] == "abandoned"


def test_a_run_whose_code_cannot_be_loaded_needs_a_person_and_says_why(site):
    run = world.agent(site.home, executor=lambda brief: ask("Go on?")).run(GOAL, "own-code")

    site.call("runs/own-code/answer", {"pause": run.pauses[0].id, "value": "yes"})

    assert "--agent" in until(lambda: site.get("runs/own-code")["trouble"])["message"]
    assert site.get("runs/own-code")["needs_person"]
    run.close()


def test_a_deleted_run_is_not_served_and_its_id_can_be_used_again(site):
    def listed():
        return {row["id"]: row["objective"] for row in site.get("runs?limit=100")["items"]}

    run = site.agent("asks").run("The first goal", "short-lived")
    run.close()
    assert listed()[run.id] == "The first goal"

    run.delete()
    assert (site.call(f"runs/{run.id}")[0], run.id in listed()) == (404, False)

    site.agent("asks").run("The second goal", run.id)
    assert listed()[run.id] == "The second goal"
    assert site.get(f"runs/{run.id}")["status"] == "paused"


@pytest.mark.parametrize("form", ["md", "html", "bib", "csv"])
def test_a_download_is_the_file_that_the_command_exports(site, mixed, tmp_path, form):
    sent = site.server.request(
        f"/api/runs/{mixed.id}/export?format={form}&token={site.server.token}"
    )
    with pytest.raises(SystemExit):
        main(["export", mixed.id, "--home", str(site.home), "-o", str(tmp_path / f"a.{form}")])

    assert sent.body == (tmp_path / f"a.{form}").read_bytes()
    assert sent.headers["content-disposition"] == f"attachment; filename*=UTF-8''{mixed.id}.{form}"


def test_a_download_in_another_format_is_refused(site, mixed):
    status, said = site.call(f"runs/{mixed.id}/export?format=pdf")
    assert status == 400
    assert "'docx'" in said["error"]
