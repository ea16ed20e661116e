"""A series' report leads with what is new, changed or gone, and with nothing else."""

import re
from datetime import UTC, datetime

import pytest

from oncourse import Artifact, Finding, Quote, Source, Subgoal, tool
from oncourse.tools import read
from tests.memory.watch import Watch, changes, lines, note, paraphraser

pytestmark = pytest.mark.slow

OVERLOOKED = "Found for the first time, in text that had not changed"


def figures(parts):
    return {
        title: [re.findall(r"(\d+) cycles", item) for item in items]
        for title, items in parts.items()
    }


@pytest.mark.parametrize("model", ["offline", paraphraser], ids=["offline", "a model"])
def test_five_days_report_just_the_changes_and_ask_dates_them(tmp_path, model):
    watch = Watch(tmp_path, model() if callable(model) else model)
    first = {"alumina": 800, "carbon": 610, "titania": 430}
    runs = [
        watch.day(**{name: note(name, cycles) for name, cycles in first.items()}),
        watch.day(zirconia=note("zirconia", 950), lunch="# Lunch\n\nThe canteen has soup.\n"),
        watch.day(alumina=note("alumina", 1200)),
        watch.day(),
        watch.day(carbon=None, titania=note("titania", 430) + note("ceria", 720)),
    ]

    assert [run.status for run in runs] == ["completed"] * 5
    assert [figures(changes(run)[1]) for run in runs] == [
        {},
        {"New": [["950"]]},
        {"Changed": [["1200", "800"]]},
        {},
        {"New": [["720"]], "Gone": [["610"]]},
    ]
    assert changes(runs[0])[0].startswith("This is the first run")
    assert changes(runs[3])[0] == (
        "**No change** since the last run, on 2030-01-03. 4 earlier findings still stand."
    )
    assert changes(runs[4])[0].endswith("Files edited: titania.md. Files removed: carbon.md.")
    asked = {
        "When did alumina first appear?": (1, "alumina.md"),
        "when did zirconia first show up": (2, "zirconia.md"),
        "When did alumina first reach 1,200 cycles?": (3, "alumina.md"),
        "When was ceria first mentioned?": (5, "titania.md"),
    }
    for question, (day, uri) in asked.items():
        answer = watch.series.ask(question)
        assert answer.text.startswith(f"First seen on **2030-01-0{day}**, by run day{day}.")
        assert (answer.first_seen.day, answer.entries[0].evidence[0].uri) == (day, uri)
    assert "gone on **2030-01-05**" in watch.series.ask("When did carbon disappear?").text
    assert "changed on **2030-01-03**" in watch.series.ask("When did alumina change?").text
    for vague in ("What changed last week?", "What is new?", "When did it first appear?"):
        assert watch.series.ask(vague).text.startswith("Name what the question is about")
    assert len(watch.remembered()) == 4
    assert [watch.agent.replay(run.id).difference for run in runs] == [None] * 5


def test_a_finding_that_a_run_fails_to_find_again_is_not_gone(tmp_path):
    def plan(view):
        return [Subgoal(id="all", task="{item}", each=next(globs))] * (not view.counts["done"])

    globs = (glob for glob in ["a*.md", "c*.md"] for _ in range(2))
    watch = Watch(tmp_path, planner=plan)
    watch.day(alumina=note("alumina", 800), carbon=note("carbon", 610))

    lead, parts = changes(watch.day())

    assert lead.startswith("**No change**") and lead.endswith("1 earlier finding still stands.")
    assert figures(parts) == {OVERLOOKED: [["610"]]}
    assert [each.status for each in watch.remembered(history=True)] == ["current"] * 2


def test_rewrapping_renaming_and_edits_beside_a_finding_change_nothing(tmp_path):
    watch = Watch(tmp_path)
    watch.day(alumina=note("alumina", 800, " Ann ran it."), carbon=note("carbon", 610))
    edited = note("alumina", 800, " Bo ran it.").replace("lasted ", "lasted\r\n  ")
    watch.write(alumina=edited, carbon=None, soot=note("carbon", 610))
    idle = Watch(tmp_path, planner=[Subgoal(id="a", task="{item}", each=["lunch.md"])])
    idle.days = 1

    lead, parts = changes(idle.day(lunch="Soup."))

    assert (lead.partition(" since")[0], parts) == ("**No change**", {})
    assert "Files renamed: soot.md." in lead
    assert [each.sources for each in watch.remembered()] == [["alumina.md"], ["soot.md"]]
    idle.days = 2
    assert changes(idle.day(soot=None))[1] == {
        "Gone": ["The carbon coating lasted 610 cycles. (soot.md, first seen 2030-01-01)"]
    }


