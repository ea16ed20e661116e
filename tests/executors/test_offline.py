from oncourse.executors.offline import best_passages
from oncourse.records.artifact import Quote, Source


def run(task, *texts, attempt=1, title=""):
    sources = [Source(uri=f"{n}.txt", text=text, title=title) for n, text in enumerate(texts)]
    return best_passages(task, lambda query: sources, attempt)


def test_the_claim_is_the_answer_and_the_quote_its_paragraph():
    answer = "An alumina coating extends\ncycle life by 40%."
    text = f"Results\n=======\n\nThe lab moved in May.\n\n{answer}\n\nLunch was late."
    (finding,) = run("Which coating extends cycle life?", text).findings
    assert finding.claim == "An alumina coating extends cycle life by 40%."
    assert finding.evidence == [Quote(text=answer, uri="0.txt")]


def test_the_search_is_for_the_subject_without_the_orders():
    queries = []
    best_passages("Identify the cathode coating", lambda query: queries.append(query) or [], 1)
    assert queries == ["the cathode coating"]


def test_weak_and_repeated_passages_are_dropped():
    strong = "Alumina coating extends the cycle life of hot cathodes."
    found = run("Which coating extends cycle life in hot cathodes?", strong, strong, "Life is hot.")
    assert [finding.claim for finding in found.findings] == [strong]


def test_no_match_is_nothing_found():
    for artifact in (
        run("boiling point of tungsten"),
        run("boiling point of tungsten", "A point."),
    ):
        assert artifact.findings == []
        assert "boiling point of tungsten" in artifact.nothing_found


def test_a_retry_takes_the_next_passages():
    texts = [f"Coating {n} extends cycle life." for n in range(5)]
    claims = [
        [finding.claim for finding in run("coating cycle life", *texts, attempt=attempt).findings]
        for attempt in (1, 2)
    ]
    assert claims == [texts[:3], texts[3:]]


def test_a_header_field_answers_a_question_that_names_it():
    header = "Title: Cell Safety\nAuthor: Battery Group\nStatus: Draft"
    for task, claim in [
        ("What is the status of Cell Safety?", "Status: Draft"),
        ("Who wrote Cell Safety?", "Author: Battery Group"),
    ]:
        assert run(task, header, title="Cell Safety").findings[0].claim == claim


def test_prose_is_preferred_to_code():
    text = "retry_limit(queue) -> {limit: [0]}\n\nThe retry limit of a queue is five."
    assert run("queue retry limit", text).findings[0].claim == "The retry limit of a queue is five."


def test_a_task_in_chinese_is_answered():
    found = run("什么涂层能延长电池寿命？", "今天天气很好。\n\n氧化铝涂层能延长电池寿命。")
    assert found.findings[0].claim == "氧化铝涂层能延长电池寿命。"


def test_a_claim_from_a_table_is_one_row():
    rows = ["Coating | Cycle life", "--- | ---", "Alumina coating | 800", "Zirconia coating | 650"]
    table = "\n".join(f"| {row} |" for row in rows)
    (finding,) = run("What cycle life has the zirconia coating?", table).findings
    assert (finding.claim, finding.evidence[0].text) == ("Zirconia coating | 650", table)
