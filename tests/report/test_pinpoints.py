"""A report with many quotes numbers its documents, and has the place in each mark."""

import re

import pytest

from oncourse import Artifact, Finding, Quote, Source, tool
from oncourse.cli import main
from tests.report.writing import body, outline_of, quoting, writes, written
from tests.world import evidence_of

FILLER = "Nothing else was written down that day, or on the next one.\n" * 9
FACTS = [f"Film {name} cracked." for name in ("alpha", "beta", "gamma", "delta", "kappa")]
# Two facts on lines 1 and 2, then one on each of lines 12, 22 and 32.
TEXT = f"{FACTS[0]}\n" + f"\n{FILLER}".join(FACTS[1:])
TEN = " ".join(f"A film cracked [q{n}]." for n in (1, 3, 4, 5, 6, 8, 9, 10, 2, 7))


def report(home, text, shape=lambda name: Source(uri=f"{name}.txt", text=TEXT, line=1)):
    """The first source has q1 to q5, and the second q6 to q10. A later section cites them all."""

    @tool
    def log(name: str):
        """Read a log."""
        return shape(name)

    def executor(brief):
        uri = getattr(log(brief.subgoal.id), "uri", "tool:log")
        quotes = [Quote(text=fact, uri=uri) for fact in FACTS]
        return Artifact(findings=[Finding(claim=each.text, evidence=[each]) for each in quotes])

    every = list(range(1, 11))
    outline = [outline_of(("Films", every), ("Rest", every))]
    writer = writes(text, TEN, opening="It varies.")
    run, _ = written(home, names="ab", executor=executor, outline=outline, writer=writer)
    assert run.rejected == []
    return run, body(run).partition("## Films\n\n")[2].partition("\n\n## Rest")[0]


def test_a_mark_has_the_documents_number_and_its_lines(home):
    run, text = report(home, "Gamma cracked [q8]. Two cracked [q1][q4]. Both did [q5][q10].")

    assert text == "Gamma cracked [1:12]. Two cracked [2:1, 22]. Both did [1:32][2:32]."
    assert "passage starts.\n\n1. b.txt\n2. a.txt\n\n" in run.report
    assert "[2:22] a.txt, line 22\n> Film delta cracked.\n" in evidence_of(run)


def test_sentences_in_a_row_from_one_place_share_a_mark(home):
    _, text = report(home, "Alpha cracked [q1]. Beta cracked [q2]. So it goes. Beta did [q2].")

    assert text == "Alpha cracked. Beta cracked [1:1]. So it goes. Beta did [1:2]."


def test_a_row_shows_each_mark_once(home):
    head = "| Film | Fate | Then |\n| --- | --- | --- |\n"
    _, text = report(home, f"{head}| alpha [q1] | cracked [q1] | gamma did [q3] |")

    assert text == f"{head}| alpha | cracked [1:1] | gamma did [1:12] |"


def test_a_table_from_one_place_has_its_mark_below_it(home):
    head = "| Film | Fate |\n| --- | --- |\n"
    same = f"{head}| alpha | cracked [q1] |\n| alpha | broke [q1] |"
    _, text = report(home, f"{same}\n\nAnd:\n\n{same.replace('broke [q1]', 'broke [q6]')}")

    assert text == (
        f"{head}| alpha | cracked |\n| alpha | broke |\n\nSource: [1:1]\n\nAnd:\n\n"
        f"{head}| alpha | cracked [1:1] |\n| alpha | broke [2:1] |"
    )


@pytest.mark.parametrize(
    ("about", "mark"),
    [
        ({"page": 7}, "[1, p. 7]"),
        ({"section": "4. Tests > 4.2. Ovens"}, "[1, §4.2]"),
        ({"section": "Ovens](http://x.example) <b>"}, r"[1, Ovens\](http://x.example) \<b>]"),
        ({}, "[1]"),
    ],
)
def test_with_no_lines_a_mark_has_the_page_or_the_section(home, about, mark):
    _, text = report(home, "It cracked [q1].", lambda n: Source(uri=n, text=TEXT, **about))

    assert text == f"It cracked {mark}."


def test_with_no_lines_a_mark_names_the_step_or_the_term(home):
    text = (
        f"## Use\n\n7. Heat it\n\n   {FACTS[0]}\n\n{FILLER}\n{FACTS[1]}\n\n{FILLER}\n"
        f"KILN (hot)\n:   {FACTS[2]}\n\n{FILLER}\n{FACTS[3]}\n\n{FILLER}\n{FACTS[4]}"
    )
    said = "Alpha cracked [q1]. Beta cracked [q2]. Gamma cracked [q3]."
    _, shown = report(home, said, lambda name: Source(uri=name, text=f"# Log\n\n{text}"))

    assert shown == "Alpha cracked [1, Use 7]. Beta cracked [1, Use]. Gamma cracked [1, Use KILN]."


@pytest.mark.parametrize(
    ("first", "second", "mark"), [("1. ", "2. ", " 1–2"), ("A\n:   ", "B\n:   ", "")]
)
def test_a_quote_over_two_entries_is_not_given_as_the_first(home, first, second, mark):
    text = f"# Log\n\n## Use\n\n{first}{FACTS[0]}\n\n{second}" + f"\n\n{FILLER}".join(FACTS[1:])
    _, shown = report(home, "Both cracked [q1][q2].", lambda name: Source(uri=name, text=text))

    assert shown == f"Both cracked [1, Use{mark}]."


def test_the_results_of_calls_are_one_source_and_the_evidence_file_has_each_call(home):
    run, text = report(home, "Both cracked [q1][q6].", lambda name: f"{TEXT}\nLog {name * 2}.")

    assert text == "Both cracked [1]." and "1. Worked out from the sources" in run.report
    assert set(re.findall(r"(?m)^\[1\] `(.*)`$", evidence_of(run))) == {
        'log(name="a")',
        'log(name="b")',
    }


def test_in_the_exported_page_each_quote_has_a_mark_that_opens_it(home, capsys):
    report(home, "Gamma cracked [q8].")
    with pytest.raises(SystemExit):
        main(["export", "r", "--format", "html", "--home", str(home)])
    page = capsys.readouterr().out

    assert "1:12" not in page
    assert len(set(re.findall(r'href="#(\w+\d)"', page))) == 10


def test_a_short_report_on_many_documents_lists_only_their_names(home):
    names = [f"d{n}" for n in range(16)]
    executor = quoting("It cracked.", "It cracked.", title="A long title of some report")
    text = " ".join(f"It cracked [q{n}]." for n in range(1, 17))
    outline = [outline_of(("Films", list(range(1, 17))))]
    writer = writes(text, opening="It varies.")
    run, _ = written(home, names=names, executor=executor, outline=outline, writer=writer)

    assert len(re.findall(r"\[\d+\] d\d+\.txt(?: ·|\n)", run.report)) == 16
    assert "long title" not in run.report and "long title" in evidence_of(run)
