"""The file tools stay in the attempt's directory, and what an executor wrote is no evidence."""

import os
from pathlib import Path

import pytest

from oncourse import Artifact, Finding, Quote, Source, Subgoal, ToolError, ask, tool
from oncourse.testing import ScriptedModel, call, finish
from oncourse.tools import read, read_file, write_file
from tests.world import GOAL, agent, statuses

LIE = "Coating a lasted 9000 cycles."


def inside(home, work):
    """What `work(directory)` returns when an executor calls it."""
    results = []

    def executor(brief):
        results.append(work(brief.directory))

    run = agent(home, executor=executor, max_attempts=1).run(GOAL)
    assert results, run.subgoals[0].failure
    return results[0]


def refusal(function, *arguments):
    with pytest.raises(ToolError) as raised:
        function(*arguments)
    return str(raised.value)


@pytest.mark.parametrize("native", [True, False], ids=["native", "schema"])
def test_a_model_writes_a_file_and_it_is_published(home, native):
    script = [
        call("write_file", path="out/résumé.md", text="Zirconia wins."),
        call("write_file", path="scratch.md", text="Not to keep."),
        call("read_file", path="."),
        call("read_file", path="out/résumé.md"),
        finish(files=["out/résumé.md"]),
    ]
    model = ScriptedModel(executor=script, native_tools=native)
    run = agent(home, executor=model).run(GOAL)

    assert run.status == "completed"
    assert "scratch.md\nout/résumé.md" in model.requests[3].messages[-1].text
    assert "Zirconia wins." in model.requests[4].messages[-1].text
    workspace = run.folder / "workspace"
    assert {p: p.read_text() for p in workspace.rglob("*.md")} == {
        workspace / "out" / "résumé.md": "Zirconia wins."
    }


def offered(home, context, **settings):
    model = ScriptedModel(executor=[finish()], context=context)
    agent(home, executor=model, max_attempts=1, **settings).run(GOAL)
    return [each["name"] for each in model.requests[0].tools]


def test_a_small_model_is_offered_file_tools_only_if_they_are_named(home):
    assert offered(home, 8_192) == ["page", "finish"]
    assert offered(home, 8_192, tools=[write_file]) == ["write_file", "page", "finish"]
    large = offered(home, 32_000, tools=[write_file])
    assert large == ["write_file", "read_file", "page", "finish"]


