"""What deepagents' own tools mean for evidence: which write, which read, and which only echo."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath
from typing import Any

from oncourse.journal import authorship
from oncourse.journal.attempt import Attempt
from oncourse.journal.enclosing import EnclosingCall
from oncourse.records.artifact import OWN_WORK, Source
from oncourse.records.record import Json, strings_in

# A tool is known by its name and one of its arguments, whichever graph or subagent has it.
_WRITERS = {"write_file": "file_path", "edit_file": "file_path"}
_READERS = {"read_file": "file_path", "grep": "pattern"}
# These return a model's words: its own plan, or a subagent's reply.
_ECHOES = {
    "write_todos": "todos",
    "task": "subagent_type",
    "start_async_task": "subagent_type",
    "check_async_task": "task_id",
    "update_async_task": "task_id",
}
# The folders where deepagents moves large results and old messages.
_OFFLOADS = {"large_tool_results", "conversation_history"}
_WINDOW = re.compile(r"(?:\[.*\]\n+)*@@ lines (\d+)-.* @@\n")
_MATCH = re.compile(r"  (\d+)[:-] (.*)")
_PATH = re.compile(r"""'(/[^'\n]+)'|"(/[^"\n]+)"|^(/.+?)(?:: \d+)?$""", re.MULTILINE)
_LONGEST_PATH = 1_000
_LISTERS = ("ls", "glob", "grep")
# Stands for any written path with a line break, whose lines could pass for another file's.
_BROKEN_NAME = "\n"


def is_deep(metadata: Mapping[str, Any] | None) -> bool:
    """Whether the metadata is that of a deep agent, or of a call inside one."""
    return "deepagents" in ((metadata or {}).get("lc_versions") or ())


def normal_path(path: str) -> str:
    """One spelling for a file, which cannot lead out of the root."""
    return posixpath.normpath("/" + path.replace("\\", "/").lstrip("/"))


def is_offloaded(path: str) -> bool:
    return not _OFFLOADS.isdisjoint(PurePosixPath(path).parts[:-1])


def is_tracked(tool: str, arguments: Json) -> bool:
    """Whether `DeepTools` knows all that this call can do with the text that it is given."""
    return _is_among(tool, arguments, _WRITERS | _READERS | _ECHOES)


def _is_among(tool: str, arguments: Json, tools: Mapping[str, str]) -> bool:
    return tools.get(tool) in arguments


class DeepTools:
    """Records the files that a graph writes, and turns those that it reads into sources."""

    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt

    def starting(self, call: EnclosingCall, name: str, deep: bool) -> None:
        """Note a write before it happens, so that no kill and no parallel read comes between."""
        if _is_among(call.name, call.arguments, _WRITERS):
            path = normal_path(str(call.arguments["file_path"]))
            self._note(path, name)
            call.disown()
        elif _is_among(call.name, call.arguments, _ECHOES):
            call.disown()
        elif deep and call.name == "execute":
            authorship.note_shell(self._attempt)
            call.disown()

    def refused(self, call: EnclosingCall, name: str) -> None:
        """The tool reported an error, and so left its file as it was."""
        if _is_among(call.name, call.arguments, _WRITERS):
            path = normal_path(str(call.arguments["file_path"]))
            authorship.undo_write(self._attempt, path, name)

    def updated(self, call: EnclosingCall, name: str, files: Any) -> None:
        """A tool put `files` in the state. If a model had a part in it, they are a model's text."""
        if isinstance(files, Mapping) and not call.quotable:
            before = call.files or {}
            for path in (path for path in files if files[path] != before.get(path)):
                self._note(normal_path(str(path)), name)

    def _note(self, path: str, name: str) -> None:
        authorship.note_write(self._attempt, path, name)
        if _BROKEN_NAME in path:
            authorship.note_write(self._attempt, _BROKEN_NAME, name)

    def result(self, call: EnclosingCall, value: Any) -> Any:
        """What to record of a result: a source for each file in it, or else the value itself."""
        if call.name in _LISTERS and self._wrote(_BROKEN_NAME):
            call.disown()
            return value
        if isinstance(value, str) and (parts := list(_parts_of_files(call, value))):
            return [self._source(*part) for part in parts]
        names = [each for each in strings_in(call.arguments) if len(each) < _LONGEST_PATH]
        if isinstance(value, str) and call.name in _LISTERS:
            names += map("".join, _PATH.findall(value))  # A file's name can state something too.
        if not isinstance(value, list) and any(map(self._wrote, map(normal_path, names))):
            call.disown()
        return value

    def _wrote(self, path: str) -> bool:
        return is_offloaded(path) or authorship.was_written(self._attempt.ledger, path)

    def _source(self, path: str, line: int, text: str) -> Source:
        own = self._wrote(path) or authorship.shell_may_have_written(self._attempt, path, text)
        return Source(uri=OWN_WORK + path if own else path, text=text, line=line)


def _parts_of_files(call: EnclosingCall, result: str) -> Iterator[tuple[str, int, str]]:
    """The path, the first line's number and the text of each part of a file in a result."""
    if not _is_among(call.name, call.arguments, _READERS):
        return
    if call.name == "grep":
        yield from _matches(result) if call.arguments.get("output_mode") == "content" else ()
    elif window := _WINDOW.match(result):
        yield normal_path(str(call.arguments["file_path"])), int(window[1]), result[window.end() :]


def _matches(result: str) -> Iterator[tuple[str, int, str]]:
    """Lines that follow each other in a file are one part, since a sentence may span them."""
    path = ""
    parts: list[tuple[str, int, list[str]]] = []
    for text in result.split("\n"):
        if path and (match := _MATCH.fullmatch(text)):
            number = int(match[1])
            if not parts or (parts[-1][0], parts[-1][1] + len(parts[-1][2])) != (path, number):
                parts.append((path, number, []))
            parts[-1][2].append(match[2])
        elif text.endswith(":") and not text.startswith(" "):
            path = normal_path(text.removesuffix(":"))
    return ((path, first, "\n".join(lines)) for path, first, lines in parts)
