"""Takes snapshots of a goal's source folders, and compares two snapshots."""

import json
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from itertools import islice

from oncourse.ledger.database import retry_transaction
from oncourse.ledger.ledger import Ledger
from oncourse.memory.renames import renames
from oncourse.memory.wording import bare, units
from oncourse.records.artifact import Source
from oncourse.records.record import canonical
from oncourse.text.passages import Span, headings, paragraphs, split

_BATCH = 50
# A paragraph of up to this many sentences is shown whole if one of them is new.
_SHORT = 3


def store_snapshot(
    ledger: Ledger,
    documents: Iterable[Source],
    unread: Iterable[str],
    roots: list[str],
    versions: Mapping[str, tuple[str, float]],
) -> str:
    """Store each document's text, deduplicated across runs, and return the snapshot's hash.

    `versions` has the hash of each file's bytes, and when it was last written.
    """
    files, left = {}, iter(documents)
    while batch := list(islice(left, _BATCH)):
        for each, stored in zip(batch, _put_all(ledger, batch), strict=True):
            about = each.model_dump(include={"uri", "title", "line", "page"})
            files[each.link] = about | {"stored": stored}
    listed = {"files": files, "unread": sorted(unread), "roots": roots, "versions": versions}
    return ledger.put_json(canonical(listed))


@retry_transaction
def _put_all(ledger: Ledger, documents: list[Source]) -> list[str]:
    with ledger.transaction():
        return [ledger.put(each.text) for each in documents]


class SourceSnapshot:
    """A stored snapshot. Files are keyed by link, since uris change when a goal adds a folder."""

    def __init__(self, ledger: Ledger, name: str) -> None:
        self.name, self._ledger = name, ledger
        listed = json.loads(ledger.text(name)) if name else {}
        self.files: dict[str, dict[str, str]] = listed.get("files", {})
        # The links of files that are there but could not be read.
        self._unread: list[str] = listed.get("unread", [])
        self._roots: list[str] = listed.get("roots", [])
        # By link, the hash of a file's bytes and when it was written. Format 1 has none.
        self.versions: dict[str, tuple[str, float]] = listed.get("versions", {})
        # By link, the texts that earlier readers made of the same bytes.
        self.earlier: dict[str, list[str]] = listed.get("earlier", {})

    def text(self, link: str) -> str | None:
        """A file's text, "" if it no longer exists, or None if this snapshot cannot tell."""
        if link in self.files:
            return self._ledger.text(self.files[link]["stored"])
        return "" if self.lacks(link) else None

    def earlier_texts(self, link: str) -> list[str]:
        return [self._ledger.text(stored) for stored in self.earlier.get(link, [])]

    def was_unread(self, link: str) -> bool:
        return link in self._unread

    def lacks(self, link: str) -> bool:
        there = link in self.files or _is_under(link, self._unread)
        return not there and _is_under(link, self._roots)


class Difference:
    """The changes to the sources between two snapshots."""

    def __init__(self, old: SourceSnapshot, new: SourceSnapshot) -> None:
        self.old, self.new = old, new
        arrived = {
            stored: link
            for link, file in new.files.items()
            if link not in old.files
            for stored in (file["stored"], *new.earlier.get(link, []))
        }
        # Maps a renamed file's old link to its new one.
        self.moved = {
            link: arrived.pop(file["stored"])
            for link, file in old.files.items()
            if link not in new.files and file["stored"] in arrived
        }
        came = sorted(new.files.keys() - {*old.files, *self.moved.values()})
        went = [link for link in old.files if new.lacks(link) and link not in self.moved]
        self.moved |= renames(went, came, old.text, new.text) if went and came else {}
        self._origins = {to: link for link, to in self.moved.items()}
        # A new reader's text of the same bytes is no change in the sources.
        self._reread = {link for link in new.earlier if self._is_reread(link)}
        known = {*old.files, *self._origins, *self._reread}
        self._added = sorted(new.files.keys() - known) if old.name else []
        self._edited = [
            link
            for link, file in new.files.items()
            if old.files.get(self._origins.get(link, link), file)["stored"] != file["stored"]
            and link not in self._reread
        ]

    def _is_reread(self, link: str) -> bool:
        if file := self.old.files.get(self._origins.get(link, link)):
            return file["stored"] in self.new.earlier[link]
        return self.old.was_unread(link)

    def before(self, link: str) -> str | None:
        """The earlier text of a file in the new snapshot."""
        if link in self._reread:
            return self.new.text(link)
        return self.old.text(self._origins.get(link, link))

    def after(self, link: str) -> str | None:
        """The later text of a file in the old snapshot."""
        return self.new.text(self.moved.get(link, link))

    def as_read_before(self, link: str) -> list[str]:
        """What earlier readers made of a file's present bytes."""
        return self.new.earlier_texts(self.moved.get(link, link))

    @cached_property
    def changed(self) -> list[str]:
        return [self.new.files[link]["uri"] for link in (*self._added, *self._edited)]

    def summary(self) -> dict[str, list[str]]:
        """The uris of the files, by what happened to them."""
        old, new = self.old, self.new
        removed = [link for link in old.files if new.lacks(link) and link not in self.moved]
        found = {
            "added": [new.files[link]["uri"] for link in self._added],
            "edited": [new.files[link]["uri"] for link in self._edited],
            "renamed": [new.files[link]["uri"] for link in self._origins],
            "removed": [old.files[link]["uri"] for link in removed],
        }
        return {what: uris for what, uris in found.items() if uris}

    @cached_property
    def passages(self) -> list[Source]:
        """The text that is new or edited, cut to passages."""
        return [each for link in (*self._added, *self._edited) for each in self._passages(link)]

    def _passages(self, link: str) -> Iterator[Source]:
        old, text = self.before(link) or "", self.new.text(link) or ""
        about = {name: value for name, value in self.new.files[link].items() if name != "stored"}
        file = Source.model_validate(about | {"link": link, "text": ""})
        line, page, counted = file.line, file.page, 0
        for first, last in _new_spans(old, text):
            for start, end in split(text[first:last]):
                line = line and line + text.count("\n", counted, first + start)
                page = page and page + text.count("\f", counted, first + start)
                counted = first + start
                where = {"text": text[counted : first + end], "line": line, "page": page}
                yield file.model_copy(update=where)


def _new_spans(old: str, text: str) -> Iterator[Span]:
    """New paragraphs whole, and of a longer one that is partly old, each new sentence."""
    known = {bare(old[start:end]) for start, end in units(old)}
    titles = {heading.start for heading in headings(text)}
    for first, last in paragraphs(text):
        every = [(first + start, first + end) for start, end in units(text[first:last])]
        new = [span for span in every if bare(text[slice(*span)]) not in known]
        if new and first not in titles:
            # Where sentences start lines, as in a list or a log, each stands alone.
            prose = len(every) <= _SHORT and all(text[a - 1] != "\n" for a, _ in every[1:])
            yield from [(first, last)] if prose or new == every else new


def _is_under(link: str, folders: Iterable[str]) -> bool:
    return any(link == each or link.startswith(each.rstrip("/") + "/") for each in folders)
