"""`memory`, `ask` and `schedule`, with no key."""

import shutil

import pytest

from oncourse.cli.output import columns
from tests.memory.watch import Watch, note

PASSED = "The alumina coating passed the test of 50 cycles."


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    watch = Watch(tmp_path_factory.mktemp("series")).set(schedule="0 9 * * MON Europe/Berlin")
    failed = "The alumina coating did not pass the test of 50 cycles."
    watch.day(alumina=note("alumina", 800), test=failed, zh="Z 氧化锆涂层 *ran* 9 cycles \x1b[2J.")
    watch.day(alumina=note("alumina", 900), test=PASSED)
    watch.set(series="other", schedule=None).day()
    return watch.home


@pytest.fixture
def series(cli, made):
    shutil.copytree(made, ".oncourse")
    return cli


@pytest.mark.slow
def test_a_run_of_a_series_prints_what_changed(cli, papers, tmp_path):
    goal = tmp_path / "goal.md"
    goal.write_text("---\nsources: papers\nseries: w\n---\nHow many cycles did cells reach?")
    cli("run", goal, "--model", "offline")
    (papers / "ceria.md").write_text("Ceria cells reached 720 cycles.")

    done = cli("run", goal, "--model", "offline")

    assert done.code == 0 and "### New\n\n- Ceria cells reached 720 cycles. [1]" in done.out
    assert "- [1] ceria.md, line 1" in done.out
    assert 'href="#q1"' in cli("export", "--format", "html").out.partition("Ceria cells")[2][:80]


@pytest.mark.slow
def test_memory_lists_the_series_and_their_entries(series):
    assert series("memory", "--json").json[0] == {
        "series": "coatings",
        "runs": ["day1", "day2"],
        "findings": 3,
        "lessons": 1,
    }
    listed, whole = (series("memory", "coatings", *flag).out for flag in ((), ["--all"]))
    assert "900 cycles. (alumina.md)" in listed and "800 cycles" not in listed
    assert "superseded 2030-01-02  The alumina coating lasted 800" in whole
    assert "\x1b" not in whole


@pytest.mark.parametrize("text", ["氧化锆", 'ran" OR * NEAR(', "RAN"])
def test_a_search_is_only_words(series, text):
    found = series("memory", "--search", text, "--json").json

    assert [(each["series"], each["item"]) for each in found] == [
        ("coatings", "zh.md"),
        ("other", "zh.md"),
    ]


def test_forgetting_is_all_or_nothing_and_stays_within_the_series(series):
    def ids(name, *flags):
        return [each["id"] for each in series("memory", name, "--all", "--json", *flags).json]

    before, others = ids("coatings"), ids("other")
    assert series("memory", "coatings", "--forget", f"m1,{others[0]}").code == 2
    assert ids("coatings") == before

    assert series("memory", "coatings", "--forget", "M1", "--json").json["forgotten"] == 1

    assert ids("coatings") == before[1:] and ids("coatings", "--search", "800") == []
    assert series("memory", "coatings", "--forget", "all").out.startswith("Forgot 5 entries")
    assert (ids("coatings"), ids("other")) == ([], others)


def test_ask_gives_the_date_and_the_quote(series):
    done = series("ask", "coatings", "When did alumina first pass the test?")

    assert done.out.splitlines() == [
        "First seen on **2030-01-02**, by run day2.",
        "",
        f"- **2030-01-02** {PASSED} (m6; last seen 2030-01-02)",
        f"  - test.md, line 1: “{PASSED}”",
    ]


@pytest.mark.parametrize(
    ("question", "lead"),
    [
        ("When did graphene first appear?", "Memory has nothing on that."),
        (
            "When did alumina first crack?",
            "No finding in memory says that. The nearest lack “crack”:",
        ),
    ],
)
def test_ask_gives_no_date_for_what_memory_lacks(series, question, lead):
    answer = series("ask", "coatings", question, "--json").json

    assert (answer["text"].splitlines()[0], answer["first_seen"]) == (lead, None)


@pytest.mark.parametrize(
    ("question", "lead", "cited"),
    [
        ("How many cycles did alumina last?", "Memory has:", ["m5"]),
        ("When was 800 cycles last seen?", "Last seen on **2030-01-01**.", ["m1"]),
        ("When did alumina first not pass?", "First seen on **2030-01-01**, by run day1.", ["m2"]),
        ("When did 900 cycles disappear?", "No run has found it gone.", ["m5"]),
    ],
)
def test_ask_answers_other_questions_too(series, question, lead, cited):
    answer = series("ask", "coatings", question, "--json").json

    assert (answer["text"].splitlines()[0], [e["id"] for e in answer["entries"]]) == (lead, cited)


def test_a_schedule_can_be_seen_and_stopped(series):
    assert "0 9 * * MON Europe/Berlin  2030-01-07 09:00 CET  day2" in series("schedule").out

    assert series("schedule", "coatings", "--stop", "--json").json["stopped"] is True

    assert series("schedule", "--json").json == []
    assert series("memory", "coatings", "--json").json


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["ask", "Coating", "When?"], "Did you mean 'coatings'?"),
        (["ask", "coatings", "When was it?"], "no word to look for"),
        (["ask", "coatings", "x" * 20_001], "up to 20,000 characters"),
        (["memory", "list"], "--search TEXT or --forget ID"),
        (["memory", "--forget", "all"], "name the series"),
        (["memory", "coatings", "--forget", "9" * 30], "nothing was forgotten"),
        (["schedule", "--stop"], "Name the series"),
    ],
)
def test_bad_input_gets_one_line(series, words, cause):
    done = series(*words)

    assert (done.code, done.err.count("\n")) == (2, 1) and cause in done.err


def test_looking_makes_no_home(cli, tmp_path):
    assert [cli(name, "--json").json for name in ("memory", "schedule")] == [[], []]
    assert cli("ask", "coatings", "When did alumina appear?").code == 2
    assert list(tmp_path.iterdir()) == []


def test_a_name_in_wide_characters_keeps_the_columns_in_line():
    assert columns([["SERIES", "RUNS"], ["涂层", "2"]]) == ["SERIES  RUNS", "涂层    2"]
