"""PDFs written operator by operator, so that a test says where each word is."""

import io
import zlib

import pypdfium2
from fpdf import FPDF

from oncourse.readers.isolation import read_here

# The font U draws these, with codes from 65.
FOREIGN = "שלוםעדسكانعدالمية올해방문객은명이다"
_TO_UNICODE = "".join(f"<{n:02x}><{ord(c):04x}>" for n, c in enumerate(FOREIGN, 65))
_CMAP = f"begincmap {len(FOREIGN)} beginbfchar {_TO_UNICODE} endbfchar endcmap"
_FONTS = (
    "/F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>"
    "/S<</Type/Font/Subtype/Type1/BaseFont/Symbol>>"
    "/U<</Type/Font/Subtype/Type1/BaseFont/Courier/ToUnicode 3 0 R>>"
    "/M<</Type/Font/Subtype/Type1/BaseFont/CMSY10/Encoding<</Differences[0/minus]>>>>"
)


def stream(content, entries=""):
    """An object that holds `content`: a text, or bytes that are compressed already."""
    packed = zlib.compress(content.encode("latin-1")) if isinstance(content, str) else content
    head = f"<<{entries}/Filter/FlateDecode/Length {len(packed)}>>"
    return f"{head}stream\n{packed.decode('latin-1')}\nendstream"


def pdf(*pages, annotations=(), picture=""):
    """A file with these pages. Each has the `annotations`, and may draw the `picture` as /I."""
    fields = " ".join(f"{5 + n} 0 R" for n in range(len(annotations)))
    first = 5 + len(annotations)
    kids = " ".join(f"{first + 2 * n} 0 R" for n in range(len(pages)))
    objects = [
        f"<</Type/Catalog/Pages 2 0 R/AcroForm<</Fields[{fields}]>>>>",
        f"<</Type/Pages/Count {len(pages)}/Kids[{kids}]/MediaBox[0 0 600 800]"
        f"/Resources<</Font<<{_FONTS}>>/XObject<</I 4 0 R>>>>>>",
        stream(_CMAP),
        stream("", picture),
        *annotations,
    ]
    for page in pages:
        contents = len(objects) + 2
        objects += [f"<</Type/Page/Parent 2 0 R/Contents {contents} 0 R/Annots[{fields}]>>"]
        objects += [stream(page)]
    body = "".join(f"{n} 0 obj\n{each}\nendobj\n" for n, each in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer<</Root 1 0 R>>\n%%EOF".encode("latin-1")


def text(x, y, words, size=10, font="F", sideways=False):
    """Words whose baseline starts at x, and y from the top."""
    codes = "".join(chr(65 + FOREIGN.index(c)) if c in FOREIGN else c for c in words)
    matrix = f"{'0 1 -1 0' if sideways else '1 0 0 1'} {x} {800 - y}"
    return f"BT /{font} {size} Tf {matrix} Tm <{codes.encode('latin-1').hex()}> Tj ET\n"


def raised(y, before, mark, after=""):
    """A line with a superscript."""
    return f"BT /F 10 Tf 50 {800 - y} Td ({before}) Tj /F 6 Tf 4 Ts ({mark}) Tj " + (
        f"/F 10 Tf 0 Ts ({after}) Tj ET\n"
    )


def line(left, top, right, bottom):
    return f"{left} {800 - top} m {right} {800 - bottom} l S\n"


def cells(rows, top=100, xs=(50, 150, 250, 350), pitch=16):
    return "".join(
        text(x, top + pitch * n, cell)
        for n, row in enumerate(rows)
        for x, cell in zip(xs, row, strict=False)
        if cell
    )


def with_scan(typed, scanned, stamp=""):
    """A page of `typed` words, and then a picture of the page `scanned`, perhaps stamped."""
    with pypdfium2.PdfDocument(pdf(scanned)) as original:
        picture = original[0].render(scale=1.5, crop=(0, 600, 200, 0), grayscale=True).to_pil()
        picture.save(png := io.BytesIO(), "PNG")
    made = FPDF(unit="pt", format=(400, 200))
    made.set_font("Helvetica", size=6)
    if typed:
        made.add_page()
        made.text(50, 100, typed)
    made.add_page()
    made.image(png, 0, 0, 400, 200)
    if stamp:
        made.text(50, 195, stamp)
    return bytes(made.output())


def document(data):
    return read_here("oncourse.readers.pdf.pdf_file:read_pdf", ".pdf", data)


def page(*drawn, **options):
    """The text of one page."""
    return document(pdf("".join(drawn), **options)).text.strip()
