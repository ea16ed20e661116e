"""Slides, books, mail, notebooks, references and encodings, in a folder and on the web."""

import re

import nbformat.v4 as cells
import pytest
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

from oncourse import Agent, Artifact, Finding, Goal, InputError, Quote
from oncourse.readers.document import UnreadableError
from oncourse.readers.formats import read_bytes
from oncourse.tools import read, web_tools
from tests.readers.made_files import (
    TABLE_MAKERS,
    deck,
    ebook,
    mail,
    notebook,
    of_each_kind,
    saved,
    workbook,
)
from tests.tables.reviews import EACH, goal_for, table
from tests.tools.test_library import write
from tests.websites import article, open_site, outcomes, site
from tests.world import agent, evidence_of, subgoals

__all__ = ["open_site", "site"]
pytestmark = pytest.mark.slow

FACT = "The café cell lasted 650 cycles."
_, fetch = web_tools(allow_private=["127.0.0.1"])


def test_a_table_run_over_every_kind_of_file_has_each_cell(home, tmp_path):
    def executor(brief):
        """Offers the last cell of the row, and that cell joined to the one before it."""
        source = read(brief.subgoal.item)
        row = re.search(r"zirconia\W+(\d+)\W+(\d+)", source.text)
        quote = Quote(text=row[0], uri=source.uri)
        cells = ({"cycles": value} for value in (f"{row[1]},{row[2]}", row[1] + row[2], row[2]))
        return Artifact(findings=[Finding(claim=row[0], evidence=[quote], fields=c) for c in cells])

    files, expected = {}, {}
    for cycles, (ending, make) in enumerate(TABLE_MAKERS.items(), 650):
        rows = [["coating", "batch", "cycles"], ["tin", "", "90"], ["zirconia", "17", str(cycles)]]
        files[f"a{ending}"], expected[f"a{ending}"] = make(rows), str(cycles)
    goal = goal_for(write(tmp_path / "in", files), ["cycles"])
    run = agent(home, [EACH], executor, judge="offline").run(goal)
    assert {row[0]: row[1] for row in table(run)} == expected


def test_fetch_reads_what_a_folder_can_by_its_name_its_type_or_its_content(home, site):
    files = of_each_kind(FACT)
    urls = [site.serve(f"/a{end}", data, "application/octet-stream") for end, data in files.items()]
    urls += [
        site.serve("/get", files[".xlsx"], "application/zip"),
        site.serve("/cite", files[".ris"], "application/x-research-info-systems"),
        site.serve("/rows", files[".csv"].decode().encode("mac-roman"), "text/csv; charset=mac"),
    ]
    assert [FACT in got.text for got in outcomes(home, fetch, *urls)] == [True] * len(urls)


def test_a_fetched_file_says_what_was_unread_or_assumed(home, site):
    message = mail(FACT)
    message.add_attachment(b"x", "application", "pdf", filename="a.pdf")
    letter = site.serve("/a.eml", bytes(message), "message/rfc822")
    note = site.serve("/a.txt", "Die Gebühr in Lübeck beträgt 48 €.".encode("cp1252"), "text/plain")
    letter, note = outcomes(home, fetch, letter, note)
    assert letter.unread == ["1 attachment not read; save each as a file"]
    assert note.encoding == "cp1252"


def test_a_fetched_page_has_its_tables_equations_and_list_numbers(home, site):
    body = (
        "It held 8,412<sup>3</sup> of <math><msup><mn>10</mn><mn>4</mn></msup></math> cells.</p>"
        "<table><tr><th>Site<th>In<th>Out<tr><td rowspan=2>Oak<td>5<td>4<tr><td><td>6</table>"
        "<ol start=3><li>Either side may cancel.</li></ol><p>"
    )
    text = outcomes(home, fetch, site.serve("/a", article(body)))[0].text
    assert text.startswith("It held 8,412[^3] of 10^4 cells.")
    assert "| Site | In | Out |\n| --- | --- | --- |\n| Oak | 5 | 4 |\n| Oak | | 6 |\n" in text
    assert "3. Either side may cancel." in text


def test_slides_have_their_tables_charts_and_notes():
    slides = deck("Sales & costs", "Cells: 10")
    slide = slides.slides[0]
    power = slide.placeholders[1].text_frame.paragraphs[0].add_run()
    power.text = "6"
    power.font._element.set("baseline", "30000")
    grid = slide.shapes.add_table(3, 2, 0, 0, 9, 9).table
    for at, text in enumerate(["Site", "In", "Oak", "5", "", "6"]):
        grid.cell(*divmod(at, 2)).text = text
    grid.cell(1, 0).merge(grid.cell(2, 0))
    data = CategoryChartData(number_format="0%")
    data.categories = ["East", "West"]
    data.add_series("Share", [None, 0.4])
    slide.shapes.add_chart(XL_CHART_TYPE.PIE, 0, 0, 9, 9, data)
    slide.notes_slide.notes_text_frame.text = "Not audited."
    document = read_bytes(".pptx", saved(slides))
    assert document.title == "Sales & costs"
    assert document.text.split("\n\n") == [
        *["## Slide 1: Sales & costs", "Cells: 10^6"],
        "| Site | In |\n| --- | --- |\n| Oak | 5 |\n| Oak | 6 |",
        "| Chart | Share |\n| --- | --- |\n| East | |\n| West | 40% |",
        *["Speaker's notes:", "Not audited."],
    ]


