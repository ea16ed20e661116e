"""Random sequences of faults: `python -m evals.faults`. It exits with 1 if one goes wrong.

Each nine sequences have a seed of their own: `--seed`, and the numbers after it. To run in parts,
start each part at the `next seed` that the one before printed. The home of a sequence that goes
wrong is kept in the temporary folder.
"""

import argparse
import gc
import multiprocessing
import os
import sys
import traceback
from collections import Counter

import hypothesis
from hypothesis.stateful import run_state_machine_as_test

from evals.faults.fixes import TAKE_OUT
from evals.faults.machine import FaultMachine

# From its tenth example on, Hypothesis mostly makes near copies of earlier ones.
_BATCH = 9
_STEPS = 7
# After this many batches the totals so far are printed, and a fresh process takes over.
_CHUNK = 50


def run_batch(batch: tuple[int, int]) -> tuple[Counter[str], str | None]:
    """Given a seed and a number of sequences: what happened, and the first that went wrong."""
    seed, sequences = batch
    counts: Counter[str] = Counter()
    # A failure may depend on how threads interleaved, so shrinking would lose it.
    settings = hypothesis.settings(
        max_examples=sequences,
        stateful_step_count=_STEPS,
        phases=[hypothesis.Phase.generate],
        database=None,
        deadline=None,
        report_multiple_bugs=False,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    failure, started = None, sum(os.times()[:4])
    try:
        machine = hypothesis.seed(seed)(lambda: FaultMachine(counts))
        run_state_machine_as_test(machine, settings=settings)
    except Exception as error:
        failure = f"seed {seed}: {''.join(traceback.format_exception(error, limit=-1))}"
    counts["seconds of CPU"] = sum(os.times()[:4]) - started
    gc.collect()
    gc.freeze()  # What is left is imports and caches, which no later collection need go through.
    return counts, failure


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m evals.faults", description=__doc__)
    parser.add_argument("--sequences", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=1, help="sequences at a time")
    parser.add_argument("--stop", action="store_true", help="at the first that goes wrong")
    parser.add_argument("--without", choices=TAKE_OUT, help="take out a safeguard of this kind")
    options = parser.parse_args()
    if min(options.sequences, options.jobs) < 1:
        parser.error("--sequences and --jobs must be 1 or more")
    if options.without:
        TAKE_OUT[options.without]()
    os.environ.update(ONCOURSE_RERANK="0", LANGSMITH_TRACING="false")
    sizes = [min(_BATCH, options.sequences - at) for at in range(0, options.sequences, _BATCH)]
    total: Counter[str] = Counter()
    wrong, seed = 0, options.seed
    gc.freeze()
    gc.set_threshold(20_000)
    with multiprocessing.get_context("fork").Pool(options.jobs, maxtasksperchild=_CHUNK) as pool:
        for counts, failure in pool.imap(run_batch, enumerate(sizes, options.seed)):
            total.update(counts)
            seed += 1
            if failure:
                wrong += 1
                print(failure, flush=True)
                if options.stop:
                    break
            if (seed - options.seed) % _CHUNK == 0:
                clean = total["clean sequences"]
                print(f"so far: {clean} clean, {wrong} wrong; next seed {seed}", flush=True)
    steps = sum(number for name, number in total.items() if name.startswith("step: "))
    for name, number in sorted((total + Counter(steps=steps)).items()):
        print(f"{name}: {number:.0f}")
    print(f"next seed: {seed}\nwrong: {wrong}")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
