"""Means and shares with their 95% margins."""

import math
from collections.abc import Sequence
from statistics import fmean, stdev

# Student's t by degrees of freedom. Between two entries the wider one is used.
_T = {1: 12.71, 2: 4.30, 3: 3.18, 4: 2.78, 5: 2.57, 7: 2.36, 9: 2.26, 14: 2.14, 19: 2.09, 49: 2.01}


def mean_with_margin(values: Sequence[float], sign: str = "") -> str:
    """With a `sign` of "+", a mean above zero shows it too. One value has no margin."""
    if not values:
        return "-"
    mean = f"{fmean(values):{sign}.2f}"
    if len(values) == 1:
        return mean
    t = _T[max(degrees for degrees in _T if degrees < len(values))]
    return f"{mean} ± {t * stdev(values) / math.sqrt(len(values)):.2f}"


def share_with_margin(groups: Sequence[Sequence[bool]]) -> str:
    """The mean of the groups' shares, with Agresti and Coull's margin, pooled."""
    if not (groups and all(groups)):
        return "too few cases"
    extra = 2 / len(groups)
    padded = [((sum(g) + extra) / (len(g) + 2 * extra), len(g) + 2 * extra) for g in groups]
    margin = 1.96 * math.sqrt(sum(p * (1 - p) / n for p, n in padded)) / len(groups)
    return f"{fmean(map(fmean, groups)):.1%} ± {100 * margin:.1f}"
