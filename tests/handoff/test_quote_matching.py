"""Matching forgives whitespace, Unicode forms and line-end hyphens, and nothing else.

A curly quotation mark, a dash and a minus sign are forms of the key that they are typed with.
"""

import random
import unicodedata

import pytest

from oncourse.text.quotes import find


def matched(quote, text):
    span = find(quote, text)
    return span and text[span[0] : span[1]]


@pytest.mark.parametrize(
    ("quote", "original"),
    [
        ("lasted 800 cycles", "lasted\n   800\u00a0cycles"),
        ("the final offer", "the ﬁnal oﬀer"),
        ("the ﬁnal offer", "the final offer"),
        ("café crème", unicodedata.normalize("NFD", "café crème")),
        ("a coating test", "a coat-\ning test"),
        ("a coating test", "a coat-\r\n  ing test"),
        ("a coating test", "a coat\u00ading test"),
        ("a well-known test", "a well-\nknown test"),
        ("a coat-\ning test", "a coating test"),
        ("氧化铝涂层最耐用", "氧化铝涂\n层最耐用"),
        ('it\'s "fine" now', "it’s “fine” now"),
        ("it’s fine", "it's fine"),
        ("10-12 weeks at -20 degrees", "10–\n12 weeks at −20 degrees"),
        ("(a+b)* [c]", "(a+b)*\n[c]"),
    ],
)
def test_a_forgiven_quote_leads_to_the_sources_own_words(quote, original):
    assert matched(quote, f"Beﬁtting start.\nThen: {original}. After.") == original


@pytest.mark.parametrize(
    ("quote", "text"),
    [
        ("lasted 900 cycles", "lasted 800 cycles"),
        ("Lasted 800 cycles", "lasted 800 cycles"),
        ("it is nowhere", "it is now here"),
        ("pages 1020", "pages 10-\n20"),
        ("a re-sign", "a resign"),
        ("about 102 cells", "about 10² cells"),
        ("it lasted … cycles", "it lasted 800 cycles"),
        ("its fine", "it’s fine"),
        ('it"s fine', "it’s fine"),
        ("at 20 degrees", "at −20 degrees"),
        ("at -20 degrees", "at 20 degrees"),
        ("for 10 12 weeks", "for 10–12 weeks"),
        ("", "anything"),
        (" . ", "One. Two."),
    ],
)
def test_any_other_change_is_no_match(quote, text):
    assert matched(quote, text) is None


@pytest.mark.parametrize(
    ("quote", "text", "shown"),
    [
        ("able to last", "It is unable to last.", "unable to last"),
        ("5 mg", "Take 2.5 mg daily.", "2.5 mg"),
        ("lasted 1", "It lasted 1,200 cycles.", "lasted 1,200"),
        ("20 degrees", "Kept at −20 degrees.", "−20 degrees"),
        ("able to last", "It is un-\nable to last.", "un-\nable to last"),
        ("5 mg", "Not 25 mg but 5 mg.", "5 mg"),
    ],
)
def test_a_quote_cannot_cut_a_word_or_a_number_in_two(quote, text, shown):
    assert matched(quote, text) == shown


@pytest.mark.parametrize("seed", range(150))
def test_typesetting_never_hides_a_quote_and_a_changed_letter_always_does(seed):
    rng = random.Random(seed)
    letters = ["fi", "fl", "a", "é", "n", "s", "ö", "t", "д", "ы"]
    words = ["".join(rng.choices(letters, k=rng.randint(2, 6))) + str(n) for n in range(40)]

    def typeset(word):
        if rng.random() < 0.3:
            word = f"{word[:1]}-\n{word[1:]}"
        if rng.random() < 0.5:
            word = word.replace("fi", "ﬁ").replace("fl", "ﬂ")
        return unicodedata.normalize(rng.choice(["NFC", "NFD"]), word)

    set_words = [typeset(word) for word in words]
    gaps = rng.choices([" ", "\n", "  ", "\t", "\u00a0", "\r\n"], k=len(words))
    start = rng.randrange(35)
    end = rng.randint(start + 1, 40)
    text = "".join(word + gap for word, gap in zip(set_words, gaps, strict=True))
    expected = "".join(set_words[n] + gaps[n] for n in range(start, end)).strip()
    quote = " ".join(words[start:end])

    assert matched(quote, text) == expected
    at = rng.randrange(len(quote))
    assert matched(f"{quote[:at]}x{quote[at + 1 :]}", text) is None
