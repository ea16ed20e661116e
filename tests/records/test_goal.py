from pathlib import Path

import pytest

from oncourse.records.budget import Budget
from oncourse.records.errors import InputError
from oncourse.records.goal import Goal

BODY = """\
# Which coatings last above 45 °C?

The board meets in May.

## Done when
- Every paper is recorded.
- The best three are ranked.

## Constraints
- Use peer-reviewed results only.

## Out of scope
- Anodes.
"""
GOAL = Goal(
    objective="Which coatings last above 45 °C?",
    background="The board meets in May.",
    done_when=["Every paper is recorded.", "The best three are ranked."],
    constraints=["Use peer-reviewed results only."],
    out_of_scope=["Anodes."],
)


def load(folder, content):
    file = folder / "goal.md"
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    goal = Goal.load(file)
    assert Goal.parse(goal.markdown) == goal
    return goal


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("# Which", "\ufeff# Which"),
        *(("\n", ending) for ending in ("\r\n", "\r", "  \n", "\n\n")),
        *(("\n- ", f"\n{marker}") for marker in ("* ", "+ ", "• ", "•\t", "– ", "1. ", "2) ")),
        *(("\n- ", f"\n{marker}") for marker in ("- [ ] ", "* [x] ", "☐ ", "-", "a) ", "    - ")),
        *(("paper is", f"paper\n{indent}is") for indent in ("", "  ", "\t")),
        *(
            ("## Done when", heading)
            for heading in (
                *("# DONE WHEN", "#### done when:", "##Done When ##", "## **Done when**"),
                *("Done when\n---------", "Done when:\n===", "**Done when**", "**Done when:**"),
                *("__Done when__:", "Done when:", "DONE WHEN", "Done when：", "## 1. Done when"),
                *("## ✅ Done when…", "## Success criteria", "## Done wen"),
            )
        ),
        ("\n\n## Constraints", "\nConstraints:"),
        ("## Out of scope\n- ", "Out of scope: "),
        ("## Out of scope\n- ", "**Out-of-scope:** "),
        ("- Use peer-reviewed ", "Use peer-reviewed\n"),
        ("\n## Constraints", "\n---\n\n## Constraints"),
        ("- Anodes.", "- Anodes.\n- "),
        ("# Which coatings ", "Which coatings\n"),
        ("# Which coatings last above 45 °C?", "Which coatings last above 45 °C?\n====="),
        ("# Which coatings last above 45 °C?", "**Which coatings last above 45 °C?**"),
        *(("# Which", f"{title}Which") for title in ("# Goal\n\n", "# Goal: ", "Objective:\n")),
        ("# Which", "\n---\n---\n# Which"),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_goal(tmp_path, old, new):
    assert old in BODY
    assert load(tmp_path, BODY.replace(old, new)) == GOAL


@pytest.mark.parametrize(
    "text", ["Why C#?", "哪种涂层寿命最长？", "ما هي أفضل الطلاءات؟", "E. coli"]
)
def test_a_sentence_in_any_script_is_a_goal_and_its_own_criterion(tmp_path, text):
    goal = load(tmp_path, text)
    assert goal == Goal(objective=text)
    assert goal.criteria == [text]


@pytest.mark.parametrize(
    ("section", "items"),
    [
        (
            "- Record:\n  * heat\n    + peak\n- Rank",
            ["Record:\n    - heat\n        - peak", "Rank"],
        ),
        ("- One.\n\n  More.\n- Two.", ["One.\n\n    More.", "Two."]),
        ("- Since\n  2020. No older\n  – ever.", ["Since 2020. No older – ever."]),
        ("- Name the\nconstraints\n- Rank", ["Name the constraints", "Rank"]),
        ("One holds.\nTwo holds.", ["One holds.", "Two holds."]),
        ("Never use:\n- blogs\n- forums", ["Never use: blogs", "Never use: forums"]),
        ("Never use:\n-\n- blogs", ["Never use: blogs"]),
        ("Run:\n- ```\nmake\n```", ["Run: \n```\nmake\n```"]),
        ("### Data\n- a\n### Cost\n- b", ["Data: a", "Cost: b"]),
        ("- Run\n  ```\n  # Done when\n  ```", ["Run\n  ```\n  # Done when\n  ```"]),
    ],
)
def test_an_item_keeps_what_belongs_to_it(tmp_path, section, items):
    goal = load(tmp_path, f"# Why?\n## Constraints\n{section}")
    assert goal == Goal(objective="Why?", constraints=items)


def test_other_text_and_sections_stay_in_the_background(tmp_path):
    code = "```sh\n## Done when\n- not a criterion\n```"
    goal = load(
        tmp_path,
        f"<!-- draft -->\n# Why?\n{code}\n## Done when (strict)\nAll of these:\n- a\n\nThanks!\n"
        "## People\n- Ask the lab.\n## Done when\n- b",
    )
    assert (goal.objective, goal.done_when) == ("Why?", ["a", "b"])
    assert goal.background == (
        f'<!-- draft -->\n\n{code}\nOn "Done when": (strict)\nAll of these:\n\n'
        "Thanks!\n## People\n- Ask the lab."
    )


def test_a_note_neither_ends_a_list_nor_becomes_the_objective(tmp_path):
    goal = load(tmp_path, "Context: a\nkiln.\n\nWhy?\n\nDone when:\n- a\n\nNote: soon.\n\n- b")
    background = "Context: a\nkiln.\n\nNote: soon."
    assert goal == Goal(objective="Why?", background=background, done_when=["a", "b"])


def test_an_objective_section_wins_over_a_title_that_is_only_a_name(tmp_path):
    goal = load(tmp_path, "# Project Kiln\n\n## Objective\nRank these:\n- zinc\n- tin")
    assert goal == Goal(objective="Rank these: zinc; tin", background="# Project Kiln")


