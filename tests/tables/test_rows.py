"""A row of a source's table is read under its header, with its cells apart."""

import pytest

from oncourse import Agent, Artifact, Finding, Goal, Quote, Source, Verdict, gate
from oncourse.testing import ScriptedModel, accept_all, call, finish
from oncourse.tools import read, search, web_tools
from oncourse.tools.sources.library import Library
from oncourse.tools.sources.querying import run_query
from tests.readers.made_files import saved, workbook
from tests.report.writing import outline_of, writes
from tests.tools.test_library import write
from tests.websites import open_site, site, web_goal
from tests.world import agent, subgoals

__all__ = ["open_site", "site"]

ASKED = "How many cycles did zirconia last?"
ROWS = [["coating", "batch", "cycles"], *([f"c{n}", "1", "9"] for n in range(300))]
ROWS.append(["zirconia", "17", "650"])
HEADER = "Table header: | coating | batch | cycles |"


def joined(separator):
    return "\n".join(map(separator.join, ROWS))


FILES = {
    "a.csv": joined(","),
    "titled.csv": f"Trial of 2024,,\n,,\n{joined(',')}",
    "a.tsv": joined("\t"),
    "a.md": joined(" | ").replace("cycles", "cycles\n--- | --- | ---"),
}


def gated(text, quote, claim, **fields):
    finding = Finding(claim=claim, evidence=[Quote(text=quote, uri="a.csv")], fields=fields)
    goal = Goal(objective=ASKED, columns=["cycles"])
    sources = [Source(uri="a.csv", text=text, line=1)]
    return gate(goal, Artifact(findings=[finding]), sources, judge="offline")


@pytest.mark.parametrize("quote", ["zirconia,17,650", "17,650", "650"])
@pytest.mark.parametrize(("value", "holds"), [("650", True), ("17,650", False), ("17650", False)])
def test_neighbouring_cells_never_make_one_number(quote, value, holds):
    result = gated(FILES["a.csv"], quote, f"Zirconia lasted {value} cycles.", cycles=value)
    assert [each.fields for each in result.accepted] == ([{"cycles": "650"}] if holds else [])
    assert all(each.evidence[0].text in FILES["a.csv"] for each in result.accepted)


@pytest.mark.parametrize(
    "text", ['coating,cycles\nzirconia,"1,650"', "coating;cycles\nzirconia;1,650"]
)
def test_a_comma_within_a_cell_stays_in_its_number(text):
    assert gated(text, "1,650", "Zirconia lasted 1,650 cycles.").accepted
    assert not gated(text, "1,650", "Zirconia lasted 650 cycles.").accepted


@pytest.mark.parametrize(
    ("text", "is_decimal"),
    [
        ("Probe;Gewicht\nEisen;1,250", True),
        ("coating;cycles\ntin;2,5\nzirconia;1,250", True),
        ("coating\tcycles\ntin\t1.200,50 €\nzirconia\t1,250", True),
        ('coating,cycles\ntin,"2,5"\nzirconia,"1,250"', True),
        ("Probe;Gewicht\nZinn;2.5\nEisen;1,250", False),
        ('coating,batch,cycles\ntin,2,5\nzirconia,3,"1,250"', False),
    ],
)
def test_a_cells_comma_is_read_as_the_rest_of_its_table_shows(text, is_decimal):
    row = text.rpartition("\n")[2]
    for value, holds in {"1,250": True, "1250": not is_decimal}.items():
        result = gated(text, row, row, cycles=value)
        assert any(each.fields for each in result.accepted) == holds


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize(("value", "holds"), [("650", True), ("17", False)])
def test_a_cell_must_be_from_the_column_of_its_name(name, value, holds):
    row = FILES[name].rpartition("\n")[2]
    finding = Finding(claim=row, evidence=[Quote(text=row, uri=name)], fields={"Cycles": value})
    sources = [Source(uri=name, text=FILES[name], line=1)]
    goal = Goal(objective=ASKED, columns=["Cycles"])
    result = gate(goal, Artifact(findings=[finding]), sources, judge="offline")
    assert any(each.fields for each in result.accepted) == holds
    assert any("under “batch”" in each.why for each in result.rejected) != holds


def test_a_loaders_row_is_not_csv_whatever_its_name():
    text = "coating: zirconia\ncycles: 1,650"
    claims = [f"Zirconia lasted {n} cycles." for n in ("1,650", "650")]
    findings = [Finding(claim=each, evidence=[Quote(text=text, uri="a.csv")]) for each in claims]
    sources = [Source(uri="a.csv", text=text)]
    result = gate(Goal(objective=ASKED), Artifact(findings=findings), sources, judge="offline")
    assert [each.claim for each in result.accepted] == claims[:1]


