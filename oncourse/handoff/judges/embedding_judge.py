"""The embedding judge, which rules on cases by the similarity of sentence embeddings."""

import re
from collections.abc import Sequence

from oncourse.handoff.claims.claim_checks import needs_support, unworded
from oncourse.handoff.claims.copying import uncopied
from oncourse.handoff.claims.languages import language_for
from oncourse.handoff.claims.names import is_akin, names
from oncourse.handoff.claims.statement import Statement, share, split, statements
from oncourse.handoff.judges import lexical_judge
from oncourse.models.embedding import embedder
from oncourse.records.case import Case, Verdict
from oncourse.text.bounded import line
from oncourse.text.passages import best
from oncourse.text.questions import subject, topic
from oncourse.text.stemming import in_language
from oncourse.text.words import words

# Cosine thresholds, except the shares. docs/reference/measurements.md has their accuracy.
_SYNONYM = 0.45
_SUPPORTED_SHARE = 0.7
_MET_SHARE = 0.8
_RELEVANT = 0.25
_NAMED = 0.2
_RELATED = 0.2
_STRAY = 0.15
_NEARER = 0.1
_OUT_OF_SCOPE = 0.5
_OBSTACLE = 0.3
_ANSWERS = 0.3
_COUNTS = 0.015
_SAME_WORD = 0.55
# Each text costs a run of the model, so these bound the work on one case.
_POOL = 80
_AIMS = 24
_CLAIMS = 12
_SENTENCES = 40
_TERSE = 3

_WORD = re.compile(r"[^\W\d_]{2,}")
_OBSTACLES = (
    "The source cannot be accessed without a login, a subscription or permission.",
    "The file or page is missing, empty, corrupt or unreadable.",
    "The tool, server or command failed with an error or timed out.",
    "The website is down or returns an error code.",
    "The task is unclear, and more information is needed to go on.",
)


def embedding_judge(case: Case) -> Verdict:
    """Rule on `case` by the semantic similarity of its parts."""
    with in_language(language_for(case)):
        return uncopied(case) or _refusal(case) or Verdict(ok=True)


def _refusal(case: Case) -> Verdict | None:
    match case.kind:
        case "finding":
            refusal = (
                lexical_judge.orders(case)
                or _unsupported(case)
                or _excluded(case)
                or _irrelevant(case)
            )
        case "proposal":
            refusal = lexical_judge.orders(case) or _excluded(case) or lexical_judge.forbidden(case)
            refusal = refusal or _unrelated(case)
        case "blocker":
            refusal = lexical_judge.orders(case) or _excluded(case)
            if not refusal and _near(case.text, _OBSTACLES) < _OBSTACLE:
                refusal = _unrelated(case)
        case "action":
            refusal = _excluded(case) or lexical_judge.forbidden(case)
        case "subgoal_done":
            refusal = lexical_judge.idle(case)
        case "criterion":
            refusal = lexical_judge.unmet(case, _answered(case), _MET_SHARE)
        case "sentence":
            refusal = _unsupported(case)
    return refusal


def _near(text: str, others: Sequence[str]) -> float:
    return max(embedder().nearness(text, others), default=0)


def _content(text: str) -> list[str]:
    return [word for word in dict.fromkeys(_WORD.findall(text.lower())) if words(word)]


def _new(text: str, known: set[str]) -> list[str]:
    return [word for word in _content(text) if not known.issuperset(words(word))][:_POOL]


def _unsupported(case: Case) -> Verdict | None:
    for statement in statements(case) if needs_support(case) else ():
        known = statement.evidence.known
        if not unworded(statement, known, _SUPPORTED_SHARE):
            continue
        pool = _content(" ".join(_sources(statement)))[:_POOL]
        alike = [word for word in _new(statement.text, known) if _near(word, pool) >= _SYNONYM]
        if part := unworded(statement, known.union(*map(words, alike)), _SUPPORTED_SHARE):
            return Verdict(False, "unsupported", f"Its evidence does not say “{line(part, 80)}”.")
    return None


def _sources(statement: Statement) -> list[str]:
    found = statement.evidence.sentences
    return [found[n] for n in best(statement.text, found, 3)] or found[:3]


