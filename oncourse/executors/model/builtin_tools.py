"""The tools that the model loop itself provides: `page`, `findings` and `finish`."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from langchain_core.utils.function_calling import convert_to_openai_function
from pydantic import BaseModel, ConfigDict, Field, field_validator

from oncourse.executors.model.pager import PassagePager
from oncourse.models.profiles import Profile
from oncourse.records.artifact import Accepted, Artifact, Finding, Quote, stated
from oncourse.records.brief import Brief
from oncourse.records.record import Json
from oncourse.text.bounded import line, size
from oncourse.text.cells import NOT_REPORTED

NAMES = ("page", "findings", "finish")
_SHORT_FINISH = 3
_CELLS = (
    " To fill the table, give a cell for each column. Copy its value, and nothing more, from the "
    f'passages of its finding, or write "{NOT_REPORTED}" if the source does not give it.'
)

# Cached because it takes milliseconds. `spec_of` copies the result before changing it.
_function_of = cache(convert_to_openai_function)


class Page(BaseModel):
    """Read on in a long result from passage `start`, or search all of that result for `find`."""

    start: int
    find: str = ""


class Findings(BaseModel):
    """List the accepted findings that this subgoal builds on, from the `start`th."""

    start: int = 1


class _Words(BaseModel):
    uri: str
    text: str


class _Cell(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    column: str
    value: str


class _Found(BaseModel):
    passages: list[int] = Field([], description="numbers of the passages that show it")
    claim: str
    quotes: list[_Words] = Field([], description="or exact words from a source")
    findings: list[str] = Field([], description="or ids of accepted findings")
    cells: list[_Cell] = []

    @field_validator("cells", mode="before")
    @classmethod
    def _from_row(cls, cells: Any) -> Any:
        is_row = isinstance(cells, dict)
        return [{"column": name, "value": cells[name]} for name in cells] if is_row else cells


class Finish(BaseModel):
    """Hand back your work. Call it alone, once you are done."""

    findings: list[_Found] = []
    files: list[str] = Field([], description="files that you wrote")
    follow_ups: list[str] = Field([], description="further work that the goal needs")
    blocker: str | None = Field(None, description="what makes the subgoal impossible")
    nothing_found: str | None = None
    gaps: list[str] = Field([], description="each thing not found, and how you looked for it")

    def artifact(self, pager: PassagePager) -> Artifact:
        findings = [
            Finding(
                claim=found.claim,
                evidence=[
                    *map(pager.quote, found.passages),
                    *(Quote(text=words.text, uri=words.uri) for words in found.quotes),
                    *found.findings,
                ],
                fields=_fields(found.cells),
            )
            for found in self.findings
        ]
        return Artifact(**self.model_dump(exclude={"findings"}), findings=findings)


def _fields(cells: Sequence[_Cell]) -> dict[str, str]:
    """A column that is given twice keeps both values, as a list."""
    values: dict[str, dict[str, None]] = {}
    for cell in cells:
        # Told to copy, a model may copy the label too.
        value = cell.value.removeprefix(f"{cell.column}: ")
        values.setdefault(cell.column, {})[value] = None
    return {column: "; ".join(given) for column, given in values.items()}


def specs(brief: Brief, profile: Profile, writes_files: bool) -> list[Json]:
    """The schemas of the built-in tools that this brief and this model need."""
    columns = brief.goal.columns
    finish = spec_of(Finish)
    parameters = finish["parameters"]
    found = parameters["properties"]["findings"]["items"]
    parameters["required"], found["required"] = ["findings"], ["passages", "claim"]
    if not (brief.findings or any(entry.evidence for entry in brief.memory)):
        del found["properties"]["findings"]
    if columns:
        found["properties"]["cells"]["items"]["properties"]["column"]["enum"] = list(columns)
        found["required"].append("cells")
        finish["description"] += _CELLS
    else:
        del found["properties"]["cells"]
    del parameters["properties"]["nothing_found" if profile.surveys else "gaps"]
    if not profile.copies_quotes:
        del found["properties"]["quotes"]
    if profile.short_finish and not writes_files:
        for name in ("files", "follow_ups", "blocker"):
            del parameters["properties"][name]
        parameters["properties"]["findings"]["maxItems"] = 1 if columns else _SHORT_FINISH
        found["properties"]["passages"]["maxItems"] = _SHORT_FINISH
        if columns:
            # Asked for a column and its value, a small model writes the column's name twice.
            texts = {column: {"type": "string"} for column in columns}
            row = {"type": "object", "properties": texts, "required": list(columns)}
            found["properties"]["cells"] = row | {"additionalProperties": False}
        else:
            # Once it has named a passage, a small model copies its opening and does not answer.
            found["properties"] = {"claim": found["properties"]["claim"]} | found["properties"]
    return [spec_of(Page), *([spec_of(Findings)] if brief.findings else []), finish]


def spec_of(shape: type[BaseModel]) -> Json:
    def plain(node: Any) -> Any:
        if not isinstance(node, dict):
            return node
        node = node | node.get("anyOf", [{}])[0]
        return {key: plain(value) for key, value in node.items() if key not in ("default", "anyOf")}

    spec: Json = plain(_function_of(shape))
    return spec | {"name": shape.__name__.lower()}


def list_findings(findings: Sequence[Accepted], start: int, limit: int) -> str:
    """One page of the findings that a subgoal builds on."""
    lines: list[str] = []
    start, limit = max(start, 1), limit - 150
    left = limit
    for finding in findings[start - 1 :]:
        text = f"- {finding.id}: {line(stated(finding), min(limit, 1_000))}"
        left -= size(text) + 1
        if lines and left < 0:
            lines.append(f"{len(findings)} in all. Go on with start={start + len(lines)}.")
            break
        lines.append(text)
    return "\n".join(lines) or f"There are only {len(findings)}."
