"""The headings and sentences that code puts in a report, in the report's language."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

from oncourse.ledger.plan_state import PlanState
from oncourse.prompts import prompt
from oncourse.records.case import REPORT, Case, Evidence
from oncourse.report.phrases import shipped
from oncourse.report.replies import Translations
from oncourse.text.bounded import line
from oncourse.text.language import language_of
from oncourse.text.markdown import inline

if TYPE_CHECKING:
    from oncourse.report.writer import Writer

_MOST = 60
_NOTE = "Translation."
_PLACE = re.compile(r"\{([a-z]+)\}")


class Labels:
    """Gives an English phrase as Markdown, translated if it can. `used` has each that was asked."""

    def __init__(self, language: str = "", translations: Mapping[str, str] | None = None) -> None:
        self.language, self._translations = language, translations or {}
        self.used: dict[str, None] = {}

    def __call__(self, english: str, **names: str) -> str:
        """`names` fill the phrase's places, such as {uri}, and are never sent for translation."""
        said = self.plain(english)
        return inline(_PLACE.sub(lambda place: names.get(place[1], place[0]), said))

    def plain(self, english: str) -> str:
        self.used[english] = None
        return self._translations.get(english) or shipped(english, self.language) or english


def report_language(plan: PlanState, wrote_in: str = "") -> str:
    """A language's name or code: the writer's, the one asked for, or the goal's own."""
    goal = plan.goal
    return wrote_in or goal.language or language_of("\n".join([goal.objective, *goal.done_when]))


async def translated(writer: "Writer", wrote_in: str, labels: Labels) -> Labels | None:
    """The same labels in the report's language, unless that is English. Each is judged."""
    plan = writer.plan
    language = wrote_in or plan.goal.language or "English"
    if "translate" not in plan.setup.calls or re.match(r"(?i)en\b|.*english", language):
        return None
    phrases = list(labels.used)[:_MOST]
    message = "\n".join(
        [f"Language: {language}\n", *(f"[{n}] {p}" for n, p in enumerate(phrases, 1))]
    )
    reply = await writer.ask("labels", prompt("translate"), message, Translations)
    if not reply or len(reply.translations) != len(phrases):
        return None
    pairs = {
        english: text
        for english, given in zip(phrases, reply.translations, strict=True)
        # The figures and places are code's, and must stay as they are.
        if (text := line(given, 600)) and _fixed(text) == _fixed(english)
    }
    cases = [
        Case(
            kind="sentence",
            goal=plan.goal,
            text=text,
            note=_NOTE,
            evidence=[Evidence(text=english, uri=REPORT)],
        )
        for english, text in pairs.items()
    ]
    verdicts = await writer.rule("labels.judge", cases)
    passed = {name: text for (name, text), v in zip(pairs.items(), verdicts, strict=True) if v.ok}
    return Labels(language, passed)


def _fixed(text: str) -> tuple[str, list[str]]:
    return re.sub(r"\D", "", text), sorted(_PLACE.findall(text))
