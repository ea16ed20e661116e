import sys
import zipfile

import docx
import pytest
from fpdf import FPDF

from oncourse.tools.sources.library import Library

pytestmark = pytest.mark.slow


@pytest.fixture
def docs(tmp_path):
    (tmp_path / "docs").mkdir()
    return tmp_path / "docs"


@pytest.fixture
def library(tmp_path, docs):
    return Library([docs], tmp_path / "home" / "index")


def pdf_of(*pages):
    pdf = FPDF()
    pdf.set_font("Helvetica", size=10)
    for text in pages:
        pdf.add_page()
        pdf.text(20, 20, text)
    return pdf


def test_a_pdf_passage_gives_its_page(docs, library):
    pdf = pdf_of("An opening.", "", "Alumina extends life.")
    pdf.set_title("Cell Safety")
    pdf.output(docs / "a.pdf")
    (found,) = library.search("alumina")
    assert (found.text, found.title) == ("Alumina extends life.", "Cell Safety")
    assert (found.page, found.line) == (3, None)
    whole = library.read("a.pdf")
    assert whole.page == 1
    assert [page.strip() for page in whole.text.split("\f")] == ["An opening.", "", found.text]


def test_two_columns_drawn_line_by_line_come_out_in_reading_order(docs, library):
    left = [f"Left column line {n} of the running text" for n in range(12)] + ["on the electro-"]
    right = ["lyte and so on"] + [f"Right column line {n} of the running text" for n in range(12)]
    pdf = pdf_of("A title")
    for row, lines in enumerate(zip(left, right, strict=True)):
        for x, line in zip((20, 110), lines, strict=True):
            pdf.text(x, 40 + 4.2 * row, line)
    pdf.output(docs / "a.pdf")
    lines = library.read("a.pdf").text.splitlines()
    assert list(filter(None, lines)) == ["A title", *left, *right]


def test_word_gives_headings_paragraphs_and_tables_in_order(docs, library):
    document = docx.Document()
    document.add_heading("Cell Safety", 0)
    paragraph = document.add_paragraph("Al")
    paragraph.add_run("umina").bold = True
    paragraph.add_run(" <extends> cycle_life & more.")
    table = document.add_table(2, 2)
    for at, text in enumerate(["Coating", "Cycles", "Zirconia", "900"]):
        table.cell(*divmod(at, 2)).text = text
    document.add_paragraph("The end.")
    document.save(docs / "a.docx")
    found = library.read("a.docx")
    assert found.title == "Cell Safety"
    assert found.text == (
        "# Cell Safety\n\nAlumina <extends> cycle_life & more.\n\n"
        "| Coating | Cycles |\n| --- | --- |\n| Zirconia | 900 |\n\nThe end."
    )


def test_html_gives_the_visible_text_in_its_declared_encoding(docs, library):
    page = (
        "<meta charset=windows-1252><title>Cells</title><style>p{}</style><script>hide()</script>"
        "<h2>Café</h2><p>H<sub>2</sub>O &amp;\n <a href=x>salt</a><!-- note --><p>Two."
    )
    (docs / "a.html").write_bytes(page.encode("cp1252"))
    found = library.read("a.html")
    assert (found.title, found.text) == ("Cells", "## Café\n\nH2O & salt\n\nTwo.")


def test_an_exponent_and_struck_text_do_not_run_into_their_neighbours(docs, library):
    (docs / "a.html").write_text("<p>It lasted 10<sup>3</sup> cycles, at <del>9</del>8 V.")
    document = docx.Document()
    paragraph = document.add_paragraph("It lasted 10")
    paragraph.add_run("3").font.superscript = True
    paragraph.add_run(" cycles, at ")
    paragraph.add_run("9").font.strike = True
    paragraph.add_run("8 V.")
    document.save(docs / "a.docx")
    texts = {library.read(name).text for name in ("a.html", "a.docx")}
    assert texts == {"It lasted 10^3 cycles, at ~~9~~8 V."}


def test_the_blocks_of_a_page_with_no_line_breaks_stay_apart(docs, library):
    blocks = ["header", "blockquote", "figcaption", "aside", "main", "footer"]
    (docs / "a.html").write_text("".join(f"<{name}>{name}</{name}>" for name in blocks))
    assert library.read("a.html").text.split() == blocks


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.csv", 'name,n\n"zinc, pure",3\n'), ("a.tsv", "zinc\t3\n"), ("a.py", "def zinc(): ...\n")],
)
def test_tables_and_code_are_read_as_they_are(docs, library, name, text):
    (docs / name).write_text(text)
    assert library.search("zinc")[0].text == text.strip()


def test_documents_that_give_no_text_are_listed_with_the_reason(docs, library):
    scan = pdf_of("")
    scan.rect(10, 10, 50, 50)
    scan.output(docs / "scan.pdf")
    locked = pdf_of("Zinc.")
    locked.set_encryption(owner_password="owner", user_password="user")
    locked.output(docs / "locked.pdf")
    (docs / "cut.pdf").write_bytes(pdf_of("Zinc.").output()[:200])
    (docs / "text.docx").write_text("Zinc.")
    (docs / "locked.docx").write_bytes(b"\xd0\xcf\x11\xe0" + bytes(500))
    (docs / "deep.html").write_text("<div>" * 3000 + "zinc")
    with zipfile.ZipFile(docs / "bomb.docx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as bomb:
        bomb.writestr("word/document.xml", bytes(100_000_001))
    assert library.refresh() == (
        0,
        {
            "bomb.docx": "past the limit of 100 MB unpacked",
            "cut.pdf": "corrupt, or not a .pdf file",
            "deep.html": "past the limit of nesting: hundreds of levels deep",
            "locked.docx": "encrypted, or in Word's old format; save it as a plain .docx",
            "locked.pdf": "encrypted; save a copy with no password",
            "scan.pdf": "no text, as in a scan; run OCR on it",
            "text.docx": "corrupt, or not a .docx file",
        },
    )


def test_a_file_is_read_once_its_library_is_installed(docs, library, monkeypatch):
    pdf_of("Zinc.").output(docs / "a.pdf")
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "pypdfium2", None)
        hint = "needs a reader: pip install 'oncourse[documents]'"
        assert library.refresh() == (0, {"a.pdf": hint})
    assert library.refresh() == (1, {})