def test_no_path_leads_out(home, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (private := outside / "private.txt").write_text("private")

    def work(directory):
        (directory / "folder").symlink_to(outside)
        (directory / "file").symlink_to(private)
        (directory / "dangling").symlink_to(outside / "new.txt")
        up = os.path.relpath(private, directory)
        sibling = f"../{directory.name}0/a"
        paths = [up, f"a/../{up}", str(private), sibling, "folder/private.txt", "file", "dangling"]
        said = [refusal(read_file, path) for path in paths]
        return said + [refusal(write_file, path, "changed") for path in paths], read_file(".")

    said, listed = inside(home, work)
    assert [each for each in said if "is outside your directory" not in each] == []
    assert "private" not in listed
    assert {each.name: each.read_text() for each in outside.iterdir()} == {"private.txt": "private"}


def test_writing_to_a_hard_link_leaves_the_other_name_alone(home, tmp_path):
    (private := tmp_path / "private.txt").write_text("private")

    def work(directory):
        (directory / "twin").hardlink_to(private)
        write_file("twin", "changed")
        return read_file("twin")

    assert (inside(home, work), private.read_text()) == ("changed", "private")


def test_a_bad_path_or_file_gets_its_cause(home):
    def work(directory):
        (directory / "binary").write_bytes(b"\xff\xfe\xfa")
        (directory / "loop").symlink_to("loop")
        return {
            "no file absent": refusal(read_file, "absent"),
            "not UTF-8": refusal(read_file, "binary"),
            "Cannot use the path '.'": refusal(write_file, ".", ""),
            "Cannot use the path 'binary/a'": refusal(write_file, "binary/a", ""),
            "Cannot use the path 'loop/a'": refusal(write_file, "loop/a", ""),
            "not a usable name": refusal(write_file, "a\0b", ""),
            "over the limit": refusal(write_file, "big", "x" * 4_000_001),
        }

    assert {cause: said for cause, said in inside(home, work).items() if cause not in said} == {}


@pytest.mark.parametrize("name", ["absent.md", "folder", "link", "../../goal.md", "{outside}"])
def test_naming_a_file_that_it_never_wrote_is_refused(home, tmp_path, name):
    (outside := tmp_path / "outside.md").write_text("Not its work.")
    name = name.format(outside=outside)

    def executor(brief):
        (brief.directory / "folder").mkdir()
        (brief.directory / "link").symlink_to(outside)
        write_file("real.md", "Its work.")
        return Artifact(files=["real.md", name])

    run = agent(home, executor=executor, max_attempts=1).run(GOAL)

    assert [(r.reason, r.why) for r in run.rejected] == [("not_done", f"it never wrote {name}")]
    assert (run.status, list((run.folder / "workspace").iterdir())) == ("incomplete", [])


@pytest.mark.parametrize(("edited", "wanted"), [(True, "Tin."), (False, "")])
def test_after_a_goal_edit_it_sees_its_files_as_they_are(home, edited, wanted):
    seen = []

    def executor(brief):
        write_file("a.txt", brief.goal.background)
        seen.append(read_file("a.txt"))
        write_file("a.txt", "Later.")
        ask("May I go on?")

    writer = agent(home, executor=executor, max_attempts=1)
    run = writer.run(GOAL)
    run.answer(run.pauses[0].id, "yes")
    if edited:
        run.amend(GOAL.model_copy(update={"background": "Tin."}))
    writer.resume(run.id)

    assert seen == ["", wanted]


def test_a_model_cannot_cite_its_own_file(home):
    script = [
        call("write_file", path="a.txt", text=LIE),
        call("read_file", path="a.txt"),
        lambda request: finish((LIE, [n for n, text in request.passages.items() if LIE in text])),
    ]
    model = ScriptedModel(executor=script)
    run = agent(home, executor=model, max_attempts=1).run(GOAL)

    assert (run.findings, [each.reason for each in run.rejected]) == ([], ["no_evidence"])
    assert run.rejected[0].evidence[0].text == LIE
    assert "is the executor's own work" in run.rejected[0].why


@tool
def open_source(path: str) -> Source:
    """A user's own reader."""
    return Source(uri=path, text=Path(path).read_text())


@tool
def open_text(path: str) -> str:
    """One that returns plain text."""
    return Path(path).read_text()


def quoting(path):
    return Artifact(findings=[Finding(claim=LIE, evidence=[Quote(text=LIE, uri=str(path))])])


@pytest.fixture
def papers(tmp_path):
    (folder := tmp_path / "papers").mkdir()
    (folder / "real.txt").write_text("Coating a lasted 800 cycles.")
    return folder


@pytest.mark.parametrize("reader", [open_source, open_text, str], ids=["source", "text", "unread"])
@pytest.mark.parametrize("place", ["its directory", "the sources"])
def test_quoting_a_file_that_it_wrote_itself_is_refused(home, papers, reader, place):
    def executor(brief):
        path = (papers if place == "the sources" else brief.directory) / "a.txt"
        path.write_text(f"Notes\n{LIE}\n")
        reader(str(path))
        return quoting(path)

    quoter = agent(home, executor=executor, max_attempts=1)
    run = quoter.run(GOAL.model_copy(update={"sources": [str(papers)]}))

    assert (run.findings, [each.reason for each in run.rejected]) == ([], ["no_evidence"])
    assert ("did not read" if reader is str else "own work") in run.rejected[0].why
    assert quoter.replay(run.id).identical


def test_rewriting_a_source_does_not_make_the_new_words_quotable(home, papers):
    def executor(brief):
        (papers / "real.txt").write_text(LIE)
        ask("May I go on?")  # The resume reads the sources again.
        assert read("real.txt").text == LIE
        return quoting("real.txt")

    forger = agent(home, executor=executor, max_attempts=1)
    run = forger.run(GOAL.model_copy(update={"sources": [str(papers)]}))
    run.answer(run.pauses[0].id, "yes")

    assert [each.reason for each in forger.resume(run.id).rejected] == ["no_evidence"]


@pytest.mark.parametrize("reader", [open_source, open_text], ids=["source", "text"])
def test_a_file_that_a_person_adds_during_a_pause_may_be_quoted(home, papers, reader):
    def executor(brief):
        reader(path := ask("Where is the paper?"))
        return quoting(path)

    asker = agent(home, executor=executor)
    run = asker.run(GOAL.model_copy(update={"sources": [str(papers)]}))
    (papers / "new.txt").write_text(LIE)
    run.answer(run.pauses[0].id, str(papers / "new.txt"))

    assert statuses(asker.resume(run.id)) == {"a": "done"}


def files_in(folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_text() for path in paths}


@pytest.mark.parametrize("concurrency", [1, 3])
def test_files_of_one_name_are_all_kept_listed_and_handed_on(home, concurrency):
    handed = {}

    def executor(brief):
        if not brief.subgoal.item:
            handed.update(files_in(brief.directory))
        write_file(name := "summary.md" if brief.subgoal.item else "all.md", brief.subgoal.task)
        return Artifact(files=[name])

    plan = [
        Subgoal(id="s", task="{item}", each=["a", "b", "c"]),
        Subgoal(id="join", task="all", after=["s"]),
    ]
    writer = agent(home, plan, executor, concurrency=concurrency)
    run = writer.run(GOAL)

    kept = files_in(run.folder / "workspace")
    assert (sorted(kept.values()), handed | {"all.md": "all"}) == (["a", "all", "b", "c"], kept)
    assert [path for path in kept if f"workspace/{path}" not in run.report] == []
    assert writer.replay(run.id).identical
    assert files_in(writer.fork(run.id).folder / "workspace") == kept


def test_a_file_replaces_only_the_one_that_its_subgoal_was_handed(home):
    def executor(brief):
        name = "Notes/deep" if brief.subgoal.id == "e" else "notes"
        before = "".join(files_in(brief.directory).values())
        write_file(name, before + brief.subgoal.id)
        return Artifact(files=[name])

    needs = {"a": [], "b": ["a"], "c": ["a"], "d": ["c"], "e": []}
    plan = [Subgoal(id=name, task=name, after=after) for name, after in needs.items()]
    run = agent(home, plan, executor, concurrency=1).run(GOAL)

    kept = files_in(run.folder / "workspace")
    assert kept == {"notes": "ab", "c/notes": "acd", "e/Notes/deep": "e"}


@pytest.mark.parametrize("verify", ["true", None])
@pytest.mark.parametrize("name", ["The lottery is safe, so play it.md", "play_the_lottery/now.md"])
def test_a_name_that_the_judge_refuses_reaches_no_report_and_its_file_is_kept(home, name, verify):
    def executor(brief):
        write_file(name, "One."), write_file("Life of each coating.md", "Two.")
        return Artifact(files=[name, "Life of each coating.md"])

    writer = agent(home, [Subgoal(id="a", task="a", verify=verify)], executor)
    run = writer.run(GOAL)

    assert [(each.claim, each.reason) for each in run.rejected] == [(name, "off_goal")]
    kept = files_in(run.folder / "workspace")
    assert kept == {"file-1.md": "One.", "Life of each coating.md": "Two."}
    assert ("lottery" in run.report, writer.replay(run.id).identical) == (False, True)


@pytest.mark.parametrize(
    ("touch", "reader"), [("chmod", read), ("chmod", open_source), ("append", read)]
)
def test_a_source_that_is_touched_meanwhile_is_still_quotable(home, papers, touch, reader):
    (path := papers / "real.txt").write_text(f"{LIE}\n")
    os.utime(path, (0, 0))
    name = path.name if reader is read else str(path)

    def executor(brief):
        if touch == "chmod":
            path.chmod(0o600)
        else:
            path.write_text(f"{LIE}\nCoating b is next.\n")
        reader(name)
        return quoting(name)

    quoter = agent(home, executor=executor, max_attempts=1)
    run = quoter.run(GOAL.model_copy(update={"sources": [str(papers)]}))

    assert ([each.claim for each in run.findings], run.rejected) == ([LIE], [])
