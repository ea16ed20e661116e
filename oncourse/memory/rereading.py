"""Tells a file that a newer reader read differently from one that was edited."""

import json
from datetime import datetime

from oncourse.ledger.ledger import Ledger
from oncourse.memory.membership import SeriesHistory
from oncourse.memory.source_snapshots import SourceSnapshot
from oncourse.records.record import canonical

# The kinds that format 1 converted. Its text of any other file was the file's own.
_CONVERTED = (".pdf", ".docx", ".html", ".htm", ".xhtml")


def with_earlier_texts(ledger: Ledger, name: str, past: SeriesHistory) -> str:
    """A snapshot that also has, for each unchanged file, what earlier readers made of it.

    Remembered findings rest on those texts, so they are handed on until the file changes.
    """
    if not (name and past.edition and past.at):
        return name
    old, new = SourceSnapshot(ledger, past.edition), SourceSnapshot(ledger, name)
    by_hash = {hashed: link for link, (hashed, _) in old.versions.items() if link in old.files}
    earlier = {}
    for link, (hashed, written) in new.versions.items():
        if link not in new.files:
            continue
        same = link if _is_unchanged(old, link, hashed, written, past.at) else by_hash.get(hashed)
        if same is None:
            continue
        texts = [old.files[same]["stored"], *old.earlier.get(same, [])] if same in old.files else []
        others = sorted(set(texts) - {new.files[link]["stored"]})
        if others or not texts:
            earlier[link] = others
    if not earlier:
        return name
    return ledger.put_json(canonical(json.loads(ledger.text(name)) | {"earlier": earlier}))


def _is_unchanged(
    old: SourceSnapshot, link: str, hashed: str, written: float, last_run: datetime
) -> bool:
    if link in old.versions:
        was_hashed, was_written = old.versions[link]
        # The bytes of a skipped file are not hashed, since it may be of any size.
        return was_hashed == hashed if was_hashed else was_written == written
    is_converted = link in old.files and link.lower().endswith(_CONVERTED)
    return (is_converted or old.was_unread(link)) and written <= last_run.timestamp()
