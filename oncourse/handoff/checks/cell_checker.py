"""The check on table cells: each value comes from its own finding's evidence."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from posixpath import splitext

from oncourse.handoff.claims.languages import as_claimed, with_english_numbers
from oncourse.journal.outputs import Reading
from oncourse.records.artifact import Finding, Quote
from oncourse.records.case import Evidence
from oncourse.records.subgoal import Subgoal
from oncourse.text.bounded import line
from oncourse.text.caveats import partly_read
from oncourse.text.cells import NOT_REPORTED, labelled, named, shortens, spelling, states
from oncourse.text.figures import dates, numbers, values
from oncourse.text.table_context import named_cells, table_header_in

MAY_BE_UNREAD = "it may be in a part that could not be read"

_ABSENT = re.compile(
    r"not (?:reported|stated|given|specified|mentioned|measured|recorded)|n a|unknown"
)
_OPENING = re.compile(r"\w.{0,200}")
_ABSENCE_NOTE = (
    f'A cell that says "{NOT_REPORTED}" needs no quote, and code checked that the source was read. '
    "Refuse it only if the evidence does report it."
)


@dataclass(frozen=True)
class CellChecker:
    """Checks one attempt's cells. `infers` is true if the judge can reason from a quote."""

    columns: Sequence[str]
    subgoal: Subgoal
    readings: Sequence[Reading]
    infers: bool

    def anchored(self, finding: Finding) -> Finding:
        """Give an unquoted "not reported" cell the start of its document as evidence.

        An absence cannot be quoted, so this shows that the document was read.
        """
        values = finding.fields.values()
        if finding.evidence or not any(map(_is_absence, values)):
            return finding
        item, uris = self.subgoal.item, {reading.source.uri for reading in self.readings}
        for reading in self.readings:
            source = reading.source
            meant = self._is_item(reading) if item else len(uris) == 1
            if meant and (opening := _OPENING.search(source.text)):
                cells = {name: cell for name, cell in finding.fields.items() if _is_absence(cell)}
                return Finding(
                    claim=self.claim(cells),
                    evidence=[Quote(text=opening.group(), uri=source.uri)],
                    fields=finding.fields,
                )
        return finding

    def sift(
        self, cells: Mapping[str, str], evidence: Sequence[Evidence]
    ) -> tuple[dict[str, str], dict[str, tuple[str, str]]]:
        """Split cells into those that pass code's check, and the refused with value and reason."""
        kept, refused = {}, {}
        own = [each for each in evidence if self.infers or not self._of_another_row(each)]
        for name, given in cells.items():
            column, value = named(name, self.columns) or name, " ".join(given.split())
            if not value:
                continue
            why = self._unstated(column, value, own)
            if not own:
                why = f"it quotes another file than {self.subgoal.item}"
            elif _is_absence(value) and (why or spelling(value) == NOT_REPORTED):
                value, why = NOT_REPORTED, self._reported(column, own)
            elif why and self.infers and _may_restate(value, own):
                why = ""
            if not why and value == NOT_REPORTED:
                why = self._partly_read(own)
            elif not why:
                why = _misread(value, own)
            if why:
                refused[column] = value, why
            else:
                kept[column] = value
        return kept, refused

    def _is_item(self, reading: Reading) -> bool:
        return self.subgoal.item in (reading.source.uri, *reading.call.input.values())

    def _of_another_row(self, evidence: Evidence) -> bool:
        """Whether a quote for row a.pdf is from b.pdf, as a search of all sources often gives."""
        name, ending = splitext(self.subgoal.item or "")
        if not ending[1:].isalpha() or splitext(evidence.uri)[1] != ending:
            return False
        opened = (r for r in self.readings if r.source.uri == evidence.uri)
        # Allow a supplement, such as a-notes.pdf, whose name includes its paper's.
        return not (any(map(self._is_item, opened)) or states([evidence.uri, evidence.text], name))

    def _unstated(self, column: str, value: str, evidence: Sequence[Evidence]) -> str:
        # The quote may itself stop short of the line's end.
        lines = [m["value"] for item in evidence for m in labelled(column, _whole_lines(item))]
        if lines and all(shortens(value, whole) for whole in lines):
            return f"its source has “{column}: {line(lines[0], 100)}”"
        # In a header, the next field's value is nearby in the text but is still the wrong one.
        own = [m["value"] + m["more"] for item in evidence for m in labelled(column, item.text)]
        if own:
            found = states(own, value)
            return "" if found else f"its evidence has “{column}: {line(own[0], 100)}”"
        names = [name for item in evidence for name in (item.uri, item.title)]
        if value in names:
            return ""
        if states([item.text for item in evidence], value):
            return _in_another_column(column, value, evidence)
        return "the value is not in its finding's quotes; copy it as the source words it"

    def _reported(self, column: str, evidence: Sequence[Evidence]) -> str:
        uris = {item.uri for item in evidence}
        texts = [item.text for item in evidence]
        if self.subgoal.item in uris:
            texts += [r.source.text for r in self.readings if r.source.uri == self.subgoal.item]
        for match in (match for text in texts for match in labelled(column, text)):
            if spelling(match["value"]) and not _ABSENT.match(spelling(match["value"])):
                return f"the source has “{line(match['line'], 100)}”"
        return ""

    def _partly_read(self, evidence: Sequence[Evidence]) -> str:
        uris = {item.uri for item in evidence}
        for reading in self.readings:
            source = reading.source
            if source.unread and (source.uri in uris or self._is_item(reading)):
                return f"{MAY_BE_UNREAD}, since {source.uri} was only {partly_read(source.unread)}"
        return ""

    def claim(self, cells: Mapping[str, str]) -> str:
        """A claim for a finding of which only the cells were accepted."""
        said = "; ".join(f"{name}: {value}" for name, value in cells.items())
        return f"{self.subgoal.item} — {said}" if self.subgoal.item else said


