"""What the model evals share: their flags, the results file, the time limit and the tables."""

import argparse
import json
import math
import re
import sys
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage

from oncourse import Agent, Artifact, Goal, InputError, OncourseError, Run
from oncourse.journal.messages import decode, encode
from oncourse.models import providers, sending
from oncourse.models.conversation import Conversation
from oncourse.models.model_reply import Reply
from oncourse.records.errors import describe
from oncourse.records.record import canonical, digest
from oncourse.records.result import Delivery
from oncourse.system.files import atomic_write
from oncourse.system.threads import block_on, on_calls_loop

Row = dict[str, Any]
# For each case, a row for each arm.
Results = dict[str, dict[str, Row]]

# These choose which cases run and for how long, and change no case's result.
_SELECTING = ("out", "minutes", "limit", "skip", "seeds", "arms", "scenarios", "variants")
_GAVE_UP = re.compile("no usable reply|refused the request|plans in a row could not be used")
_TROUBLE = {
    "halted": "runs halted at their budget or on unusable replies, and count as they stood",
    "errors": "model calls failed at the provider",
}


class OutOfTimeError(Exception):
    """`--minutes` have passed."""


def between(least: int, most: int = 10**9) -> Callable[[str], int]:
    """An argument's type: a whole number within these bounds."""

    def number(text: str) -> int:
        if not least <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"{text} is not from {least} to {most:,}")
        return int(text)

    return number


