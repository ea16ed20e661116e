"""`oncourse sources`: what a run would read."""

import pytest

from tests.tools.test_library import write


@pytest.fixture
def docs(tmp_path):
    text = "# Trial\n\nAlumina lasted 800 cycles.\n"
    return write(tmp_path / "papers", {"a.md": text, "old/a.md": text, "b.bin": "?", "c.txt": ""})


def test_it_says_what_is_read_and_what_is_skipped_and_why(cli, docs):
    done = cli("sources", str(docs))
    assert [" ".join(line.split()) for line in done.out.splitlines()[1:]] == [
        "a.md 36 read",
        "b.bin skipped: unsupported kind of file",
        "c.txt skipped: empty",
        "old/a.md 36 read; a copy of a.md",
        "",
        "4 files: 2 read, 2 skipped.",
    ]
    first = cli("sources", str(docs), "--json").json[0]
    assert (first["status"], first["title"], first["language"]) == ("read", "Trial", "en")


def test_of_many_files_it_lists_those_with_something_to_say(cli, docs):
    write(docs, {f"note-{n}.txt": f"Note {n}." for n in range(60)})
    assert "note-7" not in cli("sources", str(docs)).out
    assert "note-7" in cli("sources", str(docs), "--all").out


def test_with_a_files_name_it_prints_the_text(cli, docs):
    text = (docs / "a.md").read_text()
    assert cli("sources", str(docs / "a.md")).out == text
    assert cli("sources", str(docs), "old/a.md").out == text


@pytest.mark.parametrize(("name", "why"), [("c.txt", "gives no text: empty"), ("x", "not exist")])
def test_a_file_with_no_text_is_an_error(cli, docs, name, why):
    done = cli("sources", str(docs / name))
    assert (done.code, done.out) == (2, "")
    assert why in done.err
