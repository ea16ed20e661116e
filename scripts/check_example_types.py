"""Runs mypy once over every Python example in the README, the docs and the public docstrings.

Run it after `mypy`, whose cache it shares. An error's line is that of the page.
"""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
# Its examples are the docstrings', and each stands alone. Those of any other page are one program.
API = ROOT / "docs" / "reference" / "api.md"
# An example need not be annotated, but what it does is checked. Given as flags, these would make
# mypy check the library again.
SETTINGS = "# mypy: allow-untyped-defs, allow-incomplete-defs, allow-untyped-calls"
_BLOCK = re.compile(r"(?ms)^```python\n(.*?)^```$")


def programs(page: Path) -> Iterator[str]:
    """The page's programs, with each line where the page has it."""
    text, program = page.read_text(encoding="utf-8"), ""
    for block in _BLOCK.finditer(text):
        program = program or SETTINGS
        program += "\n" * (text.count("\n", 0, block.start(1)) - program.count("\n")) + block[1]
        if page == API:
            yield program
            program = ""
    if program:
        yield program


def main() -> int:
    with TemporaryDirectory() as folder:
        pages = {}
        for page in PAGES:
            for program in programs(page):
                file = Path(folder, f"example_{len(pages)}.py")
                file.write_text(program, encoding="utf-8")
                pages[str(file)] = str(page.relative_to(ROOT))
        command = [sys.executable, "-m", "mypy", "--show-absolute-path", *pages]
        done = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=False)
    for line in done.stdout.splitlines():
        file, colon, rest = line.partition(":")
        print(pages.get(file, file) + colon + rest)
    return done.returncode


if __name__ == "__main__":
    sys.exit(main())