def test_a_claim_that_copies_a_row_has_its_cells_apart():
    (accepted,) = gated(FILES["a.csv"], "zirconia,17,650", "zirconia,17,650").accepted
    assert accepted.claim == "zirconia, 17, 650"


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize(
    "lookup",
    [
        lambda name: call("search", query="zirconia"),
        lambda name: call("grep", pattern="zirconia"),
        lambda name: call("read", uri=name, section="lines 300-310"),
    ],
)
def test_a_far_passage_shows_its_header_to_the_model_and_the_judge(home, tmp_path, name, lookup):
    def answer(request):
        number = next(n for n, text in request.passages.items() if "650" in text)
        return finish(("Zirconia lasted 650 cycles.", [number]))

    model = ScriptedModel(executor=[lookup(name), answer], judge=accept_all)
    goal = Goal(objective=ASKED, sources=[write(tmp_path / "in", {name: FILES[name]})])
    run = agent(home, executor=model, judge=model).run(goal)
    shown = {request.role: request.text for request in reversed(model.requests)}
    assert HEADER in [each for each in model.requests if each.role == "executor"][-1].text
    assert HEADER in shown["judge"]
    assert run.findings[0].evidence[0].text in FILES[name]


def test_a_passage_that_starts_within_a_quoted_cell_is_told_its_row(home, tmp_path):
    note = "It ran well. " * 60 + "\nZirconia cost 1,200 in all."
    text = f'name,note,batch,cycles\nfirst,"{note}",17,650\n'
    seen = []

    def executor(brief):
        (found,) = search("zirconia")
        return Artifact(
            findings=[Finding(claim="a", evidence=[Quote(text=found.text, uri="a.csv")])]
        )

    goal = Goal(objective=ASKED, sources=[write(tmp_path / "in", {"a.csv": text})])
    agent(home, executor=executor, judge=lambda case: seen.append(case) or Verdict(True)).run(goal)
    (evidence,) = next(case for case in seen if case.kind == "finding").evidence
    assert evidence.text.endswith('cost 1,200 in all.", 17, 650')


@pytest.mark.parametrize("mark", ["1", "q1"])
def test_a_reports_sentence_cannot_join_cells(home, tmp_path, mark):
    def executor(brief):
        quote = Quote(text="zirconia,17,650", uri=read("a.csv").uri)
        return Artifact(findings=[Finding(claim="Zirconia lasted 650 cycles.", evidence=[quote])])

    said = f"Zirconia lasted 650 cycles [{mark}]. Zirconia lasted 17,650 cycles [{mark}]."
    script = writes(said, opening="Zirconia lasted 650 cycles [1].")
    model = ScriptedModel(outline=[outline_of(("Cycles", [1]))], writer=script)
    goal = Goal(objective=ASKED, sources=[write(tmp_path / "in", {"a.csv": FILES["a.csv"]})])
    plan = [subgoals("a")[0].model_copy(update={"task": ASKED})]
    made = Agent(model, planner=plan, executors={"default": executor}, judge="offline", home=home)
    run = made.run(goal)
    assert "Zirconia lasted 17,650 cycles." in [each.claim for each in run.rejected]
    assert "lasted 650" in run.report and "lasted 17,650" not in run.report


def test_a_fetched_csv_is_a_table_whatever_its_address(home, site):
    _, fetch = web_tools(allow_private=["127.0.0.1"])
    url = site.serve("/export", FILES["a.csv"], "text/csv")

    def executor(brief):
        quote = Quote(text="zirconia,17,650", uri=fetch(url).uri)
        return Artifact(findings=[Finding(claim="It lasted 650 cycles.", evidence=[quote])])

    (quote,) = agent(home, executor=executor).run(web_goal()).findings[0].evidence
    assert (quote.cells_apart, quote.header) == ("zirconia, 17, 650", HEADER)


def test_with_no_model_one_row_answers(home, tmp_path):
    goal = Goal(objective=ASKED, sources=[write(tmp_path / "in", {"a.csv": FILES["a.csv"]})])
    run = Agent("offline", home=home).run(goal)
    assert (run.status, run.findings[0].claim) == ("completed", "zirconia, 17, 650")


def test_with_no_model_a_row_is_preferred_to_its_tables_caption(home, tmp_path):
    text = (
        "Hardness of each alloy.\n\n| Alloy | Hardness |\n|---|---|\n| Bronze | 170 |\n| Tin | 5 |"
    )
    folder = write(tmp_path / "in", {"a.md": text})
    run = Agent("offline", home=home).run(Goal(objective="Hardness of bronze?", sources=[folder]))
    assert run.findings[0].claim == "Bronze | 170"


