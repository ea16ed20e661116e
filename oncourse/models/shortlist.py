"""Has a model narrow any number of findings, batch by batch, to as many as fit in a prompt."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, TypeVar

from pydantic import BaseModel

from oncourse.journal.journal import Journal
from oncourse.ledger.plan_state import PlanState
from oncourse.prompts import prompt
from oncourse.records.record import digest
from oncourse.text.bounded import line, paragraphs, size
from oncourse.text.passages import best

if TYPE_CHECKING:  # Reading a run must not load LangChain.
    from oncourse.models.chat_model import Model

T = TypeVar("T")

BATCH_BYTES = 20_000
LINE_BYTES = 600
# How many batches are left for a criterion of its own, after a sifting that all of them share.
_OWN_BATCHES = 3
_ALL_CRITERIA = 'Each of the goal\'s "Done when" items. Keep the best findings for every one.'


class Shortlist(BaseModel):
    keep: list[int]


def batches(
    items: Iterable[T], measure: Callable[[T], int], limit: int, most: int = 1_000
) -> Iterator[list[T]]:
    """The items in order, in groups of at most `limit` bytes and `most` items."""
    batch: list[T] = []
    used = 0
    for item in items:
        if batch and (used + measure(item) > limit or len(batch) == most):
            yield batch
            batch, used = [], 0
        batch.append(item)
        used += measure(item)
    if batch:
        yield batch


def numbered(texts: Iterable[str]) -> str:
    return "\n".join(f"[{n}] {text}" for n, text in enumerate(texts, 1))


async def shortlist(
    model: "Model",
    journal: Journal,
    name: str,
    goal: str,
    question: str,
    texts: Sequence[str],
    limit: int,
) -> list[int]:
    """The indexes of the texts that best answer `question`, `limit` bytes of them at most."""

    def system(keep: int) -> str:
        return paragraphs(prompt("shortlist", keep=keep), goal)

    lines = [line(text, LINE_BYTES) for text in texts]
    plan = journal.ledger.state.plan
    is_shared = (
        not journal.subgoal and question in plan.goal.criteria and _criteria_share_findings(plan)
    )
    question = line(question, LINE_BYTES)
    free = model.room_after(system(1_000), Shortlist)
    room = min(free - size(question), BATCH_BYTES)
    left, calls = list(range(len(lines))), 0

    def measure(index: int) -> int:
        return size(lines[index]) + 24

    async def sift(name: str, system: str, message: str) -> list[int]:
        async def ask() -> list[int]:
            return (await model.structured(journal, name, system, message, Shortlist)).keep

        # Cached for the run: each assessment, and then the report, filters the same batches.
        shared = Journal(journal.ledger, journal.meter, "shortlist")
        return list(await shared.once(digest(system + message), ask))

    async def narrow(left: list[int], question: str, room: int, limit: int) -> list[int]:
        nonlocal calls
        while len(left) > 1 and sum(map(measure, left)) > limit:
            kept: list[int] = []
            for batch in batches(left, measure, room):
                most, calls = max(len(batch) // 4, 1), calls + 1
                message = f"Question: {question}\n\n{numbered(lines[i] for i in batch)}"
                keep = await sift(f"{name}.sift{calls}", system(most), message)
                chosen = [batch[n - 1] for n in dict.fromkeys(keep) if 1 <= n <= len(batch)]
                kept += sorted(chosen[:most] or batch[:1])
            left = kept if len(kept) < len(left) else kept[: len(kept) // 2]
        return left

    if is_shared:
        # The same for every criterion, so that the batches are too.
        common = min(free - size(_ALL_CRITERIA), BATCH_BYTES)
        # Those with this criterion's own words stay in, whatever the shared sifting drops.
        nearest = next(batches(best(question, lines, len(lines)), measure, room), [])
        left = await narrow(left, _ALL_CRITERIA, common, max(_OWN_BATCHES * common, limit))
        left = sorted({*left, *nearest})
    return await narrow(left, question, room, limit)


def _criteria_share_findings(plan: PlanState) -> bool:
    """Whether a finding serves over two criteria on average, and would be sifted for each."""
    served = (len(plan.serving.get(each, ())) for name in plan.criteria for each in (name, None))
    return sum(served) > 2 * len(plan.findings)
