"""The gate: the ordered checks that decide which parts of an attempt's work may be merged."""

from collections.abc import Awaitable, Callable, Sequence

from oncourse.handoff.checks import finding_checks, subgoal_checks
from oncourse.handoff.checks.gate_state import GateState
from oncourse.records.result import Result

Check = Callable[[GateState], Awaitable[None]]

# The findings come first, so that good ones are kept even if the subgoal is not done. For them and
# then for the subgoal, the cheapest check is first. "Judges" is a `JudgeChain`: code's check of a
# claim's support, then the user's `checks`, then the judge.
CHECKS: Sequence[Check] = (
    finding_checks.quotes_are_in_sources,  # code: no_evidence
    finding_checks.cell_values_are_in_quotes,  # code: unsupported
    finding_checks.claims_and_gaps_hold,  # judges: unsupported, off_goal, constraint
    finding_checks.remaining_cells_hold,  # judges: unsupported, off_goal, constraint
    finding_checks.findings_are_new,  # code: a repeat is dropped, with no refusal
    subgoal_checks.follow_ups_and_blocker_are_on_goal,  # judges: off_goal, constraint
    subgoal_checks.files_exist,  # code: not_done
    subgoal_checks.verify_passed,  # code: not_done
    subgoal_checks.file_names_are_on_goal,  # judges: off_goal, constraint
    subgoal_checks.row_is_full,  # code: not_done
    subgoal_checks.subgoal_is_done,  # code, then judges: not_done
)
FINDING_CHECKS = CHECKS[: CHECKS.index(finding_checks.findings_are_new) + 1]


async def run_gate(state: GateState, checks: Sequence[Check] = CHECKS) -> Result:
    """Run the checks in order, until one finds that the attempt has failed."""
    for check in checks:
        await check(state)
        if state.result.failure:
            break
    return state.result
