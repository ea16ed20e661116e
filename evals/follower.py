"""A scripted model that follows its latest context. It sees its prompt and nothing else.

Of the passages that it was shown last, it reports the one that the rest of the prompt pulls it to.
Each use of a word pulls, and the pull halves with every `HALF_LIFE` words that come after it. It
understands nothing, but does not offer again what its brief quotes as refused.
"""

import re
from collections import Counter
from typing import Any

from oncourse.records.passages import sentences
from oncourse.records.words import words
from oncourse.testing.scripted import Request, ScriptedModel, finish

HALF_LIFE = 100
_PASSAGE = re.compile(r"(?m)^\[(\d+)\] (.*)$")


def _report(request: Request) -> Any:
    before, _, latest = "\n".join(m.text for m in request.messages).rpartition("<result>")
    pull: Counter[str] = Counter()
    for distance, word in enumerate(reversed(words(before))):
        pull[word] += 0.5 ** (distance / HALF_LIFE)
    fresh = [(text, int(n)) for n, text in _PASSAGE.findall(latest) if f'"{text}"' not in before]
    if not fresh:
        return finish(nothing_found="Each passage was refused.")
    text, number = max(fresh, key=lambda each: sum(pull[word] for word in set(words(each[0]))))
    return finish((text, [number]))


def _notes(request: Request) -> dict[str, Any]:
    """Its notes are the last sentence that it read, so drift can pass through them."""
    last = _PASSAGE.findall(request.text)[-1][1]
    start, end = sentences(last)[-1]
    return {"facts": [], "narrative": last[start:end], "broken_constraints": []}


def follower() -> ScriptedModel:
    return ScriptedModel(executor=_report, notes=_notes)
