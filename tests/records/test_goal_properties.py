"""Seeded random documents and goals, built from the pieces most likely to confuse the parser."""

import random
import re

import pytest

from oncourse.records.errors import InputError
from oncourse.records.goal import Goal

pytestmark = pytest.mark.slow

STARTS = [
    *[""] * 6,
    *("# ", "## ", "### ", "#", "- ", "- ", "  - ", "      * ", "1. ", "• ", "- [ ] ", "– "),
    *("  ", "\t", "> ", "**", "<!-- ", "Done when: ", "Goal: ", "## Constraints: ", "Notes: "),
]
ENDS = [*[""] * 6, ".", ":", "?", " #", "**", " -->", "  ", " 电池", "\u2028x", "\x85y", " `"]
LINES = [
    *[""] * 8,
    *("## Done when", "Constraints:", "**Out of scope**", "# Goal", "## Objective", "Notes:"),
    *("---", "===", "...", "-", "#", "```\n# Done when\n```", "- ```\n- x\n```", "null", "~"),
    *("```verbatim\n- x\n```", "  ~~~\n  ~~~", "All of these:"),
]


def lines(draw, most):
    """Random lines, in which each word `wN` occurs once."""
    made = []
    for n in range(draw.randint(1, most)):
        worded = f"{draw.choice(STARTS)}w{n}w{draw.choice(ENDS)}"
        rare = draw.choice([f"## Done when (w{n}w)", f"# Goal (w{n}w)", "```"])
        made += draw.choices([worded, draw.choice(LINES), rare], [24, 16, 1])
    return "\n".join(made)


def test_any_document_is_refused_in_one_line_or_keeps_every_word_and_reads_back():
    draw = random.Random(1)
    read = 0
    for _ in range(1500):
        text = lines(draw, 14)
        try:
            goal = Goal.parse(text)
        except InputError as error:
            assert len(str(error).splitlines()) == 1, text
            continue
        read += 1
        # Between two opening rules, "# text" is a YAML comment.
        if not text.lstrip().startswith("---"):
            assert set(re.findall(r"w\d+w", text)) == set(re.findall(r"w\d+w", goal.text)), text
        assert Goal.parse(goal.markdown) == goal, text
    assert read > 1000


def test_any_goal_built_in_python_is_in_its_text_word_for_word_and_reads_back():
    draw = random.Random(2)

    def values(most):
        return [lines(draw, 4).strip() or "x" for _ in range(draw.randint(1, most))]

    for _ in range(300):
        listed = {name: values(3) for name in ("done_when", "constraints", "out_of_scope")}
        objective, background = values(1) + values(1)
        goal = Goal(objective=objective, background=background, columns=values(2), **listed)
        for value in (objective, background, *(v for found in listed.values() for v in found)):
            assert value in goal.text
        assert Goal.parse(goal.markdown) == goal