def test_a_file_that_is_renamed_and_edited_at_once_is_still_that_file(tmp_path):
    watch = Watch(tmp_path)
    usual = " Ann ran it. The oven was warm."
    watch.day(**{name: note(name, 800, usual) for name in ("alumina", "carbon", "ceria")})
    watch.write(alumina=None, carbon=None, ceria=None, titania=note("titania", 800, usual))

    run = watch.day(a=note("alumina", 800, f"{usual} Bo agrees."), c=note("carbon", 610, usual))

    lead, parts = changes(run)
    assert lead.startswith("**1 new, 1 changed, 1 gone**") and "renamed: a.md, c.md." in lead
    assert ["carbon" in parts["Changed"][0], "ceria" in parts["Gone"][0]] == [True, True]
    kept = watch.remembered()[0]
    assert (kept.sources, kept.first_seen.day) == (["a.md"], 1)


def test_a_file_that_cannot_be_read_or_is_no_longer_a_source_is_not_gone(tmp_path):
    watch = Watch(tmp_path, "offline")
    (other := tmp_path / "other").mkdir()
    (other / "ceria.md").write_text(note("ceria", 720))
    watch.set(sources=[watch.folder, other])
    watch.day(alumina=note("alumina", 800), carbon=note("carbon", 610))
    (watch.folder / "carbon.md").write_bytes(b"\0\1\2" * 99)

    lead, parts = changes(watch.set(sources=[watch.folder]).day())

    assert parts == {} and "did not check the sources of 2 earlier findings" in lead


def test_another_subject_in_the_same_words_is_no_change_to_the_first(tmp_path):
    watch = Watch(tmp_path)
    watch.day(log="Alumina lasted 800 cycles at 45 °C.")

    parts = changes(watch.day(log="Titania lasted 430 cycles at 45 °C."))[1]

    assert figures(parts) == {"New": [["430"]], "Gone": [["800"]]}


def test_a_value_that_changes_back_is_a_change_and_keeps_its_first_date(tmp_path):
    watch = Watch(tmp_path)
    for cycles in (800, 900):
        watch.day(alumina=note("alumina", cycles))

    assert figures(changes(watch.day(alumina=note("alumina", 800)))[1]) == {
        "Changed": [["800", "900"]]
    }
    assert [(e.id, e.status, e.successor) for e in watch.remembered(history=True)] == [
        ("m1", "superseded", "m3"),
        ("m3", "superseded", "m4"),
        ("m4", "current", None),
    ]
    assert watch.series.ask("When did alumina first last 800 cycles?").first_seen.day == 1


def test_a_value_that_changed_back_unnoticed_is_remembered_when_it_is_found(tmp_path):
    watch = Watch(tmp_path)
    for cycles in (800, 900):
        watch.day(alumina=note("alumina", cycles))
    idle = Watch(tmp_path, planner=[Subgoal(id="a", task="{item}", each=["lunch.md"])])
    idle.days, watch.days = 2, 3
    idle.day(alumina=note("alumina", 800), lunch="Soup.")

    assert figures(changes(watch.day())[1]) == {OVERLOOKED: [["800"]]}
    assert [each.claim for each in watch.remembered()] == ["The alumina coating lasted 800 cycles."]


