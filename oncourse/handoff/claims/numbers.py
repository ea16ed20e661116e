"""The check on a claim's numbers and dates."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import cache, cached_property, partial
from itertools import combinations

from oncourse.handoff.claims.negation import denies
from oncourse.handoff.claims.statement import Doubt, EvidenceText, Grade, Statement, share
from oncourse.text.figures import MEASURES, YEAR, Number, dates, numbers, values
from oncourse.text.number_formats import DECIMAL_COMMA
from oncourse.text.words import words

# A sentence of the evidence that has this share of a statement's words is the same sentence.
_SAME = 0.75
_ABOUT = Decimal("0.1")
_ROUNDED = Decimal("0.05")
_COMBINED = 30
_HEDGE = re.compile(
    r"(?:(?P<over>\b(?:over|above|more than|at least|exceed\w*)|[>≥])"
    r"|(?P<under>\b(?:under|below|(?:less|fewer) than|at most|within)|[<≤])"
    r"|\b(?:about|around|roughly|approximately|nearly|almost|some|close to)|[~≈]) ?$",
    re.IGNORECASE,
)
_BOUND = re.compile(
    r"(?:(?P<lower>\b(?:over|above|more than|at least)|[>≥])"
    r"|\b(?:under|below|(?:less|fewer) than|at most|up to)|[<≤]) ?$",
    re.IGNORECASE,
)
_VERSION = re.compile(r"\b([A-Z][a-z]+|version) (\d+\.\d+)")


class Figures:
    """The numbers and dates of one case's evidence, to check its statements against."""

    def __init__(self, evidence: EvidenceText, claim: str) -> None:
        self._evidence, self._claim = evidence, claim
        # Each number of a statement is looked for in the same few texts.
        self._values = cache(partial(values, guess=evidence.language not in DECIMAL_COMMA))

    @cached_property
    def _quoted(self) -> list[Number]:
        return list(dict.fromkeys(n._replace(start=0) for n in numbers(self._evidence.quotes)))

    @cached_property
    def _around(self) -> list[Number]:
        text = f"{self._evidence.quotes}\n{self._evidence.context}"
        return list(dict.fromkeys(n._replace(start=0) for n in numbers(text)))

    @cached_property
    def _in_quotes(self) -> set[Decimal]:
        return self._values(self._evidence.quotes)

    @cached_property
    def _claimed(self) -> set[Decimal]:
        return self._values(self._claim)

    @cached_property
    def _can_be_combined(self) -> bool:
        amounts = {(each.unit, each.value) for each in self._quoted if each.unit != YEAR}
        return len(amounts) > len({unit for unit, _ in amounts})

    def doubts(self, statement: Statement) -> Iterator[Doubt]:
        yield from self._dates(statement)
        for number in numbers(statement.text):
            if doubt := (self._number if number.is_figure else self._word)(statement, number):
                yield doubt
        yield from self._versions(statement)

    def _word(self, statement: Statement, number: Number) -> Doubt | None:
        """Check a word such as "first" only if the same sentence of the evidence has "third"."""
        if not number.unit or number.value in self._in_quotes or _hedge(statement.text, number):
            return None
        rival = self._in_its_place(statement, number, quoted=True)
        return rival and Doubt(Grade.SWAPPED, _instead(number, rival))

    def _versions(self, statement: Statement) -> Iterator[Doubt]:
        """Python 3.1 is not Python 3.10, though the numbers are equal."""
        claimed = [each for each in _VERSION.findall(statement.text) if words(each[0])]
        quoted = _VERSION.findall(self._evidence.quotes) if claimed else []
        for name, digits in claimed:
            same = [d for n, d in quoted if n == name and Decimal(d) == Decimal(digits)]
            if same and digits not in same:
                why = f"the claim has {name} {digits} where the quote has {name} {same[0]}"
                yield Doubt(Grade.SWAPPED, why)

    def _in_header(self, statement: Statement, number: Number) -> bool:
        """Whether a header field gives it, under the word that it follows: "Edition 3"."""
        lead = set(words(" ".join(_lead(statement.text, number))))
        fields = (each.partition(": ") for each in self._evidence.header_fields)
        return any(
            value == number.written and lead.intersection(words(name.replace("-", " ")))
            for name, _, value in fields
        )

    def _number(self, statement: Statement, number: Number) -> Doubt | None:
        if self._in_header(statement, number):
            return None
        hedge = _hedge(statement.text, number)
        quoted = bool(number.readings & self._in_quotes)
        if not quoted and any(
            _rounds(number, other, hedge) or _rounds(number.scaled, other.scaled, hedge)
            for other in self._quoted
        ):
            return None
        worked_out = not quoted and self._worked_out(number)
        if not worked_out and (rival := self._in_its_place(statement, number, quoted)):
            altered = not quoted and self._only_differs(statement, number.written, rival.written)
            return Doubt(Grade.ALTERED if altered else Grade.SWAPPED, _instead(number, rival))
        if quoted:
            return self._other_measure(number) or _other_bound(statement, number)
        known = number.readings & self._values(self._evidence.text) or (
            statement.may_borrow and number.readings & self._values(self._evidence.asked)
        )
        # A year is often given once, a sentence or two before.
        others = self._around if number.unit == YEAR else self._quoted
        rivals = {each.value: each for each in self._rivals(number, others)}
        # With several rival numbers the claim may have combined them; with one, it altered it.
        excused = known if number.unit == YEAR else self._can_be_combined
        if len(rivals) == 1 and not excused:
            return Doubt(Grade.SWAPPED, _instead(number, *rivals.values()))
        # A small number in words is most often a count of what was found.
        if known or (number.spelt and number.value <= 10):
            return None
        return Doubt(Grade.UNFOUND, f"{number.written} is not in the evidence")

    def _rivals(self, number: Number, others: Sequence[Number]) -> list[Number]:
        """The numbers in `others` that count the same thing, and that the claim leaves out."""
        return [
            other
            for other in others
            if number.unit and other.unit == number.unit and not other.readings & self._claimed
        ]

    def _in_its_place(self, statement: Statement, number: Number, quoted: bool) -> Number | None:
        """The number in the same position in the matching sentence of the evidence."""
        said = {word for word in statement.said if not word[0].isdigit()}
        said -= set(words(number.written))
        least, rival = 1 if quoted else _SAME, None
        for sentence in self._evidence.closest(said)[:_COMBINED] if len(said) > 1 else ():
            has = self._evidence.labelled(sentence)
            if share(said, has) < least or number.readings & self._values(sentence):
                return None
            for other in numbers(sentence):
                after_same = _lead(sentence, other) == _lead(statement.text, number) != []
                unclaimed = not other.readings & self._claimed and other.value in self._in_quotes
                if unclaimed and other.unit == number.unit and (number.unit or after_same):
                    rival = other if after_same else rival or other
        return rival

    def _only_differs(self, statement: Statement, ours: str, theirs: str) -> bool:
        """Whether the statement copies the evidence word for word, with `ours` for `theirs`.

        With any other wording the number may be derived from that sentence, which only a judge can
        tell.
        """
        said = _wording(statement.text, ours)
        for sentence in self._evidence.sentences:
            if theirs.removeprefix("-") in sentence:
                has = _wording(sentence, theirs)
                # The statement may name its source, although the evidence's sentence does not.
                own = [
                    word for word in said if word in has or word not in self._evidence.label_words
                ]
                if f" {' '.join(own)} " in f" {' '.join(has)} ":
                    return True
        return False

    def _worked_out(self, number: Number) -> bool:
        """Whether it is a sum, a difference or the mean of quoted numbers with its unit."""
        parts = [each.value for each in self._quoted if each.unit == number.unit != YEAR]
        if len(parts) < 2:
            return False
        pairs = list(combinations(parts[:_COMBINED], 2))
        results = [a + b for a, b in pairs] + [abs(a - b) for a, b in pairs]
        results += [sum(parts, Decimal()), sum(parts, Decimal()) / len(parts)]
        return any(abs(result - number.value) <= number.step / 2 for result in results)

    def _other_measure(self, number: Number) -> Doubt | None:
        if number.unit not in MEASURES:
            return None
        units = {each.unit for each in self._around if each.value == number.value}
        if units and number.unit not in units and units <= MEASURES.keys():
            why = f"the claim has {number.written} in {number.unit}, and the quote in {min(units)}"
            return Doubt(Grade.SWAPPED, why)
        return None

    def _dates(self, statement: Statement) -> Iterator[Doubt]:
        if not (claimed := list(dates(statement.text))):
            return
        evidence = self._evidence
        known = list(dates(f"{evidence.text}\n{evidence.asked if statement.may_borrow else ''}"))
        for date in claimed:
            if any(map(date.fits, known)):
                continue
            said = statement.said - set(words(date.written))
            rivals = [
                (share(said, evidence.labelled(sentence)), other.written)
                for sentence in statement.closest
                for other in dates(sentence)
                if not any(map(other.fits, claimed))
            ]
            if rivals and (best := max(rivals))[0] >= _SAME:
                why = f"the claim has {date.written} where the quote has {best[1]}"
                altered = self._only_differs(statement, date.written, best[1])
                yield Doubt(Grade.ALTERED if altered else Grade.SWAPPED, why)
            else:
                yield Doubt(Grade.UNFOUND, f"{date.written} is not in the evidence")


