"""Makes a home for `homes/`, which every later oncourse must open.

`python -m tests.ledger.old_homes` writes the one for today's format.
"""

import re
import socket
import sqlite3
import sys
import tempfile
import zipfile
import zlib
from contextlib import closing
from pathlib import Path

from oncourse import Agent, Artifact, Goal, Subgoal, Verdict, ask, tool, wait_for, wait_until
from oncourse.ledger import sqlite_schema
from oncourse.testing import ManualClock, ScriptedModel, call, finish
from tests.world import fact, found, read_page

HOMES = Path(__file__).parent / "homes"
GOAL = Goal(objective="Which coating lasts longest?", done_when=["Each coating's life is known."])
_PAUSES = {
    "asks": call("ask", question="Which batch?"),
    "sleeps": call("wait_until", when="P1D"),
    "awaits": call("wait_for", name="assay"),
    "publishes": call("publish"),
}


def old_agent(home, clock, effects):
    """The agent of the kept homes, so it must not change. `effects` gets each effect's name."""

    @tool(effect=True)
    def order(idempotency_key: str) -> str:
        """Order a sample."""
        effects.append("order")
        return "Ordered."

    @tool(approval=True)
    def publish() -> str:
        """Publish the result."""
        effects.append("publish")
        return "Published."

    def work(request):
        name = re.findall(r"Study <(\w+)>", request.text)[0]
        if request.turn == 1:
            return [call("read_page", name=name), *[call("order")] * (name == "asks")]
        if request.turn == 2:
            return _PAUSES[name]
        return finish((fact(name), [n for n, t in request.passages.items() if fact(name) in t]))

    def by_code(brief):
        name = brief.subgoal.item
        (brief.directory / f"notes-{name}.txt").write_text("Read.")
        finding = found(name)
        stray = finding.model_copy(update={"claim": "It won the lottery."})
        return Artifact(findings=[finding, stray], files=[f"notes-{name}.txt"])

    def judge(case):
        unwanted = ["lottery", *case.goal.out_of_scope]
        return Verdict(not any(each in case.text for each in unwanted))

    plan = [Subgoal(id=name, task=f"Study <{name}>") for name in _PAUSES]
    return Agent(
        planner=[*plan, Subgoal(id="all", task="{item}", each=["x", "y"], executor="code")],
        executors={"default": ScriptedModel(executor=work), "code": by_code},
        judge=judge,
        tools=[read_page, order, publish, ask, wait_for, wait_until],
        budget="500 calls",
        home=home,
        clock=clock,
    )


def see_through(agent, clock, run_id):
    run = agent.get(run_id)
    for pause in run.pauses:
        if not pause.until:
            run.answer(pause.id, True if pause.kind == "approval" else "The first.")
    clock.advance(weeks=1)
    return agent.resume(run_id)


def make(home):
    clock = ManualClock()
    agent = old_agent(home, clock, [])
    finished = agent.run(GOAL, run_id="finished")
    finished.note("Mind the cost.")
    finished.amend(GOAL.model_copy(update={"out_of_scope": ["Coating x"]}), why="too dear")
    assert see_through(agent, clock, "finished").status == "completed"
    finished.archive()
    assert agent.run(GOAL, run_id="paused").status == "paused"


def pack(home, target):
    """Zip a home but for its locks and `progress.md`, unless it says anything of this machine."""
    private = [str(home), str(Path.cwd()), sys.prefix, f" on {socket.gethostname()}"]
    texts = []
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
        for path in sorted(home.rglob("*.*")):
            if path.suffix == ".db":
                copy = home.parent / "copy.db"
                copy.unlink(missing_ok=True)
                with closing(sqlite3.connect(path)) as sql:
                    sql.execute("VACUUM INTO ?", [str(copy)])
                with closing(sqlite3.connect(copy)) as sql:
                    sql.execute("PRAGMA journal_mode = WAL")
                content = copy.read_bytes()
            elif path.suffix in (".md", ".json", ".txt") and path.name != "progress.md":
                content = path.read_bytes()
            else:
                continue
            archive.writestr(path.relative_to(home).as_posix(), content)
            texts.append(content)
    for word in private:
        if any(word.encode() in text for text in [*texts, *stored_texts(home)]):
            target.unlink()
            sys.exit(f"The home has {word!r} in it.")


def stored_texts(home):
    with closing(sqlite3.connect(home / "ledger.db")) as sql:
        return [zlib.decompress(body) for (body,) in sql.execute("SELECT body FROM texts")]


if __name__ == "__main__":
    HOMES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        make(home := Path(folder) / "home")
        pack(home, HOMES / f"format-{len(sqlite_schema.MIGRATIONS)}.zip")
