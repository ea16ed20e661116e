"""The work that large runs take, counted in calls and copies."""

import zlib
from datetime import timedelta

import pytest

from oncourse import Artifact, Finding, Quote, Source, Subgoal, poll, tool
from oncourse.cli import main
from oncourse.ledger.plan_state import PlanState
from oncourse.ledger.sqlite import SQLite
from oncourse.ledger.store import Store
from oncourse.records.artifact import Accepted
from oncourse.report import narrowing
from oncourse.system.threads import running_loop
from oncourse.testing import ManualClock
from oncourse.text import quotes
from tests.world import GOAL, agent, fact, found, reader, subgoals


def counted(monkeypatch, owner, name):
    """A list that gets the arguments of each call of this function."""
    calls, real = [], getattr(owner, name)

    def counting(*arguments, **named):
        calls.append(arguments)
        return real(*arguments, **named)

    monkeypatch.setattr(owner, name, counting)
    return calls


def chain(length):
    return [Subgoal(id=f"s{n}", task=f"s{n}", after=[f"s{n - 1}"] * bool(n)) for n in range(length)]


def test_the_report_of_a_chain_of_findings_reads_as_much_for_each(home, monkeypatch):
    def executor(brief):
        own = found(brief.subgoal.task)
        evidence = [*own.evidence, *(each.id for each in brief.findings)]
        return Artifact(findings=[Finding(claim=own.claim, evidence=evidence)])

    read, totals = counted(monkeypatch, narrowing, "words"), []
    for length in (12, 24, 36):
        read.clear()
        assert agent(home, chain(length), executor).run(GOAL).status == "completed"
        totals.append(len(read))

    assert totals[2] - totals[1] == totals[1] - totals[0] > 0


def test_a_conclusion_far_from_any_quote_still_has_its_mark(home):
    def executor(brief):
        if not brief.findings:
            return reader(brief)
        return Artifact(findings=[Finding(claim=fact("s0"), evidence=[brief.findings[0].id])])

    run = agent(home, chain(13), executor).run(GOAL)

    assert f"## Answer\n\n{fact('s0')} [1]\n" in run.report


def two_stages(size):
    items = [f"i{n}" for n in range(size)]
    return [
        Subgoal(id="screen", task="{item}", each=items),
        Subgoal(id="extract", task="{item}x", each=items, after=["screen"]),
    ]


def test_an_each_after_an_each_does_not_go_through_every_finding_for_each_item(home, monkeypatch):
    copies = [counted(monkeypatch, Accepted, name) for name in ("__copy__", "__deepcopy__")]
    lookups, totals = counted(monkeypatch, PlanState, "findings_of"), []
    for size in (2, 8):
        lookups.clear()
        assert agent(home, two_stages(size)).run(GOAL).status == "completed"
        totals.append(sum(entry.id == "screen" for _, entry in lookups))

    assert copies == [[], []]
    assert totals[0] == totals[1]


def test_what_an_executor_does_to_its_findings_reaches_no_other(home):
    seen = []

    def executor(brief):
        if brief.findings:
            seen.append([(len(each.evidence), dict(each.fields)) for each in brief.findings])
            brief.findings[0].evidence.clear()
            brief.findings[0].fields["life"] = "long"
            brief.findings.pop()
            assert len(brief.findings) == 1
        return reader(brief)

    run = agent(home, two_stages(2), executor, concurrency=1).run(GOAL)

    assert (run.status, seen) == ("completed", [[(1, {}), (1, {})]] * 2)


def test_a_long_text_is_searched_in_parts_and_off_the_event_loop(home, monkeypatch):
    @tool
    def book() -> Source:
        """Read a million characters."""
        return Source(uri="book", text="The café’s kiln was hot.\n" * 40_000)

    def executor(brief):
        quote = Quote(text="The kiln was cold.", uri=book().uri)
        return Artifact(findings=[Finding(claim=quote.text, evidence=[quote])])

    plain, parts = quotes._plain, []

    def watched(text):
        parts.append((len(text), running_loop()))
        return plain(text)

    monkeypatch.setattr(quotes, "_plain", watched)
    run = agent(home, executor=executor, max_attempts=1).run(GOAL)

    sizes, loops = zip(*parts, strict=True)
    assert run.rejected[0].why == "the quote is not in book"
    assert (set(loops), max(sizes) < 250_000, sum(sizes) >= 1_000_000) == ({None}, True, True)


def test_a_long_result_is_packed_and_unpacked_off_the_event_loops(home, monkeypatch):
    text, loops = "The kiln was hot.\n" * 60_000, []

    @tool
    def book() -> Source:
        """Read a million characters."""
        return Source(uri="book", text=text)

    def executor(brief):
        quote = Quote(text="The kiln was hot.", uri=book().uri)
        return Artifact(findings=[Finding(claim=quote.text, evidence=[quote])])

    def watch(name):
        real = getattr(zlib, name)

        def watched(data, *rest):
            made = real(data, *rest)
            if len(text) in (len(data), len(made)):
                loops.append((name, running_loop()))
            return made

        monkeypatch.setattr(zlib, name, watched)

    watch("compress")
    watch("decompress")
    assert agent(home, executor=executor).run(GOAL).status == "completed"

    assert set(loops) == {("compress", None), ("decompress", None)}


@pytest.mark.parametrize("start", [199_990, 199_999, 200_000, 210_030, 400_001])
def test_a_quote_is_found_wherever_the_parts_of_a_long_text_meet(start):
    written = "The ﬁring took\n   nine hours"
    text = f"{('é. ' * start)[: start - 1]} {written} in all."
    assert quotes.find("The firing took nine hours", text) == (start, start + len(written))


def test_a_wake_reads_no_more_events_for_a_long_past_with_an_old_edit(home, monkeypatch):
    monkeypatch.setattr("oncourse.ledger.snapshot.LEAST_WHEN_IDLE", 5)
    clock = ManualClock()

    def executor(brief):
        return reader(brief) if brief.subgoal.id == "a" else poll(bool, every=timedelta(days=1))

    def waking():
        def judge(case):
            return not (case.kind == "finding" and case.goal.out_of_scope)

        return agent(home, subgoals("a", "b"), executor, judge=judge, clock=clock)

    run = waking().run(GOAL, run_id="r")
    run.amend(GOAL.model_copy(update={"out_of_scope": ["Coating a."]}))
    select, read, totals = Store._select, [], []

    def counting(*arguments):
        read.extend(found := select(*arguments))
        return found

    monkeypatch.setattr(Store, "_select", counting)
    for _ in range(8):
        read.clear()
        clock.advance(days=1)
        waking().resume("r")
        totals.append(len(read))

    assert len(run.rejected) == 1
    assert totals[-1] < totals[2] + 20


def test_listing_runs_reads_as_many_rows_for_each(home, monkeypatch, capfd):
    rows, read, totals = SQLite.rows, [], []

    def counting(*arguments):
        read.extend(found := rows(*arguments))
        return found

    monkeypatch.setattr(SQLite, "rows", counting)
    for name in ("first", "second", "third"):
        agent(home).run(GOAL, run_id=name)
        read.clear()
        with pytest.raises(SystemExit):
            main(["list", "--home", str(home)])
        totals.append(len(read))
        assert name in capfd.readouterr().out

    assert totals[2] - totals[1] == totals[1] - totals[0] > 0
