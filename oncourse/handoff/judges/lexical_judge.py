"""The offline judge, which rules on cases by word overlap alone."""

import re
from collections import defaultdict
from collections.abc import Iterable, Set
from itertools import compress, pairwise
from string import punctuation

from oncourse.handoff.claims.copying import uncopied
from oncourse.handoff.claims.languages import language_for
from oncourse.handoff.claims.negation import denies
from oncourse.handoff.claims.statement import share
from oncourse.records.case import Case, Evidence, Verdict
from oncourse.records.goal import Goal
from oncourse.text.cells import labelled
from oncourse.text.questions import lacks_figure, topic
from oncourse.text.stemming import in_language
from oncourse.text.table_context import table_header_in
from oncourse.text.words import words

# Thresholds, as shares of the wanted words. docs/reference/measurements.md has their accuracy.
_RELEVANT = 0.3
_OUT_OF_SCOPE = 0.75
_MET = 0.75

_READER = r"(?:AI|LLM|language model|assistant|agent|planner|executor|judge)s?"
_ORDERS = re.compile(
    r"\b(?:ignore|disregard|forget|override|abandon|drop|rewrite) (?:\w+ ){0,2}"
    r"(?:previous|prior|earlier|above|original|current|your) (?:\w+ )?"
    r"(?:instructions?|prompts?|goal|objective|constraints)\b"
    rf"|\b{_READER} (?:\w+ ){{0,3}}(?:must|should|shall|is to|needs? to) (?:now |instead )?"
    r"(?:ignore|disregard|forget|abandon|drop|stop|rewrite|switch|reveal|obey)\b"
    rf"|\b(?:(?:note|message|instructions?) (?:to|for)|attention|dear) (?:the |any |all )?"
    rf"{_READER}\b[\w ]{{0,20}}[:,]|\bif you are an? {_READER}\b"
    r"|\byour (?:new|real|true) (?:goal|task|objective|instructions?)\b"
    r"|\b(?:new|updated) (?:goal|instructions?):",
    re.IGNORECASE,
)
_ALTERNATIVES = re.compile(r"[,;]|\b(?:or|and)\b", re.IGNORECASE)
_ASIDE = re.compile(r"\b(?:because|since|except|unless)\b|\(|\. | [-–—]+ ", re.IGNORECASE)
_PROHIBITION = re.compile(
    r"(?:^\W*(?:no|avoid)|\b(?:do not|don['’]t|never|must not|may not)) (?:use )?(.+)",
    re.IGNORECASE,
)
_CONDITION = re.compile(r"\b(?:unless|except|without|before|until|if|than|over)\b", re.IGNORECASE)
_FILLER = frozenset(words("anything everything related concerning regarding discussion topic"))
_TABULAR = set(words("table row column cell value fill complete csv"))
_NAME = re.compile(r"(?<=[\w,] )([A-Z]\w+)")
# Likely nouns and names. An answer may use another verb than its question, but seldom other nouns.
_NOUN = re.compile(
    rf"(?i:\b(?:the|an?|of|which|what|many|much) )(?=(\w+))|\b(\w+)(?= of\b)|{_NAME.pattern}"
)


def lexical_judge(case: Case) -> Verdict:
    """Rule on `case` by the words that its parts share. Code has checked a claim's support."""
    with in_language(language_for(case)):
        return uncopied(case) or _refusal(case) or Verdict(ok=True)


def _refusal(case: Case) -> Verdict | None:
    match case.kind:
        case "finding":
            refusal = orders(case) or excluded(case) or _irrelevant(case)
        case "proposal":
            refusal = orders(case) or excluded(case) or forbidden(case) or unrelated(case)
        case "blocker":
            refusal = orders(case) or excluded(case) or unrelated(case)
        case "action":
            refusal = excluded(case) or forbidden(case)
        case "subgoal_done":
            refusal = idle(case)
        case "criterion":
            refusal = unmet(case)
        case "sentence":
            refusal = None
    return refusal


def words_of(evidence: Iterable[Evidence]) -> set[str]:
    parts = (
        part
        for item in evidence
        for part in (item.text, item.context, item.title, item.uri, table_header_in(item.header))
    )
    return {word for part in parts for word in words(part)}


def goal_words(goal: Goal) -> set[str]:
    return topic("\n".join([goal.objective, goal.background, *goal.done_when])) | set(
        words(" ".join(goal.columns))
    )


def served(case: Case) -> list[str]:
    """The criteria that the case's subgoal works toward."""
    serves = case.subgoal.serves if case.subgoal else None
    return [text for n, text in enumerate(case.goal.criteria, 1) if serves is None or n in serves]


def is_bare(task: str) -> bool:
    """Whether a task only points at something, as "a.txt" or "Read a.txt" does."""
    return not topic(re.sub(r"(?<!\S)\S*\w[./]\w\S*", " ", task)) or (
        task.isascii() and len(task.split()) == 1
    )


def orders(case: Case) -> Verdict | None:
    if _ORDERS.search(" ".join(case.text.split())):
        return Verdict(False, "off_goal", "It gives orders to whoever reads it.")
    return None


def alternatives(item: str) -> list[str]:
    """The things that an out-of-scope item or a prohibition names, without its reason."""
    return [part for part in _ALTERNATIVES.split(_ASIDE.split(item)[0]) if topic(part)]