def _in_another_column(column: str, value: str, evidence: Sequence[Evidence]) -> str:
    """Why not, if only rows of tables are quoted, and they have the value under another name."""
    holders = []
    for item in evidence:
        rows = _whole_lines(item).split("\n") if table_header_in(item.header) else []
        cells = [pair for row in rows for pair in named_cells(row, item.header)]
        if not named(column, [name for name, _ in cells]):
            return ""
        holders += [name for name, cell in cells if states([cell], value)]
    if not holders or named(column, holders):
        return ""
    return f"its table has that under “{line(holders[0], 60)}”, and not under “{column}”"


def _misread(value: str, evidence: Sequence[Evidence]) -> str:
    """Why not, if the value has the quote's digits but is another number in its language."""
    if not any(map(str.isdigit, value)) or any(value in item.text for item in evidence):
        return ""
    quotes = [item.text for item in evidence]
    restated = [with_english_numbers(item).text for item in evidence]
    lost = values("\n".join(quotes)) - values("\n".join(restated), guess=False)
    if restated != quotes and lost & values(as_claimed(value, evidence), guess=False):
        return "that is another number in its source's language; copy it as the source words it"
    return ""


def _may_restate(value: str, evidence: Sequence[Evidence]) -> bool:
    """Whether the value could be a summary or a translation: those add no new number."""
    value, evidence = as_claimed(value, evidence), [*map(with_english_numbers, evidence)]
    known = "\n".join(text for item in evidence for text in (item.text, item.header))
    known_values, known_dates = values(known), list(dates(known))
    if not all(any(map(date.fits, known_dates)) for date in dates(value)):
        return False
    # A small number in words is most often a count of what the quote lists.
    figures = [each for each in numbers(value) if not (each.spelt and each.value <= 10)]
    return bool(spelling(value)) and all(each.readings & known_values for each in figures)


def note_on(cells: Mapping[str, str]) -> str:
    """The note that a judge needs to rule on these cells."""
    return _ABSENCE_NOTE if NOT_REPORTED in cells.values() else ""


def unfilled(
    columns: Sequence[str], subgoal: Subgoal, offered: Iterable[str], filled: Iterable[str]
) -> list[str]:
    """The empty cells that a subgoal must fill: those it offered, and those asked of its item."""
    have = {named(name, columns) for name in filled}
    tried = have | {named(name, columns) for name in offered}
    # Another subgoal may fill the rest of the row, so only columns that the task names count.
    asked = f"{subgoal.task}\n{subgoal.done_when}" if subgoal.item and tried else ""
    asked = asked.replace(subgoal.item or "", "")
    return [c for c in columns if c not in have and (c in tried or states([asked], c))]


def _whole_lines(evidence: Evidence) -> str:
    before, quote, after = evidence.context.partition(evidence.text)
    if not quote:
        return evidence.text
    return before.rpartition("\n")[2] + quote + after.partition("\n")[0]


def _is_absence(value: str) -> bool:
    return bool(_ABSENT.fullmatch(spelling(value)))
