"""Keeps API keys off the disk, by removing them from every text before it is stored."""

import json
import os
import re
from collections.abc import Callable, Iterable
from functools import cache

_SECRET_NAME = re.compile(r"(?:KEY|TOKEN|SECRET|PASSWORD)$|^AWS_BEARER_TOKEN_", re.IGNORECASE)
# "Key" also means an id, as in JIRA_PROJECT_KEY=PLATFORM2: a word and a number, in one case.
_LABEL_NAME = re.compile(r"(?!.*(?:API|ACCESS|AUTH|SECRET|PRIVATE|PASS)).*KEY", re.IGNORECASE)
_LABEL = re.compile(r"(?:[A-Z]{4,12}|[a-z]{4,12})[-_]?\d{1,4}")
_TOKEN = re.compile(r"(?=.*\d)(?:[\w.+=-]+|[A-Za-z0-9+/=]+)", re.ASCII)
_JSON_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')
# A prefix this long counts as the key, since a length limit may have truncated it.
_HEAD = 16
_SHORTEST = 8
_MARK, _SHORT_MARK = "[key removed]", "[key]"
# Each key, in each of its forms.
_known: frozenset[str] = frozenset()
# The ids that have a key's value in them.
_ids: frozenset[str] = frozenset()


def guard(*values: str) -> None:
    """Keep `values`, and the keys now in the environment, out of whatever is stored."""
    global _known
    for value in (*values, *_keys_in_environment()):
        if not (forms := _forms(value.strip())) <= _known:
            _known |= forms


def spare(ids: Iterable[str]) -> None:
    """Never scrub these ids: what refers to one must still match it."""
    global _ids
    if _known and (new := {name for name in ids if name not in _ids and scrub(name) != name}):
        _ids |= new


def scrub(text: str) -> str:
    """`text` with every guarded key replaced, whole or cut short."""
    return _replace(text, _mark)


def scrub_ids_too(text: str) -> str:
    """Like `scrub`, but it spares no id: for text that is sent away and never read back."""
    return _without([secret for secret in _known if secret[:_HEAD] in text], text, _mark)


def scrub_json(text: str) -> str:
    """Like `scrub`, for JSON: each string is scrubbed as it was before it was encoded."""
    if not any(secret[:_HEAD] in text for secret in _known):
        return text

    def scrubbed(string: re.Match[str]) -> str:
        clean = scrub(plain := json.loads(string[0]))
        return string[0] if clean == plain else json.dumps(clean, ensure_ascii=string[0].isascii())

    return _JSON_STRING.sub(scrubbed, text)


def as_stored(text: str) -> bytes:
    """`text` scrubbed, in UTF-8."""
    return scrub(text).encode(errors="replace")


def mask(data: bytes) -> bytes:
    """Like `scrub`, for serialised data whose length must not change."""
    return _replace(data.decode("latin-1"), lambda key: "*" * len(key)).encode("latin-1")


def _mark(key: str) -> str:
    # A text at its limit must not grow.
    return _MARK if len(key) >= len(_MARK) else _SHORT_MARK


def _replace(text: str, mark: Callable[[str], str]) -> str:
    found = [secret for secret in _known if secret[:_HEAD] in text]
    if not found:
        return text
    # An id that is only a key's start must not keep the whole key from being seen.
    whole = [secret for secret in found if secret in text]
    ids = [i for i in _ids if i in text and not any(i in key and i != key for key in whole)]
    ids.sort(key=len, reverse=True)
    if not ids:
        return _without(found, text, mark)
    parts = re.split(f"({'|'.join(map(re.escape, ids))})", text)
    parts[::2] = [_without(found, part, mark) for part in parts[::2]]
    return "".join(parts)


def _without(found: list[str], text: str, mark: Callable[[str], str]) -> str:
    # Whole keys first, and the longest of them first, since one may start as another does.
    for secret in sorted(found, key=len, reverse=True):
        text = text.replace(secret, mark(secret))
    for secret in filter(_TOKEN.fullmatch, found):
        # Left alone if it goes on differently: that is other text, such as a model's name.
        starts = (re.escape(secret[:end]) for end in range(len(secret) - 1, _HEAD - 1, -1))
        if pattern := "|".join(starts):
            text = re.sub(rf"(?>{pattern})(?![A-Za-z0-9_-])", lambda cut: mark(cut[0]), text)
    return text


def _keys_in_environment() -> list[str]:
    named = {name: os.environ.get(name, "") for name in os.environ if _SECRET_NAME.search(name)}
    return [
        value
        for name, value in named.items()
        if not (_LABEL_NAME.fullmatch(name) and _LABEL.fullmatch(value))
    ]


@cache
def _forms(value: str) -> frozenset[str]:
    """A key as it may be by the time it is stored: on one line, in part, or escaped."""
    if not _could_be_key(value):
        return frozenset()
    lines = [line.strip() for line in value.splitlines()]
    forms = {value, " ".join(value.split())}
    forms |= {line for line in lines if " " not in line and _could_be_key(line)}
    # An error may hold its repr, inside a tool's JSON, inside the JSON that is stored.
    for _ in range(3):
        forms |= {escaped for form in forms for escaped in _escapes(form)}
    # Bytes are searched as Latin-1.
    forms |= {form.encode(errors="replace").decode("latin-1") for form in forms}
    return frozenset(form for form in forms if len(form) >= _SHORTEST)


def _escapes(text: str) -> list[str]:
    quoted = (repr(text), json.dumps(text), json.dumps(text, ensure_ascii=False))
    # `repr` escapes a single quote if the text around it has a double one.
    return [*(each[1:-1] for each in quoted), repr(f'"{text}')[2:-1]]


def _could_be_key(value: str) -> bool:
    # Local servers take any key, and a word such as "anything" must stay in people's sources.
    if len(value) < _SHORTEST or value.isdigit():
        return False
    if value.startswith("/") and os.path.exists(value):  # noqa: PTH110 (Path's can raise)
        return False  # It names the file that holds the key.
    return len(value) >= 20 or value.startswith("sk-") or any(c.isdigit() for c in value)
