"""How much CPU a page of a PDF takes to read, with the start of the reader's process.

python -m evals.pdf_speed PATH...

A path is a PDF, or a folder with some. Files with a page that was read by OCR are counted apart.
"""

import argparse
import os
from pathlib import Path

from oncourse.readers.document import UnreadableError
from oncourse.readers.formats import read_document


def cpu_seconds() -> float:
    """Of this process, and of its children that have ended."""
    return sum(os.times()[:4])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("paths", nargs="+", type=Path)
    paths = parser.parse_args().paths
    files = [each for path in paths for each in sorted(path.rglob("*.pdf")) or [path]]
    measured: dict[str, list[tuple[int, float]]] = {}
    for file in files:
        start = cpu_seconds()
        try:
            document = read_document(file)
        except UnreadableError as error:
            print(f"{file.name}: skipped, {error}")
            continue
        pages, seconds = document.text.count("\f") + 1, cpu_seconds() - start
        print(f"{file.name}: {pages} pages, {1000 * seconds / pages:.1f} ms a page")
        kind = "With OCR" if document.ocr_pages else "Text"
        measured.setdefault(kind, []).append((pages, seconds))
    for kind, rows in measured.items():
        pages, seconds = sum(row[0] for row in rows), sum(row[1] for row in rows)
        print(f"{kind}: {len(rows)} files, {pages} pages, {1000 * seconds / pages:.1f} ms a page")


if __name__ == "__main__":
    main()