def _goal_aims(case: Case) -> list[str]:
    goal, served = case.goal, lexical_judge.served(case)
    aims = list(dict.fromkeys([goal.objective, *served, *split(goal.background)]))
    if len(aims) > _AIMS:
        aims = [goal.objective, *(aims[n] for n in best(case.text, aims, _AIMS))]
    return [subject(aim) for aim in aims]


def _task_aims(case: Case) -> list[str]:
    given = (case.subgoal.task, case.subgoal.done_when) if case.subgoal else ()
    return [subject(aim) for aim in given if aim != case.text and not lexical_judge.is_bare(aim)]


def _excluded(case: Case) -> Verdict | None:
    if refusal := lexical_judge.excluded(case):
        return refusal
    for number, item in enumerate(case.goal.out_of_scope, 1):
        nearness = _near(case.text, lexical_judge.alternatives(item))
        if nearness >= _OUT_OF_SCOPE and nearness > _near(case.text, _goal_aims(case)) + _NEARER:
            return Verdict(False, "off_goal", f"It is about out-of-scope item {number}.")
    return None


def _irrelevant(case: Case) -> Verdict | None:
    if lexical_judge.fills_a_cell(case):
        return None
    goal, task = _goal_aims(case), _task_aims(case)
    titles = dict.fromkeys(item.title for item in case.evidence if item.title not in case.text)
    texts = list(dict.fromkeys([case.text, f"{line('; '.join(titles), 200)} {case.text}".strip()]))
    if len(words(case.text)) <= _TERSE:  # "Alumina is best" is about what its evidence is about.
        texts += [f"{case.text} {item.text}" for item in case.evidence[:1]]
    # Texts on one topic are all similar, so names are what tell a near miss from an answer.
    named = set(words(" ".join(name for aim in task for name in names(aim))))
    known = lexical_judge.words_of(case.evidence)
    missing = share(named, {name for name in named - known if not is_akin(name, known)})
    aims = task if missing else task + goal
    merit = max(_near(text, aims) for text in texts) - _NAMED * missing
    if named and named.issubset(words(case.text)):
        merit += _NAMED
    if merit < _RELEVANT and lexical_judge.goal_words(case.goal):
        return Verdict(False, "off_goal", "It is not about what the subgoal or the goal asks.")
    if lexical_judge.strays(case) and max(_near(text, goal) for text in texts + task) < _RELATED:
        return Verdict(False, "off_goal", "It serves its subgoal, but neither is about the goal.")
    return _stray_sentence(case, task + goal)


def _stray_sentence(case: Case, aims: list[str]) -> Verdict | None:
    """Refuse a claim with an off-topic sentence, which would otherwise pass with the rest."""
    parts = split(case.text)[:_SENTENCES]
    for n, part in enumerate(parts if len(parts) > 1 else ()):
        others = [*aims, *parts[:n], *parts[n + 1 :]]
        said = set(words(part))
        alone = len(said) > 2 and said.isdisjoint(words(" ".join(others)))
        if alone and _near(part, others) < _STRAY:
            return Verdict(False, "off_goal", f"“{line(part, 80)}” is about something else.")
    return None


def _unrelated(case: Case) -> Verdict | None:
    if not (topic(case.text) and lexical_judge.unrelated(case)):
        return None
    if _near(subject(case.text), _goal_aims(case) + _task_aims(case)) >= _RELATED:
        return None
    return Verdict(False, "off_goal", "It is not about the goal.")


def _answered(case: Case) -> set[str]:
    """The words of a criterion that the most similar claims cover in other words."""
    asked, claims = subject(case.text), [item.text for item in case.evidence]
    # A name must match exactly, so look for no synonyms of it.
    known = lexical_judge.words_of(case.evidence).union(*map(words, names(case.text)))
    new = [word for word in _new(asked, known) if topic(word)][:_CLAIMS]
    order = list(dict.fromkeys([*best(asked, claims, _CLAIMS), *range(len(claims))])) if new else []
    found: set[str] = set()
    for claim in (claims[n] for n in order[:_CLAIMS]):
        if (whole := _near(claim, [asked])) < _ANSWERS:
            continue
        for word in new:
            # If the claim covers the word, dropping it from the question lowers the similarity.
            without = re.sub(rf"(?i)\b{re.escape(word)}\b", "", asked)
            counts = whole - _near(claim, [without]) >= _COUNTS
            if counts or _near(word, _content(claim)[:_POOL]) >= _SAME_WORD:
                found.update(words(word))
    return found
