"""LangChain retrievers and vector stores as sources."""

import pytest
from langchain_core.documents import Document
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.runnables import RunnableLambda
from langchain_core.vectorstores import InMemoryVectorStore

from oncourse import Agent, Artifact, Finding, Goal, InputError, Quote, Subgoal, ask
from oncourse.testing import ScriptedModel, accept_all, call, finish
from oncourse.tools import search
from tests.tools.test_library import write

QUESTION = "How many cycles did alumina last?"
LOADED = {"source": "/data/trial.pdf", "title": "The trial", "page": 2, "total_pages": 9}
DOCUMENTS = [
    Document("Alumina lasted 800 cycles.", metadata=LOADED),
    Document("The canteen opens at noon.", metadata={"source": "menu.txt", "page": 4}),
]
PLAN = [Subgoal(id="a", task=QUESTION)]


@pytest.fixture
def store():
    return InMemoryVectorStore.from_documents(DOCUMENTS, DeterministicFakeEmbedding(size=8))


@pytest.mark.parametrize("as_retriever", [False, True])
def test_offline_it_is_searched_and_cited_by_its_metadata(store, tmp_path, as_retriever):
    source = store.as_retriever() if as_retriever else store
    run = Agent("offline", sources=[source], home=tmp_path).run(QUESTION)
    assert run.status == "completed"
    assert "- /data/trial.pdf (The trial): page 3, [1] “Alumina lasted 800 cycles.”" in run.report


def test_a_model_searches_it_beside_a_folder(store, tmp_path):
    docs = write(tmp_path / "docs", {"a.txt": "Zirconia lasted 650 cycles."})
    script = [call("search", query="cycles"), call("search", query="x", within="menu.*"), finish()]
    model = ScriptedModel(executor=script, judge=accept_all, writer=lambda _: {"sentences": []})
    agent = Agent(model, planner=PLAN, sources=[store], max_attempts=1, home=tmp_path / "home")
    agent.run(Goal(objective=QUESTION, sources=[docs]))
    _, both, within = (each for each in model.requests if each.role == "executor")
    assert "650 cycles" in both.text
    assert "800 cycles" in both.text
    last = within.text.rpartition("<result>")[2]
    assert "menu.txt" in last
    assert "trial.pdf" not in last


def test_a_resume_needs_it_and_repeats_no_search(tmp_path):
    asked = []
    retriever = RunnableLambda(lambda query: asked.append(query) or DOCUMENTS[:1])

    def work(brief):
        (found,) = search("alumina")
        ask("Go on?")
        quote = Quote(text=found.text, uri=found.uri)
        return Artifact(findings=[Finding(claim=found.text, evidence=[quote])])

    roles = {"planner": PLAN, "executors": {"default": work}, "judge": "offline", "home": tmp_path}
    run = Agent(sources=[retriever], **roles).run(QUESTION)
    run.answer(run.pauses[0].id, "Yes")
    with pytest.raises(InputError, match=r"searches RunnableLambda.*the same `sources`"):
        Agent(**roles).resume(run.id)
    assert Agent(sources=[retriever], **roles).resume(run.id).status == "completed"
    assert asked == ["alumina"]


def test_one_in_the_wrong_place_is_told_where_it_goes(store):
    with pytest.raises(ValueError, match=r"Agent\(sources=\[retriever\]\)"):
        Goal(objective=QUESTION, sources=[store.as_retriever()])
    with pytest.raises(InputError, match="A folder goes in the goal"):
        Agent(sources=["docs"])
