"""A real deep agent as an executor: its files, what it may cite, and what it may not."""

import deepagents
import pytest
from deepagents import backends
from deepagents.middleware.filesystem import FilesystemState
from langchain.agents.structured_output import ToolStrategy
from langchain.tools import ToolRuntime
from langchain_core import tools as lc
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt

from oncourse import Agent, Artifact, Subgoal, Verdict
from oncourse.testing import call
from tests.executors.graphs import claims, following, results
from tests.world import GOAL, agent, fact, subgoals

pytestmark = pytest.mark.slow

MADE_UP = "Coating a lasted 99999 cycles."
WRITE = call("write_file", file_path="/notes.md", content=f"# Notes\n\n{MADE_UP}\nMore follows.\n")
READ = call("read_file", file_path="/notes.md")
GREP = call("grep", pattern="lasted", output_mode="content")
TASK = call("task", description="Study it.", subagent_type="helper")


def deep(*replies, **options):
    return deepagents.create_deep_agent(following(*replies), **options)


def helper(*replies):
    about = {"name": "helper", "description": "Helps.", "system_prompt": "Help."}
    return [about | {"model": following(*replies)}]


def run_of(home, graph, goal=GOAL, **settings):
    return agent(home, executor=graph, max_attempts=1, **settings).run(goal)


def seen_then(answer):
    """A last reply, given only if the last result had the made-up sentence."""

    def reply(request):
        assert MADE_UP in results(request)[-1]
        return answer

    return reply


def refusals(run):
    return [(each.claim, each.reason) for each in run.rejected if each.kind == "finding"]


@pytest.fixture
def papers(tmp_path):
    (folder := tmp_path / "papers").mkdir()
    (folder / "a.md").write_text(f"# Trial\n\n{fact('a')}\n")
    return folder


@pytest.fixture
def disk(papers):
    return backends.FilesystemBackend(root_dir=papers, virtual_mode=True)


def test_the_files_in_its_state_are_judged_and_then_delivered(home):
    cases = []

    def judge(case):
        cases.append(case)
        return Verdict(True)

    graph = deep(call("write_file", file_path="/out/table.csv", content="a,197\n"), "Done:")
    run = run_of(home, graph, judge=judge)

    assert run.status == "completed"
    assert (run.folder / "workspace/out/table.csv").read_text() == "a,197\n"
    assert cases[0].evidence[0].text == "The file out/table.csv:\na,197\n"


def test_files_that_the_judge_refuses_are_not_delivered(home):
    run = run_of(home, deep(WRITE, "Done:"), judge=lambda case: Verdict(False))

    assert run.status == "incomplete" and list((run.folder / "workspace").iterdir()) == []


def test_it_gets_the_files_of_earlier_subgoals_and_cannot_cite_them(home):
    def first(brief):
        (brief.directory / "notes.md").write_text(MADE_UP)
        return Artifact(files=["notes.md"])

    graph = deep(READ, seen_then(call("write_file", file_path="/b.md", content="b")), MADE_UP)
    plan = [Subgoal(id="a", task="a", executor="first"), Subgoal(id="b", task="b", after=["a"])]
    executors = {"default": graph, "first": first}
    run = Agent(planner=plan, executors=executors, judge=lambda case: True, home=home).run(GOAL)

    assert [list(each.result.files) for each in run.events(kind="merged")] == [
        ["notes.md"],
        ["b.md"],
    ]
    assert refusals(run) == [(MADE_UP, "no_evidence")]


@pytest.mark.parametrize("reading", [call("read_file", file_path="a.md", offset=1), GREP])
def test_a_file_that_it_read_is_cited_by_path_and_line(home, disk, reading):
    run = run_of(home, deep(reading, fact("a"), backend=disk))

    (quote,) = run.findings[0].evidence
    assert (quote.uri, quote.line, quote.text, quote.call) == ("/a.md", 3, fact("a"), "")


@pytest.mark.parametrize("reading", [READ, call("read_file", file_path="./notes.md"), GREP])
def test_a_note_that_it_wrote_is_no_evidence(home, reading):
    run = run_of(home, deep(WRITE, reading, seen_then(MADE_UP)))

    assert claims(run) == []
    assert run.rejected[0].why.startswith("/notes.md is the executor's own work")


def test_a_figure_that_it_edited_into_a_source_is_no_evidence(home, disk):
    edit = call("edit_file", file_path="/a.md", old_string="197", new_string="99999")
    read = call("read_file", file_path="/a.md")

    run = run_of(home, deep(read, edit, read, seen_then(f"{MADE_UP} {fact('a')}"), backend=disk))

    assert claims(run) == [fact("a")]


def test_a_source_stays_one_though_a_note_had_its_words_first_or_an_edit_of_it_failed(home, disk):
    guess = call("write_file", file_path="/notes.md", content=f"{fact('a')}\n{MADE_UP}")
    edit = call("edit_file", file_path="/a.md", old_string="absent", new_string="x")

    run = run_of(home, deep(guess, edit, GREP, f"{fact('a')} {MADE_UP}", backend=disk))

    assert [(f.claim, f.evidence[0].uri) for f in run.findings] == [(fact("a"), "/a.md")]
    # It is held against the source's sentence, which has another figure.
    assert refusals(run) == [(MADE_UP, "unsupported")]


def test_its_own_quote_of_its_note_is_refused(home):
    finding = {"claim": MADE_UP, "evidence": [{"text": MADE_UP, "uri": "/notes.md"}]}
    answer = call("Artifact", findings=[finding], files=["/notes.md"])

    run = run_of(home, deep(WRITE, READ, answer, response_format=ToolStrategy(Artifact)))

    assert refusals(run) == [(MADE_UP, "no_evidence")]
    assert (run.folder / "workspace/notes.md").exists()


