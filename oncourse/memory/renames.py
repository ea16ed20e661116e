"""Detects source files that were both renamed and edited."""

from collections import Counter
from collections.abc import Callable, Iterable
from posixpath import basename

from oncourse.memory.wording import bare, units

# A sentence shared by more new files than this is boilerplate, and identifies none of them.
_COMMON = 20


def renames(
    removed: Iterable[str],
    added: Iterable[str],
    old: Callable[[str], str | None],
    new: Callable[[str], str | None],
) -> dict[str, str]:
    """Map old links to new, where two files share half their sentences and a title or a name.

    Notes written from one template can share as many, which is why sentences are not enough.
    """
    having: dict[int, list[str]] = {}
    shapes: dict[str, tuple[int, int]] = {}
    for link in added:
        if said := _sentences(new(link)):
            shapes[link] = said[0], len(said)
        for each in said:
            having.setdefault(each, []).append(link)
    pairs = []
    for link in removed:
        said = _sentences(old(link))
        holders = (having.get(each, []) for each in said)
        for to, shared in Counter(t for h in holders if len(h) <= _COMMON for t in h).items():
            title, length = shapes[to]
            share = shared / max(len(said), length)
            if share >= 0.5 and (title == said[0] or basename(to) == basename(link)):
                pairs.append((-share, link, to))
    found: dict[str, str] = {}
    for _, link, to in sorted(pairs):
        if link not in found and to in shapes:
            del shapes[to]
            found[link] = to
    return found


def _sentences(text: str | None) -> list[int]:
    """The text's sentences, as hashes to save memory, since a whole folder may have moved."""
    text = text or ""
    return list(dict.fromkeys(hash(bare(text[start:end])) for start, end in units(text)))
