"""Sources, names and questions in other languages than English."""

import tomllib
import unicodedata
from importlib.resources import files

import pytest

from oncourse import Agent, Artifact, Finding, Goal, InputError, Quote, Subgoal
from oncourse.agent.goal_input import read_goal
from oncourse.tools import read
from oncourse.tools.sources.library import Library
from tests.tools.test_library import uris, write

TEXTS = {
    "de.txt": "Die Miete für das Haus beträgt 900 Euro.",
    "fr.txt": "Le cheval national est nourri chaque matin dans la ferme.",
    "es.txt": "La canción se escribió durante el invierno en la ciudad.",
    "en.txt": "The miners die of old age, and their houses are sold.",
}


@pytest.mark.parametrize(
    ("query", "uri"),
    [
        ("Mieten Häuser", "de.txt"),
        ("chevaux nationaux", "fr.txt"),
        ("canciones ciudades", "es.txt"),
        ("dying miner", "en.txt"),
    ],
)
def test_each_document_is_searched_by_its_own_languages_stems(tmp_path, query, uri):
    library = Library([write(tmp_path / "docs", TEXTS)], tmp_path / "home" / "index")
    assert uris(library.search(query)) == [uri]


def test_a_german_question_gets_a_german_report_with_no_model(tmp_path):
    goal = Goal(objective="Wie hoch sind die Mieten der Häuser?", sources=[write(tmp_path, TEXTS)])
    agent = Agent("offline", home=tmp_path / ".home")
    run = agent.run(goal)
    assert run.status == "completed"
    assert "## Antwort\n\nDie Miete für das Haus beträgt 900 Euro. [1]" in run.report
    assert "## Quellen\n\n- de.txt: [1] Zeile 1" in run.report
    assert "## 回答" in agent.run(goal.model_copy(update={"language": "Japanese"})).report


def test_a_tables_notes_and_a_series_changes_are_translated(tmp_path):
    docs = write(tmp_path / "docs", {"a.txt": "Miete: 900 Euro", "b.bin": "?"})
    goal = Goal(
        objective="Wie hoch ist die Miete?", sources=[docs], columns=["Miete"], series="mieten"
    )
    agent = Agent("offline", home=tmp_path / "home")
    first = agent.run(goal).report
    assert "Dies ist der erste Lauf der Serie mieten." in first
    assert "| b.bin | — | übersprungen: unsupported kind of file |" in first
    write(docs, {"a.txt": "Miete: 950 Euro"})
    second = agent.run(goal).report
    for words in ("**1 geändert** seit dem letzten Lauf", "Geänderte Dateien: a.txt", "Vorher:"):
        assert words in second


def test_every_translation_keeps_its_phrases_numbers_and_places():
    from oncourse.report.labels import _PLACE

    folder = files("oncourse.report") / "translations"
    tables = [tomllib.loads(each.read_text("utf-8"))["phrases"] for each in folder.iterdir()]
    for table in tables:
        assert table.keys() == tables[0].keys()
        for english, text in table.items():
            assert text.count("#") == english.count("#")
            assert sorted(_PLACE.findall(text)) == sorted(_PLACE.findall(english))


@pytest.mark.parametrize(("on_disk", "typed"), [("NFD", "NFC"), ("NFC", "NFD")])
def test_a_name_matches_in_either_unicode_form(tmp_path, on_disk, typed):
    def form(name, text):
        return unicodedata.normalize(name, text)

    write(tmp_path / form(on_disk, "Büro"), {form(on_disk, "résumé.txt"): "It lasted 8 days."})
    name = form(typed, "résumé.txt")

    def work(brief):
        quote = Quote(text=read(name).text, uri=name)
        return Artifact(findings=[Finding(claim=quote.text, evidence=[quote])])

    plan = [Subgoal(id="all", task="Read {item}", each=form(typed, "rés*.txt"))]
    agent = Agent(
        planner=plan, executors={"default": work}, judge=lambda _: True, home=tmp_path / "home"
    )
    run = agent.run(Goal(objective="How long?", sources=[tmp_path / form(typed, "Büro")]))
    assert [each.evidence[0].uri for each in run.findings] == [form("NFC", "résumé.txt")]


@pytest.mark.parametrize("question", ["TCP/IP协议有哪些层？", "入力/出力の違いは何ですか", "A/B?"])
def test_a_question_with_a_slash_is_not_a_missing_file(question):
    assert read_goal(question).objective == question


@pytest.mark.parametrize("path", ["目标/问题.md", "./目标/问题", "goals/weekly"])
def test_a_mistyped_path_is_not_a_question(path):
    with pytest.raises(InputError):
        read_goal(path)
