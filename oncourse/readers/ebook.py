"""Reads EPUB books: their chapters in reading order."""

from posixpath import dirname, join, normpath
from urllib.parse import unquote

from oncourse.readers.archives import open_archive, parse_xml
from oncourse.readers.document import Document, UnreadableError
from oncourse.readers.grids import GridBuilder
from oncourse.readers.html import decode_page, from_markup
from oncourse.readers.html_styles import class_styles

_LOCKS = "META-INF/encryption.xml"


def read_ebook(data: bytes) -> Document:
    archive = open_archive(data)
    names = set(archive.namelist())
    container = parse_xml(archive.read("META-INF/container.xml"))
    path = container.find(".//{*}rootfile").get("full-path")
    package = parse_xml(archive.read(path))
    files = {
        item.get("id"): normpath(join(dirname(path), unquote(item.get("href", ""))))
        for item in package.iter("{*}item")
    }
    # Once each, or a small book could name one long chapter without end.
    chapters = dict.fromkeys(files.get(each.get("idref")) for each in package.iter("{*}itemref"))
    locks = parse_xml(archive.read(_LOCKS)).iter("{*}CipherReference") if _LOCKS in names else ()
    if any(unquote(each.get("URI", "")) in chapters for each in locks):
        raise UnreadableError("encrypted; use a copy with no DRM")
    sheets = (archive.read(name) for name in sorted(names) if name.endswith(".css"))
    styles = class_styles(decode_page(b"\n".join(sheets))[0])
    grids, texts, unread = GridBuilder(), [], []
    for number, name in enumerate(chapters, 1):
        if name is None or name not in names:
            unread.append(f"part {number} of the book is missing")
        else:
            texts.append(from_markup(decode_page(archive.read(name))[0], grids, styles).text)
    title = package.findtext(".//{*}title") or ""
    return Document("\n\n".join(filter(None, texts)), title, unread=tuple(unread))
