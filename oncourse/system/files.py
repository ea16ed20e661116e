"""Writes files atomically, so that no reader and no crash sees half of one."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomic_write(path: Path, scratch: Path | None = None, mode: int = 0o666) -> Iterator[Path]:
    """Gives an empty file to fill, which replaces `path` if the block ends without an error.

    Args:
        path: The file to make or replace. Its folder is made if need be.
        scratch: Where a crash may leave a `partial-*` file: by default, beside `path`.
        mode: The new file's permissions, less the umask, from the moment that it is made.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = (scratch or path.parent) / f"partial-{secrets.token_hex(8)}"
    partial.touch(mode, exist_ok=False)
    try:
        yield partial
        with partial.open("ab") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
