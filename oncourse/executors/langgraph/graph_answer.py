"""Converts a graph's answer to an artifact, and finds quotes for the gate to check."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from langchain_core.messages import AIMessage, convert_to_messages

from oncourse.executors.langgraph.deep_tools import is_tracked, normal_path
from oncourse.journal import outputs
from oncourse.journal.attempt import Attempt, attempt_name
from oncourse.journal.effects import receipts
from oncourse.records.artifact import (
    MAX_FINDINGS,
    MAX_TEXT,
    OWN_WORK,
    Artifact,
    Finding,
    Quote,
    stated,
)
from oncourse.records.brief import Brief
from oncourse.records.events import ToolCalled
from oncourse.text.passages import headings, sentences, split
from oncourse.text.scorer import Scorer
from oncourse.text.words import words

_MOST_QUOTES = 3
_CANDIDATES = 50
_PHRASE = 4
_MARKUP = re.compile(r"^(?:[-*•>]|\d{1,2}[.)])\s+|\*\*|\s*\[\d+\]")
_TABLE = re.compile(r"(?m)^ *(\|.*)\n *\|[ :|-]*-[ :|-]*((?:\n *\|.*)+)")


def artifact_of(
    values: Mapping[str, Any], files: Sequence[str], brief: Brief, attempt: Attempt
) -> Artifact:
    """A graph's structured response or else its last message, with the `files` of its state."""
    answer = outputs.jsonable(values.get("structured_response"))
    if isinstance(answer, dict) and answer and answer.keys() <= Artifact.model_fields.keys():
        try:
            artifact = Artifact.model_validate(answer)
        except ValueError:
            artifact = _from_prose(answer)
    else:
        last = convert_to_messages(values.get("messages", [])[-1:])
        artifact = _from_prose(
            answer or [each.text for each in last if isinstance(each, AIMessage)]
        )
    read = _Citable(brief, attempt)
    findings = [
        each.model_copy(update={"evidence": read.evidence_for(each)}) for each in artifact.findings
    ]
    named = [name for name in artifact.files if normal_path(name).removeprefix("/") not in files]
    return artifact.model_copy(update={"findings": findings, "files": [*files, *named]})


def _from_prose(answer: Any) -> Artifact:
    claims = dict.fromkeys(claim for text in _texts(answer) for claim in _claims(text))
    return Artifact(findings=[Finding(claim=each[:MAX_TEXT]) for each in claims][:MAX_FINDINGS])


def _texts(value: Any) -> Iterator[str]:
    """The strings in a JSON value. Short fields make sense only together, so they are one text."""
    if isinstance(value, dict):
        short = {
            name: each
            for name, each in value.items()
            if isinstance(each, str | int | float) and len(str(each).split()) < _PHRASE
        }
        yield ", ".join(f"{name}: {each}" for name, each in short.items())
        value = [each for name, each in value.items() if name not in short]
    if isinstance(value, list):
        for each in value:
            yield from _texts(each)
    elif isinstance(value, str):
        yield value


def _claims(text: str) -> Iterator[str]:
    """The sentences and table rows of `text`, except headings and lead-ins."""
    text = _TABLE.sub(_rows, text)
    titles = {heading.start for heading in headings(text)}
    for start, end in sentences(text):
        claim = " ".join(_MARKUP.sub("", text[start:end]).split())
        if start not in titles and not claim.endswith(":") and words(claim):
            yield claim


def _rows(table: re.Match[str]) -> str:
    """Make each row a paragraph with its column names, so that a wrong row is refused alone."""
    names, *rows = (
        [cell.strip() for cell in row.strip().strip("|").split("|")]
        for row in (table[1] + table[2]).split("\n")
    )
    said = (
        ", ".join(f"{name}: {cell}" for name, cell in zip(names, row, strict=False) if cell)
        for row in rows
    )
    return "".join(f"\n\n{row}" for row in said) + "\n\n"


