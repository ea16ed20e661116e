"""Draws the live tree of subgoals. A frame reads only the rows that fit on the screen."""

import sys
from collections.abc import Sequence
from itertools import islice

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text
from rich.tree import Tree

from oncourse.cli.output import inert
from oncourse.ledger.ledger import Ledger
from oncourse.ledger.state import RunState
from oncourse.ledger.subgoal_record import SubgoalRecord
from oncourse.planner.states import subgoal_state
from oncourse.records import events as ev
from oncourse.text.bounded import line, when
from oncourse.views.next_command import answer_command
from oncourse.views.reentry import counts, most_urgent, totals
from oncourse.views.transcript import call_of, headline

_ROWS = 20
_NAME = 40
_PAUSES = 2
# Lines of the screen that are not rows: the title, the root, "and more" and the cursor.
_SPARE = 5
_AT_GATE = "at the gate"
_STYLES = {
    "open": "dim",
    "running": "cyan",
    "paused": "yellow",
    "done": "green",
    "failed": "red",
    "cancelled": "dim",
}


class Terminal(Console):
    """A console on stderr. It never hides the cursor, which a killed process cannot restore."""

    def __init__(self) -> None:
        super().__init__(file=sys.stderr)

    def show_cursor(self, show: bool = True) -> bool:
        return False


