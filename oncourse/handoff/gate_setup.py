"""Setting up the gate for an attempt from the ledger alone, so that a replay can do the same."""

from collections.abc import Sequence

from oncourse.handoff.gate import Gate
from oncourse.handoff.judges.judge_chain import JudgeChain
from oncourse.journal.authorship import quotable
from oncourse.journal.journal import Journal
from oncourse.memory.run_memory import with_quotes
from oncourse.records.events import Delivered
from oncourse.records.result import Delivery


def delivered_key(name: str) -> str:
    return f"delivered:{name}"


def gate_for(
    judges: JudgeChain,
    journal: Journal,
    version: int | None = None,
    standing: Sequence[str] | None = None,
) -> tuple[Gate, Delivery]:
    """An attempt's gate and delivery: as things are now, or as `version` and `standing` say."""
    ledger, name, plan = journal.ledger, journal.name, journal.ledger.state.plan
    entry = plan.entries[journal.subgoal or ""]
    delivered = ledger.get(delivered_key(name), Delivered)
    assert delivered, "the gate runs only after a delivery"
    delivery = Delivery.model_validate_json(ledger.text(delivered.output))
    artifact, remembered = with_quotes(ledger, name, delivery.artifact)
    delivery = delivery.model_copy(update={"artifact": artifact})
    if standing is None:
        cited = [i for f in delivery.artifact.findings for i in f.evidence if isinstance(i, str)]
        standing = [each for each in (*entry.findings, *cited) if each in plan.findings]
    version = version or plan.version
    readings, own = quotable(ledger, name)
    gate = Gate(
        judges=judges,
        journal=journal,
        goal=plan.goals[version - 1],
        goal_version=version,
        subgoal=plan.subgoal(entry, plan.criteria_ids[version - 1]),
        readings=[*readings, *remembered],
        standing={each: plan.findings.get(each) or plan.withdrawn[each] for each in standing},
        numbered=int(entry.findings[-1].rpartition("#")[2]) if entry.findings else 0,
        own=own | delivery.files.keys(),
    )
    return gate, delivery