@pytest.mark.parametrize("mark", ["- ", ""], ids=["a list", "lines"])
def test_offline_finds_each_line_added_to_a_log_though_older_text_matches_better(tmp_path, mark):
    watch = Watch(tmp_path, "offline")
    log = "".join(f"{mark}Each coating of lot {n} lasted {n}00 cycles.\n" for n in range(1, 6))
    watch.day(log=log, **{name: note(name, 50) for name in ("alumina", "carbon", "titania")})
    more = f"{mark}A ceria coating gave 720 cycles.\n{mark}A boron coating gave 730 cycles.\n"

    parts = changes(watch.day(log=log + more))[1]

    assert sorted(figures(parts)["New"]) == [["720"], ["730"]] and list(parts) == ["New"]


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        ("Alumina lasts 800 cycles.", "Alumina lasts 900 cycles.", "Changed"),
        ("Batch 7 lasts 800 cycles.", "Batch 8 lasts 800 cycles.", "New"),
        ("In 2028 it ran 800 cycles.", "In 2029 it ran 900 cycles.", "New"),
        ("The cells last 800 cycles.", "The cells last 900 cycles.", "New"),
    ],
)
def test_a_newer_bulletin_supersedes_only_the_same_quantity(tmp_path, old, new, verdict):
    def newest(brief):
        page = read(next(order))
        quote = Quote(text=page.text, uri=page.uri)
        return Artifact(findings=[Finding(claim=page.text, evidence=[quote])])

    order = iter(["monday.md", "tuesday.md", "monday.md"])
    plan = [Subgoal(id="a", task="Read the latest")]
    watch = Watch(tmp_path, planner=plan, executors={"default": newest})
    watch.day(monday=old)

    assert list(changes(watch.day(tuesday=new))[1]) == [verdict]
    assert changes(watch.day())[1] == {}
    assert [each.claim for each in watch.remembered()] == [old] * (verdict == "New") + [new]


def test_a_table_reports_the_cell_that_changed_in_the_row_that_it_changed_in(tmp_path):
    watch = Watch(tmp_path, "offline").set(
        objective="Record each row.", columns=["Status", "Owner"]
    )
    draft = "Status: Draft\nOwner: Ann\n"
    watch.day(one=draft, two=draft + "\nMore.")

    parts = changes(watch.day(two="Status: Under review\nOwner: Ann\n\nMore."))[1]

    assert parts == {
        "Changed": [
            "two.md: Status: Under review "
            "Before: two.md: Status: Draft (two.md, first seen 2030-01-01)"
        ]
    }
    assert len(watch.remembered()) == 4


def test_a_new_conclusion_supersedes_the_old_one(tmp_path):
    def rank(brief):
        best = max(brief.findings, key=lambda each: int(each.claim.split()[-2]))
        claim = f"The {best.claim.split()[1]} coating lasted longest."
        return Artifact(findings=[Finding(claim=claim, evidence=[best.id])])

    plan = [
        Subgoal(id="all", task="{item}", each="*.md"),
        Subgoal(id="rank", task="Which lasted longest?", after=["all"], executor="rank"),
    ]
    watch = Watch(tmp_path, planner=plan, executors={"default": lines, "rank": rank})
    watch.day(alumina=note("alumina", 800))

    (changed,) = changes(watch.day(zirconia=note("zirconia", 950)))[1]["Changed"]

    assert changed.startswith("The zirconia coating lasted longest. Before: The alumina coating")


@pytest.mark.parametrize("kind", ["page", "document", "plain", "search"])
def test_outside_the_folders_only_a_whole_text_read_again_shows_what_is_gone(tmp_path, kind):
    world = {"a": "Alumina lasted 800 cycles.", "b": "Carbon lasted 610 cycles."}

    @tool
    def look(name: str):
        """Look it up."""
        fetched = datetime(2030, 1, 1, tzinfo=UTC) if kind == "page" else None
        source = Source(uri=name, text=world[name], fetched=fetched)
        return {"plain": source.text, "search": [source]}.get(kind, source)

    def reader(brief):
        look(name := brief.subgoal.item)
        quote = Quote(text=world[name], uri="tool:look" if kind == "plain" else name)
        findings = [Finding(claim=quote.text, evidence=[quote])] * ("cycles" in quote.text)
        return Artifact(findings=findings, nothing_found="No number.")

    def plan(view):
        return [Subgoal(id="all", task="{item}", each=list(world))]

    watch = Watch(tmp_path, planner=plan, executors={"default": reader}).set(sources=[])
    watch.day()
    del world["b"]
    world["a"] = "This was retracted."

    lead, parts = changes(watch.day())

    assert figures(parts) == ({} if kind == "search" else {"Gone": [["800"]]})
    assert f"did not check the sources of {1 + (kind == 'search')} earlier" in lead
