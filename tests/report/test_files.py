"""The report as Markdown and Word, and its sources as BibTeX, each read back by another program."""

import json
import shutil
import subprocess
import sys
from zipfile import ZipFile

import mammoth
import pytest
from bs4 import BeautifulSoup

from oncourse import Artifact, Finding, Quote, Source, Subgoal, tool
from oncourse.cli import main
from oncourse.tools import query
from tests.released.make_homes import HOMES
from tests.report.test_statements import DOCUMENT
from tests.report.writing import writes, written
from tests.tables.reviews import papers
from tests.tables.test_export import MARKUP, copying, export
from tests.world import GOAL, agent, fact

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("pandoc_installed")]

TEXTS = [*MARKUP, "[^1] a ^[note] and [^2]: no", "Wow!", "x^", "塗膜は長持ちする", "الطلاء يدوم"]


def pandoc(path, to, kind):
    command = ["pandoc", path, "--wrap=none", f"--from={kind}", f"--to={to}"]
    return subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout


@pytest.fixture(params=["md", "docx"])
def read_back(request):
    """A home's report as HTML, with a † for each mark, and the note of each."""

    def read(home):
        path = export(home, f"report.{request.param}")
        if request.param == "md":
            html = pandoc(path, "html", "commonmark+pipe_tables+footnotes")
        else:
            html = mammoth.convert_to_html(path, style_map="p.SourceCode => pre:fresh").value
        page = BeautifulSoup(html, "lxml")
        for back in page.select("li[id] a[href^='#'], pre a"):
            back.decompose()
        marks = page.select("a[href^='#']")
        notes = {each["id"]: each.extract() for each in page.select("li[id]")}
        for mark in marks:
            mark.string = "†"
        return page, [notes[mark["href"][1:]] for mark in marks]

    return read


def citing(home, *sources):
    """A run with one finding, which quotes the last line of each source."""

    @tool
    def look(number: int) -> Source:
        """Read a page."""
        return sources[number]

    def executor(brief):
        page = look(int(brief.subgoal.id[1:]))
        quote = Quote(text=page.text.splitlines()[-1], uri=page.uri)
        return Artifact(findings=[Finding(claim=quote.text, evidence=[quote])])

    subgoals = [Subgoal(id=f"s{n}", task="Read it") for n in range(len(sources))]
    return agent(home, subgoals, executor, concurrency=1).run(GOAL)


def entries(home):
    return json.loads(pandoc(export(home, "sources.bib"), "csljson", "biblatex"))


def test_tables_lists_and_code_come_through_and_each_citation_is_a_note(home, read_back):
    written(home, writer=writes(DOCUMENT))
    page, notes = read_back(home)

    assert [each.text for each in page.select("h1, h2, h3")] == ["Coatings", "Lives", "By coating"]
    rows = [[cell.text for cell in row.select("th, td")] for row in page.select("tr")]
    assert rows == [["Coating", "Life"], ["a|b", "198 cycles†"], ["c", "199 cycles†"]]
    assert (page.strong.text, page.em.text) == ("a", "avoid")
    assert page.select_one("ol > li > ul > li").text.strip() == "It lasts."
    assert page.pre.text == 'lives["c"][1]'
    assert [note.text.strip()[:3] for note in notes] == ["a.t", "a.t", "b.t", *["c.t"] * 3]
    assert f"“{fact('b')}”" in notes[2].text


def test_markup_and_other_scripts_stay_text(home, tmp_path, read_back):
    copying(home, tmp_path, TEXTS, "<i>{:02}|*.txt", "<u>a|b")
    page, notes = read_back(home)

    shown = [text.replace("`<b>x</b>`", "<b>x</b>") for text in TEXTS]
    cells = [td.text.removesuffix("†").rstrip() for td in page.select("tbody td + td")]
    assert cells == shown
    assert len(page.select("td a")) == len(TEXTS)
    for number, text in enumerate(shown):
        first = next(note for note in notes if f"<i>{number:02}|*.txt" in note.text)
        assert f", line 1: “{text}”" in first.text
    for part in (page, *notes):
        assert not part.select("script, img, i, u, b, em, a:not([href^='#'])")
    assert str(tmp_path) not in f"{page}{notes}"


