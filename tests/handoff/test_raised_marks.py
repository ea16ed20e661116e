"""The gate reads what the readers write: footnote marks, exponents, units and wrapped lines."""

import pytest

from oncourse import Artifact, Finding, Goal, Quote, gate

TOWN = "The town had 8,412[^3] residents."
DOSE = "Each dose held 10^6 cells."


def gated(text, claim, quote=None, **fields):
    finding = Finding(claim=claim, evidence=[Quote(text=quote or text, uri="a")], fields=fields)
    goal = Goal(objective=f"Is it so? {text.split()[1]} {text.split()[-1]}", columns=list(fields))
    return gate(goal, Artifact(findings=[finding]), {"a": text}, judge=lambda case: not case.note)


@pytest.mark.parametrize(
    ("text", "claim", "right", "wrong"),
    [
        (TOWN, "The town had {} residents.", ["8,412", "8,412[^3]"], ["3", "84,123"]),
        (DOSE, "Each dose held {} cells.", ["10^6", "10⁶", "1 million"], ["10", "6", "106"]),
        ("Each dose held 10⁶ cells.", "Each dose held {} cells.", ["10^6"], ["106"]),
        ("The leak was 3×10^−4 bar.", "The leak was {} bar.", ["0.0003"], ["3×10^4", "3"]),
        ("Each vial holds 5 μg of toxin.", "Each vial holds {} of toxin.", ["5 µg"], ["5 mg"]),
    ],
)
def test_a_claim_must_have_the_number_that_is_meant(text, claim, right, wrong):
    assert [each for each in right + wrong if gated(text, claim.format(each)).accepted] == right


@pytest.mark.parametrize(
    ("text", "right", "wrong"),
    [
        (TOWN, ["8,412"], ["3"]),
        (DOSE, ["10^6", "10⁶"], ["10", "6"]),
        ("| Oak | 620 | 480 | 1 250 |", ["620", "1 250"], ["620 480", "620,480"]),
    ],
)
def test_so_must_a_cell(text, right, wrong):
    kept = [each for each in right + wrong if gated(text, text, n=each).accepted[0].fields]
    assert kept == right


def test_a_quote_may_leave_out_a_footnotes_mark():
    said = "The town had 8,412 residents."
    (accepted,) = gated(TOWN, said, quote=said).accepted
    assert accepted.quotes[0].text == TOWN


def test_a_korean_sentence_is_copied_across_a_wrap():
    said = "올해 도서관을 찾은 방문객은 모두 5200명이다."
    assert gated(said.replace("방문", "방문\n"), said, quote=said).accepted