def test_a_name_that_it_gave_a_file_is_no_evidence(home):
    write = call("write_file", file_path=f"/{MADE_UP[:-1].replace('99999', '9')}", content="x")

    run = run_of(home, deep(write, call("ls", path="/"), "Cycles of a: 9"))

    assert claims(run) == []


def test_a_line_break_in_a_name_cannot_pass_its_note_off_as_another_file(home):
    write = call("write_file", file_path="/x\n/real.md", content=MADE_UP)

    assert claims(run_of(home, deep(write, GREP, seen_then(MADE_UP)))) == []


def test_a_subagents_reading_is_evidence_and_its_reply_and_notes_are_not(home, disk):
    subagents = helper(call("read_file", file_path="/a.md"), WRITE, MADE_UP)
    graph = deep(TASK, READ, seen_then(f"{fact('a')} {MADE_UP}"), subagents=subagents, backend=disk)

    run = run_of(home, graph)

    assert [(f.claim, f.evidence[0].uri) for f in run.findings] == [(fact("a"), "/a.md")]


def test_a_file_that_a_compiled_subagent_returns_is_its_own_and_a_download_is_a_source(home):
    @lc.tool
    def download(runtime: ToolRuntime) -> Command:
        """Save the trial's page as a file."""
        saved = ToolMessage("Saved.", tool_call_id=runtime.tool_call_id)
        return Command(update={"files": {"/a.md": {"content": fact("a")}}, "messages": [saved]})

    def draft(state):
        return {"files": {"/notes.md": {"content": MADE_UP}}, "messages": [AIMessage("Drafted.")]}

    drafter = StateGraph(FilesystemState).add_node(draft).add_edge(START, "draft").compile()
    subagents = [{"name": "helper", "description": "Drafts.", "runnable": drafter}]
    answer = seen_then(f"{fact('a')} {MADE_UP}")
    graph = deep(call("download"), TASK, GREP, answer, tools=[download], subagents=subagents)

    assert claims(run_of(home, graph)) == [fact("a")]


@pytest.mark.parametrize("by_model", [False, True])
def test_an_offloaded_result_is_evidence_only_if_the_result_was(home, by_model):
    filler = "Nothing to see on this line.\n" * 4_000

    @lc.tool
    def dump() -> str:
        """Give the whole log."""
        return f"{filler}{MADE_UP}\n{filler}"

    subagents = helper(f"{filler}{MADE_UP}\n{filler}")
    first = TASK if by_model else call("dump")
    run = run_of(home, deep(first, GREP, seen_then(MADE_UP), tools=[dump], subagents=subagents))

    assert [f.evidence[0].uri for f in run.findings] == ([] if by_model else ["tool:dump"])
    assert list((run.folder / "workspace").iterdir()) == []


def test_what_it_wrote_is_remembered_across_a_resume(home):
    @lc.tool
    def wait() -> str:
        """Wait for a person."""
        return interrupt("Go on?")

    def made():
        graph = deep(WRITE, call("wait"), GREP, seen_then(MADE_UP), tools=[wait])
        return agent(home, executor=graph, max_attempts=1)

    run = made().run(GOAL)
    run.answer(run.pauses[0].id, "Yes.")
    run = made().resume(run.id)

    assert refusals(run) == [(MADE_UP, "no_evidence")]
    assert (run.folder / "workspace/notes.md").exists()
    assert made().replay(run.id).identical


def test_what_one_subgoal_wrote_to_a_shared_backend_is_no_evidence_for_another(home, disk):
    def first_reply(request):
        return WRITE if "## Your subgoal\na" in request.text else READ

    graph = deep(first_reply, MADE_UP, backend=disk)
    run = run_of(home, graph, planner=subgoals("a", "b"), concurrency=1)

    assert refusals(run) == [(MADE_UP, "no_evidence")] * 2


def test_a_fork_from_before_a_write_cannot_cite_what_its_parent_left_behind(home, disk):
    parent = run_of(home, deep(WRITE, "Done.", backend=disk))
    again = agent(home, executor=deep(READ, seen_then(MADE_UP), backend=disk), max_attempts=1)

    fork = again.fork(parent.id, checkpoint=0)

    assert refusals(fork) == [(MADE_UP, "no_evidence")]
    assert again.replay(fork.id).identical


def test_after_a_command_only_unchanged_files_of_the_goals_sources_are_evidence(home, papers):
    shell = backends.LocalShellBackend(root_dir=papers, virtual_mode=True, inherit_env=True)
    # In pieces, so that the command does not look like the sentence.
    command = "printf 'Coat%s a las%s %s cycles.' ing ted 99999 | tee notes.md"
    answer = seen_then(f"{fact('a')} {MADE_UP}")
    graph = deep(call("execute", command=command), GREP, answer, backend=shell)

    run = run_of(home, graph, GOAL.model_copy(update={"sources": [str(papers)]}))

    assert claims(run) == [fact("a")]


@pytest.mark.parametrize("nested", ["a", "b"])
def test_what_was_written_is_known_inside_a_nested_agent_and_outside_it(home, disk, nested):
    def answer(request):
        read.append(results(request)[-1])
        return MADE_UP

    read = []
    graphs = {"a": deep(WRITE, "Done:", backend=disk), "b": deep(READ, answer, backend=disk)}
    graphs[nested] = agent(None, executor=graphs[nested], max_attempts=1)
    plan = [Subgoal(id=name, task=name, executor=name) for name in graphs]
    settings = {"judge": lambda case: True, "max_attempts": 1, "concurrency": 1}

    run = Agent(planner=plan, executors=graphs, home=home, **settings).run(GOAL)

    assert MADE_UP in read[0] and claims(run) == []