def _wording(text: str, figure: str) -> list[str]:
    """The words of a text, with one placeholder for this number and any hedge before it."""
    unsigned = re.escape(figure.removeprefix("-"))
    *before, last = re.split(rf"(?<![\d.,]){unsigned}(?![.,]?\d)", text)
    marked = (word for part in before for word in (*words(_HEDGE.sub("", part)), "#"))
    return [*marked, *words(last)]


def _hedge(text: str, number: Number, kind: re.Pattern[str] = _HEDGE) -> re.Match[str] | None:
    return kind.search(text[max(number.start - 20, 0) : number.start])


def _other_bound(statement: Statement, number: Number) -> Doubt | None:
    """Whether it says "at least 300" where its sentence of the evidence says "at most 300"."""
    ours = _hedge(statement.text, number, _BOUND)
    if not ours or any(map(denies, [statement.text, *statement.closest])):
        return None
    bounds = [
        _hedge(sentence, other, _BOUND)
        for sentence in statement.closest
        for other in numbers(sentence)
        if other.value == number.value
    ]
    opposed = [each[0].strip() for each in bounds if each and each.lastgroup != ours.lastgroup]
    if not opposed or len(opposed) < len(bounds):
        return None
    why = f"the claim has {ours[0].strip()} {number.written} where the quote has {opposed[0]}"
    return Doubt(Grade.SWAPPED, f"{why} {number.written}")


def _rounds(number: Number, other: Number, hedge: re.Match[str] | None) -> bool:
    """Whether `number` is a fair rounding of `other`, or a bound that `other` satisfies."""
    if YEAR in (number.unit, other.unit):
        return False
    if {number.unit, other.unit} == {"%", ""}:
        share_of, percent = sorted((number, other), key=lambda each: each.unit)
        if share_of.value * 100 == percent.value:
            return True
    gap = other.value - number.value
    if hedge and hedge.lastgroup:
        same = number.unit == other.unit != "" or abs(gap) <= _ABOUT * abs(other.value)
        return same and (gap > 0) == (hedge.lastgroup == "over")
    if hedge:
        return abs(gap) <= _ABOUT * abs(other.value)
    coarser = other.step < number.step
    return coarser and abs(gap) <= min(number.step / 2, _ROUNDED * abs(other.value))


def _lead(text: str, number: Number) -> list[str]:
    return re.findall(r"\w+", text[max(number.start - 40, 0) : number.start].casefold())[-1:]


def _instead(number: Number, other: Number) -> str:
    return f"the claim has {number.written} where the quote has {other.written}"
