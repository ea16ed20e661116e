"""Setting up the gate for an attempt from the ledger alone, so that a replay can do the same."""

from collections.abc import Sequence

from oncourse.graphs.context import Stage
from oncourse.handoff.gate import Gate
from oncourse.journal.attempt import attempt_name
from oncourse.journal.authorship import quotable
from oncourse.journal.journal import Journal
from oncourse.ledger.plan_state import Entry
from oncourse.memory.run_memory import with_quotes
from oncourse.records.events import Delivered
from oncourse.records.result import Delivery


def delivered_key(name: str) -> str:
    return f"delivered:{name}"


def gate_for(
    stage: Stage,
    entry: Entry,
    attempt: int,
    version: int | None = None,
    standing: Sequence[str] | None = None,
) -> tuple[Gate, Delivery]:
    """An attempt's gate and delivery: as things are now, or as `version` and `standing` say."""
    ledger, name = stage.ledger, attempt_name(entry.id, attempt)
    board = ledger.state.board
    delivered = ledger.get(delivered_key(name), Delivered)
    assert delivered, "the gate runs only after a delivery"
    delivery = Delivery.model_validate_json(ledger.text(delivered.output))
    artifact, remembered = with_quotes(ledger, name, delivery.artifact)
    delivery = delivery.model_copy(update={"artifact": artifact})
    if standing is None:
        cited = [i for f in delivery.artifact.findings for i in f.evidence if isinstance(i, str)]
        standing = [each for each in (*entry.findings, *cited) if each in board.findings]
    version = version or board.version
    readings, own = quotable(ledger, name)
    gate = Gate(
        panel=stage.parts.panel,
        journal=Journal(ledger, stage.meter, name, entry.id, attempt),
        goal=board.goals[version - 1],
        goal_version=version,
        subgoal=board.subgoal(entry, board.criteria_ids[version - 1]),
        readings=[*readings, *remembered],
        standing={each: board.findings.get(each) or board.withdrawn[each] for each in standing},
        numbered=int(entry.findings[-1].rpartition("#")[2]) if entry.findings else 0,
        own=own | delivery.files.keys(),
    )
    return gate, delivery
