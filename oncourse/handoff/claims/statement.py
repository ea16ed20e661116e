"""Splits a claim into sentences, and matches each with its closest evidence."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

from oncourse.handoff.claims.languages import as_claimed, language_of_all, with_english_numbers
from oncourse.records.case import Case, Evidence
from oncourse.text.cells import NOT_REPORTED, labelled
from oncourse.text.figures import in_one_form
from oncourse.text.passages import sentences
from oncourse.text.words import words

_CLOSEST = 4
# A task that has this share of a sentence's words states it, rather than naming its subject.
_RESTATED = 0.9
_LIST_MARK = re.compile(r"(?m)^[ \t]*\(?\d{1,2}[.)]\s")
_HANGUL_SPACE = re.compile("(?<=[\uac00-\ud7a3]) | (?=[\uac00-\ud7a3])")
_FINDING_ID = re.compile(r"#\d+$")
_CELL_START = re.compile(r"\n(?=[^\n:]{1,60}: )")
_EMPTY_CELL = re.compile(rf"(?i)(?:\b\w{{1,30}}[ -]?){{0,3}}[:=] ?{NOT_REPORTED}\b")


class Grade(IntEnum):
    """How sure code is that a claim is wrong."""

    NONE = 0
    # The claim is worded differently from the evidence, as any paraphrase is.
    REWORDED = 1
    # The claim has a number, name or negation that the evidence lacks, as an inference might.
    UNFOUND = 2
    # The evidence has a different value there. Only a judge can tell an alias from a mistake.
    SWAPPED = 3
    # The claim is the evidence's own sentence, with a number, a date or a "not" changed.
    ALTERED = 4


class Doubt(NamedTuple):
    grade: Grade
    why: str


class EvidenceText:
    """The text that may support one case's claim."""

    def __init__(self, case: Case) -> None:
        self.language = language_of_all(case.evidence)
        items = [with_english_numbers(item) for item in case.evidence]
        self.quotes = _plain("\n\n".join(item.text for item in items))
        self.context = _plain("\n\n".join(item.context for item in items))
        names = [name for item in case.evidence for name in (item.title, item.uri)]
        names += [item.header for item in case.evidence if item.header]
        self.header_fields = {each for item in case.evidence for each in item.header.split("; ")}
        asked = [case.goal.objective, case.goal.background, *case.goal.done_when]
        if subgoal := case.subgoal:
            asked += [subgoal.id, subgoal.item or "", subgoal.task, subgoal.done_when]
        self.labels = _plain("\n".join(dict.fromkeys([*names, *case.goal.columns])))
        self.asked = _plain("\n".join(as_claimed(text, []) for text in asked))
        self.only_findings = all(_FINDING_ID.search(item.uri) for item in case.evidence)
        self.text = f"{self.quotes}\n\n{self.context}\n\n{self.labels}"
        self.known = set(words(self.text))
        self.label_words = set(words(self.labels))
        self.asked_words = set(words(self.asked))
        self.sentences = _sentences_of(items)
        self.words_of = {sentence: set(words(sentence)) for sentence in self.sentences}
        self._places = defaultdict(list)
        for place, said in enumerate(self.words_of.values()):
            for word in said:
                self._places[word].append(place)

    def labelled(self, sentence: str) -> set[str]:
        """The words of one of the sentences, and of its sources' names."""
        return self.words_of[sentence] | self.label_words

    def closest(self, said: set[str]) -> list[str]:
        """The sentences of the evidence that have the most of these words."""
        counts = Counter(place for word in said for place in self._places.get(word, ()))
        most = max(counts.values(), default=0)
        return [self.sentences[n] for n in sorted(n for n in counts if counts[n] == most)]


@dataclass(frozen=True)
class Statement:
    """One sentence of a `claim`, or the value of one of its cells."""

    text: str
    evidence: EvidenceText
    claim: str
    is_cell: bool

    @cached_property
    def said(self) -> set[str]:
        return set(words(self.text))

    @cached_property
    def is_whole_sentence(self) -> bool:
        """Whether the evidence has this very sentence. Korean may wrap within a word."""
        if self.text.isascii():
            return self.text in self.evidence.sentences
        unspaced = (_HANGUL_SPACE.sub("", each) for each in self.evidence.sentences)
        return _HANGUL_SPACE.sub("", self.text) in unspaced

    @cached_property
    def closest(self) -> list[str]:
        """The few sentences of the evidence that it most likely came from."""
        found = self.evidence.closest(self.said)
        return sorted(found, key=lambda text: (self.text not in text, len(text)))[:_CLOSEST]

    @cached_property
    def may_borrow(self) -> bool:
        """Whether the statement may take names and numbers from the goal and the task.

        It may not if they contain the whole statement, because then that is the thing to be
        checked.
        """
        return share(self.said, self.evidence.asked_words) < _RESTATED

    @cached_property
    def builds_on(self) -> bool:
        """Whether it uses other findings to describe its own subject, not to repeat them."""
        evidence = self.evidence
        return evidence.only_findings and bool((self.said & evidence.asked_words) - evidence.known)

    def knows(self, word: str) -> bool:
        evidence = self.evidence
        return word in evidence.known or (self.may_borrow and word in evidence.asked_words)


def statements(case: Case) -> Iterator[Statement]:
    """Each sentence and table cell of a claim, less what needs no evidence."""
    whole = "\n".join(as_claimed(part, case.evidence) for part in _CELL_START.split(case.text))
    claim = _LIST_MARK.sub("\n", whole)
    cells = {
        part
        for column in case.goal.columns
        for match in labelled(column, whole)
        for part in split(match["value"])
    }
    for name in {name for item in case.evidence for name in (item.title, item.uri) if name}:
        claim = claim.removeprefix(f"{name}: ")
    for column in case.goal.columns:
        name = re.escape(column)
        claim = re.sub(rf"(?im){name}: {NOT_REPORTED}\b|^{name}: (?:(?:yes|no)$)?", "\n", claim)
    if NOT_REPORTED in claim.casefold():
        claim = _EMPTY_CELL.sub("", claim)
    evidence = EvidenceText(case)
    for text in dict.fromkeys(split(claim)):
        yield Statement(text, evidence, whole, text in cells)


def split(text: str) -> list[str]:
    """The sentences of a text, each on one line. A line such as "Status: Final" is one."""
    parts = _CELL_START.split(_plain(text))
    return [" ".join(part[start:end].split()) for part in parts for start, end in sentences(part)]


def _sentences_of(evidence: Sequence[Evidence]) -> list[str]:
    """The evidence's sentences. A quote of part of a sentence counts as the whole sentence."""
    whole = ([e.context] if e.text in e.context else [e.text, e.context] for e in evidence)
    texts = [text for each in whole for text in each]
    # A claim may keep the line breaks of a header or a table, or join its lines.
    forms = dict.fromkeys([*texts, *(_CELL_START.sub(" ", text) for text in texts)])
    return list(dict.fromkeys(sentence for text in forms for sentence in split(text)))


def share(wanted: set[str], found: set[str]) -> float:
    return len(wanted & found) / len(wanted) if wanted else 0.0


def _plain(text: str) -> str:
    return in_one_form(unicodedata.normalize("NFKC", text))
