"""`list_sources`, `grep`, `outline`, sections of `read`, and `search` within a document."""

import pytest

from oncourse import Artifact, Goal, Source, tool
from oncourse.records.errors import ToolError
from oncourse.testing import ScriptedModel, call, finish
from oncourse.tools import grep, list_sources, outline, read, search
from oncourse.tools.sources import sql_tables
from tests.tools.test_library import write
from tests.world import agent

ALUMINA = """Title: Alumina
Status: Final

Method
======

The cells were cycled in a dry
room for a year.

Results
=======

Life
----

Alumina lasted 800 cycles.

Cost
----

It cost 4 dollars.

Rejected
========

Life
----

A first trial lasted 90 cycles.
"""
FILES = {
    "alumina.rst": ALUMINA,
    "old/ceria.md": "---\nStatus: Withdrawn\n---\n# Ceria\n\nCeria lasted 720 cycles.\n",
    "old/scan.bin": b"\0",
}


@pytest.fixture
def use(home, tmp_path):
    """Gives what a function returns, or raises what it raises, inside an attempt."""

    def use(function, files=FILES):
        outcomes = []

        def work(brief):
            try:
                outcomes.append(function())
            except ToolError as error:
                outcomes.append(error)
            return Artifact()

        goal = Goal(objective="Which coating?", sources=[write(tmp_path / "docs", files)])
        agent(home, executor=work, max_attempts=1).run(goal)
        if isinstance(outcomes[0], ToolError):
            raise outcomes[0]
        return outcomes[0]

    return use


def test_a_listing_counts_its_documents_and_names_the_files_that_were_skipped(use):
    ((everything,), (folder,)) = use(lambda: [list_sources(), list_sources("old")])
    assert everything.text.startswith("2 documents.\n1 other file could not be read.\n")
    assert folder.text.splitlines()[2:] == [
        "old/ceria.md: Ceria (60)",
        "old/scan.bin: not read, unsupported kind of file",
    ]


@pytest.mark.parametrize(
    "function",
    [
        lambda: list_sources("*.pdf"),
        lambda: grep("a", "*.pdf"),
        lambda: search("a", within="*.pdf"),
    ],
)
def test_a_glob_that_matches_nothing_is_an_error_and_no_proof_of_absence(use, function):
    with pytest.raises(ToolError, match=r"No source matches '\*.pdf'.*alumina.rst"):
        use(function)


def test_grep_gives_the_real_text_with_its_line_section_and_header(use):
    counts, *parts = use(lambda: grep(r"LASTED \d+|dry room"))
    assert counts.text.splitlines() == [
        "4 matches in 2 documents, of 2 searched.",
        "1 other file could not be read.",
        "alumina.rst (3)",
        "old/ceria.md (1)",
    ]
    assert [(each.section, each.fields["Status"]) for each in parts] == [
        ("Method", "Final"),
        ("Results > Life", "Final"),
        ("Rejected > Life", "Final"),
        ("", "Withdrawn"),
    ]
    for each in parts:
        assert "\n".join(FILES[each.uri].splitlines()[each.line - 1 :]).startswith(each.text)
    assert parts[0].text == "The cells were cycled in a dry\nroom for a year."


def test_grep_names_every_document_and_says_what_text_it_leaves_out(use):
    files = {f"{n}.txt": "It cracked.\n\n" * (100 if n == 7 else 1) for n in range(60)}
    counts, *parts = use(lambda: grep("cracked"), files)
    assert counts.text.startswith(
        "159 matches in 60 documents, of 60 searched.\nThe text of only 24"
    )
    assert all(f"\n{name} (" in counts.text for name in files)
    assert len({each.uri for each in parts}) == 24


@pytest.mark.parametrize(
    ("pattern", "why"),
    [
        ("open(", "no regular expression"),
        ("(?u)(?a)x", "no regular expression"),
        ("(?V0)(?V1)x", "no regular expression"),
        ("a" * 1_001, "1,000 characters"),
        ("(a|aa)+b$", "past the limit"),
        ("((a{9999}){9999}){9999}", "past the limit"),
    ],
    ids=["wrong", "flags", "versions", "long", "slow", "huge"],
)
def test_a_pattern_that_is_wrong_or_runs_away_is_refused(use, monkeypatch, pattern, why):
    monkeypatch.setattr(sql_tables, "MAX_SECONDS", 2)
    with pytest.raises(ToolError, match=why):
        use(lambda: grep(pattern), {"a.txt": f"{'a' * 200}bc"})


