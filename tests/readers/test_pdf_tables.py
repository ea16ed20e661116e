import pytest

from oncourse.text.pipe_tables import find_pipe_tables
from tests.readers.made_pdfs import cells, line, page, text

STOCK = [["Depot", "In", "Lost", "Out"], ["Leeds", "61", "", "9"], ["York", "58", "9", ""]]
SENTENCE = "A line of running text which fills its column"


def tables(*drawn):
    read = page(*drawn)
    return [list(table.rows(read)) for table in find_pipe_tables(read)]


def test_blank_cells_keep_their_place():
    assert tables(cells(STOCK)) == [STOCK]


def test_a_table_drawn_column_by_column_is_the_same():
    columns = zip((50, 150, 250, 350), zip(*STOCK, strict=True), strict=True)
    assert tables(*(cells([[cell] for cell in column], xs=[x]) for x, column in columns)) == [STOCK]


def test_a_sideways_table_is_read_upright():
    assert tables(text(50, 40, "Annex"), "q 0 1 -1 0 800 100 cm ", cells(STOCK, 400), "Q") == [
        STOCK
    ]


def test_sideways_headings_stand_over_their_columns():
    xs = (58, 158, 258, 358)
    headings = [text(x, 100, cell, sideways=True) for x, cell in zip(xs, STOCK[0], strict=True)]
    assert tables(cells(STOCK[1:], top=116), *headings) == [STOCK]


def test_a_wrapped_cell_is_one_cell():
    rows = [
        ["Pump", "Fault", "Days"],
        ["A", "Leaked at the main", "14"],
        ["", "seal when cold", ""],
        ["B", "Seized", "3"],
    ]
    assert tables(cells(rows, pitch=12)) == [
        [rows[0], ["A", "Leaked at the main seal when cold", "14"], rows[3]]
    ]


def test_a_label_is_given_to_each_row_of_its_group():
    rows = [["Soil", "Feed", "Yield"], ["Clay", "low", "4"], ["", "high", "6"]]
    rows += [["Sand", "low", "2"], ["", "high", "5"]]
    (table,) = tables(cells(rows))
    assert [row[0] for row in table] == ["Soil", "Clay", "Clay", "Sand", "Sand"]


@pytest.mark.parametrize("feeds", [["low", "high"], ["low", "mid", "high"]])
def test_a_label_in_the_middle_of_its_rows_is_given_to_each(feeds):
    rows = [["", feed, str(n)] for n, feed in enumerate(feeds * 2)]
    middle = 116 + 8 * (len(feeds) - 1)
    labels = text(50, middle, "Clay"), text(50, middle + 16 * len(feeds), "Sand")
    (table,) = tables(cells([["Soil", "Feed", "Yield"], *rows]), *labels)
    assert [row[:2] for row in table[1:]] == [[s, f] for s in ("Clay", "Sand") for f in feeds]


def test_one_missing_name_is_not_filled_in():
    rows = [["Name", "Job", "Age"], ["Ann", "Clerk", "31"], ["Bo", "Nurse", "44"]]
    rows += [["", "Cook", "28"], ["Cy", "Pilot", "50"]]
    assert tables(cells(rows)) == [rows]


def test_a_merged_cell_of_a_ruled_table_is_filled_in():
    across = [line(40, y, 340, y) for y in (88, 104, 120, 136)]
    down = [line(x, 88, x, 136) for x in (40, 140, 340)] + [line(240, 104, 240, 136)]
    rows = [["Site", "Cost"], ["Year", "2020", "2021"], ["Hull", "", "7"]]
    assert tables(cells(rows), *across, *down) == [[["Site", "Cost", "Cost"], *rows[1:]]]


def test_dots_between_a_label_and_its_figure_are_left_out():
    rows = [["Rent", "410"], ["Heat", "95"], ["Food", "260"]]
    dotted = [[label, ". " * 16, figure] for label, figure in rows]
    assert tables(cells(dotted, xs=(50, 75, 165))) == [rows]


@pytest.mark.parametrize(
    "beside",
    [
        text(50, 60, "12") + text(130, 60, "The title of the book, at the top of each page"),
        text(50, 84, "Table 3") + text(130, 84, "What each depot took in and sent out"),
        text(50, 154, "See above."),
    ],
    ids=["running head", "caption", "sentence"],
)
def test_what_is_beside_a_table_stays_out_of_it(beside):
    assert tables(beside, cells(STOCK)) == [STOCK]


def test_two_tables_with_a_sentence_between_are_two():
    other = [["Van", "Miles"], ["Red", "120"], ["Blue", "75"]]
    drawn = cells(STOCK), text(50, 156, "And the vans."), cells(other, 176, xs=(50, 200))
    assert tables(*drawn) == [STOCK, other]


@pytest.mark.parametrize("lines", [2, 5, 30])
@pytest.mark.parametrize("across", [False, True])
def test_two_columns_of_prose_are_no_table(lines, across):
    places = [(x, 100 + 12 * n) for x in (50, 310) for n in range(lines)]
    if across:
        places.sort(key=lambda place: place[1])
    assert tables(*(text(x, y, f"{SENTENCE} {y}") for x, y in places)) == []


def test_a_table_in_one_column_leaves_the_other_alone():
    left = [SENTENCE, SENTENCE, "", "Costs", "", "It cost 300.", "Paint", "Bolts", "", "Deck"]
    right = cells([[SENTENCE]] * 2, xs=[310], pitch=12), cells(STOCK, 148, (310, 370, 430, 490), 12)
    assert tables(cells([[each] for each in left], pitch=12), *right) == [STOCK]
