"""The prompts, as text files. A `$name` with no value is an error."""

from functools import cache
from importlib.resources import files
from string import Template


@cache
def _template(name: str) -> Template:
    return Template((files(__name__) / f"{name}.md").read_text(encoding="utf-8").strip())


def prompt(name: str, /, **values: object) -> str:
    """The prompt in `NAME.md`, filled in."""
    return _template(name).substitute(values).strip()
