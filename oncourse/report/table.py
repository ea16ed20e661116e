"""The table that a goal's `columns` ask for, made from accepted cells alone."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from oncourse.ledger.plan_state import PlanState
from oncourse.ledger.subgoal_record import SubgoalRecord
from oncourse.records.artifact import Accepted, Citation
from oncourse.report.citations import place
from oncourse.report.spreadsheet import BOM, as_csv
from oncourse.text.bounded import count
from oncourse.text.caveats import first_parts
from oncourse.text.cells import NOT_REPORTED, named, spelling, states


@dataclass(frozen=True)
class Value:
    text: str
    finding: Accepted

    @property
    def evidence(self) -> list[Citation | str]:
        """The part of its finding's evidence that has the value, or else all of it."""
        every = self.finding.evidence
        if len(every) == 1:
            return every
        return [
            e for e in every if isinstance(e, Citation) and states([e.cells_apart], self.text)
        ] or every


@dataclass
class Row:
    """`entries` are the subgoals that worked on it. A cell with two values is a conflict."""

    item: str
    cells: dict[str, list[Value]]
    entries: list[SubgoalRecord] = field(default_factory=list)

    @property
    def empty(self) -> list[str]:
        return [column for column, values in self.cells.items() if not values]

    @property
    def conflicts(self) -> list[str]:
        return [column for column, values in self.cells.items() if len(values) > 1]

    @property
    def dropped(self) -> bool:
        """Whether it was cancelled by choice, which leaves no gap."""
        return all(e.status == "cancelled" and e.lost_at is None for e in self.entries)

    def take(self, findings: Sequence[Accepted]) -> None:
        for finding in findings:
            for name, text in finding.fields.items():
                if (column := named(name, list(self.cells))) is None:
                    continue
                # One reader that found a value outweighs another that found none.
                values = [v for v in self.cells[column] if v.text != NOT_REPORTED]
                new = all(spelling(value.text) != spelling(text) for value in values)
                if new and not (values and text == NOT_REPORTED):
                    self.cells[column] = [*values, Value(text, finding)]


