"""The gate alone, on labelled findings: how many of each kind it rules on rightly.

    python -m evals.gate CASES.jsonl --judge embedding
    python -m evals.gate CASES.jsonl --judge provider:name --minutes 20

Each line of the data has `kind`, `accept`, `goal`, `subgoal`, `claim`, `quote`, the `source` cited
and the `sources` read, by name. A hash of the goal puts each case in one of two halves: `fit` is
for choosing thresholds and reading errors, and `report` is for figures.
"""

import argparse
import hashlib
import json
import math
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from filelock import FileLock
from pydantic import BaseModel, Field, ValidationError

from evals.bench import between, command, table
from evals.margins import share_with_margin
from oncourse import Artifact, Finding, Goal, InputError, OncourseError, Quote, gate
from oncourse.models.model_reply import problem_with
from oncourse.records.record import digest

ACCEPTED, NO_VERDICT = "accepted", "no_verdict"


class Labelled(BaseModel):
    kind: str
    accept: bool
    goal: str = Field(min_length=1)
    subgoal: str
    claim: str
    quote: str
    source: str
    sources: dict[str, str]

    @property
    def key(self) -> str:
        return digest(self.model_dump_json())

    @property
    def half(self) -> str:
        return ("fit", "report")[hashlib.sha256(self.goal.encode()).digest()[0] % 2]


def load(path: Path) -> list[Labelled]:
    cases = []
    for number, line in enumerate(path.read_bytes().removeprefix(b"\xef\xbb\xbf").splitlines(), 1):
        try:
            cases += [Labelled.model_validate_json(line)] if line.strip() else []
        except ValidationError as error:
            raise InputError(f"{path}, line {number}: {problem_with(error)}.") from error
    return cases


def in_turn(cases: Sequence[Labelled]) -> list[Labelled]:
    """A fixed shuffle that takes the kinds in turn, so that any start of it is an even sample."""
    seen: Counter[str] = Counter()
    turns = []
    for case in sorted(cases, key=lambda case: case.key):
        seen[case.kind] += 1
        turns.append((seen[case.kind], case))
    return [case for _, case in sorted(turns, key=lambda turn: (turn[0], turn[1].kind))]


def rule(case: Labelled, judge: Any) -> dict[str, str]:
    finding = Finding(claim=case.claim, evidence=[Quote(text=case.quote, uri=case.source)])
    goal, artifact = Goal(objective=case.goal), Artifact(findings=[finding])
    try:
        gated = gate(goal, artifact, case.sources, subgoal=case.subgoal, judge=judge)
    except OncourseError as error:
        # An outage or a refused key says nothing of the judge, so it stops the eval instead.
        if "no usable reply" not in str(error):
            raise
        return {"ruling": NO_VERDICT, "why": str(error)}
    if gated.accepted:
        return {"ruling": ACCEPTED, "why": ""}
    return {"ruling": gated.rejected[0].reason, "why": gated.rejected[0].why}


def rulings(
    cases: Sequence[Labelled], judge: Any, path: Path, minutes: float, jobs: int
) -> dict[str, str]:
    """The ruling on each case by its key: those on file, then new ones until the time is up."""
    deadline = time.monotonic() + 60 * minutes
    path.parent.mkdir(parents=True, exist_ok=True)

    def row_for(case: Labelled) -> dict[str, str] | None:
        if time.monotonic() >= deadline:
            return None
        return {"key": case.key, "kind": case.kind, "claim": case.claim} | rule(case, judge)

    with FileLock(path.with_suffix(".lock"), timeout=0), path.open("a+b") as file:
        file.seek(0)
        # A kill may have left part of a line.
        whole = (text := file.read())[: text.rfind(b"\n") + 1]
        file.truncate(len(whole))
        kept = {row["key"]: row["ruling"] for row in map(json.loads, whole.splitlines())}
        threads = ThreadPoolExecutor(jobs)
        try:
            for row in filter(None, threads.map(row_for, [c for c in cases if c.key not in kept])):
                file.write(f"{json.dumps(row)}\n".encode())
                file.flush()
                kept[row["key"]] = row["ruling"]
                if sys.stderr.isatty():
                    print(f"{len(kept)} ruled", end="\r", file=sys.stderr)
        except KeyboardInterrupt:
            print("Stopped.", file=sys.stderr)
        finally:
            threads.shutdown(cancel_futures=True)
    return kept


def summary(cases: Sequence[Labelled], ruled: dict[str, str]) -> str:
    kinds = defaultdict(list)
    for case in sorted(cases, key=lambda case: (case.kind.startswith("wice"), not case.accept)):
        kinds[case.kind].append(case)

    def right(some: Sequence[Labelled]) -> list[bool]:
        return [(ruled[case.key] == ACCEPTED) == case.accept for case in some]

    rows = []
    for kind, some in kinds.items():
        codes = Counter(ruled[case.key] for case in some).most_common()
        count, shown = sum(right(some)), ", ".join(f"{code} {n}" for code, n in codes)
        rows.append([kind, f"{count} of {len(some)}", f"{count / len(some):.0%}", shown])
    built = [some for kind, some in kinds.items() if not kind.startswith("wice")]
    wice = [case for case in cases if case.kind.startswith("wice")]
    drift = [right(some) for some in built if not some[0].accept]
    figures = {
        "Keeps on_goal": [right(some) for some in built if some[0].accept],
        f"Refuses drift, mean of {len(drift)} kinds": drift,
        "WiCE balanced accuracy": [
            right([c for c in wice if c.accept == b]) for b in (True, False)
        ],
    }
    lines = [f"{name}: {share_with_margin(groups)}" for name, groups in figures.items()]
    return "\n".join([table(["Kind", "Ruled rightly", "Share", "Rulings"], rows), "", *lines])


def main(arguments: Sequence[str] | None = None, judge: Any = None) -> None:
    """`judge` stands in for the one that `--judge` names."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("data", type=Path, help="the cases, as JSON Lines")
    add("--judge", "--model", required=True, help="provider:name, embedding or offline")
    add("--half", choices=["report", "fit", "both"], default="report", help="report by default")
    add("--limit", type=between(1), help="rule on only this many, evenly over the kinds")
    add("--minutes", type=float, default=math.inf, help="stop then, and report on those ruled")
    add("--jobs", type=between(1), default=1, help="rule on this many at once")
    add("--out", type=Path, default=Path(".oncourse/evals"), help="where rulings are kept")
    given = parser.parse_args(arguments)
    cases = in_turn([c for c in load(given.data) if given.half in (c.half, "both")])[: given.limit]
    if not cases:
        raise InputError(f"{given.data} has no case in that half. Try --half both.")
    path = given.out / f"gate-{digest(given.judge)[:8]}" / "rulings.jsonl"
    ruled = rulings(cases, judge or given.judge, path, given.minutes, given.jobs)
    done = [case for case in cases if case.key in ruled]
    print(f"Judge {given.judge}, half {given.half}: {len(done)} of {len(cases)} cases. See {path}")
    if len(done) < len(cases):
        print("The same command goes on from here.")
    print(f"\n{summary(done, ruled)}")


if __name__ == "__main__":
    command(main)