class LiveTree:
    """Shows each subgoal, its current step and the gate's verdicts, redrawn in place."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self._live = Live(console=console, auto_refresh=False, vertical_overflow="crop")
        self._steps: dict[str, str] = {}
        self._indexing = self._notice = ""
        self._size = console.size
        self._ledger: Ledger | None = None

    def show(self, ledger: Ledger, events: Sequence[ev.Event]) -> None:
        if events or self._size != self._console.size:
            self._size, self._ledger = self._console.size, ledger
            for event in events:
                self._take(event)
            self._live.start()
            self._live.update(self._frame(ledger), refresh=True)

    def close(self) -> None:
        """Leave only the tree on the screen, since the pauses and totals are printed next."""
        if self._ledger:
            state = self._ledger.state
            doing = state.ending or ("paused" if state.idle else "stopped")
            self._live.update(self._tree(self._ledger, doing, self._console.height - _SPARE))
            self._live.stop()
            self._console.line()

    def _take(self, event: ev.Event) -> None:
        name = event.subgoal or ""
        match event:
            case ev.Opened() if event.setup.abilities:
                self._console.print(Text(inert(headline(event)), "dim"))
            case ev.Indexing():
                self._indexing = headline(event)
            case ev.Indexed() | ev.Stepped():
                self._indexing = ""
            case ev.GoalVersioned() | ev.GoalFileRefused() | ev.Notified(error=str()):
                self._notice = headline(event)
            case ev.Delivered():
                self._steps[name] = _AT_GATE
            case ev.Merged() | ev.Cancelled() | ev.Waiting():
                self._steps.pop(name, None)
            case ev.ToolCalled() | ev.Intended():
                self._steps[name] = call_of(event)
            case ev.Reserved() if self._steps.get(name) != _AT_GATE:
                last = self._steps.get(name, "").removeprefix("thinking").removeprefix(" after ")
                self._steps[name] = f"thinking after {last}" if last else "thinking"

    def _frame(self, ledger: Ledger) -> Group:
        state = ledger.refresh()
        below = [
            *self._pauses(ledger),
            *([self._text((self._notice, "yellow"))] if self._notice else []),
            *(self._text((text, "")) for text in totals(state).split("\n")),
        ]
        room = self._console.height - len(below) - _PAUSES
        return Group(self._tree(ledger, self._doing(state), room - _SPARE), *below)

    def _tree(self, ledger: Ledger, doing: str, room: int) -> Group:
        state, plan = ledger.state, ledger.state.plan
        rows = max(min(_ROWS, room), 1)
        # A parent takes a row too, so that each child is seen under it.
        chosen: dict[SubgoalRecord, None] = {}
        for entry in most_urgent(plan, rows):
            needed = {each: None for each in (entry.parent, entry) if each and each not in chosen}
            if len(chosen) + len(needed) <= rows:
                chosen |= needed
        root = f"{doing}: {counts(state)}" if plan.entries else doing
        tree = Tree(self._text((root, "bold")), guide_style="dim")
        # Names and states line up among the children of one parent.
        widths: dict[SubgoalRecord | None, tuple[int, int]] = {}
        for entry in chosen:
            name, status = widths.get(entry.parent, (0, 0))
            widths[entry.parent] = (
                max(name, len(line(entry.id, _NAME))),
                max(status, len(entry.status)),
            )
        branches: dict[SubgoalRecord | None, Tree] = {None: tree}
        for entry in sorted(chosen, key=lambda entry: entry.number):
            row = self._row(state, entry, *widths[entry.parent])
            branches[entry] = branches[entry.parent].add(row)
        if more := len(plan.entries) - len(chosen):
            tree.add(self._text((f"and {more:,} more", "dim")))
        title = self._text((ledger.run_id, "bold"), (plan.goal.objective, ""))
        return Group(title, tree)

    def _doing(self, state: RunState) -> str:
        plan = state.plan
        if state.ending:
            return state.ending
        if state.idle:
            return "waiting (Ctrl-C is safe)"
        if self._indexing:
            return self._indexing
        if plan.wants_plan:
            return "planning"
        if plan.unfinished:
            return "working"
        return "writing the report" if plan.assessed else "assessing"

    def _row(
        self, state: RunState, entry: SubgoalRecord, name_width: int, status_width: int
    ) -> Text:
        shown = subgoal_state(state, entry)
        kept = sum(name in state.plan.findings for name in entry.findings)
        refused = [each.reason for result in entry.results for each in result.rejected]
        if state.closed and entry.id in state.plan.unfinished:
            step = shown.failure or ""
        elif entry.children:
            step = f"{len(entry.children) - entry.waits_for:,} of {len(entry.children):,} finished"
        elif entry.status == "running":
            again = f"attempt {entry.attempt}, " if entry.attempt > 1 else ""
            step = again + self._steps.get(entry.id, "working")
        elif entry.status in ("failed", "cancelled"):
            step = shown.failure or ""
        else:
            step = shown.next or "" if entry.waits_for or entry.pauses else ""
        row = self._text((line(entry.id, _NAME), "bold"))
        row.pad_right(name_width - len(row) + 2)
        row.append(f"{shown.status:{status_width}}  ", _STYLES[shown.status])
        reasons = ", ".join(dict.fromkeys(refused))
        return row + self._text(
            (f"kept {kept}" if entry.results else "", "green"),
            (f"refused {len(refused)} ({reasons})" if refused else "", "red"),
            (line(step, 80), ""),
            (entry.spec.item or entry.spec.task, "dim"),
        )

    def _pauses(self, ledger: Ledger) -> list[Text]:
        lines = []
        for paused in islice(ledger.state.pauses.values(), 0 if ledger.state.ending else _PAUSES):
            pause = paused.pause
            until = f"until {when(pause.until)}" if pause.until else ""
            lines.append(self._text((until or pause.kind, "yellow"), (pause.message, "")))
            if answer := answer_command(ledger, pause):
                lines.append(whole := self._text((answer, "dim")))
                whole.no_wrap, whole.overflow = False, "fold"
        return lines

    def _text(self, *parts: tuple[str, str]) -> Text:
        """Build one row. `Text` parses no markup. Escaping comes first, so the width is right."""
        encoding, plain = self._console.encoding, self._console.options.ascii_only
        row = Text(no_wrap=True, overflow="crop" if plain else "ellipsis")
        for text, style in parts:
            if text:
                safe = inert(line(text, 400)).encode(encoding, "backslashreplace").decode(encoding)
                row.append("  " if row else "").append(safe, style)
        return row
