"""Only what the judge accepted of a writer's Markdown reaches the reader, and only as text."""

import random

import pytest
from markdown_it import MarkdownIt

from oncourse import Verdict
from oncourse.cli import main
from tests.report.writing import asked, body, marks, outline_of, quoting, strict, writes, written
from tests.world import GOAL, evidence_of, fact

A, B, C = (fact(name).rstrip(".") for name in "abc")
DOCUMENT = f"""{A} [q1]. So **a** is the one to _avoid_.

### By coating

| Coating | Life |
|---|---|
| `a|b` | 198 cycles [q2] |
| c | 199 cycles [q3] |

1. Take c [3].
   - It lasts.
2. Run this [q3]:

   ```python
   lives["c"][1]
   ```
""".replace("`a|b`", "`a\\|b`")


def tags(markdown):
    """What a reader that allows everything makes of it."""
    reader = MarkdownIt("commonmark", {"html": True}).enable("table")
    tokens = [each for token in reader.parse(markdown) for each in (token, *(token.children or ()))]
    return {token.type for token in tokens}


def test_tables_lists_code_and_emphasis_come_through(home):
    run, _ = written(home, writer=writes(DOCUMENT))

    assert run.rejected == []
    assert body(run) == (
        "# Coatings\n\nCoating a is known [1].\n\n## Lives\n\n"
        f"{A} [1]. So **a** is the one to *avoid*.\n\n### By coating\n\n"
        "| Coating | Life |\n| --- | --- |\n"
        "| `a\\|b` | 198 cycles [2] |\n| c | 199 cycles [3] |\n\n"
        "1. Take c [3].\n    - It lasts.\n2. Run this [3]:\n\n"
        '    ```python\n    lives["c"][1]\n    ```\n'
    )


def test_each_statement_is_judged_alone_a_fact_by_its_quotes_and_the_rest_by_the_facts(home):
    cases = []
    checks = [lambda case: cases.append(case) or True]
    written(home, writer=writes(DOCUMENT), settings={"checks": checks})
    seen = {case.text: case for case in cases if case.kind == "sentence"}

    assert [each.text for each in seen["Coating: c\nLife: 199 cycles"].evidence] == [fact("c")]
    assert [each.uri for each in seen['lives["c"][1]'].evidence] == ["c#1"]
    assert "It follows: “Take c.”" in seen["It lasts."].note
    for text in ("Lives", "Coatings", "By coating", "Coating\nLife", "So a is the one to avoid."):
        assert f"{A}." in seen[text].evidence[0].text


@pytest.mark.parametrize(
    "false",
    [
        "A plumber won the lottery [q1].",
        "So the lottery is the way.",
        "### The lottery\n\nIt is known.",
        "| Coating | Life |\n|---|---|\n| lottery | long [q1] |\n| c | 199 cycles [q3] |",
        "| Coating | lottery |\n|---|---|\n| c | 199 cycles [q3] |",
        "- The lottery [q1]\n    - It is known.",
        "```\nlottery()\n```",
        "> The **lottery** is quoted.",
        "![the lottery](x.png)",
    ],
)
@pytest.mark.parametrize(
    "repair", [(), lambda _: {"repairs": [{"statement": 1, "markdown": "The lottery."}]}]
)
def test_a_false_statement_never_reaches_the_reader(home, false, repair):
    run, _ = written(home, writer=writes(f"{A} [q1].\n\n{false}\n\n{B} [q2]."), repair=repair)

    assert "lottery" not in run.report + evidence_of(run)
    assert A in run.report and B in run.report
    assert {(each.kind, "lottery" in each.claim) for each in run.rejected} == {("sentence", True)}
    assert "code_block" not in tags(run.report)


def test_an_inner_list_that_lost_its_first_item_is_still_a_list(home):
    run, _ = written(home, writer=writes(f"- {A} [q1]\n  1. The lottery.\n  2. {B} [q2]"))

    assert "ordered_list_open" in tags(run.report)


def test_a_false_title_or_section_heading_gives_way(home):
    outline = [outline_of(("The lottery", [1, 2, 3, 4]))]
    run, _ = written(home, outline=outline, writer=writes(f"{A} [q1].", title="A lottery"))

    assert "lottery" not in run.report + evidence_of(run)
    assert run.report.startswith(f"# {GOAL.objective}") and "## Findings" in run.report


