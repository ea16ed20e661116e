"""`oncourse export`, and text from sources staying text in every format."""

import json
import re

import pytest
from bs4 import BeautifulSoup
from markdown_it import MarkdownIt

from oncourse import Agent, Artifact, Finding, Quote, Source, Subgoal, ask, tool
from oncourse.cli import main
from oncourse.tools import read
from tests.tables.reviews import EACH, goal_for, papers, read_csv, review, row_reader, write
from tests.world import GOAL, agent, judge

FORMULAS = ["=SUM(A1:A9)", "+A1*2", "-A1+2", "@SUM(A1)", "＝A1", "-1e5/A1", "-1 A+SUM(A1)"]
NUMBERS = ["-1.5", "+3%", "-10 °C", "-5mV/s"]
MARKUP = [
    "<script>document.title = 1</script>",
    "<img src=x onerror=f()> </table><!-- x",
    "![a](x.png) [b](javascript:f()) <https://example.org>",
    "a | b \\| `c|d` **e** _f_ &lt;",
    "[1] and $body and ${sources}",
    "`<b>x</b>` and `open",
    "## Sources",
]


def export(home, name, *options):
    path = home.parent / name
    with pytest.raises(SystemExit) as stop:
        main(["export", "--home", str(home), "-o", str(path), *options])
    assert stop.value.code == 0
    return path


def page_of(home):
    return BeautifulSoup(export(home, "report.html").read_bytes(), "lxml")


def ranked(home, tmp_path):
    def ranker(brief):
        return Artifact(findings=[Finding(claim="Alumina leads.", evidence=["read[1]#2"])])

    rank = Subgoal(id="rank", task="Rank them", after=["read"], executor="ranker")
    executors = {"default": row_reader, "ranker": ranker}
    goal = goal_for(papers(tmp_path / "in"))
    return Agent(planner=[EACH, rank], executors=executors, judge=judge, home=home).run(goal)


def copying(home, tmp_path, texts, name="{}.txt", column="value"):
    """A run in which each text is a file, and its claim, its quote and its cell."""

    def executor(brief):
        text = read(brief.subgoal.item).text
        quote = Quote(text=text, uri=brief.subgoal.item)
        cell = Finding(claim="A cell.", evidence=[quote], fields={column: text})
        return Artifact(findings=[cell, Finding(claim=text, evidence=[quote])])

    folder = write(tmp_path / "in", {name.format(n): text for n, text in enumerate(texts)})
    return agent(home, [EACH], executor).run(goal_for(folder, [column]))


def test_json_lines_has_each_finding_with_the_quotes_that_it_comes_down_to(home, tmp_path):
    run = ranked(home, tmp_path)
    records = [json.loads(line) for line in export(home, "f.jsonl").read_text().splitlines()]
    assert [record["id"] for record in records] == [finding.id for finding in run.findings]
    assert (records[1]["item"], records[1]["fields"]) == ("alumina.txt", {"cycles": "1,200"})
    (quote,) = records[-1]["evidence"]
    assert records[-1]["cites"] == ["read[1]#2"]
    assert (quote["text"], quote["uri"], quote["line"]) == ("lasted 1,200 cycles", "alumina.txt", 4)


def test_csv_has_a_row_for_each_finding_and_the_table_is_the_runs_own(home, tmp_path):
    run = ranked(home, tmp_path)
    rows = read_csv(export(home, "f.csv"))
    assert len(rows) == len(run.findings) == 7
    assert rows[1] == {
        "id": "read[1]#2",
        "subgoal": "read[1]",
        "item": "alumina.txt",
        "claim": "cycles: 1,200",
        "cells": "cycles: 1,200",
        "cites": "",
        "sources": "alumina.txt, line 4",
        "quotes": "lasted 1,200 cycles",
    }
    saved = export(home, "t.csv", "--format", "table")
    assert saved.read_bytes() == (run.folder / "table.csv").read_bytes()


