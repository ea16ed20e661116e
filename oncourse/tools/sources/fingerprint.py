"""Names an index for all that shapes it, so that a changed reader gets a new one."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

from filelock import FileLock

from oncourse.records.record import digest

_PACKAGE = Path(__file__).parents[2]
_CODE = ("readers/**/*.py", "text/*.py", "tools/sources/*.py")
# The libraries that count are those of these extras, and any other that the code above names.
_EXTRAS = re.compile(r"""extra == ['"](?:documents|ocr)['"]""")
_NAME = re.compile(r"[\w.-]+")
_INDEX_FILE = re.compile(r"([0-9a-f]{32}(?:-[0-9a-f]{12})?)\.")


def index_name(roots: Sequence[Path]) -> str:
    return f"{digest(ascii([*map(str, roots)]))}-{fingerprint()}"


@cache
def fingerprint() -> str:
    """A hash of the code that reads and indexes, and of which libraries it has, OCR's included."""
    paths = (path for pattern in _CODE for path in sorted(_PACKAGE.glob(pattern)))
    code = "".join(path.read_text(encoding="utf-8") for path in paths)
    return digest("\n".join([code, *_libraries(code)]))[:12]


def _libraries(code: str) -> Iterator[str]:
    imported = set(re.findall(r"(?m)^ *(?:from|import) (\w+)", code))
    for requirement in metadata.requires("oncourse") or ():
        name = _NAME.findall(requirement)[0]
        if _EXTRAS.search(requirement) or name.replace("-", "_") in imported:
            installed = next(iter(metadata.distributions(name=name)), None)
            yield f"{name} {installed.version if installed else 'missing'}"


def index_files(index_dir: Path) -> dict[str, list[Path]]:
    """The files of each index, by its name."""
    files: dict[str, list[Path]] = {}
    for path in index_dir.glob("*"):
        if match := _INDEX_FILE.match(path.name):
            files.setdefault(match[1], []).append(path)
    return files


def remove_stale(index_dir: Path) -> None:
    """Delete the indexes that other readers made, with their tables, unless they are in use."""
    for name, paths in index_files(index_dir).items():
        if name.endswith(f"-{fingerprint()}"):
            continue
        lock = index_dir / f"{name}.lock"
        # Another process has the lock, or on Windows a file open. A later refresh tries again.
        with suppress(TimeoutError, PermissionError):
            with FileLock(lock, timeout=0):
                for path in set(paths) - {lock}:
                    path.unlink(missing_ok=True)
            lock.unlink(missing_ok=True)
