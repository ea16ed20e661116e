"""Finds a figure that is given for one item of a result, but whose findings are another's."""

from collections.abc import Iterator, Mapping
from functools import cache, cached_property

from oncourse.handoff.judges.lexical_judge import words_of
from oncourse.records.artifact import Accepted
from oncourse.records.case import Evidence
from oncourse.report.output.field_types import FieldTypes
from oncourse.report.output.values import Leaf, Node, Place, children
from oncourse.text.bounded import line
from oncourse.text.words import words


class MixUps:
    """An item of a list is named by its first text, and an entry of a dict by its key."""

    def __init__(self, tree: Node, types: FieldTypes, findings: Mapping[str, Accepted]) -> None:
        self._types, self._findings = types, findings
        self._words = cache(lambda name: set(words(name)))
        self._names = dict(self._names_in(tree, ()))

    def why(self, place: Place, leaf: Leaf) -> str | None:
        """The reason to refuse it, if its findings name another item and not its own."""
        cited = words_of(Evidence.of(self._findings[name]) for name in leaf.findings)
        for depth, key in enumerate(place):
            names = self._names.get(place[:depth], {})
            for other in names.values() if key in names else ():
                ours, theirs = self._words(names[key]), self._words(other)
                own, rival = ours - theirs, theirs - ours
                is_misplaced = own and rival and own.isdisjoint(cited) and rival <= cited
                # A name that no finding has is a label of the writer's, and not a subject.
                if is_misplaced and any(own <= each for each in self._every_finding):
                    return (
                        f"its findings speak of {line(other, 80)}, and none of them of "
                        f"{line(names[key], 80)}"
                    )
        return None

    @cached_property
    def _every_finding(self) -> list[set[str]]:
        return [words_of([Evidence.of(each)]) for each in self._findings.values()]

    def _names_in(self, node: Node, place: Place) -> Iterator[tuple[Place, dict[str | int, str]]]:
        if isinstance(node, Leaf):
            return
        names: dict[str | int, str] = {}
        for key, child in children(node):
            yield from self._names_in(child, (*place, key))
            if isinstance(key, int):
                names[key] = _first_text(child)
            elif not self._types.is_field((*place, key)):
                names[key] = key
        # A text that items share is their kind, and not their name.
        if len(set(names.values())) == len(names):
            yield place, names


def _first_text(item: Node) -> str:
    fields = item.values() if isinstance(item, dict) else ()
    plain = (each.value for each in fields if isinstance(each, Leaf))
    return next((each for each in plain if isinstance(each, str)), "")
