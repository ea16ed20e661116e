"""Random sequences of faults: `python -m evals.faults`. It exits with 1 if one goes wrong.

Sequences come in batches, each with a seed of its own: `--seed`, and the numbers after it.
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

from evals.faults.machine import FaultMachine

BATCH = 100
_STEPS = 7


def run_batch(seed: int, sequences: int) -> tuple[int, Counter[str], str | None]:
    """The seed, what happened, and the first sequence that went wrong."""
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
        failure = "".join(traceback.format_exception(error, limit=-1))
    counts["seconds of CPU"] = round(sum(os.times()[:4]) - started)
    return seed, counts, failure


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sequences", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=0, help="the first batch's seed")
    parser.add_argument("--jobs", type=int, default=1, help="batches at a time")
    options = parser.parse_args()
    os.environ |= {"ONCOURSE_RERANK": "0", "LANGSMITH_TRACING": "false"}
    sizes = [min(BATCH, options.sequences - at) for at in range(0, options.sequences, BATCH)]
    total: Counter[str] = Counter()
    wrong = 0
    gc.freeze()
    gc.set_threshold(20_000)
    with multiprocessing.get_context("fork").Pool(options.jobs) as pool:
        for seed, counts, failure in pool.imap_unordered(_run, enumerate(sizes, options.seed)):
            total.update(counts)
            wrong += bool(failure)
            print(f"seed {seed}: {counts['sequences']} clean", failure or "", flush=True)
    for name, number in sorted(total.items()):
        print(f"{name}: {number}")
    print(f"wrong: {wrong}")
    return 1 if wrong else 0


def _run(batch):
    return run_batch(*batch)


if __name__ == "__main__":
    sys.exit(main())