def test_settings_are_read_as_text(tmp_path):
    goal = load(
        tmp_path,
        "---\nWeb: yes\nbudget: $1,000, 8h  # at most\ncolumns: [no, on, 2020, 1.10, null]\n"
        f"allow-domains: a.example, b.example\ndeny_domains:\n---\n{BODY}",
    )
    assert goal.web is True
    assert goal.budget == Budget(dollars=1000, time=28_800)
    assert goal.columns == ["no", "on", "2020", "1.10", "null"]
    assert (goal.allow_domains, goal.deny_domains) == (["a.example", "b.example"], [])
    assert goal.text == GOAL.text


def test_depth_length_and_language_are_settings_that_read_back(tmp_path):
    goal = load(tmp_path, f"---\ndepth: Deep\nlength: 1,500 words\nlanguage: no\n---\n{BODY}")
    assert (goal.depth, goal.length, goal.language) == ("deep", 1500, "no")
    assert (Goal.parse(goal.markdown), goal.text) == (goal, GOAL.text)


def test_sources_are_found_from_the_file_and_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    text = "---\nsources: [papers/, ../up, ~/notes]\n---\nWhy?"
    expected = [tmp_path / "papers", tmp_path.parent / "up", tmp_path / "home" / "notes"]
    assert load(tmp_path, text).sources == [str(path) for path in expected]
    assert Goal.parse(text).sources == ["papers/", "../up", "~/notes"]


BOMB = "columns: &a [x, x]\nsources: &b [*a, *a]\nallow_domains: [*b, *b]"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (" \n", "empty; write"),
        ("---\nweb: true\n---\n", "empty; write"),
        ("# Goal\n## Done when\n- a", "no objective; start"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not a text file"),
        (b"\xff" * 800_001, "over 100,000 characters"),
        ("word " * 20_001, "over 100,000 characters"),
        ("Why?\n```\n## Done when\n- a", "fence on line 2 is never closed"),
        ("---\nweb: true\n# Why?", "never closed; add a line of ---"),
        ("sources: papers\n---\nWhy?", "between two lines of ---"),
        *(
            (f"---\n{settings}\n---\nWhy?", message)
            for settings, message in [
                ("web: true\nsorces: [a]", "line 3 .*'sorces'; did you mean 'sources'"),
                ("zzz: 1", "the keys are sources, web"),
                ("done_when: [a]", "in the Markdown below"),
                ("web: true\nweb: false", "line 3 repeats the key 'web'"),
                ("web: maybe", "`web` cannot be 'maybe'; write true or false"),
                ("depth: thorough", "`depth` cannot be 'thorough'; write quick, normal or deep"),
                ("length: 2 pages", "`length` cannot be '2 pages'; write a number of words"),
                ("length: 0", "`length` cannot be '0'"),
                ("length: 1.500", "`length` cannot be '1.500'"),
                ("length: " + "9" * 9_000, "from 1 to 100,000"),
                ("language: [de, fr]", "`language` cannot be .*one language's name"),
                ("language: " + "x" * 101, "`language` cannot be"),
                ("columns: [a: b]", "`columns` cannot be .*a list of text"),
                ("budget: €20", "'€20' is not a budget"),
                ("sources: [a", "line 2 is not valid YAML"),
                ('sources: "C:\\Users"', "single quotes"),
                ('sources: "\\UFFFFFFFF"', "not valid YAML"),
                ("sources: \x07", "line 2 has a control character"),
                ("web:true", "a space after the colon"),
                ("sources: ~no-such-user/a", "no home folder"),
                (BOMB, "line 3 has a YAML alias"),
                ("columns: " + "[" * 20_000, "nested over 5 deep"),
            ]
        ),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_bad_file_gets_one_line_with_its_name_the_cause_and_the_fix(tmp_path, content, message):
    with pytest.raises(InputError, match=message) as caught:
        load(tmp_path, content)
    assert str(caught.value).startswith(f"{tmp_path / 'goal.md'}: ")
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("name", "message"),
    [("gone.md", "no such file"), (".", "a folder"), ("x" * 999, "check"), ("a\0b", "check")],
    ids=["missing", "folder", "long", "null"],
)
def test_a_path_that_is_no_file_is_named(tmp_path, name, message):
    with pytest.raises(InputError, match=f"{tmp_path}.*{message}"):
        Goal.load(tmp_path / name)


def test_python_may_give_one_source_a_path_or_a_budget_as_text():
    goal = Goal(objective="Why?", sources=Path("papers"), budget="$5")
    assert goal == Goal(objective="Why?", sources=["papers"], budget=Budget(5))
    assert Goal.model_validate_json(goal.model_dump_json()) == goal


@pytest.mark.parametrize("fields", [{"objective": " \n"}, {"objective": "a", "done_when": [""]}])
def test_blank_text_is_refused(fields):
    with pytest.raises(ValueError, match="blank"):
        Goal(**fields)


def test_the_text_numbers_the_criteria_and_follows_a_changed_copy():
    assert GOAL.text == BODY.replace("- Every", "1. Every").replace("- The best", "2. The best")
    assert "Tin." in GOAL.model_copy(update={"out_of_scope": ["Tin."]}).text


def test_only_a_value_that_markdown_would_change_is_fenced():
    goal = Goal(objective="Why?", done_when=["plain", "two\nlines"])
    assert goal.text == "# Why?\n\n## Done when\n1. plain\n2. ```verbatim\ntwo\nlines\n```\n"


def test_over_a_thousand_criteria_read_back():
    goal = Goal(objective="Why?", done_when=[f"Item {n} is read." for n in range(1200)])
    assert Goal.parse(goal.markdown) == goal
