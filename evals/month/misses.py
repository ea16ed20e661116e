"""What the month should have left behind, and each way in which it did not."""

from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import mean

from evals.month import plant
from evals.month.days import KILLS, Day, Month, amount, steering_on
from evals.month.served import LOG, RUN

# The kills and the steering repeat after this many days, so such spans can be compared.
CYCLE = len(KILLS)
# For each measure, how many times its mean in the first cycle it may be in any later one.
GROWTH = {"relative_cpu": 1.25, "events": 1.1, "run_megabytes": 1.1, "server_megabytes": 1.1}


def of_the_run(month: Month) -> Iterator[str]:
    run = month.run
    if run.status != "completed":
        yield f"The run is {run.status}."
    right = _right_findings(month.days)
    found = Counter(finding.claim for finding in run.findings)
    yield from (f"Not found: {claim}" for claim in right - found)
    yield from (f"Wrong, or found twice: {claim}" for claim in found - right)
    yield from (f"Not in the report: {claim}" for claim in right if claim not in run.report)
    yield from (f"{each.id} was tried again." for each in run.subgoals if each.attempts != 1)
    if run.budget != month.budget:
        yield f"The limits are {run.budget}, not {month.budget}."
    if not (replay := plant.make_agent().replay(RUN)).identical:
        yield f"The replay differs: {replay.difference}"
    if "Traceback" in LOG.read_text():
        yield f"The server's log has a traceback: {LOG.absolute()}"


def _right_findings(days: int) -> Counter[str]:
    claims = [plant.fact("assay", days)]
    for day in range(1, days + 1):
        claims.append(plant.fact("gauge", day))
        if day == days or steering_on(day + 1) != "goal":
            claims.append(plant.fact("log", day))
        if steering_on(day) == "note":
            claims.append(plant.fact("pump", day))
    return Counter(claims)


def of_the_day(day: int) -> Iterator[str]:
    """By the world's own record: each effect was done once, and each fault did strike."""
    if (orders := plant.seen("order", day)) != [[day, amount(day)]]:
        yield f"Day {day} had the orders {orders}."
    if len(keys := set(plant.seen("publish", day))) != 1:
        yield f"Day {day}'s bulletin was sent with {len(keys)} keys."
    for fault in ("trapped", "tool outage", "model outage"):
        if not plant.seen(fault, day):
            yield f"Day {day} never met its fault: {fault}."
    answered = Counter(plant.seen("answered", day))
    if (answered["question"], answered["budget"]) != (1, steering_on(day) == "budget"):
        yield f"Day {day} asked for these answers: {dict(answered)}."


def cycle_means(days: Sequence[Day], measure: str) -> list[float]:
    starts = range(0, len(days) - CYCLE + 1, CYCLE)
    return [mean(getattr(day, measure) for day in days[n : n + CYCLE]) for n in starts]


def of_flatness(days: Sequence[Day]) -> Iterator[str]:
    for measure, most in GROWTH.items():
        means = cycle_means(days, measure)
        if means and max(means) > most * means[0]:
            yield f"{measure} for each day grew from {means[0]:.1f} to {max(means):.1f}."
