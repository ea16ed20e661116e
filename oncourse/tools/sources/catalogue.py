"""A summary of the sources for a prompt: how many, of what kinds, their fields and their names."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from posixpath import basename, dirname, splitext

from oncourse.text.bounded import clip, count, line, size
from oncourse.text.header import column_name
from oncourse.tools.sources.index import DocumentEntry

_COMMONEST = 12
_NOTE_BYTES = 60
_VALUES_BYTES = 160


def catalogue(entries: Sequence[DocumentEntry], limit: int) -> str:
    """At most `limit` bytes on these documents. It says what it leaves out."""
    characters = sum(entry.characters for entry in entries)
    parts = [f"{count(len(entries), 'document')}, of {characters:,} characters in all."]
    if not entries:
        return clip(parts[0], limit)
    if any("/" in entry.uri for entry in entries):
        folders = (f"{dirname(entry.uri) or '.'}/" for entry in entries)
        parts.append(f"Folders: {_commonest(folders, limit // 8)}")
    kinds = (splitext(entry.uri)[1].lower() or "no ending" for entry in entries)
    parts.append(f"Kinds: {_commonest(kinds, limit // 12)}")
    names = [_name(entry) for entry in entries]
    left = limit - size("\n".join(parts)) - 2
    # The fields may have whatever room the names do not need, and at least two thirds.
    parts.append(_fields(entries, max(left * 2 // 3, left - _bytes(names) - _NOTE_BYTES)))
    parts.append(_names(names, left - size(parts[-1])))
    return clip("\n".join(filter(None, parts)), limit)


def _commonest(values: Iterable[str], limit: int) -> str:
    """The commonest values with their counts, and how many others there are."""
    counts = Counter(values)
    shown: list[str] = []
    for value, times in counts.most_common(_COMMONEST):
        text = f"{line(value, 50)} ({times:,})"
        limit -= size(text) + 2
        if shown and limit < 0:
            break
        shown.append(text)
    if len(shown) < len(counts):
        shown.append(count(len(counts) - len(shown), "other"))
    return "; ".join(shown)


def _fields(entries: Sequence[DocumentEntry], limit: int) -> str:
    values: dict[str, list[str]] = defaultdict(list)
    for entry in entries:
        for name, value in {column_name(n): v for n, v in entry.fields.items()}.items():
            values[name].append(value)
    values.pop("title", None)
    if not values:
        return ""
    title = "Header fields, with how many documents have each, and its commonest values:"
    limit -= size(title) + _NOTE_BYTES
    names = sorted(values, key=lambda name: -len(values[name]))
    lines: dict[str, str] = {}
    for name in names:
        text = f"- {name} ({len(values[name]):,})"
        if size(text) >= limit:
            break
        lines[name] = text
        limit -= size(text) + 1
    # The values that repeat most say most about the documents.
    for name in sorted(lines, key=lambda name: len(set(values[name])) - len(values[name])):
        if size(text := f": {_values(values[name])}") <= limit:
            lines[name] += text
            limit -= size(text)
    hidden = len(names) - len(lines)
    return "\n".join(
        [title, *lines.values(), *([f"({hidden:,} more not shown)"] if hidden else [])]
    )


def _values(values: Sequence[str]) -> str:
    # Where many values differ, as dates do, one example says more than their counts.
    if 4 * len(set(values)) > len(values) > 3 * _COMMONEST:
        return f"such as {line(values[len(values) // 2], 60)}"
    return _commonest(values, _VALUES_BYTES)


def _name(entry: DocumentEntry) -> str:
    titled = entry.title != basename(entry.uri)
    return f"- {line(entry.uri, 200)}" + (f": {line(entry.title, 100)}" if titled else "")


def _names(names: Sequence[str], limit: int) -> str:
    limit -= _NOTE_BYTES
    if _bytes(names) <= limit:
        return "\n".join(["Documents:", *names])
    for number in range(limit * len(names) // _bytes(names), 0, -1):
        sample = [names[(2 * n + 1) * len(names) // (2 * number)] for n in range(number)]
        if _bytes(sample) <= limit:
            return "\n".join([f"An even sample of {number:,} of the documents:", *sample])
    return "Their names are not shown."


def _bytes(lines: Iterable[str]) -> int:
    return sum(size(each) + 1 for each in lines)