def flags(about: str | None, model: str | None = None) -> argparse.ArgumentParser:
    """The flags that every eval has. With no default `model`, one must be given."""
    parser = argparse.ArgumentParser(
        description=about, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--model", default=model, required=not model, help="provider:name, for every arm")
    add("--judge", help="provider:name, embedding or offline (default: the model)")
    add("--minutes", type=float, default=math.inf, help="stop then, and report on whole cases")
    add("--out", type=Path, default=Path(".oncourse/evals"), help="where results and runs are kept")
    add("--skip", type=between(0), default=0, help="leave out this many first seeds or questions")
    add("--reply-tokens", type=between(1), help="the longest reply, for every arm")
    add("--context", type=between(2_000), help="the model's context in tokens, for every arm")
    return parser


class Bench:
    """One eval at one setting. It has a folder of its own, so settings never mix."""

    def __init__(self, name: str, given: argparse.Namespace, chat: BaseChatModel | None) -> None:
        self.given = given
        self.deadline = time.monotonic() + given.minutes * 60
        self.settings = {k: v for k, v in vars(given).items() if k not in _SELECTING}
        self.folder: Path = given.out.absolute() / f"{name}-{digest(canonical(self.settings))[:8]}"
        self.home = self.folder / "home"
        if given.model == "offline":
            raise InputError("This eval measures a language model. Give --model provider:name.")
        chat = providers.connect(chat or providers.full_name(given.model), given.context).chat
        wanted: dict[str, Any] = {"seed": 0, "max_tokens": given.reply_tokens}
        if given.context:
            wanted["profile"] = (chat.profile or {}) | {"max_input_tokens": given.context}
        known = {k: v for k, v in wanted.items() if k in vars(chat) and v is not None}
        self.chat = chat.model_copy(update=known)
        self.judge: Any = self.chat if given.judge in (None, given.model) else given.judge

    def compare(
        self, cases: Mapping[str, Any], arms: Sequence[str], play: Callable[[str, Any, str], Row]
    ) -> Results:
        """Play each arm of each case that has no result yet. Returns only the whole cases."""
        (self.folder / "replies").mkdir(parents=True, exist_ok=True)
        path = self.folder / "results.json"
        with FileLock(self.folder / "lock", timeout=0):
            kept: Results = json.loads(path.read_bytes())["results"] if path.exists() else {}
            try:
                for name, case in cases.items():
                    for arm in (arm for arm in arms if arm not in kept.get(name, {})):
                        self._check_time()
                        row = play(f"{name}.{arm}", case, arm)
                        kept.setdefault(name, {})[arm] = row
                        _save(path, {"settings": self.settings, "results": kept})
                        print(f"{name} {arm}: {canonical(row)[:300]}", file=sys.stderr, flush=True)
            except (OutOfTimeError, KeyboardInterrupt):
                print("Stopped. The same command goes on from here.", file=sys.stderr)
        whole = {name: kept[name] for name in cases if kept.get(name, {}).keys() >= set(arms)}
        print(f"Model {self.given.model}, judge {self.given.judge or self.given.model}.")
        print(f"{len(whole)} of {len(cases)} cases are whole. Results: {path}")
        for field, what in _TROUBLE.items():
            if n := sum(case[arm].get(field, 0) for case in whole.values() for arm in arms):
                print(f"{n} {what}.")
        print()
        return whole

    def drive(self, agent: Agent, goal: Goal, run_id: str) -> Run:
        """Start or resume a run. One that its model or its budget brings to a halt is a result."""
        self._check_time()
        over = threading.Event()

        def pause_when_due() -> None:
            while not over.wait(0.2):
                if time.monotonic() >= self.deadline:
                    with suppress(InputError):  # It has not started yet, or has just ended.
                        agent.get(run_id).pause()
                        over.set()

        try:
            started = bool(agent.get(run_id))
        except InputError:
            started = False
        threading.Thread(target=pause_when_due, daemon=True).start()
        try:
            run = agent.resume(run_id, wait=True) if started else agent.run(goal, run_id, wait=True)
        finally:
            over.set()
        if run.status == "paused":
            self._check_time()
            for pause in run.pauses:
                # A refused key or a missing judge says nothing of the model, so it is not scored.
                if pause.kind not in ("budget", "question") and not _GAVE_UP.search(pause.message):
                    raise OncourseError(f"Run {run_id} is paused. {pause.message}")
        return run

    def ask(self, name: str, conversation: Conversation, spent: Row) -> Reply:
        """A model call outside oncourse, made only once. Its cost is added to `spent`."""
        key = digest(canonical([name, conversation.hashes]))
        if not (path := self.folder / "replies" / f"{key}.json").exists():
            self._check_time()
            try:
                message, status = block_on(on_calls_loop(sending.send(self.chat, conversation)))
            except Exception as error:
                raise OncourseError(f"The model failed on {name}: {describe(error)}") from error
            tokens = message.usage_metadata["total_tokens"] if message.usage_metadata else 0
            _save(path, {"message": encode(message), "status": status, "tokens": tokens})
        saved = json.loads(path.read_bytes())
        spent["calls"] += 1
        spent["tokens"] += saved["tokens"]
        reply = decode(saved["message"])
        assert isinstance(reply, AIMessage)
        return Reply(reply, saved["status"])

    def _check_time(self) -> None:
        if time.monotonic() >= self.deadline:
            raise OutOfTimeError


def _save(path: Path, value: Any) -> None:
    with atomic_write(path) as partial:
        partial.write_text(json.dumps(value, indent=1), encoding="utf-8")


def cost(run: Run | None = None) -> Row:
    """A run's calls, tokens and trouble, or none yet."""
    if run is None:
        return {"calls": 0, "tokens": 0}
    trouble = {"halted": run.status == "paused", "errors": len(run.events(kind="model_failed"))}
    return {"calls": run.usage.calls, "tokens": run.usage.tokens} | trouble


def delivered(run: Run) -> list[tuple[str | None, Artifact]]:
    """Each subgoal's id and what an attempt at it handed back, before the gate."""
    events: list[Any] = run.events(kind="delivered")
    texts = ((event.subgoal, run._ledger.text(event.output)) for event in events)
    return [(name, Delivery.model_validate_json(text).artifact) for name, text in texts]


def mean(rows: Iterable[Row], field: str, digits: int = 2) -> str:
    """The mean of a field over the rows that have it."""
    values = [row[field] for row in rows if row.get(field) is not None]
    return f"{sum(values) / len(values):,.{digits}f}" if values else "-"


def table(head: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """A Markdown table."""
    lines = (head, ["---"] * len(head), *rows)
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def command(main: Callable[[], Any]) -> None:
    """Run an eval from the shell, where a foreseen failure is one line."""
    try:
        main()
    except Timeout:
        sys.exit("This eval is already running at these settings. Wait, or give another --out.")
    except (OncourseError, OSError) as error:
        sys.exit(str(error))