class Table:
    """A row for each `each` item or, with none, for each thing that findings gave cells for."""

    def __init__(self, plan: PlanState) -> None:
        self._plan = plan
        self.columns = list(dict.fromkeys(plan.goal.columns))
        self.rows: list[Row] = []
        # The ids of the findings that are in it.
        self.findings: set[str] = set()
        self._by_item: dict[str, list[Row]] = {}
        names = (name for each in plan.findings.values() for name in each.fields)
        self.strays = Counter(n for n in names if self.columns and not named(n, self.columns))
        if self.columns:
            self._fill()

    @property
    def open_rows(self) -> list[Row]:
        """The rows that are wanted and have an empty cell."""
        return [row for row in self.rows if row.empty and not row.dropped]

    @property
    def complete(self) -> bool:
        return not self.columns or (bool(self.findings) and not self.open_rows)

    def headings(self, *after: str) -> list[str]:
        """The goal's columns between the table's own, whose names give way to the goal's."""
        own = [f"row {n}" if named(n, self.columns) else n for n in ("item", *after)]
        return [own[0], *self.columns, *own[1:]]

    def note(self, row: Row, codes: bool = True, say: Callable[[str], str] = str) -> str:
        """What is wrong with a row, in gated text and, if they are wanted, reason `codes`.

        `say` translates code's own words.
        """
        notes = [f"{say('conflict in')} {', '.join(row.conflicts)}"] if row.conflicts else []
        if row.empty:
            last = row.entries[-1]
            if skipped := self._plan.skipped.get(row.item):
                notes.append(f"{say('skipped')}: {skipped}")
            elif unread := self._plan.unread.get(row.item):
                notes.append(f"{say('partly read')}: {first_parts(unread)}")
            elif last.status == "failed" and not (codes or last.results[-1].blocker):
                notes.append(say("failed"))
            elif last.status == "failed":
                notes.append(f"{say('failed')}: {last.failure.removeprefix('blocked: ')}")
            elif last.status == "cancelled":
                notes.append(f"{say('cancelled')}: {last.why}")
            else:
                notes.append(say("missing cells" if last.status == "done" else "not finished"))
        return "; ".join(notes)

    def shortfall(self, criterion: int) -> str:
        """For the planner: the empty cells in rows that serve a criterion, or ""."""
        rows = [row for row in self.open_rows if any(e.serves(criterion) for e in row.entries)]
        listed = "; ".join(f"{row.item} ({', '.join(row.empty)})" for row in rows[:20])
        return listed and f"the table has empty cells in {count(len(rows), 'row')}: {listed}"

    def _fill(self) -> None:
        entries = self._plan.entries.values()
        parents = [entry for entry in entries if entry.children]
        loose = [e for e in entries if not e.children and not e.parent and self._celled(e)]
        # An `each` that found things but no cells has another job, unless nothing has cells.
        if loose or any(map(self._celled, parents)):
            parents = [e for e in parents if self._celled(e) or self._barren(e)]
        for child in (child for parent in parents for child in parent.children):
            item = child.spec.item or child.id
            self._put(self._by_item.get(item, [None])[0] or self._add(item), child)
        by_item = bool(self.rows)
        for entry in loose:
            for findings in self._groups(self._celled(entry)):
                if (
                    row := self._item_row(entry, findings)
                    if by_item
                    else self._row(entry, findings)
                ):
                    self._put(row, entry, findings)

    def _barren(self, parent: SubgoalRecord) -> bool:
        """Whether it has nothing to show yet, or only failures."""
        lost = any(child.lost_at is not None for child in parent.children)
        waits = lost or parent.status == "open"
        return waits and not self._plan.findings_of(parent)

    def _celled(self, entry: SubgoalRecord) -> list[Accepted]:
        findings = self._plan.findings_of(entry)
        return [f for f in findings if any(named(name, self.columns) for name in f.fields)]

    def _blank(self, item: str) -> Row:
        return Row(item, {column: [] for column in self.columns})

    def _add(self, item: str) -> Row:
        self.rows.append(row := self._blank(item))
        self._by_item.setdefault(item, []).append(row)
        return row

    def _put(
        self, row: Row, entry: SubgoalRecord, findings: Sequence[Accepted] | None = None
    ) -> None:
        findings = self._celled(entry) if findings is None else findings
        row.entries.append(entry)
        row.take(findings)
        self.findings.update(finding.id for finding in findings)

    def _agree(self, findings: Sequence[Accepted]) -> bool:
        row = self._blank("")
        for finding in findings:
            row.take([finding])
            if row.conflicts:
                return False
        return True

    def _groups(self, findings: list[Accepted]) -> Iterator[list[Accepted]]:
        """A subgoal's findings as one row if they agree, else by source, else one by one."""
        by_source: dict[str, list[Accepted]] = {}
        for finding in findings:
            by_source.setdefault(_source([finding]), []).append(finding)
        items = by_source.keys() <= self._by_item.keys()
        for group in [findings] if self._agree(findings) and not items else by_source.values():
            yield from [group] if self._agree(group) else ([finding] for finding in group)

    def _item_row(self, entry: SubgoalRecord, findings: Sequence[Accepted]) -> Row | None:
        """The item that a later subgoal did again: the one that it quotes, or alone names."""
        if rows := self._by_item.get(entry.spec.item or _source(findings)):
            return rows[0]
        rows = [row for row in self.open_rows if states([entry.spec.task], row.item)]
        return rows[0] if len(rows) == 1 else None

    def _row(self, entry: SubgoalRecord, findings: Sequence[Accepted]) -> Row:
        item = entry.spec.item or _source(findings) or entry.id
        if rows := self._by_item.get(item):
            earlier = [value.finding for values in rows[-1].cells.values() for value in values]
            if entry not in rows[-1].entries and self._agree([*earlier, *findings]):
                return rows[-1]
        return self._add(item)


def _source(findings: Sequence[Accepted]) -> str:
    """The one source that all their quotes are from, or ""."""
    uris = {e.uri for finding in findings for e in finding.evidence if isinstance(e, Citation)}
    return uris.pop() if len(uris) == 1 else ""


def table_csv(plan: PlanState) -> str:
    """The text of `table.csv`."""
    table = Table(plan)
    return rows_csv(table, table.rows)


def rows_csv(table: Table, chosen: Sequence[Row]) -> str:
    rows = [
        [
            row.item,
            *(" | ".join(value.text for value in values) for values in row.cells.values()),
            table.note(row),
            "; ".join(_cited(row)),
        ]
        for row in chosen
    ]
    return BOM + as_csv([table.headings("note", "evidence"), *rows])


def _cited(row: Row) -> Iterator[str]:
    for column, values in row.cells.items():
        for value in values:
            places = (
                item if isinstance(item, str) else item.uri + place(item) for item in value.evidence
            )
            yield f"{column}: {' and '.join(dict.fromkeys(places))}"
