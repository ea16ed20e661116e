"""Has the writer fill the output, checks each value as a statement, and repairs once."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from typing import Annotated, Any

from pydantic import BaseModel, WithJsonSchema, field_validator

from oncourse.handoff.claims.numbers import Figures
from oncourse.handoff.claims.statement import statements
from oncourse.handoff.judges.lexical_judge import words_of
from oncourse.prompts import prompt
from oncourse.records.artifact import MAX_TEXT, Rejected
from oncourse.records.case import Case, Evidence, Verdict
from oncourse.records.draft import FilledOutput
from oncourse.report import background
from oncourse.report.material import Material
from oncourse.report.output import values
from oncourse.report.output.field_types import FieldTypes
from oncourse.report.output.mix_ups import MixUps
from oncourse.report.output.values import Leaf, Node, Place, path_of
from oncourse.report.writer import Writer
from oncourse.text.bounded import clip, line, paragraphs
from oncourse.text.figures import numbers
from oncourse.text.words import words

# An `int` up to this may be a rank or a count that no source states. The judge rules on it.
_LARGEST_RANK = 20
# A value that is left out causes these errors. To send them back would ask for a made-up one.
_ABSENCES = ("missing", "too_short")
_BESIDE_BYTES = 400
_MIDNIGHT = re.compile(r"(?<=\d)T00:00:00Z?$")


class PathSupport(BaseModel):
    path: str
    findings: list[int]


class OutputDraft(BaseModel):
    """The result, and the findings behind its values."""

    # As text, because a provider's schemas cannot have a dict, a limit or recursion.
    value: Annotated[dict[str, Any], WithJsonSchema({"type": "string"})]
    support: list[PathSupport] = []

    @field_validator("value", mode="before")
    @classmethod
    def _from_text(cls, given: Any) -> Any:
        return json.loads(given, strict=False) if isinstance(given, str) else given


@dataclass
class OutputFiller:
    """Fills one `model` from a run's accepted findings."""

    writer: Writer
    model: type[BaseModel]
    # By each case as JSON, so that a value that a repair leaves alone is not judged again.
    _verdicts: dict[str, Verdict] = field(default_factory=dict)
    # Whether the call under way has been told what is wrong with its reply's form.
    _corrected: bool = False

    @cached_property
    def _types(self) -> FieldTypes:
        return FieldTypes(self.model)

    async def fill(self) -> tuple[FilledOutput, list[Rejected]]:
        """The values that stand, and those that were refused."""
        tree, refused = await self._checked_tree()
        rejected = [
            _rejected(place, leaf, refused[leaf])
            for place, leaf in values.leaves(tree)
            if leaf in refused
        ]
        root = values.without(tree, set(refused))
        root = root if isinstance(root, dict) else {}
        if missing := values.make_valid(root, self.model):
            return FilledOutput(missing=missing), rejected
        evidence = {path_of(place): list(leaf.findings) for place, leaf in values.leaves(root)}
        return FilledOutput(value=values.value_in(root), evidence=evidence), rejected

    async def _checked_tree(self) -> tuple[Node, dict[Leaf, Verdict]]:
        writer, plan = self.writer, self.writer.plan
        shown = await writer.most_telling(plan.goal.objective, plan.findings_for())
        material = writer.material(shown)
        if not (shown and (draft := await self._ask("output", material, ""))):
            return {}, {}
        tree = _tree(draft, material)
        refused = await self._refused("output.judge", tree)
        if refused:
            told = clip(_refusals(tree, refused), writer.room // 4)
            task = prompt("output_repair", reply=clip(draft.model_dump_json(), writer.room // 2))
            if draft := await self._ask("output.repair", material, paragraphs(task, told)):
                tree = _tree(draft, material)
                refused = await self._refused("output.again", tree)
        return tree, refused

    async def _ask(self, name: str, material: Material, task: str) -> OutputDraft | None:
        writer, plan = self.writer, self.writer.plan
        schema = json.dumps(self._types.schema, ensure_ascii=False)
        shown, total = len(material.findings), len(plan.findings)
        message = paragraphs(
            background.for_writer(plan, writer.room // 4),
            task,
            f"You see {shown:,} of {total:,} findings." if shown < total else "",
            material.with_quotes() if writer.model.profile.writes_markdown else material.listed(),
        )
        self._corrected = False
        orders = prompt("output", schema=schema)
        return await writer.ask(name, orders, message, OutputDraft, self._check_form)

    def _check_form(self, draft: OutputDraft) -> None:
        errors = values.errors_in(self.model, draft.value)
        wrong = [e for e in errors if e["type"] not in _ABSENCES and e["input"] is not None]
        # Only once: in a union, a value that is left out can look like any other error.
        if wrong and not self._corrected:
            self._corrected = True
            raise ValueError("; ".join(f"{path_of(e['loc'])}: {e['msg']}" for e in wrong[:5]))

    async def _refused(self, name: str, tree: Node) -> dict[Leaf, Verdict]:
        refused: dict[Leaf, Verdict] = {}
        keys: dict[Leaf, str] = {}
        due: dict[str, Case] = {}
        mix_ups = MixUps(tree, self._types, self.writer.plan.findings)
        for place, leaf in values.leaves(tree):
            case = self._case(tree, place, leaf)
            if refusal := self._refusal_by_code(case, place, leaf, mix_ups):
                refused[leaf] = refusal
                continue
            keys[leaf] = key = case.model_dump_json(exclude={"goal"})
            if key not in self._verdicts:
                due[key] = case
        self._verdicts |= zip(due, await self.writer.rule(name, [*due.values()]), strict=True)
        ruled = ((leaf, self._verdicts[key]) for leaf, key in keys.items())
        return refused | {leaf: verdict for leaf, verdict in ruled if not verdict.ok}

    def _refusal_by_code(
        self, case: Case, place: Place, leaf: Leaf, mix_ups: MixUps
    ) -> Verdict | None:
        if not leaf.findings:
            return Verdict(False, "no_evidence", "it cites no finding")
        is_small = isinstance(leaf.value, int) and 0 <= leaf.value <= _LARGEST_RANK
        if isinstance(leaf.value, bool) or (is_small and not self._types.takes_fractions(place)):
            return None
        why = _unfound_figure(case, leaf)
        if not (why or isinstance(leaf.value, str)):
            why = mix_ups.why(place, leaf)
        return Verdict(False, "unsupported", why) if why else None

    def _case(self, tree: Node, place: Place, leaf: Leaf) -> Case:
        plan = self.writer.plan
        note = f"It is the value at {path_of(place)} of the result, a {self.model.__name__}."
        if beside := _beside(tree, place):
            note += f" It must hold of the thing that has these values: {beside}"
        goal, evidence = plan.goal, [Evidence.of(plan.findings[name]) for name in leaf.findings]
        said = set(words(leaf.value)) if isinstance(leaf.value, str) else set()
        if said and said <= words_of(evidence):
            # It is the evidence's own text, so its fields' names need no more support than columns.
            above = (place[: depth + 1] for depth in range(len(place)))
            names = [_label(each[-1:]) for each in above if self._types.is_field(each)]
            goal = goal.model_copy(update={"columns": [*goal.columns, *names]})
        text = _statement(place, leaf)
        return Case(kind="sentence", goal=goal, text=text, evidence=evidence, note=note)


def _tree(draft: OutputDraft, material: Material) -> Node:
    ids = {number: finding.id for number, finding in enumerate(material.findings, 1)}
    cited: dict[str, list[str]] = {}
    for each in draft.support:
        named = [*cited.get(each.path, ()), *(ids[n] for n in each.findings if n in ids)]
        cited[each.path] = list(dict.fromkeys(named))
    return values.tree_of(draft.value, cited)


def _unfound_figure(case: Case, leaf: Leaf) -> str | None:
    """A program trusts a bare figure, so its evidence must have it, as for a table's cell."""
    # It may be a rounding of a figure that is in a quote, and not in the claim.
    whole = [e.model_copy(update={"text": f"{e.text}\n{e.context}"}) for e in case.evidence]
    alone = case.model_copy(update={"text": _figure(leaf.value), "evidence": whole})
    for statement in statements(alone):
        # Code reads a minus sign only before degrees, which a bare figure lacks.
        if any(each.written == alone.text for each in numbers(statement.evidence.quotes)):
            continue
        for doubt in Figures(statement.evidence, alone.text).doubts(statement):
            return doubt.why
    return None


def _figure(value: Any) -> str:
    """The value as a source would write it: 20 for 20.0, and a day without its midnight."""
    if isinstance(value, float):
        return f"{Decimal(str(value)).normalize():f}"
    return _MIDNIGHT.sub("", str(value))


def _statement(place: Place, leaf: Leaf) -> str:
    """Like a table's cell. It has each key on the way, since those of a dict are the writer's."""
    value = leaf.value if isinstance(leaf.value, str) else json.dumps(leaf.value)
    return f"{_label(place)}: {value}"


def _label(place: Place) -> str:
    return " ".join(key.replace("_", " ") for key in place if isinstance(key, str))


def _beside(tree: Node, place: Place) -> str:
    """The plain values of the objects around a leaf, which say what it is about."""
    said: list[str] = []
    node: Any = tree
    for key in place:
        if isinstance(node, dict):
            near = ((name, each) for name, each in node.items() if name != key)
            said[:0] = [line(_statement((n,), v), 100) for n, v in near if isinstance(v, Leaf)]
        node = node[key]
    return line("; ".join(said), _BESIDE_BYTES)


def _refusals(tree: Node, refused: Mapping[Leaf, Verdict]) -> str:
    return "\n".join(
        f"- {path_of(place)}: {line(refused[leaf].why, 400)}"
        for place, leaf in values.leaves(tree)
        if leaf in refused
    )


def _rejected(place: Place, leaf: Leaf, verdict: Verdict) -> Rejected:
    return Rejected(
        claim=f"{path_of(place)}: {json.dumps(leaf.value, ensure_ascii=False)}"[:MAX_TEXT],
        reason=verdict.reason or "unsupported",
        why=verdict.why,
        subgoal="",
        kind="value",
        evidence=list(leaf.findings),
    )
