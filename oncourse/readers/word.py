"""Reads Word documents."""

import io
import zipfile

import mammoth

from oncourse.readers.document import Document, UnreadableError
from oncourse.readers.html import from_markup
from oncourse.readers.isolation import MAX_UNPACKED


def read_word(data: bytes) -> Document:
    # Word keeps an encrypted document, like one in its old format, in an OLE container.
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise UnreadableError("encrypted, or in Word's old format; save it as a plain .docx")
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED:
            raise UnreadableError(f"past the limit of {MAX_UNPACKED // 10**6} MB unpacked")
    html = mammoth.convert_to_html(
        io.BytesIO(data), style_map="p.Title => h1:fresh", convert_image=lambda image: []
    )
    return from_markup(html.value)
