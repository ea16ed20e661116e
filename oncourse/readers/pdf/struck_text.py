"""Marks text with a line drawn through it as `~~900~~`, so that it is not taken to stand."""

import re
from bisect import bisect_left

from oncourse.readers.pdf.geometry import Box, Word


def mark_struck(words: list[Word], across: list[Box]) -> None:
    """A line strikes words if it runs through their middle, and starts and ends where they do."""
    ys = [rule.top for rule in across]
    crossed: dict[Box, list[Word]] = {}
    for word in words if across else ():
        first, stop = (bisect_left(ys, word.base - ems * word.size) for ems in (0.45, 0.15))
        for rule in across[first:stop]:
            starts_on = rule.left - word.size / 4 < word.left < rule.right - word.size / 4
            if starts_on and word.right < rule.right + 0.4 * word.size:
                crossed.setdefault(rule, []).append(word)
    for rule, under in crossed.items():
        left, right = under[0], under[-1]
        fits = max(left.left - rule.left, rule.right - right.right) < 0.6 * left.size
        # The bar of a fraction is at the same height.
        is_fraction = len(under) == 1 and re.match(r"\d+/\d+\W?$", left.text)
        if fits and not is_fraction and any(map(str.isalnum, left.text + right.text)):
            left.text = f"~~{left.text}"
            right.text += "~~"
