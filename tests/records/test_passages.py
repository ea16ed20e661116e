import random

import pytest

from oncourse.text.passages import best, headings, sentences, split


def cut(text, size=700):
    return [text[start:end] for start, end in split(text, size)]


@pytest.mark.parametrize("size", [1, 7, 40, 700])
def test_passages_cover_all_the_text_once_within_the_size(size):
    pieces = [
        "word",
        "End.",
        " ",
        " ",
        "\n",
        "\n\n",
        "\r\n",
        "\f",
        "\n# H\n",
        "\n===\n",
        "电。",
        "x" * 50,
    ]
    chance = random.Random(size)
    for _ in range(300):
        text = "".join(chance.choices(pieces, k=chance.randrange(80)))
        found = cut(text, size)
        assert "".join("".join(found).split()) == "".join(text.split())
        assert all(0 < len(passage) <= size and passage == passage.strip() for passage in found)


def test_cuts_fall_at_paragraphs_then_sentences_then_words():
    assert cut("One.\n\nTwo.\n\nThree is here. Four.", 25) == [
        "One.\n\nTwo.",
        "Three is here. Four.",
    ]
    assert cut("One is here. Two is also here.", 25) == ["One is here.", "Two is also here."]
    assert cut("alpha beta gamma delta", 12) == ["alpha beta", "gamma delta"]


@pytest.mark.parametrize("heading", ["## Heat", "Heat\n====", "====\nHeat\n====", "Heat\r\n----\r"])
def test_a_heading_stays_with_what_follows(heading):
    text = f"Before.\n\n{heading}\n\nCells age quickly. They swell when they get too hot."
    assert cut(text, 40) == [
        "Before.",
        f"{heading}\n\nCells age quickly.",
        "They swell when they get too hot.",
    ]
    assert [found.text for found in headings(text)] == ["Heat"]


def test_front_matter_has_no_heading():
    assert headings("---\ntitle: Cells\nyear: 2020\n---\n\nText.") == []


def test_a_passage_stays_on_one_page():
    assert cut("One.\fTwo.") == ["One.", "Two."]


@pytest.mark.slow
@pytest.mark.parametrize("unit", ["word ", "x", ". ", " ", "=", "# "])
def test_five_megabytes_on_one_line_are_split(unit):
    text = unit * (5_000_000 // len(unit)) + "end"
    assert split(text)[-1][1] == len(text)


def test_abbreviations_and_versions_do_not_end_a_sentence():
    text = "Dr. J. Roe used 3.8, e.g. Linux. It worked!\n- One\n- Two\n\n好。对。"
    assert [text[a:b] for a, b in sentences(text)] == [
        "Dr. J. Roe used 3.8, e.g. Linux.",
        "It worked!",
        "- One",
        "- Two",
        "好。",
        "对。",
    ]


def test_a_temperature_is_no_initial():
    assert sentences("It was 55 °C. The rest failed.") == [(0, 13), (14, 30)]


def test_rarer_words_count_more():
    texts = ["cell cell cell", "a cell", "zirconia film", "cell life", "weather"]
    assert best("zirconia cell", texts, 2) == [2, 0]
    assert 4 not in best("zirconia cell", texts, 10)
    assert best("tungsten", texts, 3) == best("the", texts, 3) == best("cell", [], 3) == []
