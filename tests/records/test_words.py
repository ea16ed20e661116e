import unicodedata

import pytest

from oncourse.text.questions import subject, topic
from oncourse.text.words import words


def test_words_are_stemmed_and_stop_words_are_dropped():
    assert words("The Coatings weren't extending the cell's life.") == [
        "coat",
        "extend",
        "cell",
        "life",
    ]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("pep-0008", "PEP 8"),
        ("UTF-8", "utf8"),
        ("People's children", "person child"),
        ("criteria", "criterion"),
        ("1,000", "1000"),
        ("٤٥", "45"),
        ("Café", unicodedata.normalize("NFD", "cafe\u0301")),
        ("café", "cafe"),
        ("eﬃcient", "efficient"),
        ("STRASSE", "Straße"),
        ("Покрытия", "покрытие"),
        ("electro\u00adlyte", "electrolyte"),
    ],
)
def test_spellings_of_one_word_are_alike(one, other):
    assert words(one) == words(other) != []


def test_a_version_is_one_word():
    assert words("Python 3.10, not 3.1.") == ["python", "3.10", "3.1"]


@pytest.mark.parametrize(
    ("wanted", "text"),
    [
        ("电池寿命", "氧化铝涂层能延长电池寿命。"),
        ("猫", "这是一只小猫。"),
        ("バッテリーの寿命", "このバッテリーは寿命が長い"),
        ("배터리", "배터리는 오래간다"),
        ("แบตเตอรี่", "อายุแบตเตอรี่ยาวนาน"),
        ("बैटरी", "यह बैटरी अच्छी है"),
        ("electrolyte", "a solid electro-\nlyte"),
    ],
)
def test_a_word_is_found_within_a_sentence_in_any_script(wanted, text):
    assert set() < set(words(wanted)) <= set(words(text))
    assert set(words(wanted)).isdisjoint(words("天气 погода weather"))


def test_a_blob_gives_one_short_word():
    assert [len(word) for word in words("x" * 1_000_000)] == [64]


def test_a_tasks_orders_are_no_part_of_its_subject():
    assert subject("Identify the best coating, with citations") == "the best coating, with"
    assert subject("List comprehensions in loops") == "List comprehensions in loops"
    assert topic("The three best coatings are identified and cited.") == {"coat"}
    assert topic("Every finding cites at least 2 sources.") == set()
