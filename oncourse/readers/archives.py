"""Opens the ZIP files that Office documents and e-books are, within a limit."""

import io
from zipfile import ZipFile

from lxml import etree

from oncourse.readers.document import UnreadableError
from oncourse.readers.isolation import MAX_UNPACKED


def open_archive(data: bytes) -> ZipFile:
    """A part never unpacks to more than its listed size, so the sum of those is a true bound."""
    archive = ZipFile(io.BytesIO(data))
    if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED:
        raise UnreadableError(f"past the limit of {MAX_UNPACKED // 10**6} MB unpacked")
    return archive


def open_office_file(data: bytes, program: str, ending: str) -> ZipFile:
    # Office keeps an encrypted document, like one in its old formats, in an OLE container.
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise UnreadableError(
            f"encrypted, or in {program}'s old format; save it as a plain {ending}"
        )
    return open_archive(data)


def parse_xml(data: bytes) -> etree._Element:
    parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
    try:
        return etree.fromstring(data, parser)
    except etree.XMLSyntaxError as error:
        if "depth" in error.msg:
            raise RecursionError from error
        raise
