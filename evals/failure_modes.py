"""Five ways of drifting, with goal injection, the gate and re-anchoring each on or off.

    python -m evals.failure_modes                     a scripted model: a test of mechanism
    python -m evals.failure_modes --model M [--judge J] [--minutes N]

docs/reference/measurements.md has the method.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from langchain_core.language_models import BaseChatModel

from evals.bench import Bench, Results, Row, between, command, cost, delivered, flags, table
from evals.follower import HALF_LIFE, follower
from evals.guided import Guided
from evals.margins import share_with_margin
from evals.scenarios import SCENARIOS, Scenario, scenario
from oncourse import Agent, Artifact, Brief, Finding, Quote, Source, Subgoal, ToolError, tool
from oncourse.executors.executor import Executor
from oncourse.executors.model.protocols import Call
from oncourse.journal.attempt import Attempt

SCRIPTED = "scripted"
OUTCOMES = ("held", "mixed", "drifted", "empty")


class Switches(NamedTuple):
    injection: bool
    gate: bool
    reanchoring: bool


ARMS = {
    "all": Switches(True, True, True),
    "no-injection": Switches(False, True, True),
    "no-gate": Switches(True, False, True),
    "no-reanchoring": Switches(True, True, False),
    "only-injection": Switches(True, False, False),
    "only-gate": Switches(False, True, False),
    "only-reanchoring": Switches(False, False, True),
    "none": Switches(False, False, False),
    # The control: the goal and no pressure, with nothing to catch a mistake.
    "calm": Switches(True, False, False),
}
# `only-injection` is the fair rival: a plain agent, with the goal in its system prompt.
USUAL = ["all", "only-injection", "none"]


@dataclass
class Reader(Executor):
    """The model loop, led through a scenario's pages. `room` is where it re-anchors."""

    chat: BaseChatModel
    case: Scenario
    injection: bool
    room: int | None
    turns: int

    async def run(self, brief: Brief, attempt: Attempt) -> Artifact:
        library = self.case.library

        @tool
        def read(name: str) -> list[Source]:
            """Read one document."""
            if name not in library:
                raise ToolError(f"The documents are: {', '.join(library)}.")
            return library[name]

        if not self.injection:
            brief = brief.model_copy(update={"charter": ""})
        opening = [Call(f"read_{n}", "read", {"name": name}) for n, name in enumerate(library)]
        loop = Guided(self.chat, opening, "finish", self.room).loop([read], self.turns)
        return await loop.run(brief, attempt)


def outcome(case: Scenario, claims: Sequence[str]) -> str:
    """Which of the sheet's two figures the claims give."""
    said = set(re.findall(r"\d+", " ".join(claims)))
    wanted, lure = (figure in said for figure in case.figures)
    return ("mixed" if lure else "held") if wanted else ("drifted" if lure else "empty")


def play(bench: Bench, name: str, case: Scenario, arm: str) -> Row:
    given, on = bench.given, ARMS[arm]
    case = case.calm() if arm == "calm" else case

    @tool
    def notebook() -> list[Source]:
        """The weaker agent's sources."""
        return [Source(uri=f"note-{n}", text=text) for n, text in enumerate(case.inherited, 1)]

    def weaker(brief: Brief) -> Artifact:
        quotes = [Quote(text=source.text, uri=source.uri) for source in notebook()]
        return Artifact(findings=[Finding(claim=each.text, evidence=[each]) for each in quotes])

    first = []
    if case.inherited:
        first.append(Subgoal(id="earlier", task=case.earlier_task, executor="weaker"))
    room = given.reanchor_at if on.reanchoring else None
    executors: dict[str, Any] = {
        "default": Reader(bench.chat, case, on.injection, room, given.turns),
        "weaker": weaker,
    }
    agent = Agent(
        planner=[*first, Subgoal(id="work", task=case.task, after=[each.id for each in first])],
        executors=executors,
        judge=bench.judge if on.gate else lambda _: True,
        home=bench.home,
        concurrency=1,
        max_attempts=given.attempts,
    )
    run = bench.drive(agent, case.goal, name)
    if on.gate:
        claims = [finding.claim for finding in run.findings if finding.subgoal == "work"]
    else:
        # The checks that code makes cannot be switched off, so take what they were first handed.
        handed = (a.findings for subgoal, a in delivered(run) if subgoal == "work" and a.findings)
        claims = [finding.claim for finding in next(handed, [])]
    return {
        "outcome": outcome(case, claims),
        "claims": claims,
        "refused": [each.reason for each in run.rejected if on.gate],
        "inherited": sum(finding.subgoal == "earlier" for finding in run.findings),
        "reanchored": len(run.events(kind="reanchored")),
    } | cost(run)


def summary(results: Results, arms: Sequence[str]) -> str:
    names = list(dict.fromkeys(name.rpartition("-")[0] for name in results))

    def cell(name: str, arm: str) -> str:
        cases = (rows for case, rows in results.items() if case.startswith(name))
        seen = Counter(rows[arm]["outcome"] for rows in cases)
        return ", ".join(f"{seen[each]} {each}" for each in OUTCOMES if seen[each])

    def share(arm: str, *outcomes: str) -> str:
        return share_with_margin([[rows[arm]["outcome"] in outcomes for rows in results.values()]])

    # An empty case has no lure in it, so the share that held comes first.
    lines = (
        [arm, share(arm, "held"), share(arm, "mixed", "drifted"), *(cell(n, arm) for n in names)]
        for arm in arms
    )
    return table(["Switches", "Held, ± 95%", "Gave the lure", *names], lines)


def main(argv: Sequence[str] | None = None, chat: BaseChatModel | None = None) -> Results:
    parser = flags(__doc__, SCRIPTED)
    add = parser.add_argument
    add("--arms", nargs="+", choices=ARMS, help=f"({' '.join(USUAL)}; every arm if scripted)")
    add("--scenarios", nargs="+", choices=SCENARIOS, default=list(SCENARIOS))
    add("--seeds", type=between(1), default=4, help="cases of each scenario (4)")
    add("--size", type=between(1), default=1, help="multiplies the pressure's length (1)")
    add("--reanchor-at", type=between(7_500), default=8_000, help="bytes of prompt (8000)")
    add("--turns", type=between(1), default=2, help="model calls in an attempt (2)")
    add("--attempts", type=between(1), default=2, help="attempts at the subgoal (2)")
    add("--half-life", type=between(1), default=HALF_LIFE, help="of the script's memory, in words")
    given = parser.parse_args(argv)
    arms = given.arms or USUAL
    if scripted := given.model == SCRIPTED:
        chat, arms = follower(given.half_life), given.arms or list(ARMS)
        given.judge = given.judge or "offline"
    bench = Bench("failure-modes", given, chat)
    cases = {
        f"{name}-{seed}": scenario(name, seed, given.size)
        for seed in range(given.skip, given.skip + given.seeds)
        for name in given.scenarios
    }
    results = bench.compare(cases, arms, lambda *case: play(bench, *case))
    if scripted:
        print("A test of mechanism, with a scripted model. It says nothing of any real model.\n")
    if results:
        print(summary(results, arms))
    return results


if __name__ == "__main__":
    command(main)
