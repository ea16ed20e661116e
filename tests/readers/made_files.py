"""Small files of each kind, made in memory."""

import io
import zipfile
from email.message import EmailMessage

import docx
import fpdf
import nbformat
import openpyxl
import pptx
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from oncourse.readers.formats import read_bytes


def saved(document):
    document.save(file := io.BytesIO())
    return file.getvalue()


def zipped(parts):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as made:
        for name, content in parts.items():
            made.writestr(name, content)
    return file.getvalue()


def edited(data, name, change):
    """A ZIP file with one part changed, as no library would write it."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        parts = {each: archive.read(each) for each in archive.namelist()}
    return zipped(parts | {name: change(parts[name].decode())})


def page_text(markup):
    return read_bytes(".html", markup.encode()).text


def word(body, numbering=""):
    """A document with this XML in its body, and these definitions of lists."""
    document = docx.Document()
    lists = document.part.numbering_part.element
    for parent, xml in ((document.element.body, body), (lists, numbering)):
        for at, child in enumerate(list(parse_xml(f"<w:x {nsdecls('w', 'm')}>{xml}</w:x>"))):
            parent.insert(at, child)
    return saved(document)


def run(text, settings=""):
    return f'<w:r><w:rPr>{settings}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


def deck(title, text):
    slides = pptx.Presentation()
    slide = slides.slides.add_slide(slides.slide_layouts[1])
    slide.shapes.title.text, slide.placeholders[1].text = title, text
    return slides


def ebook(chapters, order=None, **more):
    items = "".join(f'<item id="{name}" href="{name}%20x.xhtml"/>' for name in chapters)
    spine = "".join(f'<itemref idref="{name}"/>' for name in order or chapters)
    return zipped(
        {
            "META-INF/container.xml": '<container><rootfile full-path="b/c.opf"/></container>',
            "b/c.opf": f"<package><title>Tides</title>{items}<spine>{spine}</spine></package>",
            "b/a.css": ".up { vertical-align: super }",
            **{f"b/{name} x.xhtml": f"<title/>{text}" for name, text in chapters.items()},
            **{f"META-INF/{name}.xml": text for name, text in more.items()},
        }
    )


def mail(text, **settings):
    message = EmailMessage()
    message["Subject"], message["From"] = "Café rent", "ann@example.org"
    message.set_content(text, **settings)
    return message


def notebook(*cells):
    return nbformat.writes(nbformat.v4.new_notebook(cells=list(cells))).encode()


def of_each_kind(text):
    """For each ending, a file that says `text`."""
    return {
        ".txt": text.encode("utf-16"),
        ".csv": f"id;note\n1;{text}\n".encode(),
        ".html": f"<p>{text}</p>".encode(),
        ".docx": word(f"<w:p>{run(text)}</w:p>"),
        ".xlsx": saved(workbook(Notes=[["id", "note"], [1, text]])),
        ".pptx": saved(deck("Notes", text)),
        ".epub": ebook({"a": f"<p>{text}</p>"}),
        ".eml": bytes(mail(text)),
        ".ipynb": notebook(nbformat.v4.new_markdown_cell(text)),
        ".ris": f"TY  - JOUR\nTI  - Notes\nAB  - {text}\nER  - \n".encode(),
    }


def _lines(rows, separator):
    return "\n".join(map(separator.join, rows))


def _html(rows):
    return "<table>" + "".join("<tr><td>" + "<td>".join(row) for row in rows) + "</table>"


def _filled(document, table, rows):
    for down, row in enumerate(rows):
        for across, text in enumerate(row):
            table.cell(down, across).text = text
    return saved(document)


def _word_table(rows):
    document = docx.Document()
    return _filled(document, document.add_table(len(rows), len(rows[0])), rows)


def _slide_table(rows):
    slides = deck("Trial", "")
    shape = slides.slides[0].shapes.add_table(len(rows), len(rows[0]), 0, 0, 10**6, 10**6)
    return _filled(slides, shape.table, rows)


def _pdf_table(rows):
    pdf = fpdf.FPDF()
    pdf.add_page()
    pdf.set_font("helvetica")
    with pdf.table(rows):
        pass
    return bytes(pdf.output())


def _notebook_table(rows):
    output = nbformat.v4.new_output("display_data", {"text/html": _html(rows)})
    return notebook(nbformat.v4.new_code_cell("trial", outputs=[output]))


# For each ending, what makes a file that has some rows as a table.
TABLE_MAKERS = {
    ".txt": lambda rows: _lines(rows, " | ").encode("utf-16"),
    ".csv": lambda rows: f"Café trial\n{_lines(rows, ',')}".encode("cp1252"),
    ".tsv": lambda rows: _lines(rows, "\t"),
    ".html": _html,
    ".pdf": _pdf_table,
    ".docx": _word_table,
    ".xlsx": lambda rows: saved(workbook(Trial=rows)),
    ".pptx": _slide_table,
    ".epub": lambda rows: ebook({"a": _html(rows)}),
    ".eml": lambda rows: bytes(mail(_html(rows), subtype="html")),
    ".ipynb": _notebook_table,
    ".ris": lambda rows: f"TY  - JOUR\nTI  - Trial\nN1  - {' | '.join(rows[-1])}\nER  - \n",
}
