"""What a reader gives: a document's text and what to know of it, or why there is none."""

from typing import NamedTuple

from oncourse.records.errors import ToolError


class UnreadableError(ToolError):
    """A file gives no text. The message is a short reason, with none of the file's own words.

    `lasting` is false if the same bytes may be readable later.
    """

    def __init__(self, reason: str, *, lasting: bool = True) -> None:
        super().__init__(reason)
        self.lasting = lasting


class Document(NamedTuple):
    """A file's text. If it is `paged`, form feeds separate its pages."""

    text: str
    title: str = ""
    paged: bool = False
    # Each part that gave no text, and why: "page 2 is a scan". It has none of the file's words.
    unread: tuple[str, ...] = ()
    # The pages whose text is from OCR, counted from 1.
    ocr_pages: tuple[int, ...] = ()
    # The encoding that was assumed, where the file names none and is not UTF-8.
    encoding: str = ""
