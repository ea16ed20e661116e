"""The work that both sides do, and the one model that counts their prompts.

It imports nothing of oncourse, because the peer runs in an environment of its own.
"""

import asyncio
import json
import resource
import sys
import tarfile
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.utils.function_calling import convert_to_openai_tool

GOAL = "Find out how Python's packaging standards came about."
MODEL = "claude-opus-5-6"
TASK, PAGE, ANSWER, LOOKUPS = 200, 4_096, 1_200, 2

_call_ids = count(1)


class Corpus:
    """Real text, from a folder or a tar archive, handed out so that no piece comes twice."""

    def __init__(self, path: Path, position: int = 0) -> None:
        if path.is_dir():
            parts = [file.read_bytes() for file in sorted(path.rglob("*")) if file.is_file()]
        else:
            with tarfile.open(path) as archive:
                # In the archive's own order, since each step back would unpack it again.
                files = {f.name: archive.extractfile(f).read() for f in archive if f.isfile()}
                parts = [files[name] for name in sorted(files)]
        self._text = b"".join(parts).decode(errors="replace")
        if len(self._text) < 4 * PAGE:
            raise ValueError(f"it has under {4 * PAGE:,} characters")
        self.position, self._lock = position, threading.Lock()

    def take(self, length: int) -> str:
        # Each lap is cut at other places, so a store by hash gains nothing from it.
        with self._lock:
            start = self.position % (len(self._text) - PAGE)
            self.position += length
        return self._text[start : start + length]

    def tool(self) -> Callable[[str], str]:
        def lookup(query: str) -> str:
            """Look something up."""
            return self.take(PAGE)

        return lookup


class Turn(NamedTuple):
    """What a script makes of a request: who asked, the reply, and how long that takes."""

    role: str
    reply: AIMessage
    seconds: float = 0.0


def calling(name: str, *arguments: dict[str, Any]) -> AIMessage:
    calls = [{"name": name, "args": each, "id": f"c{next(_call_ids)}"} for each in arguments]
    return AIMessage("", tool_calls=calls)


def results(messages: Sequence[BaseMessage]) -> list[str]:
    return [message.text for message in messages if message.type == "tool"]


class Tally:
    """Prompt characters by role: message text, tool calls' arguments and tool schemas."""

    def __init__(self) -> None:
        self.roles: dict[str, Counter[str]] = defaultdict(Counter)
        self.cpu = 0.0
        self._lock = threading.Lock()

    def add(self, role: str, schemas: str, messages: Sequence[BaseMessage]) -> None:
        parts = [schemas]
        for message in messages:
            calls = getattr(message, "tool_calls", ())
            parts.append(message.text + "".join(json.dumps(call["args"]) for call in calls))
        size = sum(map(len, parts))
        with self._lock:
            row = self.roles[role]
            row.update(calls=1, characters=size)
            row["with_goal"] += any(GOAL in part for part in parts)
            row["largest"] = max(row["largest"], size)


class Counting(BaseChatModel):
    """Replies as `script` says, given the messages and the tools' names. Its own CPU is noted."""

    script: Callable[[list[BaseMessage], tuple[str, ...]], Turn]
    tally: Any
    schemas: dict[tuple[str, ...], str] = {(): ""}

    @property
    def _llm_type(self) -> str:
        return "counting"

    def bind_tools(self, tools: Sequence[Any], **_: Any) -> Any:
        names = tuple(map(_name, tools))
        if names not in self.schemas:
            self.schemas[names] = json.dumps([convert_to_openai_tool(tool) for tool in tools])
        return self.bind(names=names)

    def _turn(self, messages: list[BaseMessage], names: tuple[str, ...]) -> Turn:
        began = time.thread_time()
        turn = self.script(messages, names)
        self.tally.add(turn.role, self.schemas[names], messages)
        self.tally.cpu += time.thread_time() - began
        return turn

    def _generate(self, messages: list[BaseMessage], *_: Any, **options: Any) -> ChatResult:
        turn = self._turn(messages, options.get("names", ()))
        return ChatResult(generations=[ChatGeneration(message=turn.reply)])

    async def _agenerate(self, messages: list[BaseMessage], *_: Any, **options: Any) -> ChatResult:
        turn = self._turn(messages, options.get("names", ()))
        if turn.seconds:
            await asyncio.sleep(turn.seconds)
        return ChatResult(generations=[ChatGeneration(message=turn.reply)])


def _name(tool: Any) -> str:
    if not isinstance(tool, dict):
        return tool.name
    return tool["function"]["name"] if "function" in tool else tool["title"]


def measures(tally: Tally, since: float) -> dict[str, Any]:
    """What a side has used. `since` is the process's CPU time when the work began."""
    cpu = time.process_time() - since - tally.cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {
        "cpu": cpu,
        "memory": peak * (1 if sys.platform == "darwin" else 1_024),
        "roles": tally.roles,
    }


def answer_with(*functions: Callable[..., dict[str, Any]]) -> None:
    """Print the result of the function that the command line names, given its JSON arguments."""
    name, arguments = sys.argv[1:]
    (function,) = (each for each in functions if each.__name__ == name)
    print(json.dumps(function(**json.loads(arguments))))
