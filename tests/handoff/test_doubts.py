"""What code makes of a claim, and how far each kind of judge is trusted with it."""

import pytest

from oncourse import Artifact, Finding, Goal, Quote, Source, Subgoal, gate
from oncourse.testing import ScriptedModel, accept_all
from tests.world import agent, found

GOAL = Goal(objective="What do the reports say?")
LIFE = "Alumina lasted 800 cycles."
TWO = "Alumina lasted 800 cycles. Zirconia lasted 650 cycles."
DAY = "The plant opened on 3 May 2021 in Porto."
BUT = "The drug did not cut deaths, but it shortened stays."


def rulings(pairs, goal=GOAL, **settings):
    """For each claim and source, why it was refused, or "". The quote may be [marked]."""
    sources, findings = [], []
    for n, (claim, text) in enumerate(pairs):
        quote = text.partition("[")[2].partition("]")[0] or text
        uri = f"page-{'x' * n}"
        sources.append(Source(uri=uri, text=text.replace("[", "").replace("]", "")))
        findings.append(Finding(claim=claim, evidence=[Quote(text=quote, uri=uri)]))
    gated = gate(goal, Artifact(findings=findings), sources, **settings)
    refused = {each.evidence[0].uri: each for each in gated.rejected}
    assert {each.reason for each in refused.values()} <= {"unsupported"}
    return [refused[each.uri].why if each.uri in refused else "" for each in sources]


def seen_by_a_function(claim, text, **settings):
    """The note that a function judge gets, or None if code refused the claim first."""
    notes = []
    rulings([(claim, text)], judge=lambda case: notes.append(case.note) or True, **settings)
    return notes[0] if notes else None


def seen_by_a_model(claim, text):
    model = ScriptedModel(judge=accept_all)
    rulings([(claim, text)], judge=model)
    return model.requests[0].cases[0].get("note", "") if model.requests else None


FAIR = [
    ("The town has 1.2 million people.", "The town has 1,200,000 people."),
    ("The town has 1.2 million people.", "The town has 1,213,400 people."),
    ("The town has 1,200,000 people.", "The town has 1.2 million people."),
    ("The town has 1200 people.", "The town has 1 200 people."),
    ("It raised $3.5bn.", "It raised 3.5 billion dollars."),
    ("It raised $40k.", "It raised $40,000."),
    ("It raised $2 million.", "It raised $2M."),
    ("Sales fell 40 percent.", "Sales changed by -40%."),
    ("The yield was 35%.", "The yield was 0.35."),
    ("The dose was 0.5 mg.", "The dose was .50 milligrams."),
    ("The dose was 3.5 mg.", "The dose was 3,5 mg."),
    ("Twenty-five cells failed.", "25 cells failed."),
    ("The council has 5 members.", "The council has five members."),
    ("She came 3rd in the race.", "She came third in the race."),
    ("Alumina lasted about 800 cycles.", "Alumina lasted 812 cycles."),
    ("Alumina lasted over 700 cycles.", LIFE),
    ("It ran from 2019 to 2020.", "It ran in 2019–20."),
    ("It ran in 2019–20.", "It ran from 2019 to 2020."),
    ("1. Alumina lasted 800 cycles.\n2. Zirconia lasted 650 cycles.", TWO),
    ("In 2019 alumina lasted 800 cycles.", f"The study ran in 2019. [{LIFE}]"),
    ("The plant opened on May 3rd, 2021.", DAY),
    ("The plant opened on the third of May.", DAY),
    ("The plant opened on 2021-05-03.", DAY),
    ("The plant opened in May 2021.", DAY),
    ("The plant opened on May 3rd.", "The plant opened on 2021-05-03."),
    ("The plant opened on May 3rd.", "The plant opened on 03/05/2021."),
    ("It was created on July 5, 2001.", "Created: 05-Jul-2001"),
    ("The plant may open in Porto.", "The plant could open in Porto."),
    ("The prize went to Curie.", "The prize went to Marie Curie."),
    ("The prize went to Marie Curie.", "Marie Curie spoke. [The prize went to her.]"),
    ("The plant is in the UK.", "The plant is in the United Kingdom."),
    ("The plant is in the United States.", "The plant is in the U.S. today."),
    ("The plant is in Zurich.", "The plant is in Zürich."),
    ("It lives in Mexico.", "It lives in the Mexican desert."),
    ("The coating lasted 800 cycles.", LIFE),
    ("The coating never cracks.", "The coating does not crack."),
    ("No coating cracked.", "The coatings didn't crack."),
    ("The coating did not stick.", "The coating failed to stick."),
    ("The coating extends life.", "The coating extends life, not range."),
    ("The coating extends life.", "The coating not only extends life but saves money."),
    ("Zirconia cracked.", "Alumina did not crack, but zirconia cracked."),
    ("Alumina lasted 800 cycles.", "Alumina did not crack and lasted 800 cycles."),
    ("The drug shortened stays.", BUT),
    ("The drug shortened stays but did not cut deaths.", BUT),
    ("It does not work in cold.", "It works in heat, but it does not work in cold."),
    ("The town has 1.2M people.", "The town has 1,213,400 people."),
    ("The cell works at minus 20 °C.", "The cell works at −20 °C."),
    ("The cell works at -20°C.", "The cell works at minus 20 degrees Celsius."),
    ("It raised EUR 48.2m.", "It raised €48.2 million."),
    ("It lasts up to 300 cycles.", "It lasts at most 300 cycles."),
    ("It lasts at most 300 cycles.", "It lasts no more than 300 cycles."),
    ("About 2.5 mg was given.", "About 2.50 mg was given."),
    ("At least one cell failed.", "Three cells failed."),
]


