"""The prompts, as text files. A `$name` with no value is an error."""

from functools import cache
from importlib.resources import files
from string import Template

from oncourse.records.record import digest


@cache
def _template(name: str) -> Template:
    return Template((files(__name__) / f"{name}.md").read_text(encoding="utf-8").strip())


@cache
def prompts_hash() -> str:
    """Changes when any prompt's file does. A run records it, so that a replay can tell."""
    names = sorted(each.name for each in files(__name__).iterdir() if each.name.endswith(".md"))
    texts = ((files(__name__) / name).read_text(encoding="utf-8") for name in names)
    return digest("".join(texts))[:12]


def prompt(name: str, /, **values: object) -> str:
    """The prompt in `NAME.md`, filled in."""
    return _template(name).substitute(values).strip()
