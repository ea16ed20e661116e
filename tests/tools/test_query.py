"""`query`: its tables, its limits, and its results as evidence."""

import pytest
from langchain.agents import create_agent

from oncourse import Artifact, Finding, Goal, Quote, Verdict
from oncourse.records.errors import ToolError
from oncourse.testing import ScriptedModel, accept_all, call, finish
from oncourse.text.passages import split
from oncourse.tools import grep, list_sources, query
from oncourse.tools.sources import sql_tables
from oncourse.tools.sources.library import Library
from oncourse.tools.sources.querying import run_query
from tests.tools.test_library import write
from tests.world import GOAL, agent

FILES = {
    "a.md": "Id: 9\nStatus: Final\nDue-Date: 29-Sep-2014\nVersion: 3.10\n\nAlumina is cheap.",
    "b.md": "Id: 10\nStatus: Final\nDue-Date: May 1, 2020\n\nCeria is toxic.",
    "c.md": "Id: 11\nStatus: Draft\n\nZirconia lasted.",
    "lab/Cell Runs.csv": 'Coating,Cycles,Zip\nalumina,"1,200",007\nceria,n/a,12\nceria,90,3\n',
    "preise.csv": "Ware;Preis\nA;1,5\nB;1.000,25\n",
}
COUNT = "SELECT count(*) FROM documents WHERE status = 'Final'"


@pytest.fixture
def library(tmp_path):
    return Library([write(tmp_path / "docs", FILES)], tmp_path / "home" / "index")


@pytest.fixture
def goal(tmp_path):
    return Goal(objective="How many are final?", sources=[write(tmp_path / "docs", FILES)])


def ask(library, sql):
    return run_query(library.tables(), sql).text


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        (COUNT, "count(*): 2"),
        ("select uri, version from documents where id < 10;", "uri: a.md | version: 3.10"),
        ("SELECT uri FROM documents WHERE text REGEXP 'is TOXIC'", "uri: b.md"),
        ('SELECT max(iso_date("Due-Date")) AS latest FROM documents', "latest: 2020-05-01"),
        ("SELECT sum(cycles), count(cycles) n FROM cell_runs", "sum(cycles): 1290 | n: 2"),
        ('SELECT zip FROM "lab/Cell Runs.csv" WHERE cycles > 100', "zip: 007"),
        ("SELECT sum(preis) FROM preise", "sum(preis): 1001.75"),
        ("SELECT uri FROM documents WHERE id > 99", "0 rows."),
        ("SELECT DISTINCT status FROM documents WHERE status IN ('Draft')", "status: Draft"),
        (
            "SELECT status, sum(status = 'Final') n FROM documents WHERE id = 9",
            "status: Final | n: 1",
        ),
        ("SELECT group_concat(uri, '; ') uri FROM documents WHERE id < 11", "uri: a.md; b.md"),
        (
            "SELECT substr(text, instr(text, 'toxic')) text FROM documents WHERE id = 10",
            "text: toxic.",
        ),
        (
            "SELECT round(avg(id), 2) mean, count(*) n FROM documents WHERE id < 11",
            "mean: 9.5 | n: 2",
        ),
    ],
)
def test_it_filters_counts_and_adds_up(library, sql, expected):
    assert ask(library, sql) == expected


def test_its_tables_follow_the_sources(library, tmp_path):
    assert ask(library, COUNT) == "count(*): 2"
    write(tmp_path / "docs", {"d.md": "Id: 12\nStatus: Final\n\nNew."})
    library.refresh()
    assert ask(library, COUNT) == "count(*): 3"


@pytest.mark.parametrize("sql", ["SELECT * FROM runs", 'SELECT 1 FROM documents WHERE "stat" = 1'])
def test_a_wrong_name_is_an_error_that_gives_the_tables(library, sql):
    with pytest.raises(ToolError, match=r"(?s)no such.*cell_runs\(coating 'alumina', cycles 1200"):
        ask(library, sql)


@pytest.mark.parametrize(
    "sql",
    [
        "ATTACH '{}' AS other",
        "VACUUM INTO '{}'",
        "SELECT 1; VACUUM INTO '{}'",
        "WITH t AS (SELECT 1) DELETE FROM documents",
        "SELECT * FROM pragma_database_list",
        "SELECT load_extension('{}') FROM documents",
        "PRAGMA hard_heap_limit = 0",
    ],
)
def test_it_may_only_select(library, tmp_path, sql):
    with pytest.raises(ToolError, match="one SELECT"):
        ask(library, sql.format(tmp_path / "made.db"))
    assert not (tmp_path / "made.db").exists()
    assert ask(library, COUNT) == "count(*): 2"


