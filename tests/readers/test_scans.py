import pytest

from oncourse import Agent, Goal
from oncourse.readers import ocr
from oncourse.readers.document import UnreadableError
from oncourse.readers.pdf import pdf_file
from tests.readers.made_pdfs import cells, document, text, with_scan
from tests.tools.test_library import write

DEPOSIT = text(50, 100, "The deposit is 2,900 euros.", size=14)
STAMP = "Copy made by the town archive"
NEEDS_OCR = "a scan, which needs OCR: pip install 'oncourse[ocr]'"


@pytest.fixture
def no_ocr(monkeypatch):
    monkeypatch.setattr(ocr, "available", lambda: False)


@pytest.mark.slow
def test_a_quote_from_a_stamped_scan_is_marked_in_the_report(tmp_path):
    docs = write(tmp_path / "in", {"a.pdf": with_scan("A letter.", DEPOSIT, STAMP)})
    goal = Goal(objective="How much is the deposit?", sources=[docs])
    run = Agent("offline", home=tmp_path / "home").run(goal)
    (quote,) = run.findings[0].evidence
    assert (quote.page, quote.ocr) == (2, True)
    assert "The deposit is 2,900 euros." in quote.text
    assert "page 2 (read by OCR)" in run.report


@pytest.mark.slow
def test_a_scanned_table_keeps_its_blanks():
    rows = [["Depot", "Taken", "Lost"], ["Leeds", "", "19"], ["York", "58", "27"]]
    assert "| Leeds | | 19 |\n| York | 58 | 27 |" in document(with_scan("", cells(rows))).text


@pytest.mark.parametrize("stamp", ["", STAMP])
def test_without_ocr_a_scanned_page_is_named(no_ocr, stamp):
    read = document(with_scan("A letter.", DEPOSIT, stamp))
    assert (read.unread, read.ocr_pages) == ((f"page 2 is {NEEDS_OCR}",), ())


def test_without_ocr_a_stamp_does_not_pass_for_a_files_text(no_ocr):
    with pytest.raises(UnreadableError) as refused:
        document(with_scan("", DEPOSIT, STAMP))
    assert str(refused.value) == NEEDS_OCR


def test_pages_past_the_time_for_ocr_are_named(monkeypatch):
    monkeypatch.setattr(pdf_file, "OCR_SECONDS", 0)
    (unread,) = document(with_scan("A letter.", DEPOSIT)).unread
    assert unread == "page 2 is a scan, past the limit of 0 s of OCR; split the file"
