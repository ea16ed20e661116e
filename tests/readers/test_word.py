"""A Word document reads as Word shows it."""

import docx
import pytest

from oncourse.readers.word import read_word
from tests.readers.made_files import edited, run, saved, word, zipped

pytestmark = pytest.mark.slow

LEVELS = [("decimal", "%1."), ("decimal", "%1.%2"), ("lowerLetter", "(%3)")]
NUMBERING = (
    '<w:abstractNum w:abstractNumId="70">'
    + "".join(
        f'<w:lvl w:ilvl="{n}"><w:start w:val="1"/><w:numFmt w:val="{kind}"/>'
        f'<w:lvlText w:val="{text}"/></w:lvl>'
        for n, (kind, text) in enumerate(LEVELS)
    )
    + '</w:abstractNum><w:num w:numId="70"><w:abstractNumId w:val="70"/></w:num>'
    '<w:num w:numId="71"><w:abstractNumId w:val="70"/>'
    '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="8"/></w:lvlOverride></w:num>'
)
CHANGE = 'w:id="1" w:author="E"'
RAISED = '<w:vertAlign w:val="superscript"/>'


def item(text, level=0, number=70, mark=""):
    place = f'<w:numPr><w:ilvl w:val="{level}"/><w:numId w:val="{number}"/></w:numPr>'
    return f"<w:p><w:pPr>{place}<w:rPr>{mark}</w:rPr></w:pPr>{text and run(text)}</w:p>"


def math(text):
    return f"<m:r><m:t>{text}</m:t></m:r>"


def test_clauses_have_the_numbers_that_word_shows():
    body = [item("A"), item("B", 1), item("C", 2), f"<w:p>{run('Aside')}</w:p>", item("D", 2)]
    body += [item("", mark=f"<w:del {CHANGE}/>"), item("E"), item("F", 1), item("G", 2)]
    body += [item("H", number=71), item("I", number=71)]
    assert read_word(word("".join(body), NUMBERING)).text.split("\n\n") == [
        *["1. A", "1.1 B", "(a) C", "Aside", "(b) D"],
        *["2. E", "2.1 F", "(a) G", "8. H", "9. I"],
    ]


def test_a_style_gives_numbers_and_bullets_too():
    document = docx.Document()
    for text, style in [("a", "List Number"), ("b", "List Bullet"), ("c", "List Number")]:
        document.add_paragraph(text, style)
    assert read_word(saved(document)).text == "1. a\n\n* b\n\n2. c"


@pytest.mark.parametrize(
    ("runs", "text"),
    [
        (run("5 ") + run("m", '<w:rFonts w:ascii="Symbol"/>') + run("g"), "5 μg"),
        (run("\uf0b1", '<w:rFonts w:ascii="Symbol"/>') + run("3"), "±3"),
        (run("8,412") + run("1", RAISED) + run("2", RAISED), "8,412[^12]"),
        (run("10") + run("6", '<w:position w:val="8"/>'), "10^6"),
        (run("4") + run("99", "<w:vanish/>") + run("0 kg"), "40 kg"),
        (run("Table ") + f'<w:fldSimple w:instr="SEQ T">{run("3")}</w:fldSimple>', "Table 3"),
        (
            f"<w:del {CHANGE}><w:r><w:delText>70</w:delText></w:r></w:del>"
            f"<w:moveFrom {CHANGE}>{run('x')}</w:moveFrom><w:ins {CHANGE}>{run('85')}</w:ins>"
            f"<w:moveTo {CHANGE}>{run(' kg')}</w:moveTo>",
            "85 kg",
        ),
        (
            f"<m:oMath>{math('F=4')}{math('5×')}<m:sSup><m:e>{math('10')}</m:e>"
            f"<m:sup>{math('3')}</m:sup></m:sSup>{math('+2')}<m:f><m:num>{math('1')}</m:num>"
            f"<m:den>{math('n+1')}</m:den></m:f></m:oMath>",
            "F=45×10^3+2 1/(n+1)",
        ),
    ],
)
def test_a_paragraph_reads_as_it_is_shown(runs, text):
    assert read_word(word(f"<w:p>{runs}</w:p>")).text == text


def test_a_footnote_is_apart_from_its_number_and_its_text_follows():
    space = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
    mark = f'<w:r><w:rPr>{RAISED}</w:rPr><w:footnoteReference w:id="2"/></w:r>'
    body = f"<w:body><w:p>{run('It is 10')}{mark}</w:p></w:body>"
    note = f'<w:footnote w:id="2"><w:p>{run("In 2020.")}</w:p></w:footnote>'
    parts = {
        "word/document.xml": f"<w:document {space}>{body}</w:document>",
        "word/footnotes.xml": f"<w:footnotes {space}>{note}</w:footnotes>",
        "word/charts/chart1.xml": "<chart/>",
    }
    document = read_word(zipped(parts))
    assert document.text == "It is 10[^1]\n\n[^1]: In 2020."
    assert document.unread == ("1 chart could not be read",)


def test_merged_cells_are_repeated_and_a_short_row_keeps_its_columns():
    document = docx.Document()
    table = document.add_table(4, 3)
    for at, text in enumerate(["Site", "In", "Out", "", "5", "4", "", "", "", "GONE", "7", "6"]):
        table.cell(*divmod(at, 3)).text = text
    table.cell(1, 0).merge(table.cell(2, 0)).text = "Oak"
    table.cell(2, 1).merge(table.cell(2, 2)).text = "shut"

    def indented(xml):
        end = xml.index("</w:tc>", xml.index("GONE")) + len("</w:tc>")
        opening = "<w:tr><w:trPr><w:gridBefore w:val='1'/></w:trPr>"
        return xml[: xml.rindex("<w:tr>")] + opening + xml[end:]

    text = read_word(edited(saved(document), "word/document.xml", indented)).text
    assert text.split("\n")[2:] == ["| Oak | 5 | 4 |", "| Oak | shut | shut |", "| | 7 | 6 |"]


def test_page_headers_footers_and_comments_follow_the_text():
    document = docx.Document()
    document.add_comment(document.add_paragraph("It cost 40.").runs, "Surely <45>?")
    section = document.sections[0]
    section.header.paragraphs[0].text, section.footer.paragraphs[0].text = "Draft\t17", "3"
    text = read_word(saved(document)).text
    assert text == "It cost 40.\n\n[Comment] Surely <45>?\n\n[Page header] Draft 17"