def test_a_book_is_in_reading_order_and_names_what_is_missing_or_locked():
    chapters = {"a": "<p>10<span class=up>6</span></p>", "b": "<p>Flood.</p>"}
    book = read_bytes(".epub", ebook(chapters, "bxa"))
    assert (book.title, book.text) == ("Tides", "Flood.\n\n10^6")
    assert book.unread == ("part 2 of the book is missing",)
    lock = '<encryption><CipherReference URI="b/a%20x.xhtml"/></encryption>'
    with pytest.raises(UnreadableError, match="DRM"):
        read_bytes(".epub", ebook(chapters, encryption=lock))


def test_mail_has_its_fields_its_richest_form_and_what_it_forwards():
    message = mail("Rent 48")
    message.add_alternative("<p>Rent: 48 €</p>", subtype="html", charset="cp1252", cte="base64")
    message.add_attachment(mail("Früher 40.", charset="latin-1", cte="quoted-printable"))
    message.add_attachment(b"%PDF-", "application", "pdf", filename="lease.pdf")
    document = read_bytes(".eml", bytes(message))
    fields = "Subject: Café rent\nFrom: ann@example.org"
    assert document.text.split("\n\n") == [fields, "Rent: 48 €", fields, "Früher 40."]
    assert document.unread == ("1 attachment not read; save each as a file",)


def test_a_notebook_has_its_code_and_its_results():
    frame = "<table><tr><th><th>recall<tr><th>0<td>0.91</table>"
    outputs = [
        cells.new_output("stream", text="\x1b[1mdone\x1b[0m\n"),
        cells.new_output("display_data", {"text/html": frame, "text/plain": "recall 0 0.91"}),
    ]
    data = notebook(cells.new_markdown_cell("# Fit"), cells.new_code_cell("f()", outputs=outputs))
    assert read_bytes(".ipynb", data).text.split("\n\n") == [
        *["# Fit", "```\nf()\n```", "```output\ndone\n```"],
        "| | recall |\n| --- | --- |\n| 0 | 0.91 |",
    ]


def test_each_reference_is_a_section_and_one_that_is_cut_off_is_named():
    one = "TY  - JOUR\r\nTI  - Moss\r\nAU  - Lee, A\r\nAU  - Wu, B\r\nAB  - It grew\r\n2 mm.\r\n"
    document = read_bytes(".ris", f"\ufeff{one}ER  - \r\n{one}ER  -\r\n{one}".encode())
    section = "## Moss\n\nType of reference: JOUR\nAuthors: Lee, A; Wu, B\nAbstract: It grew 2 mm."
    assert document.text == f"2 references.\n\n{section}\n\n{section}"
    assert document.unread == ("1 reference with no ER line to end it",)


@pytest.mark.parametrize(
    ("text", "encoding", "assumed"),
    [
        ("Die Gebühr in Lübeck beträgt 48 €.", "cp1252", "cp1252"),
        ("Цена билета в Москве выросла.", "cp1251", "cp1251"),
        ("福岡の在庫は来月に補充します。", "cp932", "cp932"),
        ("这种涂层的寿命是八百次。", "gbk", "gb18030"),
        ("Which valve opened first?", "utf-16-le", "utf-16-le"),
        ("Цена билета в Москве выросла.", "utf-16-be", "utf-16-be"),
        ("Which café opened first?", "utf-16", ""),
        ("Which café opened first?", "utf-8-sig", ""),
    ],
)
def test_sources_and_goals_are_read_in_their_encoding(tmp_path, caplog, text, encoding, assumed):
    document = read_bytes(".txt", text.encode(encoding))
    assert (document.text, document.encoding) == (text, assumed)
    (tmp_path / "goal.md").write_bytes(text.encode(encoding))
    assert Goal.load(tmp_path / "goal.md").objective == text
    assert (f"read as {assumed}" in caplog.text) == bool(assumed)


def test_a_coloured_log_is_text():
    assert read_bytes(".log", b"\x1b[31mfailed\x1b[0m\x07").text == "\x1b[31mfailed\x1b[0m\x07"


def test_a_converted_file_is_cited_by_its_sheet(home, tmp_path):
    book = workbook(Old=[["Depot"], ["none"]], **{"<b>Stock": [["Depot", "Pallets"], ["Elm", 412]]})
    folder = write(tmp_path / "in", {"a.xlsx": saved(book)})
    goal = Goal(objective="How many pallets are at Elm?", sources=[folder])
    plan = [subgoals("a")[0].model_copy(update={"task": goal.objective})]
    run = Agent("offline", planner=plan, home=home).run(goal)
    assert run.findings[0].claim == "Elm | 412"
    assert "(a.xlsx, b Stock)" in evidence_of(run)
    assert "line" not in evidence_of(run).partition("## Findings")[0].rpartition("a.xlsx")[2]


def test_an_old_format_is_told_what_to_be_saved_as(tmp_path):
    with pytest.raises(InputError, match=r"a\.xls: unsupported kind of file; save it as \.xlsx"):
        Agent("offline", home=tmp_path / "home").run(
            Goal(objective="How many?", sources=[write(tmp_path / "in", {"a.xls": "x"})])
        )
