"""The documents that a report cites, as BibTeX. It has what each says of itself, and no guess."""

import re
from collections import Counter
from collections.abc import Iterator
from datetime import UTC
from pathlib import PurePosixPath
from unicodedata import normalize
from urllib.parse import quote as percent_encoded

from oncourse.ledger.ledger import Ledger
from oncourse.records.artifact import Citation
from oncourse.report.stored import body_and_quotes
from oncourse.text.bounded import line
from oncourse.text.header import column_name, header_fields
from oncourse.text.markdown import visible

# BibTeX counts a brace even after a backslash, so each is paired with an unseen one.
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_"}
    | {
        "\\": r"\textbackslash{}",
        "{": r"\{\vphantom{\}}",
        "}": r"\vphantom{\{}\}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)
_AUTHORS = ("author", "authors", "first_authors", "from")
_DATES = ("year", "publication_year", "date", "published", "created")
_JOURNALS = ("journal", "journal_name")
_ADDRESS = re.compile(r"<[^<>]*@[^<>]*>")


def bibliography(ledger: Ledger) -> str:
    """An entry for each cited document, in the order of first citation. A call is no document."""
    documents: dict[str, Citation] = {}
    for quote in body_and_quotes(ledger)[1].values():
        if not quote.call:
            documents.setdefault(quote.uri, quote)
    entries, uses = [], Counter[str]()
    for quote in documents.values():
        fields = dict(_fields(quote, ledger.text(quote.stored)))
        uses[key := _key(quote)] += 1
        kind = "article" if {"author", "journal", "year"} <= fields.keys() else "misc"
        # No key has a colon of its own, so a numbered one is never another's.
        opening = f"@{kind}{{{key}{f':{uses[key]}' if uses[key] > 1 else ''},\n"
        entries.append(opening + "".join(f"  {n} = {{{v}}},\n" for n, v in fields.items()) + "}\n")
    return "\n".join(entries) or "% The report cites no document.\n"


def _key(quote: Citation) -> str:
    """From the file's name or the page's address, so that it is the same in the next report."""
    name = quote.uri.partition("://")[2] or PurePosixPath(quote.uri).stem
    letters = normalize("NFKD", name).encode("ascii", "ignore").decode().lower()
    return "-".join(re.findall(r"[a-z0-9]+", letters.removeprefix("www.")))[:60] or "source"


def _fields(quote: Citation, text: str) -> Iterator[tuple[str, str]]:
    header = {column_name(name): value for name, value in header_fields(text).items()}

    def first(names: tuple[str, ...]) -> str:
        return next((header[name] for name in names if name in header), "")

    if authors := _authors(first(_AUTHORS)):
        yield "author", " and ".join(authors)
    # The inner braces keep its capitals.
    yield "title", f"{{{_latex(header.get('title') or quote.title or quote.uri)}}}"
    if journal := first(_JOURNALS):
        yield "journal", _latex(journal)
    if year := re.search(r"\b(1[5-9]|20)\d\d\b", first(_DATES)):
        yield "year", year[0]
    if doi := re.search(r"\b10\.\d{4,9}/[^\s{}\\]+", header.get("doi", "")):
        yield "doi", doi[0]
    if (target := quote.link or quote.uri).lower().startswith(("http://", "https://")):
        yield "url", percent_encoded(target, safe=":/?#@!$&+,;=%()")
    else:
        yield "howpublished", _latex(quote.uri)
    if quote.fetched:
        yield "urldate", f"{quote.fetched.astimezone(UTC):%Y-%m-%d}"


def _authors(written: str) -> list[str]:
    """Each name of a list such as "Lee, Ann; Wu, Bo" or "Ann Lee, Bo Wu and Cy Ng"."""
    names: list[str] = []
    for part in re.split(r";|\s(?:and|&)\s", _ADDRESS.sub("", written), flags=re.IGNORECASE):
        pieces = [piece.strip() for piece in part.split(",") if piece.strip()]
        if all(" " in piece for piece in pieces) and ";" not in written:
            names += map(_latex, pieces)
        elif pieces:
            # More commas than "Last, First" has are an error in BibTeX, unless within braces.
            name = _latex(", ".join(pieces))
            names.append(f"{{{name}}}" if pieces[2:] else name)
    return names


def _latex(text: str) -> str:
    return line(visible(text), 1_000).translate(_LATEX)
