"""Numbers and negations in other languages than English."""

import pytest

from oncourse import Artifact, Finding, Goal, Quote, gate
from oncourse.testing import ScriptedModel, accept_all
from oncourse.text.number_formats import as_english
from tests.handoff.test_doubts import rulings, seen_by_a_model

PROBE = "Die Probe wog 1,250 kg."
CITY = "该市去年共有120万居民。"


@pytest.mark.parametrize(
    ("language", "written", "english"),
    [
        ("de", "1,250 kg, 1.250 kg und 1.234.567,89 €", "1.250 kg, 1,250 kg und 1,234,567.89 €"),
        ("de", "am 12.03.2021, Python 3.11, 0.125, 1,2,3", None),
        ("de", "3,5 Mio., 2 Mrd. und 1 Billion", "3.5 million, 2 billion und 1 trillion"),
        ("fr", "1 250,5 kg et 3 milliards", "1,250.5 kg et 3 billion"),
        ("es", "2 mil millones y 4 millones", "2 billion y 4 million"),
        ("ru", "2,5 млн и 7 тыс. человек", "2.5 million и 7 thousand человек"),
        ("en", "1,250 kg, 1.250 kg, 2 billion, 17,650", None),
        ("en", "Rs 1,20,000 or 3 crores", "Rs 120000 or 3 crore"),
        ("hi", "5 लाख", "5 lakh"),
        (
            "zh",
            "120万 1.5万亿 一百二十万 八百 三千零五",
            "1.2 million 1.5 trillion 1.2 million 800 3,005",
        ),
        ("zh", "5千克 3千米 十分 万一 5百分点", None),
        ("ja", "1億2,000万 3兆 5千万", "120 million 3 trillion 50 million"),
        ("ko", "1억 2천만 명, 제3조", "120 million 명, 제3조"),
    ],
)
def test_numbers_are_rewritten_as_english_writes_them(language, written, english):
    assert as_english(written, language).split() == (english or written).split()


@pytest.mark.parametrize(
    ("claim", "text"),
    [
        ("该市去年共有120亿居民。", CITY),
        ("该市去年共有120居民。", CITY),
        ("昨年の売上は3兆円だった。", "昨年の売上は3億円だった。"),
        ("도시의 인구는 120억 명이다.", "도시의 인구는 120만 명이다."),
        ("Die Probe wog 1250 kg.", PROBE),
        ("Die Probe wog 1.250 kg.", PROBE),
        ("Der Umsatz stieg auf 3,5 Mrd. Euro.", "Der Umsatz stieg auf 3,5 Mio. Euro."),
        ("Le réservoir pesait 1250 kg à vide.", "Le réservoir pesait 1,250 kg à vide."),
        ("The scheme cost 12 crore rupees.", "The scheme cost 12 lakh rupees."),
    ],
)
def test_another_scale_or_separator_is_refused_even_if_the_judge_would_accept_it(claim, text):
    (why,) = rulings([(claim, text)], judge=lambda case: True)
    assert "where the quote has" in why


@pytest.mark.parametrize(
    ("right", "wrong", "text"),
    [
        ("The sample weighed 1.25 kg.", "The sample weighed 1,250 kg.", PROBE),
        ("The city has 1.2 million people.", "The city has 120 million people.", CITY),
        ("Die Probe wog 1.250 kg.", PROBE, "The sample weighed 1,250 kg."),
    ],
)
def test_a_translated_number_is_doubted_only_if_it_is_wrong(right, wrong, text):
    def doubts_a_number(claim):
        note = seen_by_a_model(claim, text)
        return note is None or any(map(str.isdigit, note))

    assert not doubts_a_number(right)
    assert doubts_a_number(wrong)


def test_a_program_writes_a_decimal_point_in_any_language():
    text = '{"Beschreibung": "Das Gewicht der trockenen Probe", "Gewicht": 2.125}'
    evidence = [Quote(text=text, uri="a.json")]
    claims = [f"Das Gewicht der trockenen Probe ist {n}." for n in ("2,125", "2125")]
    findings = [Finding(claim=claim, evidence=evidence) for claim in claims]
    goal = Goal(objective="Was wog die Probe?")
    gated = gate(goal, Artifact(findings=findings), {"a.json": text}, judge=lambda c: not c.note)
    assert [each.claim for each in gated.accepted] == claims[:1]


@pytest.mark.parametrize(("cell", "kept"), [("1,250 kg", 1), ("1.25 kg", 1), ("1250 kg", 0)])
def test_a_cell_must_be_the_number_that_its_source_means(cell, kept):
    finding = Finding(claim=PROBE, evidence=[Quote(text=PROBE, uri="a")], fields={"weight": cell})
    goal = Goal(objective="What did the sample weigh?", columns=["weight"])
    judge = ScriptedModel(judge=accept_all)
    gated = gate(goal, Artifact(findings=[finding]), {"a": PROBE}, judge=judge)
    assert sum(len(each.fields) for each in gated.accepted) == kept


@pytest.mark.parametrize(
    ("text", "copied", "altered"),
    [
        ("この塗膜は高温で劣化しなかった。", None, "この塗膜は高温で劣化した。"),
        ("この塗膜は高温で劣化しなかった。", None, "この塗膜は高温で劣化し"),
        ("이 코팅은 고온에서 손상되지 않았다.", None, "이 코팅은 고온에서 손상되었다."),
        ("El revestimiento nunca se agrietó.", None, "El revestimiento se agrietó."),
        ("Kaplama yüksek sıcaklıkta bozulmadı.", None, "Kaplama yüksek sıcaklıkta bozuldu."),
        (
            "Es war heiß. Die Beschichtung riss\nniemals. Sie hielt.",
            "Die Beschichtung riss niemals.",
            "Die Beschichtung riss",
        ),
        (
            "Ergebnisse der Prüfung\n\n- Die Beschichtung riss niemals\n- Der Lack hielt",
            "Die Beschichtung riss niemals",
            "Die Beschichtung riss.",
        ),
    ],
)
def test_a_judge_with_no_model_accepts_only_copied_text(text, copied, altered):
    kept, refused = rulings([(copied or text, text), (altered, text)], judge="offline")
    assert not kept
    assert refused


def test_a_model_may_accept_other_wording():
    pair = "Die Beschichtung hielt der Hitze stand.", "Die Beschichtung riss in der Hitze nicht."
    assert rulings([pair], judge=ScriptedModel(judge=accept_all)) == [""]