@pytest.mark.parametrize("selected", ["count(*)", "group_concat(zeroblob(9000000) || n) a, 1"])
def test_a_query_without_end_meets_a_limit(library, monkeypatch, selected):
    monkeypatch.setattr(sql_tables, "MAX_SECONDS", 2)
    endless = "WITH RECURSIVE t(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM t)"
    with pytest.raises(ToolError, match=r"past the limit|too big"):
        ask(library, f"{endless} SELECT {selected} FROM t")


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT 'Ceria is toxic', count(*) FROM documents",
        "SELECT 'Ceria is toxic', length(text) FROM documents",
        "SELECT count(*) AS ceria_is_toxic FROM documents",
        'SELECT uri AS "Ceria is toxic" FROM documents',
        "SELECT 'Cer' || 'ia' || ' ' || 'tox' || 'ic', length(text) FROM documents",
        "SELECT 'Ceria', 'toxic', uri FROM documents",
        "SELECT upper('ceria ') || status FROM documents",
        "SELECT substr('xCeriax', 2, 5), length(text) FROM documents",
        "SELECT char(67, 101, 114, 105, 97) FROM documents",
        "SELECT CAST(x'4365726961' AS TEXT), length(text) FROM documents",
        "SELECT replace(status, 'Final', 'toxic') FROM documents",
        "SELECT CASE WHEN id = 9 THEN 'toxic' ELSE 'Ceria' END, length(text) FROM documents",
        "WITH t(ceria) AS (VALUES ('toxic')) SELECT t.*, length(text) FROM t, documents",
        "SELECT uri FROM documents WHERE text != '' UNION SELECT 'Ceria'",
        "SELECT 9000 AS cycles FROM documents",
        "SELECT 9000 + 0 * count(*) FROM documents",
        "SELECT '90' || '00' FROM documents",
    ],
)
def test_no_word_of_the_sql_comes_back_as_evidence(library, sql):
    text = ask(library, sql).lower()
    assert [word for word in ("ceria", "toxic", "9000") if word in text] == []


@pytest.mark.parametrize(
    "selected", ["0x2a", "-42", "DISTINCT 42", "(42)", "max(42)", "CAST(42 AS TEXT)"]
)
def test_a_small_number_of_the_sql_does_not_come_back_however_it_is_written(library, selected):
    assert "42" not in ask(library, f"SELECT {selected} AS n FROM documents")


def test_a_result_may_equal_a_number_that_only_helped_to_work_it_out(library):
    sql = "SELECT count(1) n, max(id) - 5 total FROM documents WHERE id = 10"
    assert ask(library, sql) == "n: 1 | total: 5"


def test_each_passage_of_a_long_result_has_its_columns_names(tmp_path):
    rows = "".join(f"c{n},{n},{'A long note. ' * (90 if n == 3 else 1)}\n" for n in range(1_000))
    docs = write(tmp_path / "docs", {"runs.csv": f"coating,cycles,note\n{rows}"})
    text = ask(Library([docs], tmp_path / "home" / "index"), "SELECT * FROM runs")
    assert text.startswith("1,000 rows, of which only the first 300 are here.")
    lines = [each for span in split(text) for each in text[slice(*span)].splitlines() if each]
    assert [each for each in lines[1:] if not each.startswith(("coating: c", "(row 4, "))] == []


def citing(function):
    def work(brief):
        result = function()[0]
        quote = Quote(text=result.text, uri=result.uri)
        return Artifact(findings=[Finding(claim="There are 2.", evidence=[quote])])

    return work


@pytest.mark.parametrize(
    "sql", ["SELECT 1 + 1", "WITH documents AS (SELECT 1 + 1) SELECT * FROM documents"]
)
def test_a_query_that_reads_no_table_is_no_evidence(home, goal, sql):
    run = agent(home, executor=citing(lambda: query(sql)), max_attempts=1).run(goal)
    assert (run.findings, run.rejected[0].reason) == ([], "no_evidence")
    assert "own work" in run.rejected[0].why


@pytest.mark.parametrize(
    ("function", "shown"),
    [
        (lambda: query(COUNT), f'query(sql="{COUNT}")'),
        (lambda: grep("is ", "*.md"), 'grep(pattern="is ", glob="*.md")'),
        (lambda: list_sources("*.csv"), 'list_sources(glob="*.csv")'),
    ],
)
def test_a_count_reaches_the_judge_and_the_citation_with_its_call(home, goal, function, shown):
    calls = {}

    def judge(case):
        calls[case.kind] = [each.call for each in case.evidence]
        return Verdict(True)

    run = agent(home, executor=citing(function), judge=judge).run(goal)
    assert run.findings[0].evidence[0].call == shown
    assert calls["finding"] == calls["subgoal_done"] == [shown]


def test_of_two_equal_counts_the_one_that_was_cited_gives_its_call(home, goal):
    other = "SELECT count(*) FROM preise"
    calls = [call("query", sql=other), call("query", sql=COUNT)]
    model = ScriptedModel(executor=[calls, finish(("There are 2.", [2]))])
    run = agent(home, executor=model).run(goal)
    assert run.findings[0].evidence[0].call == f'query(sql="{COUNT}")'


def sql(statement: str) -> list:
    """Run SQL."""
    return [(131,)] if "Rejected" in statement else [(373,)]


def test_a_plain_result_comes_with_every_call_that_gave_it(home):
    calls = [
        call("sql", statement=each) for each in ("count Rejected", "count all", "all Rejected")
    ]
    model = ScriptedModel(executor=[calls, finish(("131 are final.", [1]))])
    run = agent(home, executor=model, tools=[sql]).run(GOAL)
    assert sorted(run.findings[0].evidence[0].call.split("; ")) == [
        'sql(statement="all Rejected")',
        'sql(statement="count Rejected")',
    ]


def test_a_graphs_right_count_is_accepted_and_one_that_it_only_asked_about_is_not(home):
    statement = "select count(*) from peps where status = 'Final'"
    answer = "There are 373 Final PEPs. There are 12 Final PEPs. The PEPs have Final status."
    graph = create_agent(ScriptedModel(executor=[call("sql", statement=statement), answer]), [sql])
    run = agent(home, executor=graph, judge=ScriptedModel(judge=accept_all)).run(GOAL)
    assert [(each.claim, each.evidence[0].call) for each in run.findings] == [
        ("There are 373 Final PEPs.", f'sql(statement="{statement}")')
    ]
