import pytest

from oncourse.text.quotes import find
from tests.readers.made_pdfs import cells, line, page, raised, text


@pytest.mark.parametrize(
    ("before", "mark", "after", "read"),
    [
        ("A dose of 10", "9", " cells", "A dose of 10^9 cells"),
        ("A rate of 10", "-4", " a day", "A rate of 10^-4 a day"),
        ("It has 5,120", "7", " homes", "It has 5,120[^7] homes"),
        ("As was shown.", "12,13", " Next", "As was shown.[^12,13] Next"),
        ("A plot of 35 m", "2", " in all", "A plot of 35 m^2 in all"),
        ("On the 4", "th", " day", "On the 4th day"),
    ],
)
def test_raised_text_never_joins_its_number(before, mark, after, read):
    assert page(raised(100, before, mark, after)) == read


@pytest.mark.parametrize(("base", "read"), [("45", "45[^2]"), ("10", "10^2"), ("9 km", "9 km^2")])
def test_a_note_on_the_page_decides_a_doubtful_mark(base, read):
    lines = raised(100, f"We saw {base}", "2", " in all"), text(50, 112, "and no more")
    assert f"We saw {read} in all" in page(*lines, text(50, 700, "2 By our count.", size=7))


def test_a_quote_may_leave_out_a_footnote_mark_but_not_an_exponent():
    read = page(raised(100, "It has 5,120", "7", " homes"), raised(130, "and 10", "9", " cells"))
    assert read[slice(*find("has 5,120 homes", read))] == "has 5,120[^7] homes"
    assert not any(find(quote, read) for quote in ("5,1207 homes", "10 cells", "109 cells"))


def test_maths_fonts_give_the_signs_that_they_show():
    minus = text(50, 100, "At"), text(64, 100, "\0", font="M"), text(68, 100, "7 degrees")
    assert page(*minus) == "At −7 degrees"
    micro = text(50, 100, "5"), text(59, 100, "m", font="S"), text(64.8, 100, "g")
    assert page(*micro) in ("5 μg", "5 µg")


@pytest.mark.parametrize(("first", "second"), [("שלום", "עד"), ("عدد", "سكان")])
def test_right_to_left_words_are_read_as_typed_and_their_numbers_forwards(first, second):
    seen = f"{second[::-1]} 1,250 {first[::-1]}"
    assert page(text(50, 100, seen, font="U")) == f"{first} 1,250 {second}"


def test_struck_text_is_marked_and_underlined_text_is_not():
    price = text(50, 100, "Now 900 800")
    assert page(price, line(72.5, 97, 89.5, 97)) == "Now ~~900~~ 800"
    assert page(price, line(72.5, 101, 89.5, 101)) == "Now 900 800"


def test_what_was_filled_in_follows_its_label():
    def field(y, entries):
        return f"<</Subtype/Widget/T(f{y})/Rect[120 {797 - y} 220 {810 - y}]{entries}>>"

    fields = [
        field(100, "/FT/Tx/V(640 pounds)"),
        field(130, "/FT/Btn/V/Yes/AS/Yes/AP<</N<</Yes 4 0 R>>>>"),
        field(160, "/FT/Btn/V/Off/AS/Off/AP<</N<</Yes 4 0 R>>>>"),
        field(190, "/FT/Tx/Ff 8192/V(hunter2)"),
    ]
    labels = cells([["Fee:"], ["Paid:"], ["Late:"], ["Password:"]], pitch=30)
    read = page(labels, annotations=fields)
    assert read.split("\n\n") == ["Fee: 640 pounds", "Paid: [x]", "Late: [ ]", "Password:"]


def test_a_quote_is_found_across_a_korean_line_wrap():
    read = page(text(50, 100, "올해 방문", font="U"), text(50, 112, "객은 52명이다", font="U"))
    assert find("올해 방문객은 52명이다", read) == (0, len(read))
    assert find("올해방문객은 52명이다", read) is None


def test_a_quote_may_run_over_cells_but_not_over_a_blank_one():
    read = page(cells([["Depot", "In", "Lost"], ["Leeds", "61", "4"], ["York", "", "9"]]))
    assert read[slice(*find("Leeds 61 4", read))] == "Leeds | 61 | 4"
    assert find("York 9", read) is None
    assert find("Leeds 614", read) is None


@pytest.mark.parametrize("quote", ["the non-return valve", "the nonreturn valve"])
def test_a_quote_is_found_across_a_hyphen_in_a_wrapped_cell(quote):
    rows = [["Pump", "Fault", "Days"], ["A", "Leaked at the non-", "14"], ["", "return valve"]]
    read = page(cells([*rows, ["B", "Seized", "3"]], pitch=12))
    assert "valve | 14 |" in read
    assert find(quote, read)