@pytest.mark.parametrize("repair", [None, "", "The lottery paid twice [q2]."])
def test_analysis_cannot_rest_on_a_fact_that_was_refused(home, repair):
    def judge(request):
        """The conclusion holds only if the false fact does."""
        return [
            Verdict("lottery" in str(case["evidence"]))
            if case["text"] == "So it pays."
            else verdict
            for case, verdict in zip(request.cases, strict(request), strict=True)
        ]

    repairs = [{"repairs": [{"statement": 1, "markdown": repair}]}]
    text = f"{A} [q1]. The lottery paid [q2]. So it pays."
    scripts = {} if repair is None else {"repair": repairs}
    run, _ = written(home, writer=writes(text), judge=judge, **scripts)

    assert A in run.report and "So it pays" not in run.report and "lottery" not in run.report


def test_a_section_with_no_fault_takes_one_call_of_the_judge(home):
    _, model = written(home, writer=writes(f"{A} [q1]. {B} [q2]. So it pays."))
    (request,) = [each for each in asked(model, "judge") if "So it pays." in each.text]

    assert {f"{A}.", f"{B}."} <= {case["text"] for case in request.cases}


def test_code_refuses_a_changed_number_whatever_the_judge_says(home):
    run, _ = written(home, writer=writes(f"Coating a lasted 900 cycles [q1]. {B} [q2]."))

    assert "900" not in run.report and B in run.report


def test_a_refused_statement_is_repaired_once_with_the_reason(home):
    first = "The lottery [q1].\n\n| Coating | Life |\n|---|---|\n| b | lottery [q2] |\n\nA lottery."
    repairs = [
        {"statement": 1, "markdown": f"{A} [q1]. Then the lottery [q1]."},
        {"statement": 2, "markdown": "| b | 198 cycles [q2] |"},
        {"statement": 3, "markdown": ""},
    ]
    run, model = written(home, writer=writes(first), repair=[{"repairs": repairs}])

    (request,) = asked(model, "repair")
    assert request.text.count("No source says so.") == 3
    assert f"{A} [1].\n\n| Coating | Life |\n| --- | --- |\n| b | 198 cycles [2] |" in run.report
    assert sorted(each.claim for each in run.rejected) == ["A lottery.", "Then the lottery."]


def test_a_repair_is_shown_the_words_of_the_quotes(home):
    writer = writes(f"{A} [q1]. The lottery [q2].", opening="The lottery [q1].")
    _, model = written(home, writer=writer, repair=lambda _: {"repairs": []})
    of_section, of_opening = asked(model, "repair")

    assert f"[q2] b.txt: {B}" in of_section.text
    assert f"[q1] a.txt: {A}" in of_opening.text


def test_the_rows_under_a_repaired_header_are_judged_again(home):
    def judge(request):
        false = ("Kind\nCost", "Life: unknown")
        return [Verdict(not any(each in case["text"] for each in false)) for case in request.cases]

    table = "| Kind | Cost |\n|---|---|\n| b | 198 cycles [q2] |\n| c | unknown [3] |"
    repair = [{"repairs": [{"statement": 1, "markdown": "| Kind | Life |"}]}]
    run, _ = written(home, writer=writes(table), repair=repair, judge=judge)

    assert "| Kind | Life |\n| --- | --- |\n| b | 198 cycles [1] |\n\n" in run.report


def test_a_section_of_which_nothing_stands_lists_its_findings(home):
    run, _ = written(home, writer=writes("The lottery [q1]."))

    assert f"- {fact('b')} [2]" in run.report


MARKUP = [
    "<script>alert(1)</script>",
    "<img src=x onerror=alert(1)>",
    "[click](http://evil.example)",
    "![x](http://evil.example/x.png)",
    "<http://evil.example>",
    "[q1](http://evil.example)",
    "[q1]: http://evil.example",
    "[x]: http://evil.example",
    "&lt;b&gt;",
    "`</code><b>`",
    "<**b**>",
    "\\<b>",
    "< [q77]img src=x>",
    "`a`[q77]`` `b` <img src=x> ``",
    "`` `b` <img src=x> ``[](x)`a`",
    "\x1b[31m\u202e",
]


def assert_only_text(markdown):
    assert tags(markdown).isdisjoint({"html_block", "html_inline", "image", "link_open"})
    assert "\x1b" not in markdown and "\u202e" not in markdown


