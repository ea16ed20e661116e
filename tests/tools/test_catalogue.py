import pytest

from oncourse.tools.sources.library import Library
from tests.tools.test_library import write


def library_of(tmp_path, files):
    return Library([write(tmp_path / "docs", files)], tmp_path / "home" / "index")


@pytest.mark.parametrize(
    "top",
    [
        "Status: Draft\nAuthor: Ann,\n   Bo\n",
        "---\nStatus: Draft\nAuthor: [Ann, Bo]\n---\n",
        "---\nStatus: Draft\nAuthor:\n  - Ann\n  - Bo\n---\n",
        '+++\nStatus = "Draft"\nAuthor = ["Ann", "Bo"]\n+++\n',
        "# Coatings\n\n- Status: Draft\n- Author: Ann, Bo\n",
        "# Coatings\n\n**Status:** Draft\n\n**Author**: Ann, Bo\n",
        "========\nCoatings\n========\n\n:Status: Draft\n:Author: Ann, Bo\n",
    ],
)
def test_a_header_gives_fields_to_the_document_and_its_passages(tmp_path, top):
    library = library_of(tmp_path, {"a.md": f"{top}\nAlumina lasts.\n\nNote: this is no field."})
    fields = {"Status": "Draft", "Author": "Ann, Bo"}
    assert library.read("a.md").fields == library.search("alumina")[0].fields == fields


@pytest.mark.parametrize(
    "text",
    ["Note: one line is a sentence.\n\nAlumina.", "See https://a.example\nor http://b.example"],
)
def test_prose_with_a_colon_is_no_header(tmp_path, text):
    assert library_of(tmp_path, {"a.md": text}).read("a.md").fields == {}


def test_front_matter_stays_text_and_is_bounded(tmp_path):
    nested = "".join(f"n{n + 1}: &n{n + 1} [{f'*n{n}, ' * 9}]\n" for n in range(30))
    many = "".join(f"f{n}: x\n" for n in range(100))
    top = f'version: 3.10\nodd: "\\0\\ud800"\nlong: {"y" * 3000}\nn0: &n0 [a]\n{nested}{many}'
    fields = library_of(tmp_path, {"a.md": f"---\n{top}---\nText."}).read("a.md").fields
    assert (fields["version"], fields["odd"], len(fields)) == ("3.10", "\ufffd\ufffd", 40)
    assert len(fields["long"]) <= 1000


def test_a_passage_has_the_headings_that_it_is_under(tmp_path):
    files = {
        "a.md": "# Title\n\n## Rejected\n\n### Ceria\n\n```\n# a comment\nx\n```\n\nIt cracked.",
        "b.rst": "Kept\n====\n\nA.\n\nZirconia\n--------\n\nIt flaked.\n\nEnd\n===\n\nIt ended.",
        "c.py": "# a comment\n\n# another\nmelted = True",
    }
    library = library_of(tmp_path, files)
    found = [library.search(word)[0].section for word in ("cracked", "flaked", "ended", "melted")]
    assert found == ["Rejected > Ceria", "Kept > Zirconia", "End", ""]


def test_the_catalogue_names_every_document_that_fits(tmp_path):
    files = {"old/a.md": "Title: Alumina\nDue-Date: May\n\nText.", "b.txt": "Text."}
    assert library_of(tmp_path, files).catalogue(2000).splitlines() == [
        "2 documents, of 40 characters in all.",
        "Folders: ./ (1); old/ (1)",
        "Kinds: .txt (1); .md (1)",
        "Header fields, with how many documents have each, and its commonest values:",
        "- due_date (1): May (1)",
        "Documents:",
        "- b.txt",
        "- old/a.md: Alumina",
    ]


def test_a_catalogue_of_many_keeps_to_its_limit_and_says_that_it_is_a_sample(tmp_path):
    status = ["Final", "Final", "Draft"]
    files = {f"{n:03}.md": f"Title: É {n}\nStatus: {status[n % 3]}\n\nText." for n in range(300)}
    library = library_of(tmp_path, files)
    for limit in (10, 100, 300, 700, 3000):
        assert len(library.catalogue(limit).encode()) <= limit
    catalogue = library.catalogue(700)
    assert "- status (300): Final (200); Draft (100)" in catalogue
    assert "An even sample of" in catalogue
    assert "\n- 00" in catalogue
    assert "\n- 29" in catalogue