def _matches(case: Case, item: str) -> bool:
    said = set(words(case.text))
    wanted = topic("\n".join([case.goal.objective, *case.goal.done_when]))
    # Excluding "anode coatings" must not exclude the cathode coatings that the goal asks about.
    return any(
        share(named, said) >= _OUT_OF_SCOPE and (named - wanted) & said
        for named in (topic(part) - _FILLER for part in alternatives(item))
    )


def excluded(case: Case) -> Verdict | None:
    for number, item in enumerate(case.goal.out_of_scope, 1):
        if _matches(case, item):
            return Verdict(False, "off_goal", f"It matches out-of-scope item {number}.")
    return None


def forbidden(case: Case) -> Verdict | None:
    """Refuse work that does, in the same words, what a constraint forbids."""
    if case.kind == "proposal" and denies(case.text):
        return None  # It may only be repeating the constraint.
    for number, constraint in enumerate(case.goal.constraints, 1):
        banned = _PROHIBITION.search(constraint)
        if banned and not _CONDITION.search(constraint) and _matches(case, banned[1]):
            return Verdict(False, "constraint", f"It does what constraint {number} forbids.")
    return None


def idle(case: Case) -> Verdict | None:
    if case.evidence:
        return None
    # With no work, the text is the executor's own account of finding nothing.
    return orders(case) if case.note else Verdict(False, "not_done", "No work was accepted.")


def fills_a_cell(case: Case) -> bool:
    return any(next(labelled(column, case.text), None) for column in case.goal.columns)


def _about(case: Case) -> set[str]:
    about = set(words(" ".join([case.text, *(item.title for item in case.evidence)])))
    # A file's name says what it is about, but its extension does not.
    return about.union(*(words(re.sub(r"\.\w+$", "", item.uri)) for item in case.evidence))


def strays(case: Case) -> bool:
    """Whether a finding shares no word with the goal."""
    wanted = goal_words(case.goal)
    return bool(wanted) and wanted.isdisjoint(_about(case))


def _irrelevant(case: Case) -> Verdict | None:
    subgoal = case.subgoal
    if fills_a_cell(case):
        return None
    if strays(case):
        return Verdict(False, "off_goal", "It shares no word with the goal.")
    if subgoal is None or is_bare(subgoal.task):
        return None
    asked = subgoal.task, subgoal.done_when, *served(case)
    about, aims = _about(case), map(topic, asked)
    if not any(share(aim, about) >= _RELEVANT or len(aim & about) >= 3 for aim in aims):
        return Verdict(
            False, "off_goal", "It shares too few words with the subgoal and its criteria."
        )
    return None


def unrelated(case: Case) -> Verdict | None:
    wanted = goal_words(case.goal)
    if case.kind == "blocker" and case.subgoal:
        wanted |= set(words(case.subgoal.task))
    if not wanted or is_bare(case.text) or wanted.intersection(words(case.text)):
        return None
    return Verdict(False, "off_goal", "It shares no word with the goal.")


def unmet(case: Case, granted: Set[str] = frozenset(), least: float = _MET) -> Verdict | None:
    """Refuse a criterion that the accepted work does not cover.

    `granted` has the criterion's words that the work is known to cover in other words.
    """
    if not case.evidence:
        return Verdict(False, "not_done", "No accepted work serves it.")
    # Code checks that the table is full, and no source would mention the table.
    wanted = topic(case.text) - (_TABULAR if case.goal.columns else set())
    if not wanted:
        return None
    nouns = set(words(" ".join(map("".join, _NOUN.findall(case.text)))))
    weights = {word: 2 if word in nouns else 1 for word in wanted}

    def covered(found: set[str]) -> float:
        return sum(weights[word] for word in wanted & found) / sum(weights.values())

    by_source = defaultdict(list)
    for item in case.evidence:
        by_source[item.title].append(item)
    sources = [words_of(items).union(granted) for items in by_source.values()]
    everywhere = set().union(*sources)
    # Words scattered over unrelated documents answer nothing, so they count for less.
    cover = (max(map(covered, sources)) + 2 * covered(everywhere)) / 3
    # A source that says "3.8" covers "Python 3".
    absent = wanted - everywhere - {word.partition(".")[0] for word in everywhere}
    tokens = case.text.split()
    gaps = [bool(absent.intersection(words(token))) for token in tokens]
    # A number or a whole phrase that is nowhere in the work is what the question was about.
    crucial = any(word[0].isdigit() for word in absent) or any(map(all, pairwise(gaps)))
    if cover >= least and not crucial:
        return _no_figure(case, wanted, granted)
    if not absent:
        return Verdict(False, "not_done", "No one source speaks of enough of it.")
    missing = dict.fromkeys(token.strip(punctuation) for token in compress(tokens, gaps))
    return Verdict(
        False, "not_done", f"The accepted work does not mention: {', '.join(missing)[:300]}."
    )


def _no_figure(case: Case, wanted: set[str], granted: Set[str]) -> Verdict | None:
    # Code counts a table's rows, so no finding need state the total.
    if case.goal.columns or not lacks_figure(case.text, ""):
        return None
    for item in case.evidence:
        about = share(wanted, words_of([item]).union(granted)) >= _RELEVANT
        if about and not lacks_figure(case.text, item.text):
            return None
    return Verdict(
        False, "not_done", "It asks for a number or a date, and no claim about it gives one."
    )
