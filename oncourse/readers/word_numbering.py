"""Works out the number that Word shows before a paragraph, which its file does not store."""

import re
from collections import defaultdict
from collections.abc import Iterator

from lxml.etree import _Element as Element

from oncourse.readers.list_numbers import styled

W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_STYLES = {
    "decimalZero": "01",
    "lowerLetter": "a",
    "upperLetter": "A",
    "lowerRoman": "i",
    "upperRoman": "I",
}
_LEVELS = 9
_LONGEST_LABEL = 200


def setting(element: Element | None, *path: str) -> str | None:
    """The value of the element at this path. A switch that is there with no value is "1"."""
    found = None if element is None else element.find("/".join(W + tag for tag in path))
    return None if found is None else str(found.get(f"{W}val", "1"))


class WordStyles:
    """A document's styles, by id."""

    def __init__(self, styles: Element) -> None:
        self._styles = {style.get(f"{W}styleId"): style for style in styles.iter(f"{W}style")}

    def chain(self, name: str | None) -> Iterator[Element]:
        """A style, then each that it is based on."""
        seen = set()
        while name in self._styles and name not in seen:
            seen.add(name)
            yield self._styles[name]
            name = setting(self._styles[name], "basedOn")

    def inherited(self, element: Element | None, style: str | None, *path: str) -> str | None:
        """A setting of a paragraph or a run, or else of its style."""
        values = (setting(each, *path) for each in (element, *self.chain(style)))
        return next((value for value in values if value is not None), None)


class WordNumbering:
    """Counts a document's numbered paragraphs, which must be given in order."""

    def __init__(self, numbering: Element, styles: WordStyles) -> None:
        self._styles = styles
        self._lists = {each.get(f"{W}numId"): each for each in numbering.iter(f"{W}num")}
        self._definitions = {
            each.get(f"{W}abstractNumId"): each for each in numbering.iter(f"{W}abstractNum")
        }
        # Lists with one definition share their count, unless one says where it starts.
        self._counts: dict[Element, dict[int, int]] = defaultdict(dict)
        self._started: set[tuple[str | None, int]] = set()

    def label(self, paragraph: Element) -> str:
        """Such as "3." or "2.1(a)", or "" if it has a bullet or nothing."""
        style = setting(paragraph, "pPr", "pStyle")
        name = self._styles.inherited(paragraph, style, "pPr", "numPr", "numId")
        if (definition := self._definition(name)) is None:
            return ""
        levels = self._levels(name, definition)
        linked = (n for n, level in levels.items() if style and setting(level, "pStyle") == style)
        given = self._styles.inherited(paragraph, style, "pPr", "numPr", "ilvl")
        depth = int(given) if given else next(linked, 0)
        if depth not in levels:
            return ""
        counts = self._count(name, definition, levels, depth)
        if setting(levels[depth], "numFmt") == "bullet":
            return ""

        def number(mark: re.Match[str]) -> str:
            at = int(mark[1]) - 1
            kind = setting(levels.get(at), "numFmt") or ""
            is_legal = setting(levels[depth], "isLgl") in ("1", "true")
            shown = "1" if is_legal else _STYLES.get(kind, "1")
            return "" if kind == "none" else styled(counts.get(at, 1), shown, doubles=True)

        return re.sub(r"%(\d)", number, (setting(levels[depth], "lvlText") or "")[:_LONGEST_LABEL])

    def _definition(self, name: str | None) -> Element | None:
        definition = self._definitions.get(setting(self._lists.get(name), "abstractNumId"))
        if style := setting(definition, "numStyleLink"):
            name = self._styles.inherited(None, style, "pPr", "numPr", "numId")
            return self._definitions.get(setting(self._lists.get(name), "abstractNumId"))
        return definition

    def _levels(self, name: str | None, definition: Element) -> dict[int, Element]:
        levels = [*definition.iter(f"{W}lvl"), *self._lists[name].iter(f"{W}lvl")]
        return {int(level.get(f"{W}ilvl", 0)): level for level in levels}

    def _count(
        self, name: str | None, definition: Element, levels: dict[int, Element], depth: int
    ) -> dict[int, int]:
        counts = self._counts[definition]
        for at in range(min(depth, _LEVELS) + 1):
            override = self._lists[name].find(f"{W}lvlOverride[@{W}ilvl='{at}']")
            restart = setting(override, "startOverride")
            if at not in counts or (restart and (name, at) not in self._started):
                counts[at] = int(restart or setting(levels.get(at), "start") or 0)
            elif at == depth:
                counts[at] += 1
            self._started.add((name, at))
        for deeper in range(depth + 1, _LEVELS):
            # It names the deepest level, counted from 1, after which this one starts again.
            if depth < int(setting(levels.get(deeper), "lvlRestart") or _LEVELS):
                counts.pop(deeper, None)
        return counts