def test_an_outline_has_the_header_and_each_heading_at_its_depth(use):
    found, header = use(lambda: outline("alumina.rst"))
    lines = [each.partition(" (")[0] for each in found.text.splitlines()]
    assert lines[0] == "alumina.rst: Alumina"
    assert (header.uri, header.line) == ("alumina.rst", 1) and "Status: Final" in header.text
    assert lines[2:] == ["- Method", "- Results", "-- Life", "-- Cost", "- Rejected", "-- Life"]


@pytest.mark.parametrize(
    ("section", "first", "last"),
    [("results", 10, 21), ("Life", 13, 16), ("Rejected > Life", 26, 29), ("lines 7-8", 7, 8)],
)
def test_a_section_is_read_with_its_subsections_and_its_true_line(use, section, first, last):
    part = use(lambda: read("alumina.rst", section=section))
    assert (part.line, part.text.splitlines()) == (first, ALUMINA.splitlines()[first - 1 : last])


@pytest.mark.parametrize(
    ("section", "why"), [("Anodes", "Method; Results"), ("line 99", "29 lines")]
)
def test_a_section_that_is_not_there_says_what_is(use, section, why):
    with pytest.raises(ToolError, match=why):
        use(lambda: read("alumina.rst", section=section))


def test_a_search_may_keep_to_some_documents_and_go_past_the_first_results(use):
    files = FILES | {f"new/{n}.txt": f"Sample {n} lasted." for n in range(30)}
    one, none, many = use(
        lambda: [
            search("lasted", within="alumina.rst"),
            search("sample", within="old/*"),
            search("lasted", within="new", limit=25),
        ],
        files,
    )
    assert ([each.uri for each in one], none, len(many)) == (["alumina.rst"] * 2, [], 25)


def test_a_new_argument_at_its_default_is_no_part_of_the_call(home, tmp_path):
    def work(brief):
        search("alumina", within="", limit=8), tool(read)("alumina.rst"), search("a", limit=9)

    goal = Goal(objective="Which coating?", sources=[write(tmp_path / "docs", FILES)])
    run = agent(home, executor=work, max_attempts=1).run(goal)
    assert [each.input for each in run.events(kind="tool_call")] == [
        {"query": "alumina"},
        {"uri": "alumina.rst"},
        {"query": "a", "limit": 9},
    ]


def offered(home, tmp_path, context, tools=()):
    model = ScriptedModel(executor=[finish(blocker="No time.")], context=context)
    goal = Goal(objective="Which coating?", sources=[write(tmp_path / "docs", FILES)])
    agent(home, executor=model, tools=tools).run(goal)
    (request,) = model.requests
    return {each["name"]: list(each["parameters"]["properties"]) for each in request.tools}, request


def test_a_small_model_keeps_its_few_tools_and_arguments(home, tmp_path):
    tools, request = offered(home, tmp_path, 8_000)
    assert list(tools) == ["search", "read", "page", "finish"]
    assert (tools["search"], tools["read"]) == (["query"], ["uri"])
    assert "gaps" not in tools["finish"]
    assert len(request.text) < 1_000


def test_a_large_model_is_told_the_sources_and_their_tables(home, tmp_path):
    tools, request = offered(home, tmp_path, 200_000)
    assert {"list_sources", "grep", "outline", "query"} < tools.keys()
    assert "- old/ceria.md: Ceria" in request.text
    assert "documents(uri, title, status, text)" in request.text


def test_a_users_tool_replaces_a_supplied_one_of_its_name(home, tmp_path):
    def query(question: str) -> Source:
        """Ask the warehouse."""

    tools, request = offered(home, tmp_path, 200_000, [query])
    assert tools["query"] == ["question"]
    assert "documents(uri" not in request.text


def test_a_model_is_shown_a_header_once_the_sections_and_pointers_to_repeats(home, tmp_path):
    calls = [
        call("search", query="lasted", within="*.rst"),
        call("read", uri="alumina.rst", section="Results"),
    ]
    model = ScriptedModel(executor=[*calls, finish(("Alumina lasted 800 cycles.", [3]))])
    goal = Goal(objective="Which coating?", sources=[write(tmp_path / "docs", FILES)])

    run = agent(home, executor=model).run(goal)

    last = model.requests[-1]
    results = "\n".join(each.text for each in last.messages[2:])
    assert (results.count("Status: Final"), results.count("800 cycles")) == (1, 1)
    assert "line 23, in Rejected > Life" in results
    assert "[3] (same as [1])" in results
    assert last.passages[3] == last.passages[1]
    (quote,) = run.findings[0].evidence
    assert (quote.line, quote.section) == (10, "Results > Life")
    assert (quote.header, quote.call) == ("Status: Final", "")
