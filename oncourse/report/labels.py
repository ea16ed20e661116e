"""The headings and sentences that code puts in a report, in the report's language."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

from oncourse.prompts import prompt
from oncourse.records.case import REPORT, Case, Evidence
from oncourse.report.replies import Translations
from oncourse.text.bounded import line
from oncourse.text.markdown import inline

if TYPE_CHECKING:
    from oncourse.report.writer import Writer

_MOST = 60
_NOTE = "Translation."


class Labels:
    """Gives an English phrase as Markdown, translated if it can. `used` has each that was asked."""

    def __init__(self, translations: Mapping[str, str] | None = None) -> None:
        self._translations = translations or {}
        self.used: dict[str, None] = {}

    def __call__(self, english: str) -> str:
        self.used[english] = None
        return inline(self._translations.get(english, english))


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
        # The figures are code's, and must stay as they are.
        if (text := line(given, 600)) and _digits(text) == _digits(english)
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
    return Labels(
        {name: text for (name, text), v in zip(pairs.items(), verdicts, strict=True) if v.ok}
    )


def _digits(text: str) -> str:
    return re.sub(r"\D", "", text)
