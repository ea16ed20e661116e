"""`read_file` and `write_file`, confined to the attempt's directory."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from oncourse.journal.attempt import current
from oncourse.journal.tool import Tool
from oncourse.records.brief import Brief
from oncourse.records.errors import ToolError
from oncourse.system.secrets import scrub
from oncourse.text.bounded import line
from oncourse.tools.sources.folders import printable

MAX_BYTES = 4_000_000
MAX_LISTED = 1_000


def _read(path: str) -> str:
    """Read one of your files, or list them with `.`. It is not evidence."""
    with _confined(path) as file:
        if file.is_dir():
            return _list(file)
        if not file.is_file():
            raise ToolError(f"You have no file {line(path, 200)}. The path . lists them.")
        if file.stat().st_size > MAX_BYTES:
            raise ToolError(f"{path} is over the limit of {MAX_BYTES:,} bytes for reading.")
        try:
            return file.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError:
            raise ToolError(f"{path} is not UTF-8 text, so it cannot be read.") from None


def _write(path: str, text: str) -> str:
    """Write a file. Name it in `finish` to keep it."""
    if len(content := scrub(text).encode(errors="replace")) > MAX_BYTES:
        raise ToolError(f"The text is over the limit of {MAX_BYTES:,} bytes. Split it.")
    with _confined(path) as file:
        file.parent.mkdir(parents=True, exist_ok=True)
        # A new file, since the old one may be a hard link to one outside.
        file.unlink(missing_ok=True)
        file.write_bytes(content)
    return f"Wrote {len(content):,} bytes."


def _list(top: Path) -> str:
    root, names = _root(), []
    for folder, folders, files in os.walk(top):
        folders.sort()
        names += [printable(str(Path(folder, name).relative_to(root))) for name in sorted(files)]
        if len(names) > MAX_LISTED:
            return "\n".join([*names[:MAX_LISTED], "(more not shown)"])
    return "\n".join(names) or "There are none."


def _root() -> Path:
    return current("A file tool").need(Brief).directory.resolve()


@contextmanager
def _confined(path: str) -> Iterator[Path]:
    root, shown = _root(), line(printable(path), 200)
    try:
        if not (file := (root / path).resolve()).is_relative_to(root):
            raise ToolError(f"{shown} is outside your directory. Use a path such as notes.md.")
        yield file
    except (OSError, ValueError, RuntimeError) as error:
        # Without the full path, which is of no use to a model and differs in a fork.
        why = error.strerror if isinstance(error, OSError) else "it is not a usable name"
        raise ToolError(f"Cannot use the path {shown!r}: {why}. Choose another.") from None


read_file = Tool(_read, name="read_file", quotable=False, local=True)
write_file = Tool(_write, name="write_file", quotable=False, local=True)
