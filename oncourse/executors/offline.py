"""The offline executor: quotes the best passages for a task, or fills a row, with no model."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from oncourse.records.artifact import MAX_TEXT, Artifact, Finding, Quote, Source
from oncourse.text.cells import labelled, unbroken
from oncourse.text.csv_text import CSV_ENDINGS
from oncourse.text.language import language_of
from oncourse.text.passages import SENTENCE_END, Span, headings, paragraphs, sentences
from oncourse.text.questions import lacks_figure, subject, topic
from oncourse.text.scorer import Scorer
from oncourse.text.stemming import in_language
from oncourse.text.table_context import TableContext
from oncourse.text.words import words

_FINDINGS = 3
_SENTENCES = 3
_LENGTH = 260
# A passage is dropped if its score is under this share of the best one's.
_WEAKEST = 0.8
# The search ranks over all sources, so each lower rank multiplies the score by this.
_RANK_DECAY = 0.94

_FIELD = re.compile(r"^[A-Z][\w-]{0,30}:[ \t].*(?:\n[ \t]+\S.*)*", re.MULTILINE)
_ROW = re.compile(r"^\| ([^\n]*[^\s|]) \|\r?$(?!\n\|[ :]{0,2}---)", re.MULTILINE)
_BULLET = re.compile(r"(?:[-*•]|\d{1,2}[.)])\s+")
_REFERS_BACK = re.compile(r"(?:However|But|It|Its|They|Th(?:is|at|ese|ose|us)|So|Also|Instead)\b")
_URL = re.compile(r"https?://\S+")


class _Excerpt(NamedTuple):
    score: float
    source: Source
    span: Span


def best_passages(task: str, search: Callable[[str], list[Source]], attempt: int) -> Artifact:
    """Search for `task`, and return the sentences that best answer it as findings.

    `attempt` counts from 1. A retry takes the next passages, since the first were not accepted.
    """
    return _best_of(task, search(subject(task)), attempt)


def _best_of(task: str, passages: Sequence[Source], attempt: int) -> Artifact:
    query = subject(task)
    with in_language(language_of(task) or language_of("\n".join(p.text for p in passages))):
        excerpts = sorted(_best_of_each(task, passages), key=lambda excerpt: -excerpt.score)
    findings: dict[str, Finding] = {}
    for excerpt in excerpts:
        if excerpt.score >= excerpts[0].score * _WEAKEST**attempt:
            finding = _finding(excerpt)
            findings.setdefault(finding.claim, finding)
    ranked = list(findings.values())
    if not ranked:
        return Artifact(nothing_found=f"A search of the sources found nothing for: {query[:1000]}")
    skip = (attempt - 1) * _FINDINGS
    return Artifact(findings=ranked[skip : skip + _FINDINGS] or ranked[:_FINDINGS])


def _best_of_each(task: str, passages: Sequence[Source]) -> Iterator[_Excerpt]:
    sources = [source for source in passages if _is_about(topic(task), source)]
    scorer = _scorer(subject(task), sources)
    for place, source in enumerate(sources):
        options = (_adjusted_for(task, excerpt) for excerpt in _excerpts(source, scorer))
        if found := max(options, key=lambda one: one.score, default=None):
            yield found._replace(score=found.score**0.4 * _RANK_DECAY**place)


def with_news(found: Artifact, task: str, news: Sequence[Source]) -> Artifact:
    """Add to `found` what each new or edited passage says on `task`, even if others rank higher."""
    findings = {finding.claim: finding for finding in found.findings}
    told = [
        (quote.uri, finding.claim)
        for finding in found.findings
        for quote in finding.evidence
        if isinstance(quote, Quote)
    ]
    for source in news:
        for finding in _best_of(task, [source], 1).findings:
            if not any(uri == source.uri and finding.claim in claim for uri, claim in told):
                findings.setdefault(finding.claim, finding)
    return Artifact(findings=list(findings.values())) if findings else found


def labelled_cells(source: Source, columns: Sequence[str]) -> Artifact:
    """A row from the first line for each column, such as "Status: Final".

    With no such line the cell stays empty. It is not "not reported", since prose may report it.
    """
    findings, absent = [], []
    for column in columns:
        match = next(labelled(column, source.text), None)
        if match and len(match["line"]) <= MAX_TEXT:
            value = " ".join(match["value"].split())
            quote = Quote(text=match["line"], uri=source.uri)
            findings.append(
                Finding(claim=f"{column}: {value}", evidence=[quote], fields={column: value})
            )
        else:
            absent.append(column)
    blocker = f"no line such as “{absent[0]}: …”" if absent else None
    return Artifact(findings=findings, blocker=blocker)


def _adjusted_for(task: str, excerpt: _Excerpt) -> _Excerpt:
    """Halve the score of an excerpt with no number, if the task asks for one."""
    lacking = lacks_figure(task, excerpt.source.text[slice(*excerpt.span)])
    return excerpt._replace(score=excerpt.score / 2) if lacking else excerpt


def _is_about(wanted: set[str], source: Source) -> bool:
    """Whether a passage shares enough words with the task to be about it."""
    said = f"{source.title} {source.uri} {source.table_head} {source.text}"
    shared = wanted.intersection(words(said))
    return len(shared) >= min(3, 0.4 * len(wanted))


def _scorer(query: str, sources: list[Source]) -> Scorer:
    """Weight the query's words. A word that most passages have counts for less."""
    spread = Counter(word for source in sources for word in set(words(source.text)))
    rarity = Scorer.by_rarity({word: spread[word] for word in words(query)}, len(sources))
    return Scorer({word: 1 + 0.4 * weight for word, weight in rarity.weights.items()})


