"""Summarises a run, for its row in the list of runs and the top of its own page."""

import time
from collections.abc import Iterator
from itertools import islice

from pydantic import Field

from oncourse.agent.goal_input import working_directory
from oncourse.agent.saved_answers import answer_paths
from oncourse.ledger.ledger import Ledger, NoSuchRunError
from oncourse.ledger.state import RunState
from oncourse.planner.retrying import open_failures
from oncourse.records import events as ev
from oncourse.records.errors import StorageError
from oncourse.records.record import Json
from oncourse.records.setup import Setup
from oncourse.report.drift_summary import streak
from oncourse.runtime.goal_file import GoalFile
from oncourse.runtime.pause_watch import can_be_served
from oncourse.runtime.scheduled_runs import schedules
from oncourse.runtime.supervisor import Supervisor
from oncourse.text.bounded import clip, line
from oncourse.views.next_command import explain
from oncourse.views.status import status_of, subgoal_counts
from oncourse.web.pause_list import open_in_order, pauses
from oncourse.web.plan_lists import waiting_edit
from oncourse.web.window import Window

_SHOWN = 20
_HERE = "this server"


class RunsWindow(Window):
    """`schedules` is the offset in the list of schedules, which is shown below the runs."""

    schedules: int = Field(default=0, ge=0, le=10**9)