def test_each_citation_opens_its_quote_in_context_after_the_sources_are_gone(home, tmp_path):
    ranked(home, tmp_path)
    for path in (tmp_path / "in").iterdir():
        path.unlink()
    page = page_of(home)
    cells = page.select("td:has(a.cite)")
    assert len(cells) == 6
    for cell in cells:
        source = page.select_one(cell.a["href"])
        assert cell.contents[0].strip() in source.mark.text
        assert source.blockquote.text.startswith("A lab note.")
        assert source.b.text == cell.parent.td.text
    assert all(link["href"].startswith("#") for link in page.select("[href]"))
    assert not page.select("script, link, [src]")
    assert str(tmp_path) not in str(page)


def test_text_that_looks_like_a_formula_stays_text_and_numbers_stay_numbers(home, tmp_path):
    run = copying(home, tmp_path, [*FORMULAS, *NUMBERS], "={:02}.txt", "=value")
    wanted = [*(f"'{text}" for text in FORMULAS), *NUMBERS]
    table, findings = read_csv(run.folder / "table.csv"), read_csv(export(home, "f.csv"))
    assert [row["'=value"] for row in table] == wanted
    assert [row["claim"] for row in findings[1::2]] == wanted
    cells = {cell for row in [*table, *findings] for cell in (*row, *row.values())}
    assert {cell for cell in cells if re.match(r"\s*[=+@＝-]", cell)} == set(NUMBERS)


def test_markup_stays_text_in_the_report_and_the_page(home, tmp_path):
    run = copying(home, tmp_path, MARKUP, "<i>{}|*.txt", "<u>a|b")
    # As a viewer that allows HTML would show report.md.
    report = BeautifulSoup(MarkdownIt("commonmark").enable("table").render(run.report), "lxml")
    page = page_of(home)
    for shown in (report, page):
        assert not shown.select("script, img, i, u, em, td strong, td a:not(.cite), li b:has(*)")
        assert [th.text for th in shown.select("th")] == ["item", "<u>a|b"]
        cells = [re.sub(r" \[?\d\]?$", "", td.text) for td in shown.select("td + td")]
        assert cells == [text.replace("`<b>x</b>`", "<b>x</b>") for text in MARKUP]
    assert [len(td.select(".cite")) for td in page.select("td + td")] == [1] * len(MARKUP)
    assert sorted(mark.text for mark in page.select("mark")) == sorted(MARKUP)


def test_only_a_web_address_becomes_a_link(home):
    links = {"a": "javascript:f()", "b": 'https://example.org/?a="1"&b=<2>'}

    @tool
    def look(name: str) -> Source:
        """Read a page."""
        return Source(uri=name, text="Tin lasts.", title="<i>Tin</i>", link=links[name])

    def executor(brief):
        evidence = [Quote(text=look(name).text, uri=name) for name in links]
        return Artifact(findings=[Finding(claim="Tin lasts.", evidence=evidence)])

    run = agent(home, executor=executor).run(GOAL)
    page = page_of(home)
    assert [a["href"] for a in page.select("a:not([href^='#'])")] == [links["b"]]
    assert [cite.text for cite in page.select("cite")] == ["<i>Tin</i>"] * 2
    assert "javascript" not in run.report


def test_an_unfinished_run_exports_what_it_has_and_no_refused_text(home, tmp_path):
    def executor(brief):
        if brief.subgoal.item == "carbon.txt":
            ask("Which carbon?")
        invented = Finding(claim="Gold is best.", evidence=[Quote(text="Gold", uri="gold.txt")])
        return Artifact(findings=[*row_reader(brief).findings, invented])

    run = review(home, papers(tmp_path / "in"), executor)
    assert (run.status, len(run.rejected)) == ("paused", 2)
    notes = [row["note"] for row in read_csv(export(home, "t.csv", "-f", "table"))]
    assert notes == ["", "not finished", ""]
    assert "Unfinished." in page_of(home).text
    for name in ("report.html", "f.csv", "f.jsonl"):
        text = export(home, name).read_text(encoding="utf-8")
        assert "lasted 950 cycles" in text
        assert "Gold" not in text


def test_a_run_with_no_columns_says_that_it_has_no_table(home, capsys):
    agent(home).run(GOAL)
    with pytest.raises(SystemExit) as stop:
        main(["export", "--home", str(home), "--format", "table"])
    assert stop.value.code == 2
    assert "has no `columns`. Use --format csv" in capsys.readouterr().err