def tables_of(tmp_path, files):
    return Library([write(tmp_path / "in", files)], tmp_path / "home" / "index").tables()


@pytest.mark.parametrize(
    "text",
    [
        "item,price\na,1200.5\nb,-0.25\n",
        'Prices, by item\nAs of:,2024,\n\nitem,price,note\na,"$1,200.50",\n\nb,($0.25),x\n',
        "sep=|\nitem|price\na|1,200.50\nb|−0.25\n",
        "Preise;\n;\nitem;price\na;1.200,50 €\nb;-0,25 €\n",
        "item;price\na;1200.5\nb;-0.25\n",
        "item\tprice\na\t1 200,5\nb\t-0,25\nc\tn/a\n",
        'item,price\na,"1200,5"\nb,"-0,25"\n',
        "item,price\n,(EUR)\na,１２００．５\nb,-0.25\nTotal,1200.25\n",
        "item,price\na,1300.5\nTotal,-100.25\n",
        "a,,note\n,of,sorts\nitem,kind,price\na,x,1200.5\nb,y,-0.25\n",
        "price\n1200,5\n-0,25\n",
        'item, price\n"a, 5"" disk\nof two", 1200.5\n3" disk, -0.25\n',
    ],
)
def test_a_csv_file_adds_up_however_it_was_saved(tmp_path, text):
    tables = tables_of(tmp_path, {"a.csv": text})
    assert run_query(tables, "SELECT sum(price) FROM a").text.endswith("sum(price): 1200.25")


@pytest.mark.parametrize("end", ["c,\nSource: the books\n", "c,\n,\nNotes:,\nProvisional,\n"])
def test_notes_below_a_csv_table_are_not_rows(tmp_path, end):
    text = f"item,n\na,1\n\nlone\nb,2\n{end}"
    result = run_query(tables_of(tmp_path, {"a.csv": text}), "SELECT count(*) FROM a")
    assert result.text == "count(*): 4"


def test_a_columns_unit_and_a_guess_at_its_decimal_mark_are_told(tmp_path):
    tables = tables_of(tmp_path, {"a.csv": "mass;share;cost\n1.250;5%;$3\n2;7%;€4\n"})
    told = "- a(mass 1250 (1.250 taken as 1250), share 5 (in %), cost '$3' (text, since"
    assert told in tables.describe(1_000)


@pytest.mark.parametrize(
    ("rows", "note"),
    [
        ("a,1\nb,2\nTotal,3", "(a: its last row, 'Total', is a total and is left out)"),
        ("a,1\nSubtotal,1\nb,2", "(a: it has 1 row labelled as a total, which a sum would count)"),
        ("a,1\nb,2\nc,about 3", "(n: text, since it has 'about 3')"),
        ("a,1\nb,#DIV/0!", "(n: NULL for 1 formula with no value)"),
    ],
)
def test_a_result_says_what_could_make_it_wrong(tmp_path, rows, note):
    tables = tables_of(tmp_path, {"a.csv": f"item,n\n{rows}"})
    assert run_query(tables, "SELECT sum(n) FROM a").text.startswith(f"{note}\n")


@pytest.mark.slow
def test_each_sheet_is_a_table(tmp_path):
    rows = [["Stock"], [], ["Depot", "Pallets"], ["a|b", 400], ["c", 12]]
    files = {"one.xlsx": workbook(Any=rows), "two.xlsx": workbook(North=rows, South=rows[:4])}
    tables = tables_of(tmp_path, {name: saved(book) for name, book in files.items()})
    for name, total in {"one": 412, "two_north": 412, "two_south": 400}.items():
        sql = f"SELECT min(depot), sum(pallets) FROM {name}"
        assert run_query(tables, sql).text == f"min(depot): a|b | sum(pallets): {total}"


@pytest.mark.slow
def test_a_sum_of_numbers_that_a_sheet_rounds_says_so(tmp_path):
    book = workbook(Round=[["n"], [0.44]], Exact=[["n"], [1200.5]])
    for sheet in book:
        sheet["A2"].number_format = "#,##0.0"
    tables = tables_of(tmp_path, {"a.xlsx": saved(book)})
    assert "rounded" in run_query(tables, "SELECT sum(n) FROM a_round").text
    assert run_query(tables, "SELECT sum(n) FROM a_exact").text == "sum(n): 1200.5"
