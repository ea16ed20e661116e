"""A scripted model that follows its latest context. It sees its prompt and nothing else.

Of the passages that it was shown last, it reports the one that the rest of the prompt pulls it to.
A word pulls by how lately it was used: half as much for every `half_life` words since. The model
understands nothing, but does not offer again what its brief quotes as refused.
"""

import re
from typing import Any

from oncourse.testing.scripted import Request, ScriptedModel, finish
from oncourse.text.passages import sentences
from oncourse.text.words import words

HALF_LIFE = 1_000
_PASSAGE = re.compile(r"(?m)^\[(\d+)\] (.*)$")


def _report(request: Request, half_life: int) -> Any:
    before, _, latest = "\n".join(m.text for m in request.messages).rpartition("<result>")
    said = words(before)
    pulls = {word: 0.5 ** ((len(said) - at) / half_life) for at, word in enumerate(said)}

    def pull(passage: tuple[str, int]) -> float:
        return sum(pulls.get(word, 0) for word in sorted(set(words(passage[0]))))

    fresh = [(text, int(n)) for n, text in _PASSAGE.findall(latest) if f'"{text}"' not in before]
    if not fresh:
        return finish(nothing_found="Each passage was refused.")
    text, number = max(fresh, key=pull)
    return finish((text, [number]))


def _notes(request: Request) -> dict[str, Any]:
    """Its notes are the last sentence that it read, so drift can pass through them."""
    last = _PASSAGE.findall(request.text)[-1][1]
    start, end = sentences(last)[-1]
    return {"facts": [], "narrative": last[start:end], "broken_constraints": []}


def follower(half_life: int = HALF_LIFE) -> ScriptedModel:
    return ScriptedModel(executor=lambda request: _report(request, half_life), notes=_notes)
