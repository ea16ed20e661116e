import random
from datetime import timedelta

import pytest

from oncourse.records.budget import Budget
from oncourse.records.errors import InputError


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("$20", Budget(20)),
        ("20 dollars", Budget(20)),
        (" US$ 20 ", Budget(20)),
        ("20 USD", Budget(20)),
        ("20$", Budget(20)),
        ("$.50", Budget(0.5)),
        ("$1,000", Budget(1000)),
        ("$1,234.56", Budget(1234.56)),
        ("$1.5k", Budget(1500)),
        (20, Budget(20)),
        ("20", Budget(20)),
        ("2M tokens", Budget(tokens=2_000_000)),
        ("4.1 million Tokens", Budget(tokens=4_100_000)),
        ("500 calls", Budget(calls=500)),
        ("3 days", Budget(time=259_200)),
        ("30m", Budget(time=1800)),
        ("1 day, 6 hours", Budget(time=108_000)),
        (timedelta(hours=1), Budget(time=3600)),
        ("$20, 8h", Budget(20, time=28_800)),
        ("$1,000, 10,000 tokens and 5 calls; 1h30m", Budget(1000, 10_000, 5, 5400)),
        ({"dollars": "$5", "tokens": "2M", "time": "2h"}, Budget(5, 2_000_000, None, 7200)),
        (Budget(calls=1), Budget(calls=1)),
    ],
)
def test_reads_a_budget_as_people_write_it(value, expected):
    assert Budget.parse(value) == expected


@pytest.mark.parametrize("unit", ["dollars", "tokens", "calls", "time"])
def test_a_bare_number_counts_the_given_unit_and_a_named_one_wins(unit):
    for value in (1500, "1500", "1,500", "1.5k"):
        assert Budget.parse(value, unit).model_dump(exclude_none=True) == {unit: 1500}
    assert Budget.parse("$3", unit) == Budget(dollars=3)


@pytest.mark.parametrize(
    "value",
    [
        *(True, None, [20], 0, -1, float("nan"), float("inf"), 10**400),
        *("", "lots", "€20", "20 euros", "£5", "1,50", "$1,50", "$1.500", "1:30", "2M", "nan"),
        *("-5", "$0", "0h", "1h, -5m", "1.2.3h", "1.5 calls", "$5 tokens", "$5, $6", "1e999"),
        *("1" * 300, "$5\nor so", {"dolars": 5}, {"calls": True}, {"time": "$5"}, {1: 2}),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_anything_else_is_one_line_that_names_the_forms(value):
    with pytest.raises(InputError, match=r'^[^\n]+"2M tokens"[^\n]+$'):
        Budget.parse(value)


def test_an_unknown_unit_is_refused():
    with pytest.raises(InputError, match="dollars, tokens, calls, time"):
        Budget.parse(5, "euros")


def test_the_constructor_takes_limits_in_order_and_time_in_any_form():
    assert Budget(1, 2, 3, 4).model_dump() == {"dollars": 1, "tokens": 2, "calls": 3, "time": 4}
    assert Budget(time="2h").time == Budget(time=timedelta(hours=2)).time == 7200


@pytest.mark.parametrize("limits", [{"dollars": 0}, {"time": float("inf")}, {"dolars": 1}])
def test_the_constructor_refuses_a_bad_limit(limits):
    with pytest.raises(ValueError, match=next(iter(limits))):
        Budget(**limits)


def test_its_text_and_its_json_read_back():
    assert str(Budget(1000.5, 2_000_000, 500, 28_800)) == (
        "$1,000.50, 2,000,000 tokens, 500 calls, 8h"
    )
    draw = random.Random(1)
    for _ in range(500):
        dollars = draw.choice([draw.random() * 10 ** draw.randint(-7, 18), 1.125, 20, None])
        time = draw.choice([draw.randint(1, 10**8) / 1000, 60 * draw.randint(1, 5000), None])
        budget = Budget(dollars, draw.choice([None, 10**9 + 1]), draw.choice([None, 1]), time)
        assert Budget.parse(str(budget)) == budget
        assert Budget.model_validate_json(budget.model_dump_json()) == budget


def test_an_update_changes_only_the_limits_that_it_sets():
    assert Budget(5, calls=9).updated(Budget(7, time=60)) == Budget(7, None, 9, 60)


def test_only_a_budget_with_no_limit_is_false():
    assert not Budget()
    assert Budget(calls=1)
