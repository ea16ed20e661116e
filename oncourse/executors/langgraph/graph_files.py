"""The files in a graph's state: those that it starts with, and those that it delivers."""

from base64 import b64decode, b64encode
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from oncourse.executors.langgraph.deep_tools import is_offloaded, normal_path
from oncourse.journal.attempt import Attempt
from oncourse.journal.authorship import note_write
from oncourse.records.errors import OncourseError
from oncourse.records.record import Json, digest
from oncourse.system.threads import in_thread


async def inherit(attempt: Attempt, directory: Path) -> dict[str, str]:
    """The hash of each file that earlier subgoals handed on, by its path in the graph's state."""
    hashes: dict[str, str] = await attempt.once("files", partial(in_thread, _hashes_in, directory))
    for path in hashes:
        note_write(attempt, path, "inherited")
    return hashes


def as_state(directory: Path, paths: Iterable[str]) -> Json:
    """Those files as deepagents keeps them. A new goal may have withdrawn some."""
    files = {path: directory / path.removeprefix("/") for path in paths}
    return {path: _file_data(file) for path, file in files.items() if file.is_file()}


def _hashes_in(directory: Path) -> dict[str, str]:
    files = sorted(path for path in directory.rglob("*") if path.is_file())
    return {f"/{p.relative_to(directory).as_posix()}": digest(p.read_bytes()) for p in files}


def _file_data(path: Path) -> Json:
    data = path.read_bytes()
    try:
        return {"content": data.decode(), "encoding": "utf-8"}
    except UnicodeDecodeError:
        return {"content": b64encode(data).decode(), "encoding": "base64"}


def deliver(files: Any, directory: Path, inherited: Mapping[str, str]) -> list[str]:
    """Write a state's new and changed `files` into the attempt's directory, and name them."""
    names = []
    for given, file in files.items() if isinstance(files, Mapping) else ():
        path, data = normal_path(str(given)), _content(file)
        if data is None or is_offloaded(path) or inherited.get(path) == digest(data):
            continue
        target = directory / (name := path.removeprefix("/"))
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(data)
        except (FileExistsError, IsADirectoryError, NotADirectoryError):
            raise OncourseError(
                f"The graph's state has {path} or a folder of it both as a file and as a folder. "
                "Give the file another name."
            ) from None
        names.append(name)
    return names


def _content(file: Any) -> bytes | None:
    """The bytes of text or of deepagents' `FileData`. Anything else is not a file."""
    content = file.get("content") if isinstance(file, Mapping) else file
    if isinstance(file, Mapping) and isinstance(content, list):
        content = "\n".join(map(str, content))
    if not isinstance(content, str):
        return content if isinstance(content, bytes) else None
    if isinstance(file, Mapping) and file.get("encoding") == "base64":
        return b64decode(content)
    return content.encode(errors="replace")