@pytest.mark.parametrize(("claim", "text"), FAIR)
def test_a_fair_paraphrase_raises_no_doubt(claim, text):
    assert seen_by_a_function(claim, text) == ""


@pytest.mark.parametrize(
    ("claim", "text"),
    [
        ("Alumina lasted 900 cycles.", LIFE),
        ("Alumina lasted eighty cycles.", LIFE),
        ("Alumina lasted over 900 cycles.", LIFE),
        ("Alumina lasted about 400 cycles.", LIFE),
        ("Alumina lasted 650 cycles.", f"[{LIFE}] Zirconia lasted 650 cycles."),
        ("Alumina lasted 2000 cycles.", "Alumina lasted 1900 cycles."),
        ("Zirconia lasted 650 cycles. Alumina lasted 900 cycles.", TWO),
        ("The town has 1.2 billion people.", "The town has 1.2 million people."),
        ("The town has 1.4 million people.", "The town has 1,213,400 people."),
        ("The cell works at 20 °C.", "The cell works at −20 °C."),
        ("It needs version 3.9 or later.", "It needs version 3.8 or later."),
        ("The plant opened on May 4th.", DAY),
        ("The plant opened on 3 June 2021.", DAY),
        ("The plant opened on 3 May 2012.", DAY),
        ("The plant opened on 2021-03-05.", DAY),
        ("Alumina did not last 800 cycles.", LIFE),
        ("The coating cracks.", "The coating doesn't crack."),
        ("The coating cracked.", "The coating never cracked."),
        ("Coatings cracked", "No [coatings cracked] in the test."),
        ("The coating works.", "There is no evidence that [the coating works]."),
        ("Alumina cracked.", "Alumina did not crack, but zirconia cracked."),
        ("The drug did not shorten stays.", BUT),
        ("The drug cut deaths, but it did not shorten stays.", BUT),
    ],
)
def test_an_altered_sentence_reaches_no_judge(claim, text):
    assert seen_by_a_model(claim, text) is None


@pytest.mark.parametrize(
    ("claim", "text", "why"),
    [
        ("The plant opened in Lisbon.", "The plant opened in Porto.", "Lisbon where the quote"),
        ("It was written by Ann Lee.", "It was written by Ann Roy.", "Lee where the quote has Roy"),
        ("Alumina lasted 650 cycles.", TWO, "650 where the quote has 800"),
        ("Zirconia lasted 800 cycles.", TWO, "800 where the quote has 650"),
        ("Its life is a full 900 cycles.", LIFE, "900 where the quote has 800"),
        ("In 2021 alumina lasted 800 cycles.", f"It was 2019. [{LIFE}]", "2021 where"),
        ("Capacity: 95%", "Capacity: 91%", "95 where the quote has 91"),
        ("The dose was 5 g.", "The dose was 5 mg.", "5 in g, and the quote in mg"),
        ("The drug raised blood pressure.", "The drug lowered blood pressure.", "opposite"),
        ("It lasts at least 300 cycles.", "It lasts at most 300 cycles.", "has at most 300"),
        ("Under 70% of users left.", "More than 70% of users left.", "has More than 70"),
        ("Python 3.1 added matching.", "Python 3.10 added matching.", "has Python 3.10"),
        ("Net sales fell in the first year.", "Net sales fell in the third year.", "has third"),
        ("It lasts over 300 cycles.", "It lasts no more than 300 cycles.", "has at most 300"),
        ("Its coldest setting is 20 °C.", "It works at −20 °C.", "20 where the quote has -20"),
    ],
)
def test_a_swap_is_refused_unless_a_model_can_look_at_it(claim, text, why):
    assert seen_by_a_function(claim, text) is None
    assert why in seen_by_a_model(claim, text)


