"""The measurements. Each is taken in a process and a home of its own."""

import json
import resource
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

Row = dict[str, Any]

_ROOT = Path(__file__).parents[2]
_TURN_SECONDS = 0.25
_READERS = {"status": ["status"], "list": ["list"], "status --json": ["status", "--json"]}


@dataclass(frozen=True)
class Runs:
    """`peer_python` has deepagents. A result that is in `out` is not taken again."""

    corpus: Path
    peer_python: str
    out: Path | None
    _taken: dict[str, Row] = field(default_factory=dict)

    def pair(self, subtasks: int, batch: int) -> tuple[Row, Row]:
        """deepagents, then oncourse."""

        def take(folder: Path) -> Row:
            homes = {name: folder / name for name in ("peer", "own")}
            for home in homes.values():
                home.mkdir()
            sides = {
                name: self._start(name, home, subtasks=subtasks, batch=batch)
                for name, home in homes.items()
            }
            _in_turns(list(sides.values()))
            return {name: _row(sides[name]) | _stored(homes[name]) for name in sides}

        both = self._kept(f"pair-{subtasks}-{batch}", take)
        return both["peer"], both["own"]

    def bills(self, subtasks: int, batch: int, seconds: int, context: int | None) -> list[Row]:
        """Tokens by role: deepagents', in this `context` if one is given, then oncourse's."""
        work = {"subtasks": subtasks, "batch": batch, "seconds": seconds}
        sides = {"peer": work | {"context": context}, "own": work}
        return [
            self._kept(
                "-".join(map(str, ["bill", side, *settings.values()])),
                partial(self._side, side, function="bill", **settings),
            )
            for side, settings in sides.items()
        ]

    def interrupted(self, subtasks: int) -> Row:
        """Planned ten at a time, it dies in its last subtask, is looked at and is resumed."""

        def take(home: Path) -> Row:
            work = {"subtasks": subtasks, "batch": 10}
            first = self._side("own", home, **work, dies=True)
            readers = {name: _timed(words, home) for name, words in _READERS.items()}
            rest = self._side("own", home, **work, position=first["position"])
            return rest | {
                "cpu": first["cpu"] + rest["cpu"],
                "memory": max(first["memory"], rest["memory"]),
                "roles": _added(first["roles"], rest["roles"]),
                "readers": readers,
                **_stored(home),
            }

        return self._kept(f"interrupted-{subtasks}", take)

    def schedule(self, subgoals: int, slots: int, wait: float, seed: int | None = None) -> Row:
        def take(home: Path) -> Row:
            return self._side(
                "schedules", home, subgoals=subgoals, slots=slots, wait=wait, seed=seed
            )

        return self._kept(f"schedule-{subgoals}-{slots}-{wait}-{seed}", take)

    def _kept(self, name: str, take: Callable[[Path], Row]) -> Row:
        file = self.out and self.out / f"{name}.json"
        if name in self._taken:
            return self._taken[name]
        if file and file.exists():
            return json.loads(file.read_text())
        print(f"Measuring {name}", file=sys.stderr)
        with tempfile.TemporaryDirectory() as folder:
            row = self._taken[name] = take(Path(folder))
        if file:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(json.dumps(row))
        return row

    def _side(self, module: str, home: Path, **settings: Any) -> Row:
        return _row(self._start(module, home, **settings))

    def _start(
        self, module: str, home: Path, function: str = "measure", **settings: Any
    ) -> subprocess.Popen[bytes]:
        python = self.peer_python if module == "peer" else sys.executable
        given = json.dumps({"corpus": str(self.corpus.absolute()), "home": str(home), **settings})
        command = [python, "-m", f"evals.speed.{module}", function, given]
        return subprocess.Popen(command, cwd=_ROOT, stdout=subprocess.PIPE)


def _row(side: subprocess.Popen[bytes]) -> Row:
    printed, _ = side.communicate()
    if side.returncode:
        sys.exit(f"{side.args[2]} failed, so there are no figures.")
    return json.loads(printed)


def _stored(home: Path) -> Row:
    """Taken after the process has gone, so that neither side's write-ahead log counts."""
    return {"bytes": sum(each.stat().st_size for each in home.rglob("*") if each.is_file())}


def _in_turns(sides: list[subprocess.Popen[bytes]]) -> None:
    """Run one at a time, in short turns: a shared machine's speed drifts from minute to minute."""
    try:
        while going := [side for side in sides if side.poll() is None]:
            for turn in going:
                for side in going:
                    side.send_signal(signal.SIGCONT if side is turn else signal.SIGSTOP)
                time.sleep(_TURN_SECONDS)
    finally:
        for side in sides:
            side.kill()


def _timed(words: list[str], home: Path) -> Row:
    """A command from its process's start to its exit: the median of three."""
    walls, cpus = [], []
    for _ in range(3):
        began, cpu = time.monotonic(), _children_cpu()
        command = [sys.executable, "-m", "oncourse", *words, "--home", str(home)]
        subprocess.run(command, cwd=_ROOT, stdout=subprocess.DEVNULL, check=True)
        walls.append(time.monotonic() - began)
        cpus.append(_children_cpu() - cpu)
    return {"wall": median(walls), "cpu": median(cpus)}


def _children_cpu() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def _added(first: dict[str, Row], rest: dict[str, Row]) -> dict[str, Row]:
    roles: dict[str, Row] = {}
    for role in first | rest:
        parts = [Counter(launch.get(role)) for launch in (first, rest)]
        roles[role] = {name: sum(part[name] for part in parts) for name in {*parts[0], *parts[1]}}
        roles[role]["largest"] = max(part["largest"] for part in parts)
    return roles
