"""A script in place of a model, so that the service runs with no key. It ignores the question.

It picks the coating with the most cycles, from notes that are worded as examples/coatings are.
"""

import json
import re
from typing import Any

from oncourse.testing import Request, ScriptedModel, accept_all, call, finish

TRIAL = re.compile(r"(?s)(?:cathodes with|The) (\w+) .*?reached ([\d,]+) cycles")


def best(request: Request) -> tuple[int, str, int]:
    """The cycles, the coating and the passage's number of the longest trial that it was shown."""
    found = {number: TRIAL.search(text) for number, text in request.passages.items()}
    return max((int(m[2].replace(",", "")), m[1], number) for number, m in found.items() if m)


def executor(request: Request) -> Any:
    if request.turn == 1:
        return call("search", query="coated cathodes reached cycles")
    cycles, coating, passage = best(request)
    if request.turn == 2:
        return call("order_sample", coating=coating)
    return finish((f"The {coating} coating reached {cycles:,} cycles.", [passage]))


def writer(request: Request) -> Any:
    return {"sentences": [{"text": request.passages[1], "findings": [1]}]}


def output(request: Request) -> Any:
    cycles, coating, finding = best(request)
    support = [{"path": path, "findings": [finding]} for path in ("coating", "cycles")]
    return {"value": json.dumps({"coating": coating, "cycles": cycles}), "support": support}


STAND_IN = ScriptedModel(executor=executor, judge=accept_all, writer=writer, output=output)
