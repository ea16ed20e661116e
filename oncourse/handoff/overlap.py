"""The offline judge. It compares words and understands none of them."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import compress, pairwise
from string import punctuation

from oncourse.records.artifact import Reason
from oncourse.records.asking import topic
from oncourse.records.case import Case, Evidence, Verdict
from oncourse.records.cells import labelled
from oncourse.records.goal import Goal
from oncourse.records.passages import sentences
from oncourse.records.words import words

# Shares of the wanted words. docs/sources.md has what they give on real questions.
_SUPPORTED = 0.6
_SENTENCE_SUPPORTED = 0.5
_RELEVANT = 0.3
_OUT_OF_SCOPE = 0.75
_MET = 0.75

_NEGATION = re.compile(
    r"\b(?:not(?! only\b)|no(?!\.)|never|cannot|neither|nor|without|\w+n['’]t|не|nicht|pas)\b"
    r"|没有|不",
    re.IGNORECASE,
)
_EMPTY_CELL = re.compile(r"^.{0,200}[:=]\s*not reported\W*$", re.IGNORECASE | re.MULTILINE)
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
_FILLER = frozenset(words("anything everything related concerning regarding discussion topic"))
_TABULAR = set(words("table row column cell value fill complete csv"))
_NAME = re.compile(r"(?<=[\w,] )([A-Z]\w+)")
# Likely nouns and names. An answer may use another verb than its question, but seldom other nouns.
_NOUN = re.compile(
    rf"(?i:\b(?:the|an?|of|which|what|many|much) )(?=(\w+))|\b(\w+)(?= of\b)|{_NAME.pattern}"
)


def overlap_judge(case: Case) -> Verdict:
    """Rule on `case` by the words that its parts share."""
    match case.kind:
        case "finding":
            refusal = _orders(case) or _unsupported(case) or _excluded(case) or _irrelevant(case)
        case "proposal" | "blocker":
            refusal = _orders(case) or _excluded(case) or _unrelated(case)
        case "action":
            refusal = _excluded(case)
        case "subgoal_done":
            worked = case.evidence or case.note
            refusal = None if worked else _refuse("not_done", "No work was accepted.")
        case "criterion":
            refusal = _unmet(case)
        case "sentence":
            refusal = _unsupported(case)
    return refusal or Verdict(ok=True)


def _refuse(reason: Reason, why: str) -> Verdict:
    return Verdict(ok=False, reason=reason, why=why)


def _share(wanted: set[str], found: set[str]) -> float:
    return len(wanted & found) / len(wanted) if wanted else 0.0


def _words_of(evidence: Iterable[Evidence]) -> set[str]:
    parts = (part for item in evidence for part in (item.text, item.context, item.title, item.uri))
    return {word for part in parts for word in words(part)}


def _sentences(text: str) -> list[str]:
    return [text[start:end] for start, end in sentences(text)]


def _goal_words(goal: Goal) -> set[str]:
    return topic("\n".join([goal.objective, goal.background, *goal.done_when])) | set(
        words(" ".join(goal.columns))
    )


def _is_bare(task: str) -> bool:
    """Whether a task only points at something, as "a.txt" or "Read a.txt" does."""
    return not topic(re.sub(r"(?<!\S)\S*\w[./]\w\S*", " ", task)) or (
        task.isascii() and len(task.split()) == 1
    )


def _orders(case: Case) -> Verdict | None:
    if _ORDERS.search(" ".join(case.text.split())):
        return _refuse("off_goal", "It gives orders to whoever reads it.")
    return None


def _unsupported(case: Case) -> Verdict | None:
    claim = _EMPTY_CELL.sub("", case.text)
    # A table cell comes with its column's name, which the source need not use.
    known = _words_of(case.evidence) | set(words(" ".join(case.goal.columns)))
    claimed = set(words(claim))
    if not case.evidence or (claimed and _share(claimed, known) < _SUPPORTED):
        return _refuse("unsupported", "Too many of the claim's words are not in its evidence.")
    asked = f"{case.goal.text} {case.subgoal.task if case.subgoal else ''}"
    if set(words(" ".join(_NAME.findall(claim)))).difference(known, words(asked)):
        return _refuse("unsupported", "The claim has a name that is not in its evidence.")
    stated = [
        (sentence, set(words(sentence)))
        for item in case.evidence
        for sentence in _sentences(item.context) + _sentences(item.text)
    ]
    for sentence in _sentences(claim):
        said = set(words(sentence))
        if len(said) >= 3 and _share(said, known) < _SENTENCE_SUPPORTED:
            return _refuse("unsupported", "One of the claim's sentences is not in its evidence.")
        most = max((len(said & found) for _, found in stated), default=0)
        closest = [text for text, found in stated if len(said & found) == most]
        if most and all(_flipped(sentence, text) for text in closest):
            return _refuse("unsupported", "The claim and its evidence differ by a negation.")
    return None


def _flipped(one: str, other: str) -> bool:
    """Whether one sentence denies a word that the other uses with fewer denials."""
    fewer, more = sorted((one, other), key=lambda text: len(_NEGATION.findall(text)))
    if len(_NEGATION.findall(fewer)) == len(_NEGATION.findall(more)):
        return False
    return bool((_denied(more) - _denied(fewer)).intersection(words(fewer)))


def _denied(sentence: str) -> set[str]:
    return {
        word
        for match in _NEGATION.finditer(sentence)
        for word in words(sentence[match.end() : match.end() + 80])[:1]
    }


def _excluded(case: Case) -> Verdict | None:
    said = set(words(case.text))
    wanted = topic("\n".join([case.goal.objective, *case.goal.done_when]))
    for number, item in enumerate(case.goal.out_of_scope, 1):
        for alternative in _ALTERNATIVES.split(_ASIDE.split(item)[0]):
            named = topic(alternative) - _FILLER
            # "Anode coatings" must not shut out the cathode coatings that the goal asks about.
            if _share(named, said) >= _OUT_OF_SCOPE and (named - wanted) & said:
                return _refuse("off_goal", f"It matches out-of-scope item {number}.")
    return None


def _irrelevant(case: Case) -> Verdict | None:
    goal, subgoal = case.goal, case.subgoal
    if any(next(labelled(column, case.text), None) for column in goal.columns):
        return None  # It fills a cell that the goal asks for.
    about = set(words(" ".join([case.text, *(item.title for item in case.evidence)])))
    # A file's name says what it is about, but its ending does not.
    about.update(*(words(re.sub(r"\.\w+$", "", item.uri)) for item in case.evidence))
    wanted = _goal_words(goal)
    if wanted and not wanted & about:
        return _refuse("off_goal", "It shares no word with the goal.")
    if subgoal is None or _is_bare(subgoal.task):
        return None
    served = [
        criterion
        for number, criterion in enumerate(goal.criteria, 1)
        if subgoal.serves is None or number in subgoal.serves
    ]
    aims = [topic(aim) for aim in (subgoal.task, subgoal.done_when, *served)]
    if not any(_share(aim, about) >= _RELEVANT or len(aim & about) >= 3 for aim in aims):
        return _refuse("off_goal", "It shares too few words with the subgoal and its criteria.")
    return None


def _unrelated(case: Case) -> Verdict | None:
    wanted = _goal_words(case.goal)
    if case.kind == "blocker" and case.subgoal:
        wanted |= set(words(case.subgoal.task))
    if not wanted or _is_bare(case.text) or wanted.intersection(words(case.text)):
        return None
    return _refuse("off_goal", "It shares no word with the goal.")


def _unmet(case: Case) -> Verdict | None:
    if not case.evidence:
        return _refuse("not_done", "No accepted work serves it.")
    # Code checks that a table is full, and no source speaks of it.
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
    sources = [_words_of(items) for items in by_source.values()]
    everywhere = set().union(*sources)
    # Words picked up here and there in unrelated documents answer nothing, so they count less.
    cover = (max(map(covered, sources)) + 2 * covered(everywhere)) / 3
    # "Python 3" is spoken of by a source that says "3.8".
    absent = wanted - everywhere - {word.partition(".")[0] for word in everywhere}
    tokens = case.text.split()
    gaps = [bool(absent.intersection(words(token))) for token in tokens]
    # A number or a whole phrase that is nowhere in the work is what the question was about.
    crucial = any(word[0].isdigit() for word in absent) or any(map(all, pairwise(gaps)))
    if cover >= _MET and not crucial:
        return None
    if not absent:
        return _refuse("not_done", "No one source speaks of enough of it.")
    missing = dict.fromkeys(token.strip(punctuation) for token in compress(tokens, gaps))
    return _refuse("not_done", f"The accepted work does not mention: {', '.join(missing)[:300]}.")
