"""Each role's prompts, tool schemas and reply schemas, as its model receives them.

A recorded reply is found by the hash of its request, so a change to any of these makes a run in
flight pay for its calls again, and stops an older run from replaying. To change one on purpose, run
this file with ONCOURSE_REWRITE_SNAPSHOTS=1, and read the diff.
"""

import json
import shutil
from difflib import unified_diff

import pytest

from tests.released.scenarios import SCENARIOS
from tests.released.snapshots import REWRITE, SNAPSHOTS, rewriting

PROMPTS = SNAPSHOTS / "prompts"


def parts_of(request):
    """The title and text of each tool or schema, then of each message. Calls' ids are left out."""
    for schema in request.tools:
        yield f"schema {schema['name']}", json.dumps(schema, indent=1, ensure_ascii=False)
    for message in request.messages:
        calls = [
            f"calls {each['name']} {json.dumps(each['args'], ensure_ascii=False)}"
            for each in getattr(message, "tool_calls", ())
        ]
        failed = getattr(message, "status", None) == "error"
        title = f"{message.type}, failed" if failed else message.type
        yield title, "\n".join(filter(None, [message.text, *calls]))


def transcript(requests):
    """The requests as text. A part that an earlier request had is named, and not given again."""
    first_seen, lines = {}, []
    for number, request in enumerate(requests, 1):
        lines.append(f"======== request {number}")
        for place, (title, text) in enumerate(parts_of(request), 1):
            if (title, text) in first_seen:
                lines.append(f"---- {number}.{place} {title}: as {first_seen[title, text]}")
            else:
                first_seen[title, text] = f"{number}.{place}"
                lines += [f"---- {number}.{place} {title}", text]
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario.__name__)
def test_each_role_is_sent_what_its_snapshot_has(scenario, tmp_path):
    requests, folder = scenario(tmp_path), PROMPTS / scenario.__name__
    sent = {
        role: transcript([each for each in requests if each.role == role])
        for role in {each.role for each in requests}
    }
    assert sent
    if rewriting():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        for role, text in sent.items():
            (folder / f"{role}.txt").write_text(text, encoding="utf-8")

    kept = {path.stem: path.read_text(encoding="utf-8") for path in folder.glob("*.txt")}
    changes = []
    for role in sorted({*kept, *sent}):
        before, now = (texts.get(role, "").split("\n") for texts in (kept, sent))
        changes += unified_diff(before, now, f"{folder.name}/{role}.txt", "sent", lineterm="")
    if changes:
        advice = f"If this change is meant, run the test again with {REWRITE}=1."
        pytest.fail("\n".join([*changes, advice]), pytrace=False)
