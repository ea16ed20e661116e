"""A page reads as a browser shows it."""

import pytest

from oncourse.readers.formats import read_bytes
from tests.readers.made_files import page_text


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("8,412<sup>3</sup> people", "8,412[^3] people"),
        ("12<sup><a href='#n'>4</a></sup> of them", "12[^4] of them"),
        ("12<a href='#n'><sup>4</sup></a>", "12[^4]"),
        ("in 1990.<sup>[7]</sup>", "in 1990.[^7]"),
        ("mice<sup>2,5</sup> and 412<sup>a</sup>", "mice[^2,5] and 412[^a]"),
        ("3×10<sup>−6</sup> m<sup>2</sup>, 2<sup>n+1</sup>", "3×10^−6 m^2, 2^(n+1)"),
        ("<b>10</b><span style='vertical-align: super'>6</span>", "10^6"),
        (
            "<style>p{} .c1, .c2{vertical-align:super} .x{text-decoration:line-through}</style>"
            "8,412<span class='c0 c2'>3</span> or <span class=x>9</span>8",
            "8,412[^3] or ~~9~~8",
        ),
        ("the 2<sup>nd</sup>, CO<sub>2</sub>, 101<sub>2</sub>", "the 2nd, CO2, 101_2"),
        ("2<sup>3</sup>⁄<sub>4</sub> in", "2 3⁄4 in"),
        ("5 <font face=Symbol>m</font>g", "5 μg"),
        ("<span style='display:none'>007</span>650", "650"),
        ("<math><mn>2</mn><mfrac><mn>3</mn><mn>4</mn></mfrac></math>", "2 3/4"),
        (
            "<math><mfrac><mrow><mi>a</mi><mo>+</mo><mn>1</mn></mrow>"
            "<msqrt><msup><mi>x</mi><mn>2</mn></msup></msqrt></mfrac></math>",
            "(a+1)/(√(x^2))",
        ),
        (
            "<span style='display:none'><math><semantics><msup><mn>10</mn><mn>4</mn></msup>"
            "<annotation>10^{4}</annotation></semantics></math></span>"
            "<span class='katex-html'>104</span>",
            "10^4",
        ),
        ("<mml:math><mml:msub><mml:mi>x</mml:mi><mml:mn>1</mml:mn></mml:msub></mml:math>", "x_1"),
        ("<ol start=3><li>a<li value=7><p>b</p><li>c</ol>", "3. a\n7. b\n8. c"),
        ("<ol reversed type=I><li>a<li>b<ol type=a><li>c</ol></ol>", "II. a\nI. b\n   a. c"),
    ],
)
def test_marks_equations_and_numbers_read_as_they_are_shown(markup, text):
    assert page_text(markup) == text


def test_merged_cells_are_repeated_and_blanks_keep_their_place():
    assert page_text(
        "<table><caption>Sales</caption><tr><td colspan=4>In thousands"
        "<tr><th rowspan=2>Site<th colspan=2>2023<th rowspan=2>Note<tr><th>Revenue<th>Cost"
        "<tr><td rowspan=2>Oak<td>620<td><td>a|b<tr><td colspan=2>none<td>17<br>650"
        "<tr><td>Elm<td>5</table>"
    ).split("\n") == [
        *["Sales", "", "In thousands", ""],
        "| Site | 2023 Revenue | 2023 Cost | Note |",
        "| --- | --- | --- | --- |",
        "| Oak | 620 | | a\\|b |",
        "| Oak | none | none | 17; 650 |",
        "| Elm | 5 | | |",
    ]


def test_a_header_across_two_columns_does_not_take_in_the_first_row():
    table = "<table><tr><th colspan=2>Name<th>Age<tr><td>Ann<td>Lee<td>40<tr><td>Bo<td>Wu<td>7"
    assert page_text(table).split("\n")[::2] == ["| Name | Name | Age |", "| Ann | Lee | 40 |"]


def test_a_table_that_lays_out_the_page_keeps_the_table_within_it():
    inner = "<table><tr><td>a<td>b<tr><td>1<td>2</table>"
    assert page_text(f"<table><tr><td>Menu<td><h1>Top</h1>{inner}</table>") == (
        "Menu\n\n# Top\n\n| a | b |\n| --- | --- |\n| 1 | 2 |"
    )


def test_a_span_past_the_tables_edge_ends_there():
    table = "<table><tr><td>a<td>b<tr><td rowspan=999999999>c<td colspan=999999999>d<tr><td>e"
    assert page_text(table).split("\n")[2:] == ["| c | d |", "| c | e |"]


@pytest.mark.parametrize(
    ("label", "encoding", "text"),
    [("iso-8859-1", "cp1252", "It’s 48 €"), ("gb2312", "gbk", "镕炉"), ("", "utf-16", "Käse")],
)
def test_a_pages_own_charset_is_read_as_browsers_read_it(label, encoding, text):
    page = read_bytes(".html", f"<meta charset='{label}'><p>{text}".encode(encoding))
    assert (page.text, page.encoding) == (text, "")


def test_a_charset_that_was_guessed_is_named():
    page = read_bytes(".html", "<p>Die Gebühr für Lübeck".encode("cp1252"))
    assert (page.text, page.encoding) == ("Die Gebühr für Lübeck", "cp1252")


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ('8,412<a href="n.xhtml#a" epub:type="noteref">1</a> people', "8,412[^1] people"),
        ('It fell.<a href="#n2"><span>2</span></a> Then', "It fell.[^2] Then"),
        ('See table <a href="#t3">3</a> and 2.<a href="#s1">1</a>', "See table 3 and 2.1"),
        ("<math><mfrac><mi>a</mi><mn>2</mn></mfrac><msqrt><mi>x</mi></msqrt></math>", "a/2 √x"),
    ],
)
def test_a_bare_link_to_a_note_or_a_root_does_not_join_a_number(markup, text):
    assert page_text(markup) == text
