"""A workbook reads as its sheets show it."""

from datetime import date, datetime, time, timedelta

import pytest
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont

from oncourse.readers.workbook import read_workbook
from tests.readers.made_files import edited, saved, workbook

SHEET = "xl/worksheets/sheet1.xml"
SHOWN = [
    (0.1 + 0.2, "General", "0.3"),
    (0.125, "0.0%", "12.5%"),
    (12, '0"%"', "12%"),
    (2.5, "0", "3"),
    (-1200.5, '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\)', "-$1,200.50"),
    (48, "#,##0.00\\ [$€-407]", "48.00 €"),
    (1_250_000, '0.0#,,"M"', "1.25M"),
    (7, "00000", "00007"),
    (12345, "0.00E+00", "1.23E+04"),
    (0.75, "# ?/?", "0.75"),
    (5, 'General" kg"', "5 kg"),
    (date(2024, 2, 1), "dd/mm/yy", "2024-02-01"),
    (date(2024, 2, 1), "mmm-yy", "2024-02"),
    (datetime(2024, 2, 1, 9, 30), "m/d/yy h:mm", "2024-02-01 09:30"),  # noqa: DTZ001
    (time(9, 30), "h:mm", "09:30"),
    (timedelta(hours=30), "[h]:mm:ss", "30:00:00"),
    (True, "General", "TRUE"),
    (CellRichText("412", TextBlock(InlineFont(vertAlign="superscript"), "3")), "@", "412[^3]"),
]


def test_values_read_as_they_are_shown():
    book = workbook(A=[["Value"], *([value] for value, _, _ in SHOWN)])
    for row, (_, code, _) in enumerate(SHOWN, 2):
        book["A"].cell(row, 1).number_format = code
    rows = read_workbook(saved(book)).text.split("\n")[4:]
    rounded = "Some numbers are rounded, as the sheet shows them."
    assert rows == [*(f"| {text} |" for _, _, text in SHOWN), "", rounded]


def test_a_table_beside_another_is_apart_from_it_and_a_spacer_parts_nothing():
    rows = [["Site", "In", None, "Out", "Left", None, "Year", "Sum"]]
    rows += [["Oak", 5, None, 4, 1, None, "Last", 7], ["Elm", 3, None, 1, 2, None, "This", 8]]
    assert read_workbook(saved(workbook(A=[*rows, ["Ash", 2, None, 0, 2]]))).text.split("\n\n")[
        1:
    ] == [
        "| Site | In | Out | Left |\n| --- | --- | --- | --- |\n"
        "| Oak | 5 | 4 | 1 |\n| Elm | 3 | 1 | 2 |\n| Ash | 2 | 0 | 2 |",
        "| Year | Sum |\n| --- | --- |\n| Last | 7 |\n| This | 8 |",
    ]


def test_a_sheet_has_its_title_its_merged_cells_a_second_table_and_its_notes():
    first = [["Site", "2023"], [None, "In", "Out"], ["Oak", 5, 4], [], [None, None, 6], ["Elm", 1]]
    second = [["Staff"], ["Name", "Age"], ["Ann", 40]]
    book = workbook(A=[["Sales"], [], *first, [], *second, [], ["From the books."]])
    for cells in ("A1:C1", "A3:A4", "B3:C3", "A5:A7"):
        book["A"].merge_cells(cells)
    assert read_workbook(saved(book)).text.split("\n\n") == [
        "## A",
        "Sales",
        "| Site | 2023 In | 2023 Out |\n| --- | --- | --- |\n"
        "| Oak | 5 | 4 |\n| Oak | | 6 |\n| Elm | 1 | |",
        "Staff",
        "| Name | Age |\n| --- | --- |\n| Ann | 40 |",
        "From the books.",
    ]


@pytest.mark.parametrize(
    ("cached", "text"), [("7", "7"), ("", "(not calculated)"), ("0", "(not calculated)")]
)
def test_a_formula_gives_its_saved_value_or_is_named_as_unread(cached, text):
    def with_value(xml):
        return (
            xml.replace("<v />", "<v></v>")
            .replace("<v/>", "<v></v>")
            .replace("<v><", f"<v>{cached}<")
        )

    data = saved(workbook(A=[["a", "sum"], ["x", "=3+4"]]))
    document = read_workbook(edited(data, SHEET, with_value))
    assert document.text.endswith(f"| x | {text} |")
    assert [why.partition(";")[0] for why in document.unread] == (
        [] if cached == "7" else ["sheet 1 has 1 formula with no saved value"]
    )


def test_what_is_hidden_is_read_and_said_to_be_hidden():
    book = workbook(A=[["a", "b"], [1, 2], [3, 4]], Old=[["a"], [9]])
    book["Old"].sheet_state = "hidden"
    book["A"].row_dimensions[2].hidden = book["A"].column_dimensions["B"].hidden = True
    blocks = read_workbook(saved(book)).text.split("\n\n")
    assert blocks[1] == "This includes 1 row and 1 column that the sheet hides."
    assert blocks[2].endswith("| 1 | 2 |\n| 3 | 4 |")
    assert blocks[3] == "## Old (hidden)"


def test_a_far_cell_and_a_merge_of_the_whole_sheet_cost_nothing():
    book = workbook(A=[["a", "b"], [1, 2]])
    book["A"]["XFD1048576"] = "far"
    merge = '</sheetData><mergeCells><mergeCell ref="B2:XFC1048575"/></mergeCells>'
    data = edited(saved(book), SHEET, lambda xml: xml.replace("</sheetData>", merge))
    assert read_workbook(data).text.split("\n")[4:] == ["| 1 | 2 | |", "| | | far |"]
