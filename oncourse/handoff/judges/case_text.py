"""Formats cases for a model judge as lines of JSON, with no long text repeated in a call."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from oncourse.records.case import GAP_NOTE, Case, Evidence, is_gap, is_uncited
from oncourse.records.record import Json
from oncourse.text.bounded import clip, size
from oncourse.text.table_context import table_header_in

_TASK_BYTES = _GAP_BYTES = 1_000
# A text this short costs no more to repeat than to refer to.
_SHORT = 40
# The fields whose values, or whose items, several cases may share.
_SHARED = ("subgoal", "note", "evidence", "gaps", "title", "header")
_LABEL_BYTES = 20
# A quote longer than this holds most of its own context, so less is shown around it.
_WHOLE_PASSAGE, _PASSAGE_CONTEXT = 300, 100


def kind_of(case: Case) -> str:
    return "gap" if is_gap(case) else case.kind


def fields_of(case: Case, gap_bytes: int) -> Json:
    """All that a model is shown of a case, with as many of its gaps as fit in `gap_bytes`."""
    note = case.note.removeprefix(GAP_NOTE).lstrip()
    fields: Json = {"kind": kind_of(case), "text": case.text, "note": note}
    if case.subgoal and case.subgoal.task != case.text:
        fields["subgoal"] = clip(case.subgoal.task, _TASK_BYTES)
    if case.kind == "finding":
        return fields | {"evidence": _joined(map(_in_context, case.evidence))}
    if is_uncited(case):
        return fields | {"evidence": case.evidence[0].text.split("\n\n")}
    if case.kind == "sentence":
        return fields | {"evidence": [_with_source(item) for item in case.evidence]}
    gaps = list(_first_gaps(case.gaps, gap_bytes))
    return fields | {"evidence": [item.text for item in case.evidence], "gaps": gaps}


def _first_gaps(gaps: Sequence[str], limit: int) -> Iterator[str]:
    for number, gap in enumerate(gaps):
        limit -= size(text := clip(gap, _GAP_BYTES))
        if limit < 0:
            yield f"({len(gaps) - number:,} more not shown)"
            return
        yield text


def lasting_texts(cases: Sequence[Case]) -> list[str]:
    """What calls on later sections of the report will show too: the facts of earlier ones."""
    facts = next((case.evidence[0].text for case in cases if is_uncited(case)), "")
    return list(dict.fromkeys(facts.split("\n\n")[:-1]))


def message_lines(cases: Sequence[Json], lasting: Sequence[str] = ()) -> list[str]:
    """One line per case. Text that cases share gets its own line, before the first of them.

    The `lasting` texts are the first lines, so that a provider can cache them.
    """
    cases = list(_pointing_at_claims(cases))
    uses: Counter[str] = Counter()
    numbers = {as_json(text): number for number, text in enumerate(lasting, 1)}
    lines = [f"Shared {number}: {text}" for text, number in numbers.items()]

    def count(fields: Json) -> None:
        for text, part in _sharable(fields):
            uses[text] += 1
            if uses[text] == 1 and isinstance(part, dict):
                count(part)

    def shorten(part: Any) -> Any:
        if isinstance(part, list):
            return [shorten(item) for item in part]
        text = as_json(part)
        if text not in numbers:
            if isinstance(part, dict):
                part = {n: shorten(v) if n in _SHARED else v for n, v in part.items()}
            if uses[text] < 2:
                return part
            numbers[text] = len(numbers) + 1
            lines.append(f"Shared {numbers[text]}: {as_json(part)}")
        return numbers[text]

    for fields in cases:
        count(fields)
    for number, fields in enumerate(cases, 1):
        shortened = as_json(shorten(fields))
        lines.append(f"Case {number}: {shortened}")
    return lines


def added_bytes(fields: Json, given: set[str]) -> int:
    """An upper bound on the bytes that a case adds. Updates `given`, the texts to share."""
    return size(as_json(fields)) + _LABEL_BYTES - _saved(fields, given)


def bytes_unshared(fields: Json) -> int:
    """A case's size as the first release counted it: whole, and with no header, call or gaps."""
    evidence = [
        {n: v for n, v in item.items() if n not in ("header", "call")}
        if isinstance(item, dict)
        else item
        for item in fields["evidence"]
    ]
    return size(as_json(fields | {"evidence": evidence, "gaps": []})) + _LABEL_BYTES


def as_json(value: Any) -> str:
    if isinstance(value, dict):
        value = {name: part for name, part in value.items() if part}
    return json.dumps(value, ensure_ascii=False)


def _saved(fields: Json, given: set[str]) -> int:
    saved = 0
    for text, part in _sharable(fields):
        if text in given:
            saved += size(text) - _LABEL_BYTES
        elif isinstance(part, dict):
            saved += _saved(part, given)
        given.add(text)
    return saved


def _sharable(fields: Json) -> Iterator[tuple[str, Any]]:
    for name in _SHARED:
        value = fields.get(name) or []
        for part in value if isinstance(value, list) else [value]:
            if size(text := as_json(part)) > _SHORT or name == "header":
                yield text, part


def _pointing_at_claims(cases: Sequence[Json]) -> Iterator[Json]:
    """Refer to findings and gaps that are in the same call, rather than repeat their text."""
    pointers: dict[str, str] = {}
    for number, fields in enumerate(cases, 1):
        if fields["kind"] == "subgoal_done":
            for name in ("evidence", "gaps"):
                fields = fields | {name: [pointers.get(each, each) for each in fields[name]]}
        elif size(fields["text"]) > _SHORT:
            pointers.setdefault(fields["text"], f"the text of case {number}")
        yield fields


def _with_source(item: Evidence) -> dict[str, str]:
    fields = {"source": item.title, "header": item.header, "call": item.call, "text": item.text}
    return {name: part for name, part in fields.items() if part}


def _in_context(item: Evidence) -> dict[str, str]:
    before, found, after = item.context.partition(item.text)
    if len(item.text) > _WHOLE_PASSAGE:
        before, after = before[-_PASSAGE_CONTEXT:], after[:_PASSAGE_CONTEXT]
    parts = {"before": before, "quote": item.text, "after": after} if found else {"text": item.text}
    about = {"source": item.uri, "title": item.title, "header": item.header, "call": item.call}
    # On one line, a table's rows would run together.
    spaces = r"[^\S\n]+" if table_header_in(item.header) else r"\s+"
    tidy = {name: re.sub(spaces, " ", part).strip() for name, part in (about | parts).items()}
    return {name: part for name, part in tidy.items() if part}


def _joined(items: Iterable[dict[str, str]]) -> list[dict[str, str]]:
    """Join neighbouring passages into one quote, since each is the other's context."""
    joined: list[dict[str, str]] = []
    for item in items:
        if joined and _follows(item, last := joined[-1]):
            del last["after"]
            last["quote"] += f" {item['quote']}"
            last |= {"after": item["after"]} if "after" in item else {}
        else:
            joined.append(item)
    return joined


def _follows(item: dict[str, str], last: dict[str, str]) -> bool:
    return (
        "before" in item
        and "after" in last
        and all(item.get(name) == last.get(name) for name in ("source", "title", "call"))
        and f"{last.get('before', '')} {last['quote']}".endswith(item["before"])
        and f"{item['quote']} {item.get('after', '')}".startswith(last["after"])
    )
