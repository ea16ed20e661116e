"""Which places a statement leads to, and how they are numbered and listed."""

from oncourse import Artifact, Finding, Quote, Source, Verdict, tool
from tests.report.writing import asked, outline_of, quoting, writes, written
from tests.world import evidence_of, fact

A = fact("a").rstrip(".")
FILLER = "Nothing else was written down that week. " * 6
LINES = [
    "The alumina film cracked in the oven.",
    "The ceria film held in the oven.",
    FILLER,
    "The zirconia film peeled off the anode.",
    FILLER,
    "The carbon film burned on the cathode.",
    FILLER,
    "The silica film melted in the press.",
]
FACTS = [text for text in LINES if text != FILLER]


@tool
def log(name: str) -> Source:
    """Read a log."""
    return Source(uri=f"{name}.txt", text="\n".join(LINES), line=1, link=f"file:///lab/{name}.txt")


def each_line(brief):
    uri = log(brief.subgoal.id).uri
    return Artifact(findings=[Finding(claim=t, evidence=[Quote(text=t, uri=uri)]) for t in FACTS])


def from_logs(home, text, names=("a",), **scripts):
    """Of the first log, q1 to q5 are its facts in order."""
    outline = [outline_of(("Films", list(range(1, 5 * len(names) + 1))))]
    writer = writes(text, opening="It varies.")
    return written(home, names=names, executor=each_line, outline=outline, writer=writer, **scripts)


def test_neighbouring_quotes_are_one_place(home):
    run, _ = from_logs(home, "Alumina cracked and ceria held [q2][q1].")

    assert "held [1]." in run.report and "- a.txt: [1] lines 1–2\n" in run.report
    cited = evidence_of(run).partition("report cites")[2].partition("##")[0]
    assert "a#1" in cited and "a#2" in cited


def test_of_too_many_places_those_that_have_the_statements_words_stay(home):
    run, _ = from_logs(home, "Zirconia peeled, carbon burned and silica melted [q1][q3][q4][q5].")

    assert "- a.txt: [1] line 4; [2] line 6; [3] line 8\n" in run.report


def test_the_judge_is_shown_every_finding_that_a_sum_cites(home):
    _, model = from_logs(home, "Five films were tried [1] [2][3][4][5].")
    (case,) = [c for r in asked(model, "judge") for c in r.cases if c["text"].startswith("Five")]

    assert case["evidence"] == FACTS


def test_a_report_gives_no_local_path_and_its_evidence_file_does(home):
    run, _ = from_logs(home, "Silica melted [q5].")

    assert "/lab/" not in run.report
    assert "[1] [a.txt](file:///lab/a.txt), line 8\n" in evidence_of(run)


def test_the_judge_rules_on_the_narrowed_quote_and_a_repair_keeps_it_whole(home):
    text = "The zirconia film peeled off the anode.\nLunch was late.\nThat was a failure."
    said = "The zirconia film peeled off the anode, and lost"

    def judge(request):
        return [
            Verdict("lost" not in case["text"] or "failure" in str(case["evidence"]))
            for case in request.cases
        ]

    executor = quoting(text, FACTS[2], uri="z.txt", line=1)
    repair = [{"repairs": [{"statement": 1, "markdown": f"{said} [q1]."}]}]
    writer = writes(f"{said} [q1].", opening="It varies.")
    run, model = written(home, executor=executor, judge=judge, writer=writer, repair=repair)

    assert f"Statement 1 (paragraph): {said} [q1]." in asked(model, "repair")[0].text
    assert f"{said} [1]." in run.report and "- z.txt: [1] lines 1–3\n" in run.report


def test_the_reader_is_told_that_a_table_lost_a_row(home):
    table = f"| Coating | Life |\n|---|---|\n| a | {A} [q1] |\n| b | lottery [q2] |"
    run, _ = written(home, writer=writes(table))

    assert "[1] |\n\nPart of a table is left out" in run.report and "lottery" not in run.report


def test_a_model_judge_decides_on_a_lead_in_that_code_takes_for_a_denial(home):
    run, _ = from_logs(home, "Did the alumina film not crack? The alumina film cracked [q1].")

    assert run.rejected == []


def test_an_ordinal_does_not_end_a_sentence(home):
    _, model = from_logs(home, "Am 1. April riss der Film [q1]. Er schmolz [q5].")
    texts = [case["text"] for request in asked(model, "judge") for case in request.cases]

    assert {"Am 1. April riss der Film.", "Er schmolz."} <= set(texts)


def test_a_sentence_may_end_in_code(home):
    _, model = from_logs(home, "It cracked, says `log`. [q1] Silica melted. [q5]")
    texts = [case["text"] for request in asked(model, "judge") for case in request.cases]

    assert "Silica melted." in texts


def test_a_quote_that_is_narrowed_to_an_earlier_section_names_that_one(home):
    text = f"# Log\n\n## Ovens\n\n{FACTS[0]}\n\n## Presses\n\n{FACTS[-1]}"
    writer = writes(f"{FACTS[0]} [q1] {FACTS[-1]} [q1]", opening="It varies.")
    run, _ = written(home, executor=quoting(text, FACTS[0], uri="log.html"), writer=writer)

    assert f"- log.html: Ovens, [1] “{FACTS[0]}”; Presses, [2] " in run.report
