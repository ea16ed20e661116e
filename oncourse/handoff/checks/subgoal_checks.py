"""The gate's checks on follow-ups and blockers, and on whether the subgoal is done."""

import re
from collections import Counter
from itertools import count
from pathlib import PurePosixPath

from oncourse.handoff.checks.cell_checker import unfilled
from oncourse.handoff.checks.gap_checks import found_nothing, search_made
from oncourse.handoff.checks.gate_state import GateState
from oncourse.handoff.checks.receipts import RECEIPTS_NOTE, also_acted, only_acted, receipt_evidence
from oncourse.records.case import Case, Evidence, Verdict
from oncourse.text.bounded import clip
from oncourse.text.cells import NOT_REPORTED

_FILE_EXCERPT = 2_000
# A file's or folder's name of one or two words, with an extension, is too short to state anything.
_SHORT_NAME = re.compile(
    r"[._]*[a-z0-9]{0,20}(?:[_.-][a-z0-9]{1,20})?(?:\.[a-z0-9]{1,8})?_*", re.I | re.A
)
_NAME_NOTE = (
    "This is only the name of a delivered file, which the report lists. Refuse it only if it says "
    "something that is out of scope or breaks a constraint."
)
# A command can pass the tests by deleting them, so the judge still sees what it changed.
_PASSED = (
    "Its `verify` command passed, which shows that it is done. Refuse only if the changes break a "
    "constraint, leave the subgoal, or weaken that check."
)


async def follow_ups_and_blocker_are_on_goal(state: GateState) -> None:
    """Judge these, since the planner reads them. An accepted blocker fails the attempt."""
    artifact = state.delivery.artifact
    cases = follow_up_cases(state)
    if artifact.blocker and artifact.blocker.strip():
        cases.append(state.case("blocker", artifact.blocker))
    for case, verdict in zip(cases, await state.ask("asides", cases), strict=True):
        if not verdict.ok:
            state.refuse(case.kind, case.text, verdict)
        elif case.kind == "blocker":
            state.update(failure="blocked", blocker=case.text, why=case.text)
        else:
            state.result.follow_ups.append(case.text)


def follow_up_cases(state: GateState) -> list[Case]:
    texts = state.delivery.artifact.follow_ups
    return [state.case("proposal", text) for text in texts if text.strip()]


async def files_exist(state: GateState) -> None:
    if missing := state.delivery.missing_files:
        _fail(state, Verdict(False, why=f"it never wrote {', '.join(missing)}"))


async def verify_passed(state: GateState) -> None:
    if state.delivery.verified is False:
        why = f"`{state.subgoal.verify}` failed:\n{state.delivery.verify_output}"
        _fail(state, Verdict(False, why=why))


async def file_names_are_on_goal(state: GateState) -> None:
    """Judge the names that could state something. A refused name's file is kept under another."""
    delivery = state.delivery
    files = dict(delivery.files)
    # With changes, the last file is their diff, which code named.
    given = list(files)[:-1] if delivery.changes else list(files)
    names = [name for name in given if not all(map(_SHORT_NAME.fullmatch, name.split("/")))]
    if not names:
        return
    cases = [state.case("proposal", name, note=_NAME_NOTE) for name in names]
    for name, verdict in zip(names, await state.ask("names", cases), strict=True):
        if not verdict.ok:
            state.refuse("file_name", name, verdict)
            suffix = PurePosixPath(name).suffix
            plain = (f"file-{n}{suffix if _SHORT_NAME.fullmatch(suffix) else ''}" for n in count(1))
            files[next(each for each in plain if each not in files)] = files.pop(name)
    state.delivery = delivery.model_copy(update={"files": files})


async def row_is_full(state: GateState) -> None:
    """No cell that the subgoal must fill is empty, unless `verify` has shown that it is done."""
    delivery = state.delivery
    if delivery.verified or not (state.accepted or delivery.changes or delivery.files):
        return
    offered = (name for finding in delivery.artifact.findings for name in finding.fields)
    filled = (name for finding in state.accepted for name in finding.fields)
    if empty := unfilled(state.goal.columns, state.subgoal, offered, filled):
        why = f'these cells are empty: {", ".join(empty)}. Quote each, or say "{NOT_REPORTED}"'
        _fail(state, Verdict(False, why=why))


async def subgoal_is_done(state: GateState) -> None:
    """The accepted work or the receipts meet `done_when`, or there is nothing to find."""
    delivery, case, nothing, account = state.delivery, done_case(state), "", ""
    if acted := only_acted(state):
        case = state.case("subgoal_done", case.text, list(receipt_evidence(state)), RECEIPTS_NOTE)
    elif found_nothing(state):
        nothing = (delivery.artifact.nothing_found or "").strip()
        account = nothing or "\n".join(state.result.gaps)
    if delivery.verified and not delivery.changes:
        verdict = Verdict(True)
    elif case.evidence:
        (verdict,) = await state.ask("done", [case])
    elif account and state.readings:
        case = state.case("subgoal_done", account, note=f"Nothing was found. {search_made(state)}")
        (verdict,) = await state.ask("done", [case])
    elif any(each.kind in ("finding", "cell", "gap") for each in state.result.rejected):
        state.update(failure="not_done", why="nothing was accepted")  # The refusals say why.
        return
    else:
        why = "it read nothing" if account else "it handed back nothing"
        if printed := delivery.printed.strip():
            # A command that lacks a permission may exit 0, and say why only in its output.
            why += f". It printed:\n{printed}"
        verdict = Verdict(False, why=why)
    if verdict.ok:
        verified = bool(delivery.verified)
        state.update(files=delivery.files, verified=verified, nothing_found=nothing or None)
        if acted or also_acted(state):
            state.update(effects=dict(Counter(receipt.tool for receipt in state.receipts)))
    else:
        _fail(state, verdict)


def done_case(state: GateState) -> Case:
    """Whether the subgoal is done, given its findings, its gaps, and its changes, files or acts."""
    delivery, subgoal = state.delivery, state.subgoal
    work = [Evidence.of(finding) for finding in state.accepted]
    work += [Evidence(text=text, uri="changes") for text in delivery.changes]
    for name, stored in () if delivery.changes else delivery.files.items():
        data = state.journal.ledger.store.data(stored)[: 4 * _FILE_EXCERPT]
        excerpt = clip(data.decode(errors="replace"), _FILE_EXCERPT)
        work.append(Evidence(text=f"The file {name}:\n{excerpt}", uri=name))
    if also_acted(state):
        work += receipt_evidence(state)
    note = _PASSED if delivery.verified else ""
    case = state.case("subgoal_done", subgoal.done_when or subgoal.task, work, note)
    return case.model_copy(update={"gaps": state.gaps})


def _fail(state: GateState, verdict: Verdict) -> None:
    state.refuse("subgoal_done", state.subgoal.done_when or state.subgoal.task, verdict)
    state.update(failure="not_done", why=verdict.why)
