"""The shape of a model judge's reply. A class's name is part of its request's hash."""

from functools import cache
from typing import Any, Literal, get_args

from pydantic import BaseModel, create_model

from oncourse.records.record import Json

_Refusal = Literal["unsupported", "off_goal", "constraint", "not_done"]


class Ruling(BaseModel):
    case: int
    ruling: Literal["accept", _Refusal]
    why: str = ""


class Rulings(BaseModel):
    verdicts: list[Ruling]


@cache
def exact_rulings(cases: int) -> type[Rulings]:
    """A `Rulings` whose schema has one verdict for each case, and a reason only with a refusal."""

    def verdict(rulings: tuple[str, ...], **more: Json) -> Json:
        ruling = {"type": "string", "enum": list(rulings)}
        fields = {"case": {"type": "integer"}, "ruling": ruling, **more}
        closed = {"required": list(fields), "additionalProperties": False}
        return {"type": "object", "properties": fields, **closed}

    def narrow(schema: dict[str, Any]) -> None:
        either = [verdict(("accept",)), verdict(get_args(_Refusal), why={"type": "string"})]
        verdicts = {"items": {"anyOf": either}, "minItems": cases, "maxItems": cases}
        schema["properties"]["verdicts"] |= verdicts

    return create_model("Rulings", __base__=Rulings, __cls_kwargs__={"json_schema_extra": narrow})