@pytest.mark.parametrize(
    ("claim", "text", "why"),
    [
        ("Together they lasted 1,450 cycles.", TWO, "1,450 is not in"),
        ("Alumina lasted 150 cycles more.", TWO, "150 is not in"),
        ("Alumina lasted 23% longer.", f"{TWO} Both kept 91%.", "23 is not in"),
        ("Alumina lasted 800 cycles at 60 °C.", LIFE, "60 is not in"),
        ("Alumina lasted 800 cycles by 4 June.", LIFE, "4 June is not in"),
        ("Alumina from Acme lasted 800 cycles.", LIFE, "the name Acme is not in"),
        ("Titania lasted 800 cycles.", LIFE, "Titania where the quote has Alumina"),
        ("Zirconia does not last as long.", TWO, "negation"),
    ],
)
def test_what_is_only_unfound_goes_to_your_judge_with_a_note(claim, text, why):
    assert why in seen_by_a_function(claim, text)
    assert why in rulings([(claim, text)], judge="offline")[0]


@pytest.mark.parametrize(
    "claim",
    [
        "Gold triples capacity.",
        f"{LIFE} Penguins prefer colder water.",
        "Alumina lasted 800 cycles and prevents fires.",
    ],
)
def test_other_words_are_for_a_judge_to_weigh_unless_it_knows_only_words(claim):
    assert seen_by_a_function(claim, LIFE) == ""
    assert "are not the evidence's" in rulings([(claim, LIFE)], judge="offline")[0]


def test_a_task_may_lend_a_claim_its_subject_but_not_its_substance():
    claim = "Alumina from Acme lasted 800 cycles."
    lends = Subgoal(id="a", task="Find how long the coating from Acme lives")
    assert seen_by_a_function(claim, LIFE, subgoal=lends) == ""
    assert "Acme" in seen_by_a_function(claim, LIFE, subgoal=f"Is this true? {claim}")


def test_a_subgoals_name_does_not_make_another_things_result_its_own():
    subgoal = Subgoal(id="zirconia", task="Find how zirconia does")
    assert "Alumina" in seen_by_a_function("Zirconia lasted 800 cycles.", LIFE, subgoal=subgoal)


def test_a_finding_may_build_on_another_in_the_same_words(home):
    def executor(brief):
        evidence = [each.id for each in brief.findings] or found("a").evidence
        claim = f"Stage {brief.subgoal.task} confirms the earlier result."
        return Artifact(findings=[Finding(claim=claim, evidence=evidence)])

    tasks = ["1", "2", "Alpha", "Beta"]
    plan = [Subgoal(id=task, task=task, after=tasks[:n][-1:]) for n, task in enumerate(tasks)]
    run = agent(home, plan, executor).run(GOAL)
    assert (len(run.findings), run.rejected) == (4, [])


def test_a_cell_that_is_not_reported_is_no_denial():
    goal = Goal(objective="Which coating lasts?", columns=["cycles", "Price in 2020"])
    fields = {"cycles": "800", "Price in 2020": "not reported"}
    text = "Alumina reportedly lasted 800 cycles."
    finding = Finding(claim=text, evidence=[Quote(text=text, uri="a")], fields=fields)
    gated = gate(goal, Artifact(findings=[finding]), {"a": text}, judge="offline")
    assert ([each.fields for each in gated.accepted], gated.rejected) == ([fields], [])


@pytest.mark.parametrize(
    "text", ["9" * 19_000, "1,000" + ",000" * 4_000, "Ab " * 6_000, "not 5 May, " * 1_700, "ſix İ"]
)
def test_odd_text_at_the_size_limit_gets_a_ruling(text):
    assert rulings([(f"{text} 7 cats", f"{text} 8 cats")], judge="offline") != [""]


def test_the_question_said_back_is_no_answer_but_a_sources_own_question_is():
    asked, raised = (
        "Which coating lasted 800 cycles?",
        "Why has no other coating lasted 800 cycles?",
    )
    text = f"The alumina coating lasted 800 cycles. {raised}"
    whys = rulings([(asked, text), (raised, text)], Goal(objective=asked), judge="offline")
    assert whys == ["it repeats the question, and gives no answer", ""]


@pytest.mark.parametrize(
    ("asked", "claim", "is_echo"),
    [
        ("What is the maximum length of a line?", "max length of a line", True),
        ("Which coating lasted 800 cycles?", "Coating lasted 800 cycles.", True),
        ("What is the maximum length of a line?", "The maximum length of a line is 79.", False),
        ("Which operator multiplies matrices?", "@ operator multiplies matrices", False),
        ("Which statement opens a context?", "with statement opens a context", False),
        ("Did alumina last 800 cycles?", "Alumina did last 800 cycles.", False),
        ("Which of alumina and zirconia lasted longer?", "Alumina lasted longer.", False),
        ("What is the capital of Monaco?", "The capital of Monaco is Monaco.", False),
        ("When alumina is heated, does it crack?", "Alumina does crack when heated.", False),
        ("Which lasted 800 cycles: alumina or tin?", "Alumina lasted 800 cycles.", False),
    ],
)
def test_an_open_question_said_back_as_a_statement_is_no_answer(asked, claim, is_echo):
    note = seen_by_a_function(claim, f"By all accounts, {claim} Or so.", goal=Goal(objective=asked))
    assert ("it repeats the question" in note) == is_echo
