"""The multi-hop eval, on two invented questions."""

import json

import pytest

from evals import multihop
from oncourse import InputError, Subgoal
from oncourse.testing import ScriptedModel, call, finish

PARAGRAPHS = [
    ("Kestrel Works", "Kestrel Works was founded by Ilse Varn."),
    ("Ilse Varn", "Ilse Varn grew up in Port Oster."),
    ("Heron Mill", "Heron Mill was founded by Tomas Reel."),
    ("Tomas Reel", "Tomas Reel grew up in Lunde."),
]


def question(name, firm, answer, supporting):
    return {
        "id": name,
        "question": f"Where was the childhood home of the person who founded {firm}?",
        "answer": answer,
        "paragraphs": [
            {"title": title, "paragraph_text": text, "is_supporting": n in supporting}
            for n, (title, text) in enumerate(PARAGRAPHS)
        ],
    }


QUESTIONS = [
    question("kestrel", "Kestrel Works", "Port Oster", {0, 1}),
    question("heron", "Heron Mill", "Lunde", {2, 3}),
]


def stated(passage):
    return passage.splitlines()[-1]


def work(request):
    """Follows two hops as an executor. Either way it also cites a passage that it never saw."""
    seen = [(stated(text), [number]) for number, text in request.passages.items()]
    if request.tools[0]["name"] == "Answer":
        place = next((text.split(" in ")[1] for text, _ in seen if " grew up " in text), "Unknown")
        return json.dumps({"passages": [1, 99], "answer": f"In {place}"})
    if not seen:
        return call("search", query=request.text.split("founded ")[-1].split("?")[0])
    if len(seen) == 1:
        return call("search", query=f"{seen[0][0].split(' by ')[1]} grew up")
    return finish(*seen, ("It was in Atlantis.", [99]))


def researcher():
    def plan(request):
        task = request.text.partition("<goal>\n# ")[2].partition("\n")[0]
        return [Subgoal(id="home", task=task)]

    def judge(request):
        return {
            "verdicts": [{"case": n + 1, "ruling": "accept"} for n in range(len(request.cases))]
        }

    return ScriptedModel(
        planner=plan, executor=work, judge=judge, writer=lambda _: {"sentences": []}
    )


def flags_for(folder, questions=QUESTIONS):
    (folder / "data.json").write_text(json.dumps(questions))
    return [str(folder / "data.json"), "--model", "test:m", "--results", "1", "--out", str(folder)]


@pytest.mark.parametrize(
    ("answer", "right", "expected"),
    [
        ("The Port of Oster.", ["Port Oster"], 2 * (2 / 3) * 1 / (2 / 3 + 1)),
        ("oster oster", ["Port Oster"], 0.5),
        ("G. Hall", ["Granville Stanley Hall", "G Hall"], 1),
        ("Lunde", ["Port Oster"], 0),
        ("", ["Port Oster"], 0),
    ],
)
def test_f1(answer, right, expected):
    assert multihop.f1(answer, right) == pytest.approx(expected)


def test_each_measure_has_the_value_worked_out_and_a_second_run_redoes_nothing(tmp_path, capsys):
    results = multihop.main(flags_for(tmp_path), researcher())

    once, ours = results["kestrel"]["one-search"], results["kestrel"]["oncourse"]
    measures = ("f1", "recall", "retrieved", "precision", "cited", "offered")
    assert [once[name] for name in measures] == [0, 0.5, 0.5, 1, [1, 2], [1, 2]]
    assert [ours[name] for name in measures] == [0.8, 1, 1, 1, [2, 2], [2, 3]]
    assert once["calls"] == 1
    printed = capsys.readouterr().out
    assert f"| Answer F1, ± 95% | 0.00 ± 0.00 | {(4 / 5 + 2 / 3) / 2:.2f} ± 0.85 |" in printed
    assert "gain in F1, question by question: +0.73 ± 0.85." in printed
    assert "| Citations that are real, before any gate | 2 of 4 (50%) | 4 of 6 (67%) |" in printed

    assert multihop.main(flags_for(tmp_path), ScriptedModel()) == results


def test_a_run_that_spends_its_calls_is_scored_as_it_stood(tmp_path, capsys):
    flags = [*flags_for(tmp_path, QUESTIONS[:1]), "--calls", "3", "--pool"]

    row = multihop.main(flags, researcher())["kestrel"]["oncourse"]

    assert (row["status"], row["calls"], row["f1"], row["retrieved"]) == ("paused", 3, 0, 0.5)
    assert "1 runs halted" in capsys.readouterr().out


def test_json_lines_with_a_byte_order_mark_are_the_same_questions(tmp_path):
    (tmp_path / "a.json").write_text(json.dumps(QUESTIONS, indent=2))
    lines = "".join(f"{json.dumps(each)}\r\n\r\n" for each in QUESTIONS)
    (tmp_path / "b.jsonl").write_text(lines, encoding="utf-8-sig")

    assert multihop.load(tmp_path / "b.jsonl") == multihop.load(tmp_path / "a.json")


@pytest.mark.parametrize(
    "data", [[], [{"id": "a"}], QUESTIONS[:1] * 2, [QUESTIONS[0] | {"id": "../up"}], "text"]
)
def test_data_of_another_shape_is_one_line_that_names_the_file(tmp_path, data):
    with pytest.raises(InputError, match=r"\A.*data\.json .*\Z"):
        multihop.main(flags_for(tmp_path, data), ScriptedModel())