class Overviews:
    def __init__(self, supervisor: Supervisor) -> None:
        self._supervisor, self._cache = supervisor, supervisor.cache
        # Rows of ended runs, whose ledgers are not kept open.
        self._rows: dict[str, Json] = {}
        self._cache.on_deleted.append(lambda run: self._rows.pop(run, None))

    def listed(self, window: RunsWindow) -> Json:
        """A page of runs: those that need a person, other live ones, then ended; newest first."""
        cache = self._cache
        cache.look()
        live = [row for run in reversed(cache.unended()) if (row := self._listed(run))]
        live.sort(key=lambda row: not row["needs_person"])
        seen = {row["id"] for row in live}
        ended = [r for r in reversed(cache.heads) if cache.endings.get(r) == "ended"]
        chosen: list[Json | str] = [*live, *(run for run in ended if run not in seen)]
        offset, scheduled = max(window.offset, 0), schedules(cache.home)
        shown = chosen[offset : offset + window.limit]
        items = [self._listed(each) if isinstance(each, str) else each for each in shown]
        return {
            "items": [row for row in items if row],
            "offset": offset,
            "total": len(chosen),
            "schedules": scheduled[window.schedules : window.schedules + window.limit],
            "schedule_window": {"offset": window.schedules, "total": len(scheduled)},
            "schedule_error": self._supervisor.schedule_error,
        }

    def _listed(self, run: str) -> Json | None:
        if (row := self._rows.get(run)) and row["position"] >= self._cache.heads.get(run, 0):
            return row
        try:
            ledger = self._cache.ledger(run)
            row = self._row(ledger, self._holder(ledger))
        except NoSuchRunError:
            return None  # It was deleted a moment ago.
        except StorageError as error:
            trouble = {"message": str(error), "retry": None}
            return {"id": run, "status": "unreadable", "needs_person": True, "trouble": trouble}
        if row["ended"]:
            self._rows[run] = row
        return row

    def _holder(self, ledger: Ledger) -> str | None:
        if ledger.state.ending:
            return None
        holder = ledger.store.lease(ledger.run_id).holder()
        return holder and (_HERE if self._has_process(ledger) else holder)

    def _has_process(self, ledger: Ledger) -> bool:
        return ledger.run_id in self._supervisor.processes

    def _row(self, ledger: Ledger, holder: str | None) -> Json:
        with ledger.store.lock:
            due = not holder and can_be_served(ledger)
            state, plan = ledger.refresh(), ledger.state.plan
            trouble = self._supervisor.troubles.get(ledger.run_id) if due else None
            asking = not state.ending and any(not p.pause.until for p in state.pauses.values())
            status = status_of(state, holder is not None)
            label: str = status
            if trouble:
                why = trouble.message
            elif due and self._supervisor.is_full and not self._has_process(ledger):
                label, why = "queued", "It waits for another run to stop (--max-runs)."
            elif due:
                label, why = "starting", "The server is starting its process."
            else:
                why = explain(ledger, holder or (_HERE if state.idle else None))[0]
            return {
                "id": ledger.run_id,
                "status": status,
                "label": label,
                "ended": bool(state.ending),
                "objective": line(plan.goal.objective, 300),
                "why": why,
                "needs_person": asking or bool(trouble),
                "trouble": trouble and {"message": trouble.message, "retry": trouble.retry},
                "started": state.fork.at if state.fork else state.started,
                "updated": state.updated,
                "position": state.position,
                "subgoals": subgoal_counts(state),
                "findings": len(plan.findings),
                "rejected": len(plan.rejected) + len(state.refused_calls),
                "usage": state.spent.model_copy(update={"time": self._worked(ledger, holder)}),
            }

    def _worked(self, ledger: Ledger, holder: str | None) -> float:
        """The ledger records working time only as a call or a step ends. This adds the rest."""
        state = ledger.state
        if not holder or state.idle:
            return state.worked
        since = (ledger.clock.now() - state.worked_at).total_seconds()
        if process := self._supervisor.processes.get(ledger.run_id):
            # It has the lease a moment before its first event, and the last may be days old.
            since = min(since, time.monotonic() - process.began)
        return state.worked + max(since, 0)

    def whole(self, ledger: Ledger) -> Json:
        holder = self._holder(ledger)
        file = GoalFile(ledger)
        with ledger.store.lock:
            row, state = self._row(ledger, holder), ledger.state
            plan, fork = state.plan, state.fork
            waiting = pauses(ledger, Window(limit=_SHOWN))
            return row | {
                "goal": plan.goal.model_dump(mode="json"),
                "version": plan.version,
                "checkpoint": str(state.step),
                "document": state.editable_goal.markdown,
                "edit": state.latest_edit,
                "waiting_edit": waiting_edit(state),
                "directory": working_directory(ledger),
                "goal_file_error": file.problem(),
                "inbox": [] if state.ending else list(islice(_inbox(state), _SHOWN)),
                "notes": [clip(text, 2_000) for text in plan.notes[-_SHOWN:]],
                "criteria": list(_criteria(state)),
                "pauses": waiting["items"],
                "open_pauses": waiting["total"],
                "resumable": any(each.pause.kind == "user" for each in open_in_order(state)),
                "budget": state.budget,
                "budget_is_default": not state.own_budget,
                "roles": plan.setup.roles,
                "fork": fork and {"parent": fork.parent, "checkpoint": fork.checkpoint},
                "drift": [
                    dict(vars(each), refused=dict(each.refused)) for each in plan.drift.periods
                ],
                "streak": streak(plan),
                "has_report": bool(plan.ending),
                "can_rewrite": bool(plan.ending and _has_model_writer(plan.setup)),
                "failures": len(open_failures(plan)) if state.ending else 0,
                "answers": len(answer_paths(ledger)),
            }


def _has_model_writer(setup: Setup) -> bool:
    return setup.roles.get("writer", "offline") != "offline" and not setup.own_writer


def _inbox(state: RunState) -> Iterator[Json]:
    for event in reversed(state.steering):
        text = event.why if isinstance(event, ev.GoalEdited) else event.text
        yield {"kind": event.kind, "text": line(text, 300)}


def _criteria(state: RunState) -> Iterator[Json]:
    plan = state.plan
    assessed = {each.criterion: each for each in plan.assessment}
    for name, text in zip(plan.criteria, plan.goal.criteria, strict=True):
        last = assessed.get(name)
        yield {
            "text": text,
            "met": last.met if last else None,
            "why": clip(last.why, 1_000) if last else "",
            "findings": sum(len(plan.serving.get(each, ())) for each in (name, None)),
            "neglected_for": 0 if last and last.met else plan.drift.neglect(name),
        }