def _excerpts(source: Source, scorer: Scorer) -> Iterator[_Excerpt]:
    """Each span of a few sentences that is relevant to the query, with its score."""
    text, weigh = source.text, scorer.score
    marked = headings(text)
    titled = set(words(f"{source.title} {source.uri}"))
    around = titled.union(*(words(heading.text) for heading in marked))
    whole = weigh(around.union(words(text)))
    titles = {heading.start for heading in marked}
    blocks = paragraphs(text)
    body = [one for one in blocks if one[0] not in titles] or blocks
    tables = TableContext(text, source.uri, source.table_head, source.line)
    for units, is_field in _csv_rows(source, tables) or _runs(text, body):
        for first in range(len(units)):
            for last in range(first, min(first + _SENTENCES, len(units))):
                span = units[first][0], units[last][1]
                claim = " ".join(text[slice(*span)].split())
                found = set(words(_URL.sub("", claim)))
                # A row that the query names also says what its header does.
                if weigh(found) and (place := tables.at(span[0])):
                    found.update(words(" ".join(place.header)))
                # The title already says its words; the claim is worth more for saying the rest.
                score = weigh(found - titled) + 0.5 * weigh(around) + 0.5 * weigh(found & titled)
                if is_field:
                    name = set(words(claim.partition(":")[0]))
                    asked = name <= scorer.weights.keys() and weigh(name - titled)
                    score = score + asked if asked else 0.5 * score
                else:
                    score *= _readability(claim, opens=first == 0)
                    # A further paragraph must add some of the query's words to be worth its room.
                    score *= 0.88 ** (len(paragraphs(text[slice(*span)])) - 1)
                if found and score:
                    yield _Excerpt(score + 0.3 * whole, source, span)


def _csv_rows(source: Source, tables: TableContext) -> list[tuple[list[Span], bool]]:
    """Each line below a CSV file's header, to stand alone."""
    if not source.uri.lower().endswith(CSV_ENDINGS):
        return []
    lines = re.finditer(r"\S.*", source.text)
    return [([each.span()], False) for each in lines if tables.at(each.start())]


def _runs(text: str, blocks: list[Span]) -> Iterator[tuple[list[Span], bool]]:
    """Groups of consecutive sentences, each with whether it is a header field instead."""
    run: list[Span] = []
    for start, end in blocks:
        rows = list(_ROW.finditer(text, start, end))
        if rows and text[start] == text[end - 1] == "|":
            # Each row of a table stands alone.
            yield from (([row.span(1)], False) for row in rows if words(row[1]))
            continue
        fields = _fields(text[start:end])
        for a, b in fields or sentences(text[start:end]):
            span = start + a, start + b
            if fields:
                yield [span], True
                continue
            if run and (_BULLET.match(text, span[0]) or text[run[-1][1] : span[0]].strip()):
                yield run, False
                run = []
            run.append(span)
    yield run, False


def _fields(block: str) -> list[Span]:
    """The lines of a header block ("Status: Final"), which are facts though not sentences."""
    found = [match.span() for match in _FIELD.finditer(block)]
    whole = sum(end - start + 1 for start, end in found) > len(block)
    return found if len(found) > 1 and whole else []


def _readability(claim: str, *, opens: bool) -> float:
    """Near 1 for a few whole sentences that stand alone; less for code, tables and fragments.

    `opens` says that the claim starts its paragraph.
    """
    letters = sum(char.isalnum() or char.isspace() for char in _URL.sub("", claim)) / len(claim)
    return (
        min(1.0, letters / 0.85)
        * (1.0 if SENTENCE_END.search(claim) else 0.8)
        * (0.8 if claim[0].islower() or claim[0] in ".>#|@" else 1.0)
        * (0.8 if claim.endswith("?") else 1.0)
        * (0.9 if _REFERS_BACK.match(claim) and not opens else 1.0)
        # The answer often lies next to the question's words, so a little more text is better.
        * min(0.85 + 0.15 * len(claim) / _LENGTH, (_LENGTH / len(claim)) ** 0.2)
    )


def _finding(excerpt: _Excerpt) -> Finding:
    text, (start, end) = excerpt.source.text, excerpt.span
    bullet = _BULLET.match(text, start, end)
    said = text[bullet.end() if bullet else start : end]
    # On a typeset page, a hyphen that ends a line is nearly always the typesetter's.
    claim = " ".join((unbroken(said) if excerpt.source.page else said).split())
    # Quote the claim's whole paragraphs, so that a reader sees it in context.
    spans = [(a, b) for a, b in paragraphs(text) if a < end and start < b]
    quote = text[spans[0][0] : spans[-1][1]]
    return Finding(claim=claim, evidence=[Quote(text=quote, uri=excerpt.source.uri)])