def test_a_note_links_to_a_web_page_and_to_nothing_else(home, read_back):
    citing(
        home,
        Source(uri="a", text="Tin lasts.", link="javascript:f()"),
        Source(uri="b", text="Zinc lasts.", link="https://example.org/a_(b)?c=1"),
    )
    links = [link["href"] for note in read_back(home)[1] for link in note.select("a")]
    assert set(links) == {"https://example.org/a_%28b%29?c=1"}


def test_a_querys_note_has_its_sql_and_its_result_and_it_is_no_document(home, tmp_path, read_back):
    def executor(brief):
        (result,) = query("SELECT count(*) AS papers FROM documents")
        quote = Quote(text=result.text, uri=result.uri)
        return Artifact(findings=[Finding(claim="There are 3 papers.", evidence=[quote])])

    goal = GOAL.model_copy(update={"sources": [papers(tmp_path / "in")]})
    run = agent(home, executor=executor).run(goal)
    note = read_back(home)[1][0]

    assert "SELECT count(*) AS papers FROM documents" in note.text
    assert run.findings[0].quotes[0].text.split() == note.pre.get_text("\n").split()
    assert entries(home) == []


def test_a_report_of_the_first_release_keeps_its_citations(tmp_path, read_back):
    shutil.unpack_archive(HOMES / "format-1" / "series.zip", tmp_path)
    page, notes = read_back(tmp_path / "home")

    assert "[1]" not in page.text
    assert "ceria.md (Ceria), line 1: “# Ceria The ceria coating lasted" in notes[0].text
    assert entries(tmp_path / "home")[0]["title"] == "Ceria"


def test_word_parts_notes_that_touch_and_turns_right_to_left_text(home):
    written(home, writer=writes(f"{fact('a')[:-1]} [q1][q2].", opening="الطلاء معروف [1]."))
    path = export(home, "report.docx")

    marks = BeautifulSoup(mammoth.convert_to_html(path).value, "lxml").select("h2 + p sup")
    assert "".join(each.text for each in marks) == "[2],[3]"
    paragraphs = BeautifulSoup(ZipFile(path).read("word/document.xml"), "xml").select(
        "w|p:has(w|bidi)"
    )
    assert [each.text for each in paragraphs] == ["الطلاء معروف."]


@pytest.mark.parametrize("remedy", ["pip install 'oncourse[word]'", "install pandoc"])
def test_word_names_what_is_missing(home, monkeypatch, capsys, remedy):
    agent(home).run(GOAL)
    if "pandoc" in remedy:
        monkeypatch.setenv("PATH", str(home))
    else:
        monkeypatch.setitem(sys.modules, "docx", None)
    with pytest.raises(SystemExit) as stop:
        main(["export", "--home", str(home), "-o", str(home / "report.docx")])
    assert stop.value.code == 2
    assert remedy in capsys.readouterr().err


def test_bibtex_has_each_document_once_with_what_its_header_says(home):
    header = (
        "Title: Tin at 45 °C\nAuthors: Lee, Ann; 王, 波\nJournal name: Coats & Films\n"
        "Date: 3 May 2021\nDOI: https://doi.org/10.1234/a_b\n\n"
    )
    title = r"} @misc{x, 100% of $5 #1_a \input{/etc} <b> ~^"
    citing(
        home,
        Source(uri="Étain.txt", text=header + "Tin lasts."),
        Source(uri="Étain.txt", text=header + "Tin is soft."),
        Source(uri="old/etain.txt", text="Author: Ann Lee <a@b.org>, Bo Wu\nStatus: old\n\nZinc."),
        Source(uri="https://www.example.org/a{b}", text="Lead lasts.", title=title),
    )
    paper, namesake, page = entries(home)

    assert paper == {
        "id": "etain",
        "type": "article-journal",
        "author": [{"family": "Lee", "given": "Ann"}, {"family": "王", "given": "波"}],
        "title": "Tin at 45 °C",
        "container-title": "Coats & Films",
        "issued": {"date-parts": [[2021]]},
        "DOI": "10.1234/a_b",
        "publisher": "Étain.txt",
    }
    assert namesake["id"] == "etain:2"
    assert [each["family"] for each in namesake["author"]] == ["Lee", "Wu"]
    assert (page["title"], page["URL"]) == (title, "https://www.example.org/a%7Bb%7D")
    assert "issued" not in page
