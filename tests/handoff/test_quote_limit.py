"""Whatever was delivered, the gate ends its attempt, and the rest of the run goes on."""

import pytest

from oncourse import Artifact, Finding, Quote, Source, tool
from oncourse.handoff.checks.evidence_index import EvidenceIndex
from tests import world
from tests.world import GOAL

WORDS = "Coatings last long. " * 1_000


@pytest.mark.parametrize(
    ("text", "status"),
    [(f"{WORDS[:-1]}. More.", "done"), (f"{WORDS[:-2]}evity", "failed"), (WORDS * 2, "done")],
    ids=["ends with a word", "ends inside a word", "ends with a space"],
)
def test_a_quote_at_its_limit_gets_a_verdict(home, text, status):
    @tool
    def long_page() -> Source:
        """Read a long page."""
        return Source(uri="long.txt", text=text)

    def executor(brief):
        quote = Quote(text=long_page().text[:20_000], uri="long.txt")
        return Artifact(findings=[Finding(claim="Coatings last long.", evidence=[quote])])

    run = world.agent(home, executor=executor, max_attempts=1).run(GOAL)
    assert world.statuses(run) == {"a": status}
    refused = [each.reason for each in run.rejected if "over 20,000 characters" in each.why]
    assert refused == ([] if status == "done" else ["no_evidence"])


def test_an_error_in_the_gate_fails_only_its_attempt(home, monkeypatch):
    trace = EvidenceIndex.trace

    def faulty(self, finding):
        if finding.claim == world.fact("a"):
            raise IndexError("a fault of our own")
        return trace(self, finding)

    monkeypatch.setattr(EvidenceIndex, "trace", faulty)
    run = world.agent(home, world.subgoals("a", "b"), max_attempts=1).run(GOAL)
    assert world.statuses(run) == {"a": "failed", "b": "done"}
    assert "the gate could not rule on it: IndexError" in run.subgoals[0].failure
