"""Separates a task's topic from its instruction words, such as "find" or "explain"."""

import re
from collections import Counter

from oncourse.text.figures import YEAR, dates, numbers
from oncourse.text.words import words

# Instruction words, which are never the topic.
_ASKING = re.compile(
    r"\b(?:identif(?:y|ies|ied)|cit(?:e[sd]?|ing|ations?)|explain(?:s|ed)?|describe[sd]?"
    r"|summari[sz]e[sd]?|answer(?:s|ed)?|(?:find|figure|work) out|please|according to|briefly"
    r"|at least \w+|wie (?:hoch|viele?|lange?|groß|oft|alt)"
    r"|we (?:know|have|understand)|(?:the|this|a) (?:report|brief)(?: (?:\w+s))?"
    r"|with (?:an? |the |its )?(?:sources?|quotes?|evidence|references?))\b"
    # Verbs that could be a topic ("list comprehensions") count only as the opening imperative.
    r"|^\W*(?:find|list|name|state|report|record|give|show|tell|say|determine|quote|compare|read"
    r"|research|investigate|establish|check|look up)"
    r"(?= (?:the|a|an|all|each|every|me|us|wh\w+|how|if)\b)"
    r"|\b(?:is|are) (?:found|listed|named|stated|reported|recorded|given|known|quoted)\b(?=\W*$|,)",
    re.IGNORECASE,
)
# Documents name their "author", and seldom say who wrote them.
_WHO_WROTE = re.compile(r"\bwho wrote\b", re.IGNORECASE)
_FIGURE = re.compile(
    r"\bhow (?:many|much|long|old)\b|\bwhat (?:percentage|number of)\b"
    r"|(?P<date>\b(?:what|which) (?:year|date)\b|^\W*when (?:was|were|did)\b)",
    re.IGNORECASE,
)
# A number after a name, as in "Python 3", is a part of that name.
_NAMED = re.compile(r"(?:[A-Z]{2}\w*|[\w,] [A-Z]\w+|:\w+:)[ `#-]$")
_POINTER = re.compile(r"https?://\S+|\[\d+\]|^\s*\(?\d{1,2}[.)]\s", re.MULTILINE)
# "Does it last?" and "When hot, does it?" can be answered in their own words. These cannot.
_OPEN = re.compile(r"(?:wh(?:at|ich|o|om|ose|en|ere|y)|how)\b[^,]{,500}", re.IGNORECASE)
_FINDING_OUT = (
    r"(?:find|identify|determine|establish|compare|rank|research|investigate|study|read|search"
    r"|explain|describe|summari[sz]e|cite|quote|look up|(?:figure|work) out|wh(?:at|ich|o|y)|how"
    r"|(?:list|name|say|state|report|tell|show|check)(?: me| us)? (?:wh\w+|how|if))\b"
)
_WANTS_FACTS = re.compile(
    rf"^\W*(?:please )?(?:{_FINDING_OUT}|we know\b|the report \w{{3,}}s\b)"
    r"|\b(?:is|are) (?:known|found|identified|named|stated|quoted|cited|compared|explained)\b",
    re.IGNORECASE,
)
# A second verb, known by its object: "Find the late payers and remind them."
_THEN_ACTS = re.compile(
    rf"\b(?:and|then) (?!{_FINDING_OUT})(?:(?:send|order|e?mail|notify)\b"
    r"|\w+ (?:the|an?|it|them|each|every|all|me|us)\b)",
    re.IGNORECASE,
)
_REQUEST = re.compile(r"\W*(?:can|could|will|would) you (?:please )?", re.IGNORECASE)
_GENERIC = frozenset(
    words(
        """
        find found finding list name state report record give given show shown tell say said
        determine quote compare rank read research investigate establish check look know known
        question evidence source document paper file folder page note fact item result summary
        overview write wrote written provide include mention cover review study collect gather
        extract learn understand complete finish one two three four five six seven eight nine ten
        main key best top relevant clear exactly use get make made need happen mean kind thing way
        called long far
        """
    )
)


def subject(task: str) -> str:
    """`task` as a search query: "Identify the coating" becomes "the coating"."""
    rest = " ".join(_WHO_WROTE.sub(r"\g<0> author", _ASKING.sub(" ", task)).split())
    return rest if words(rest) else task


def topic(task: str) -> set[str]:
    """The words of `task` that an answer must cover. "Report the findings" has none."""
    return set(words(_ASKING.sub(" ", task))) - _GENERIC


def asks_for_facts(task: str) -> bool:
    """Whether no action could be all that it wants: it is a question, or an order to find out."""
    task = task.strip()
    if request := _REQUEST.match(task):
        task = task[request.end() :]
    elif task.endswith(("?", "？", "؟")):
        return True
    return bool(_WANTS_FACTS.search(task)) and not _THEN_ACTS.search(task)


def echoes(question: str, text: str) -> bool:
    """Whether `text` only repeats an open question, with no word added or left out."""
    if len(text) > 2 * len(question) or not _OPEN.fullmatch(question):
        return False
    # Every token counts: the answer may be "with" or "@".
    asked, said = (
        [token.strip(".,:?!") for token in each.casefold().split()] for each in (question, text)
    )
    # "Max" stands for "maximum".
    said = [
        min((each for each in asked if each.startswith(token)), default=token)
        if token.isalpha() and len(token) > 2
        else token
        for token in said
    ]
    return Counter(said) <= Counter(asked) and set(words(question)) <= set(words(" ".join(said)))


def lacks_figure(task: str, text: str) -> bool:
    """Whether `task` asks for a quantity or a date, and `text` gives none."""
    if not (asked := _FIGURE.search(task)):
        return False
    text = _POINTER.sub(" ", text)
    given = {number.value for number in numbers(task)}
    new = [number for number in numbers(text) if number.value not in given]
    if asked["date"]:
        return not (any(dates(text)) or any(not number.spelt for number in new))
    days = {day for date in dates(text) for reading in date.readings for day in reading}
    return not any(
        number.unit != YEAR
        and number.value not in days
        and number.is_figure
        and not _NAMED.search(text[max(number.start - 30, 0) : number.start])
        for number in new
    )