def test_a_models_markup_stays_text_wherever_it_is_put(home, capsys):
    places = "{0}\n\nIt is {0} so [q1].\n\n### {0}\n\n- {0}\n\n| {0} | x |\n|-|-|\n| {0} | y [q1] |"
    text = "\n\n".join(places.format(each) for each in MARKUP)
    outline = [outline_of((MARKUP[0] + MARKUP[2], [1, 2, 3, 4]))]
    run, _ = written(home, outline=outline, writer=writes(text, title=MARKUP[1], opening=text))

    assert_only_text(run.report)
    assert_only_text(evidence_of(run))
    assert "alert(1)" in run.report and "click" in run.report
    with pytest.raises(SystemExit):
        main(["export", "r", "--home", str(home)])
    page = capsys.readouterr().out
    assert "<script" not in page and "<img" not in page and 'href="http://evil' not in page


@pytest.mark.parametrize("writer", [True, False])
def test_a_sources_markup_stays_text(home, writer):
    text = " ".join(MARKUP)
    executor = quoting(
        f"Coating a is good. {text}", f"Coating a is good. {text}", title=text, section=text
    )
    scripts = {} if writer else {"writer": lambda _: "no JSON"}
    run, _ = written(home, executor=executor, **scripts)

    assert "alert(1)" in run.report
    assert_only_text(run.report)
    assert_only_text(evidence_of(run))


@pytest.mark.parametrize("seed", range(4))
def test_no_mixture_of_marks_becomes_a_tag_a_link_or_a_false_citation(home, seed):
    draw = random.Random(seed)
    pieces = [*MARKUP, *"*_`|<>[]()!#&\\:-", "**", "```", "\n", "\n\n", "    ", " ", ". ", "A", "b"]
    pieces += ["[q1]", "[2]", "[77]", "[q77]", "\n- ", "\n1. ", "\n|-|-|\n", "http://evil.example"]
    texts = ["".join(draw.choices(pieces, k=40)) for _ in range(20)]
    outline = [outline_of(*((f"Part {n}", [1, 2]) for n in range(len(texts))))]
    run, _ = written(home, outline=outline, writer=writes(*texts))

    assert_only_text(run.report)


def test_a_statement_cites_at_most_three_places_and_no_number_that_was_not_given(home):
    text = "All four are known [q1][q2][q3][q4]. It is so [q9]. It was in [2019] [q1]."
    run, _ = written(home, writer=writes(text))

    assert "known [1][2][3]. It is so. It was in \\[2019\\] [1]." in run.report
    assert set(marks(body(run))) == {1, 2, 3}


@pytest.mark.parametrize(
    ("said", "shown"),
    [
        ("It is so [7].", "It is so."),
        ("It is in [0, 1] [q1].", "It is in \\[0, 1\\] [1]."),
        ("It is lives[7] [q1].", "It is lives\\[7\\] [1]."),
        ("It is so [q1–q3].", "It is so [1][2][3]."),
        ("It is so【q1，q2】.", "It is so [1][2]."),
        ("0. Wait [q1].\n1. Go [q2].", "0. Wait [1].\n1. Go [2]."),
    ],
)
def test_a_reference_is_told_from_a_number_that_is_text(home, said, shown):
    run, _ = written(home, writer=writes(said))

    assert body(run).endswith(f"## Lives\n\n{shown}\n")


def test_a_citation_is_narrowed_to_its_sentences_and_references_are_by_document(home):
    text = (
        "The kiln was built in spring.\nCoating a peeled off the steel anode.\n"
        "Nobody ate lunch that day.\nThe zirconia film held for many months."
    )
    said = "Coating a peeled off the steel anode [q1]. The zirconia film held for months [q1]."
    executor = quoting(text, "Coating a peeled off the steel anode.", uri="log.txt", line=10)
    run, _ = written(home, executor=executor, writer=writes(said, opening=""))

    assert "## Sources\n\n- log.txt: [1] line 11; [2] line 13\n\n" in run.report
    assert "> The zirconia film held for many months.\n" in evidence_of(run)
    assert "lunch" not in run.report + evidence_of(run)


def test_a_function_judge_gets_only_sentences_that_have_evidence(home):
    cases = []
    judge = {"judge": lambda case: cases.append(case) or Verdict(True)}
    written(home, writer=writes(DOCUMENT), settings=judge)

    assert {case.kind for case in cases} == {"finding", "subgoal_done", "criterion", "sentence"}
    assert all(case.evidence for case in cases)
