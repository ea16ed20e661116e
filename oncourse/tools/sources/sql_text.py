"""Reading a model's SQL far enough to tell which of its own words could reach its result."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from oncourse.text.header import column_name

_TOKEN = re.compile(
    r"""(?P<skip>\s+|--[^\n]*|/\*.*?(?:\*/|\Z))
    |(?P<blob>[xX]'(?:[0-9a-fA-F]{2})*')
    |(?P<string>'(?:[^']|'')*')
    |(?P<quoted>"(?:[^"]|"")*"|`(?:[^`]|``)*`|\[[^\]]*\])
    |(?P<number>(?:0[xX][0-9a-fA-F]{1,16}|(?:\d[\d_]*\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)(?!\w))
    |\w+|.""",
    re.VERBOSE | re.DOTALL,
)
# What follows these only picks or orders rows, up to the next of `_GIVING`.
_CHOOSING = {"where", "on", "having", "group", "order", "limit", "when"}
_GIVING = {"select", "values", "from", "join", "then", "else"}
_COMPARING = {"=", "<", ">", "like", "glob", "regexp", "between", "is", "escape"}
# What is in the brackets after these gives only a truth or a place.
_TESTS = {"in", "exists", "instr", "length", "like", "glob", "regexp", "filter", "over"}
# Brackets after these give back a number that is alone in them, as those of count(1) do not.
_PASSING = {"select", ",", "max", "min", "avg", "abs", "round", "cast"}
# A smaller number is nearly always an argument, as in round(x, 2), which a count may equal.
_SMALL = 100


@dataclass
class SqlText:
    """`sql` is the query to run. `strings` are all its string literals, in order.

    `own_texts` and `own_numbers` are the literals that could be part of a value that it gives.
    """

    sql: str = ""
    strings: list[str] = field(default_factory=list)
    own_texts: list[str] = field(default_factory=list)
    own_numbers: set[float] = field(default_factory=set)


@dataclass
class _Bracket:
    """Brackets, or CASE to END. If `sealed`, it gives no value. `clause` is its last keyword.

    `function` is the word before it.
    """

    sealed: bool = False
    clause: str = ""
    closer: str = ""
    function: str = ""

    @property
    def gives(self) -> bool:
        return not self.sealed and self.clause not in _CHOOSING


def read_sql(sql: str, names: Mapping[str, str]) -> SqlText:
    """`names` maps each file's uri and each plain name to what the database calls it."""
    found, brackets = SqlText(), [_Bracket()]
    # The last word, and the last that is not a sign.
    before = opener = ""
    for token in _TOKEN.finditer(sql):
        text, kind, here = token[0], token.lastgroup, brackets[-1]
        found.sql += _quoted_name(text, names) if kind == "quoted" else text
        if kind == "skip":
            continue
        word, gives = text.lower(), here.gives and before not in _COMPARING
        if kind == "string":
            found.strings.append(text[1:-1].replace("''", "'"))
            if gives:
                found.own_texts.append(found.strings[-1])
        elif kind == "blob" and gives:
            found.own_texts.append(bytes.fromhex(text[2:-1]).decode(errors="replace"))
        elif kind == "number" and gives:
            value = int(word, 16) if word.startswith("0x") else float(word.replace("_", ""))
            if value > _SMALL or _is_whole_value(here, opener, sql[token.end() :]):
                found.own_numbers.add(float(value))
        elif word in ("(", "case"):
            row = "values" if here.clause == "values" else ""
            sealed = not gives or before in _TESTS
            brackets.append(_Bracket(sealed, row, ")" if word == "(" else "end", before))
        elif word == here.closer:
            brackets.pop()
        elif word == "," and here.clause == "on":
            here.clause = "from"
        elif word in _CHOOSING | _GIVING:
            here.clause = word
        before, opener = word, opener if word in ("-", "+") else word
    return found


def _is_whole_value(here: _Bracket, opener: str, rest: str) -> bool:
    """Whether a number is a column by itself, or all that a function such as `max` is given."""
    if here.clause in ("select", "values") and opener in ("select", "distinct", "all", ",", "("):
        return not rest.lstrip().startswith(("*", "/", "+", "-", "<", ">", "=", "%"))
    is_alone = opener == "(" and bool(re.match(r"(?i)\s*(?:\)\s*+(?![-+*/%])|as\b)", rest))
    return is_alone and here.function in _PASSING


def _quoted_name(token: str, names: Mapping[str, str]) -> str:
    """In backticks, since SQLite takes a misspelt "name" for a string, and gives a wrong result."""
    name = token[1:-1].replace(token[0] * 2, token[0])
    name = names.get(name) or names.get(column_name(name)) or name
    return f"`{name.replace('`', '``')}`"
