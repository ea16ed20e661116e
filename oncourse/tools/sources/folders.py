"""Lists the files in the source folders, and gives each a uri."""

import os
import re
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from wcmatch import glob as globs

from oncourse.records.errors import InputError

_GLOB = globs.GLOBSTAR | globs.MATCHBASE | globs.BRACE | globs.IGNORECASE | globs.FORCEUNIX
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
# Windows hides its own files, and Office's lock on an open document, by a flag that a copy loses.
_HIDDEN = re.compile(r"(?i)\.|~\$|(?:thumbs\.db|desktop\.ini)$")


class SourceFile(NamedTuple):
    """Something in a source folder. `problem` says why it must not be opened."""

    uri: str
    path: Path
    problem: str = ""


def scan(
    roots: Sequence[Path], ignored: Collection[Path], allowed: Sequence[Path]
) -> Iterator[SourceFile]:
    """Every visible file under `roots` (resolved folders or files), once each, in a fixed order.

    Links may lead only to places under `allowed`.
    """
    uris: set[str] = set()
    seen: set[Path] = set()
    names: set[str] = set()
    for root in roots:
        name = _unique(root.name or "root", names)
        if root.is_dir():
            prefix = f"{name}/" if len(roots) > 1 else ""
            entries = _walk(root, prefix, allowed, ignored)
        else:
            entries = iter([SourceFile(name, root)])
        for entry in entries:
            if entry.path not in seen:
                seen.add(entry.path)
                yield entry._replace(uri=_unique(uri_of(entry.uri), uris))


def uri_of(name: str) -> str:
    """A file's name as a uri. A Mac writes "é" as two characters, and a keyboard as one."""
    return printable(unicodedata.normalize("NFC", name))


def matching(uris: Sequence[str], glob: str) -> list[str]:
    """The uris that a glob matches. A name such as "a[1].txt" matches itself."""
    if glob in uris and globs.is_magic(glob, flags=_GLOB):
        return [glob]
    try:
        return globs.globfilter(uris, glob, flags=_GLOB)
    except Exception as error:  # wcmatch does not export its error for too many `{a,b}`.
        raise InputError(f"The glob {glob[:80]!r} has too many choices. Use `*`.") from error


def as_on_disk(path: Path) -> Path:
    """The real path, with each name in whichever Unicode form the disk has it."""
    found = Path()
    for name in path.parts:
        forms = (name, *(unicodedata.normalize(form, name) for form in ("NFC", "NFD")))
        found /= next((form for form in forms if os.path.lexists(found / form)), name)
    return Path(os.path.realpath(found))


def is_hidden(name: str) -> bool:
    """Whether a file or folder of this name is passed over."""
    return bool(_HIDDEN.match(name))


def printable(name: str) -> str:
    """A file name with control characters and undecodable bytes written as escapes."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], name)


def _walk(
    root: Path, prefix: str, allowed: Sequence[Path], ignored: Collection[Path]
) -> Iterator[SourceFile]:
    pending = [(root, prefix)]
    while pending:
        folder, prefix = pending.pop()
        try:
            with os.scandir(folder) as listing:
                children = sorted(listing, key=lambda child: child.name)
        except OSError:
            yield SourceFile(prefix or "./", folder, "unreadable: the folder cannot be listed")
            continue
        for child in children:
            path, uri = Path(child.path), prefix + child.name
            if is_hidden(child.name) or path in ignored:
                continue
            if child.is_dir(follow_symlinks=False):
                pending.append((path, f"{uri}/"))
            elif not child.is_symlink():
                yield SourceFile(uri, path)
            # A folder from someone else must not bring this machine's other files into a prompt.
            elif not any(Path(os.path.realpath(path)).is_relative_to(other) for other in allowed):
                yield SourceFile(
                    uri, path, "a link that leaves the sources; add its target to them"
                )
            # A linked folder is reached by its real name, so loops cannot arise.
            elif not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir can raise)
                yield SourceFile(uri, path)


def _unique(name: str, taken: set[str]) -> str:
    stem, suffix = os.path.splitext(name)  # noqa: PTH122 (a uri is not a path)
    number = 1
    while name in taken:
        number += 1
        name = f"{stem}-{number}{suffix}"
    taken.add(name)
    return name
