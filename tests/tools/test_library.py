import os
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from oncourse.records.errors import InputError, StorageError, ToolError
from oncourse.system.secrets import guard
from oncourse.tools.sources.library import Library
from tests.programs import python


def write(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


@pytest.fixture
def docs(tmp_path):
    return tmp_path / "docs"


@pytest.fixture
def library(tmp_path, docs):
    return Library([docs], tmp_path / "home" / "index")


def uris(sources):
    return [source.uri for source in sources]


def files_read(library):
    steps = []
    library.refresh(lambda done, total: steps.append(done))
    return len(steps)


def test_search_gives_a_passage_word_for_word_with_its_place(docs, library):
    text = "# Cells\n\nAn opening.\n\n## Heat\n\nAlumina  coatings\nextend life.\n"
    write(docs, {"deep/er/a b.md": text, "other.txt": "Weather."})
    assert library.refresh() == (2, {})
    (found,) = library.search("Which coating extends life?")
    assert found.text == "## Heat\n\nAlumina  coatings\nextend life."
    assert (found.uri, found.title, found.line, found.page) == ("deep/er/a b.md", "Cells", 5, None)
    assert found.link == (docs / found.uri).as_uri()
    assert library.read(found.uri).text == text


def test_the_document_about_a_thing_beats_one_that_mentions_it(docs, library):
    write(
        docs,
        {
            "a.md": "# Minutes\n\nWe spoke of lunch.\n\n## Other\n\nThe retry limit came up.",
            "b.md": "# Retry policy\n\nA job is tried again.\n\n## Limit\n\nIt stops after five.",
            **{f"{n}.md": "A speed limit applies." for n in range(5)},
        },
    )
    found = library.search("What is the limit in the retry policy?", limit=2)
    assert (found[0].text, len(found)) == ("## Limit\n\nIt stops after five.", 2)


@pytest.mark.parametrize(
    ("text", "title"),
    [
        ("RFC: 12\nTitle: Cell Safety\nStatus: Draft\n\nText.", "RFC 12: Cell Safety"),
        ('---\ntitle: "Cell Safety"\n---\n# Other', "Cell Safety"),
        ("===========\nCell Safety\n===========\n\nText.", "Cell Safety"),
        ("Only text.", "a.rst"),
    ],
)
def test_a_document_has_a_title(docs, library, text, title):
    write(docs, {"a.rst": text})
    assert library.read("a.rst").title == title


@pytest.mark.parametrize(
    "query",
    ['"zinc', "zinc AND (", "body: zinc*", "NEAR(zinc", "-zinc^", "zinc\0 \ud800", "zinc'; --"],
)
def test_query_syntax_is_only_text(docs, library, query):
    write(docs, {"a.txt": "Zinc works.", "b.txt": "Iron rusts."})
    assert uris(library.search(query)) == ["a.txt"]


def test_queries_work_in_any_script_and_at_any_length(docs, library):
    write(docs, {"zh.txt": "氧化铝涂层能延长电池寿命。", "ru.txt": "Покрытия продлевают срок."})
    assert uris(library.search("电池")) == ["zh.txt"]
    assert uris(library.search("ПОКРЫТИЕ " + " ".join(map(str, range(3000))))) == ["ru.txt"]
    assert library.search("") == library.search("*") == library.search("tungsten") == []


def test_only_changes_are_indexed_again(docs, library):
    write(docs, {"a.txt": "zinc", "b.txt": "iron", "c.txt": "lead"})
    assert (files_read(library), files_read(library)) == (3, 0)
    write(docs, {"a.txt": "copper", "d.txt": "tin"})
    (docs / "b.txt").unlink()
    assert files_read(library) == 2
    assert library.search("zinc iron") == []
    assert sorted(uris(library.search("copper tin lead"))) == ["a.txt", "c.txt", "d.txt"]


def test_a_stopped_refresh_goes_on_from_there(docs, library):
    write(docs, {f"{n}.txt": "zinc" for n in range(10)})

    def stop(done, total):
        if (done, total) == (4, 10):
            raise BrokenPipeError

    with pytest.raises(BrokenPipeError):
        library.refresh(stop)
    assert files_read(library) == 6
    assert library.refresh() == (10, {})


def test_files_with_no_text_are_listed_each_time(docs, library):
    write(docs, {"a.txt": "zinc", "nul.txt": b"a\0", "blank.md": " \n"})
    write(docs, {"photo.png": b"x", "huge.txt": ""})
    os.truncate(docs / "huge.txt", 100_000_001)
    os.mkfifo(docs / "pipe.txt")
    (docs / "loop.txt").symlink_to("loop.txt")
    count, skipped = library.refresh()
    assert count == 1
    assert skipped.pop("loop.txt").startswith("unreadable")
    assert skipped == {
        "blank.md": "empty",
        "huge.txt": "past the size limit of 100 MB; split it",
        "nul.txt": "binary, not text",
        "photo.png": "unsupported kind of file",
        "pipe.txt": "not a regular file",
    }
    assert library.refresh()[1].items() > skipped.items()
    with pytest.raises(ToolError, match=r"blank.md was skipped \(empty\)"):
        library.read("blank.md")


def test_a_file_saved_on_windows_reads_as_a_clean_one(docs, library):
    write(docs, {"A.MD": "\ufeff# Cells\r\n\r\nZinc.\r\n"})
    found = library.read("A.MD")
    assert (found.title, found.text) == ("Cells", "# Cells\n\nZinc.\n")


def test_links_stay_within_the_sources(tmp_path, docs, library):
    write(tmp_path, {"docs/a.txt": "zinc", "private.txt": "iron"})
    (docs / "again").symlink_to(docs)
    (docs / "b.txt").symlink_to("a.txt")
    (docs / "out.txt").symlink_to(tmp_path / "private.txt")
    count, skipped = library.refresh()
    assert (count, list(skipped), library.search("iron")) == (2, ["out.txt"], [])


@pytest.mark.parametrize("home", [".", "state"])
def test_hidden_files_and_the_home_are_ignored(docs, home):
    hidden = [".b.txt", ".git/c.txt", "~$a.docx", "Thumbs.db", "x/desktop.ini"]
    write(docs, dict.fromkeys(["a.txt", *hidden, f"{home}/runs/report.md"], "zinc"))
    library = Library([docs], docs / home / "index")
    assert library.refresh() == library.refresh() == (1, {})


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems refuse such names.")
def test_odd_names_get_printable_uris_that_can_be_read(docs, library):
    write(docs, {"a\nb.txt": "zinc", os.fsdecode(b"\xff.txt"): "zinc", "100% [x]'#?.txt": "zinc"})
    assert library.match("*") == ["100% [x]'#?.txt", r"\udcff.txt", r"a\nb.txt"]
    assert [library.read(uri).text for uri in library.match("*")] == ["zinc"] * 3
    assert library.match("100% [x]'#?.txt") == ["100% [x]'#?.txt"]


def test_several_folders_and_single_files_have_distinct_uris(tmp_path):
    write(tmp_path, {"x/docs/a.txt": "zinc", "y/docs/a.txt": "iron", "z.md": "tin"})
    library = Library([tmp_path / name for name in ("x/docs", "y/docs", "z.md")], tmp_path / "h/i")
    texts = {uri: library.read(uri).text for uri in library.match("*")}
    assert texts == {"docs/a.txt": "zinc", "docs-2/a.txt": "iron", "z.md": "tin"}


def test_globs_match_nested_and_skipped_files(docs, library):
    write(docs, {"b.rst": "b", "sub/a.rst": "", "sub/deep/c.rst": "c", "d.md": "d"})
    everything = ["b.rst", "sub/a.rst", "sub/deep/c.rst"]
    assert library.match("*.rst") == library.match("**/*.rst") == everything
    assert library.match("sub/*.rst") == ["sub/a.rst"]
    assert library.match("docs/*.rst") == ["b.rst"]
    assert library.match("./docs/**/*.rst") == everything
    assert library.match("[") == library.match("") == []
    with pytest.raises(InputError, match="too many"):
        library.match("{1..9999}")


def test_read_serves_only_indexed_documents(tmp_path, docs, library):
    write(tmp_path, {"docs/sub/cells.md": "zinc", "private.txt": "iron"})
    for near in ("cells.md", "sub/cels.md"):
        with pytest.raises(ToolError, match=r"Near names: sub/cells\.md"):
            library.read(near)
    for outside in ("../private.txt", str(tmp_path / "private.txt"), "\ud800"):
        with pytest.raises(ToolError, match="No document is named"):
            library.read(outside)


def test_check_names_a_missing_or_empty_folder(docs, library):
    with pytest.raises(InputError, match="docs does not exist"):
        library.check()
    write(docs, {"photo.png": b"x", ".a.txt": "zinc"})
    with pytest.raises(InputError, match="docs has no file that can be read"):
        library.check()
    write(docs, {"sub/a.txt": "zinc"})
    library.check()


def test_a_key_in_a_source_does_not_reach_the_index(tmp_path, docs, library):
    key = "sk-library0test0key0123456789"
    guard(key)
    write(docs, {"a.md": f"# {key}\n\nZinc {key}."})
    assert library.read("a.md").text == "# [key removed]\n\nZinc [key removed]."
    assert not any(key.encode() in file.read_bytes() for file in tmp_path.glob("home/index/*"))


def test_an_index_that_cannot_be_used_is_a_storage_error(tmp_path, docs, library):
    write(tmp_path, {"docs/a.txt": "zinc", "file": "x"})
    with pytest.raises(StorageError, match="search index"):
        Library([docs], tmp_path / "file" / "index").refresh()
    library.refresh()
    (database,) = tmp_path.glob("home/index/*.db")
    database.write_bytes(b"damaged" * 1000)
    with pytest.raises(StorageError, match="delete that file"):
        library.refresh()
    database.unlink()
    assert library.refresh() == (1, {})


def test_threads_search_while_others_refresh(docs, library):
    write(docs, {"a.txt": "zinc"})

    def work(n):
        write(docs, {f"{n}.txt": "iron"})
        library.refresh()
        return uris(library.search("zinc"))

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(24))) == [["a.txt"]] * 24
    assert library.refresh() == (25, {})


def test_processes_share_an_index_folder_without_mixing(tmp_path):
    for name in "xy":
        write(tmp_path / name, {f"{n}.txt": f"zinc {name}" for n in range(60)})
    script = """
import pathlib, sys
from oncourse.tools.sources.library import Library
library = Library([pathlib.Path(sys.argv[1])], pathlib.Path(sys.argv[2]))
print(library.refresh()[0], *{source.text for source in library.search("zinc", 200)})
"""

    def run(name):
        done = python("-c", script, tmp_path / name, tmp_path / "home/index")
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(run, "xxyy")) == ["60 zinc x"] * 2 + ["60 zinc y"] * 2