class _Citable:
    """Searches everything that an attempt may cite, sentence by sentence."""

    def __init__(self, brief: Brief, attempt: Attempt) -> None:
        self._brief, self._attempt, self._ledger = brief, attempt, attempt.ledger
        readings = outputs.readings_of(attempt.ledger, attempt.name)
        self._readings = [each for each in readings if not each.source.uri.startswith(OWN_WORK)]
        self._own = [each.source for each in readings if each.source.uri.startswith(OWN_WORK)]
        self._uris = {reading.source.uri for reading in self._readings}
        # The files whose author is known, since every write to them is recorded.
        self._tracked = {
            each.source.uri
            for each in self._readings
            if not each.plain and is_tracked(each.call.tool, each.call.input)
        }

    def evidence_for(self, finding: Finding) -> list[Quote | str]:
        """The finding's own evidence or, if it has none, the sentences that best support it."""
        if not finding.evidence:
            claim = stated(finding)
            return self._search(claim) or self._result_with(claim) or self._own_file_with(claim)
        given = (
            self._fix_uri(each) if isinstance(each, Quote) else each for each in finding.evidence
        )
        return [each for each in given if isinstance(each, str) or not self._is_own(each)]

    def _fix_uri(self, quote: Quote) -> Quote:
        """Correct a quote's uri if it is unknown: a graph's model often never sees the uri."""
        said = " ".join(quote.text.split())
        if quote.uri not in self._uris:
            for reading in self._readings:
                if said in " ".join(reading.source.text.split()):
                    return Quote(text=quote.text, uri=reading.source.uri)
        return quote

    def _search(self, claim: str) -> list[Quote | str]:
        items, having = self._index
        wanted = set(words(claim))
        scorer = Scorer.by_rarity({word: len(having[word]) for word in wanted}, len(items))
        scores: Counter[int] = Counter()
        for word in sorted(wanted):
            scores.update(dict.fromkeys(having[word], scorer.weights[word]))
        candidates = {
            n: wanted.intersection(words(items[n][1]))
            for n, _ in scores.most_common(_CANDIDATES)
            if isinstance(item := items[n][0], str) or not self._is_own(item)
        }
        chosen: list[Quote | str] = []
        missing = set(wanted)
        while candidates and missing and len(chosen) < _MOST_QUOTES:
            best = max(candidates, key=lambda n: scorer.score(candidates[n] & missing))
            gained = candidates.pop(best) & missing
            # One shared word is not support, and would let the claim use an unrelated number.
            if len(gained) < min(2, len(wanted)):
                break
            chosen.append(items[best][0])
            missing -= gained
        return chosen if 2 * len(missing) < len(wanted) else []

    def _result_with(self, claim: str) -> list[Quote | str]:
        """The result that has one of the claim's figures. Its call may have the other words."""
        wanted, best, most = set(words(claim)), None, 1
        for quote, figures, asked in self._results:
            shared = wanted & figures
            if shared and (gained := len(shared | wanted & asked)) > most:
                best, most = quote, gained
        return [best] if best else []

    def _own_file_with(self, claim: str) -> list[Quote | str]:
        """The file of its own that the claim is from, so that the gate can give that reason."""
        said = claim.rstrip(".")
        files = (each.uri.removeprefix(OWN_WORK) for each in self._own if said in each.text)
        uri = next((each for each in files if each not in self._uris), None)
        return [Quote(text=claim[:MAX_TEXT], uri=uri)] if uri else []

    @cached_property
    def _results(self) -> list[tuple[Quote, set[str], set[str]]]:
        """Each passage of a tool's own result, with its figures and the words of its call."""
        found = []
        for reading in (each for each in self._readings if each.is_result):
            source, asked = reading.source, set(words(outputs.call_text(reading.call)))
            for start, end in split(source.text):
                text = source.text[start:end]
                figures = {word for word in words(text) if word[0].isdigit()} - asked
                found.append((Quote(text=text, uri=source.uri), figures, asked))
        return found

    @cached_property
    def _index(self) -> tuple[list[tuple[Quote | str, str]], dict[str, list[int]]]:
        items: list[tuple[Quote | str, str]] = []
        for source in {(r.source.uri, r.stored): r.source for r in self._readings}.values():
            for start, end in sentences(source.text):
                sentence = source.text[start:end]
                pieces = (sentence[first:last] for first, last in split(sentence))
                items += [(Quote(text=piece, uri=source.uri), piece) for piece in pieces]
        items += [(finding.id, stated(finding)) for finding in self._brief.findings]
        items += [(entry.id, entry.text) for entry in self._brief.memory if entry.evidence]
        having: dict[str, list[int]] = defaultdict(list)
        for n, (_, text) in enumerate(items):
            for word in set(words(text)):
                having[word].append(n)
        return items, having

    def _is_own(self, quote: Quote) -> bool:
        """Whether the graph first gave this text to a tool that may keep it, like a scratchpad."""
        phrases = _phrases([quote.text])
        for call, written in self._calls:
            if quote.uri in self._tracked and is_tracked(call.tool, call.input):
                continue
            if 2 * len(phrases & written) > len(phrases):
                earlier = (each for each, _ in self._calls if each.id < call.id)
                read = (r.source.text for c in earlier for r in outputs.load(self._ledger, c)[1])
                return not any(2 * len(phrases & _phrases([each])) > len(phrases) for each in read)
        return False

    @cached_property
    def _calls(self) -> list[tuple[ToolCalled, set[tuple[str, ...]]]]:
        """The subgoal's calls in order, each with the phrases in its arguments."""
        subgoal = self._brief.subgoal.id
        calls = receipts(self._attempt)
        for number in range(1, self._brief.attempt + 1):
            calls += self._ledger.under(f"tool:{attempt_name(subgoal, number)}:", ToolCalled)
        calls.sort(key=lambda call: call.id)
        return [(call, _phrases(list(_texts(call.input)))) for call in calls]


def _phrases(texts: Sequence[str]) -> set[tuple[str, ...]]:
    found = (re.findall(r"\w+", text.casefold()) for text in texts)
    return {
        tuple(each[at : at + _PHRASE]) for each in found for at in range(len(each) - _PHRASE + 1)
    }
