"""Formats results for an interactive terminal. Pipes, files and plain terminals get raw text."""

import sys
from typing import TYPE_CHECKING

from oncourse.cli.output import inert, say

if TYPE_CHECKING:
    from rich.console import Console


def show_brief(brief: str) -> None:
    """Print a re-entry brief. No line is wrapped, so its commands can be copied."""
    if not (console := _console()):
        return say(brief)
    from rich.text import Text

    text = Text(inert(brief).rstrip("\n"))
    text.highlight_regex(r"(?m)^(#{1,2}|Next:) .*$", "bold")
    return console.print(text, soft_wrap=True)


def show_answer(answer: str) -> None:
    """Print Markdown that oncourse wrote, in which any other text is already escaped."""
    if not (console := _console()):
        return say(answer)
    from rich.markdown import Markdown

    # Rich centres a title of the first level.
    return console.print(Markdown(inert(f"#{answer}" if answer.startswith("# ") else answer)))


def _console() -> "Console | None":
    if not (sys.stdout and sys.stdout.isatty()):
        return None
    from rich.console import Console

    console = Console()
    return console if console.is_interactive and not console.options.ascii_only else None
