"""What a page draws besides text: straight lines, which may rule a table, and pictures."""

import ctypes
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import pypdfium2
import pypdfium2.raw as pdfium

from oncourse.readers.pdf.geometry import Box, Rules

# In points. A rule is no thicker, and two that are nearer are one.
THIN = 3.0
# A path with more segments is a drawing.
_MAX_SEGMENTS = 400
_MAX_DEPTH = 15


@dataclass
class Graphics:
    """A page's `lines`, how many `shapes` it has besides, and its pictures' area and pixels."""

    lines: list[Box] = field(default_factory=list)
    shapes: int = 0
    picture_area: float = 0
    pixels: int = 0


def read_graphics(page: pypdfium2.PdfPage) -> Graphics:
    graphics = Graphics()
    count = pdfium.FPDFPage_CountObjects(page)
    objects = (pdfium.FPDFPage_GetObject(page.raw, at) for at in range(count))
    _collect(graphics, objects, pypdfium2.PdfMatrix(1, 0, 0, -1, 0, 0), 0)
    return graphics


def rules_at(lines: list[Box], angle: int) -> Rules:
    """The lines as seen with text at that `angle` upright. Those that meet end to end are one."""
    turned = [line.turned(angle) for line in lines] if angle % 90 == 0 else []
    across = [line for line in turned if line.right - line.left > line.bottom - line.top]
    down = [_swapped(line) for line in turned if line.right - line.left < line.bottom - line.top]
    return Rules(_merged(across), [_swapped(line) for line in _merged(down)])


def _swapped(line: Box) -> Box:
    return Box(line.top, line.left, line.bottom, line.right)


def _merged(across: list[Box]) -> list[Box]:
    levels: list[list[Box]] = []
    for line in sorted(across, key=lambda line: line.top):
        if not levels or line.top - levels[-1][0].top > THIN:
            levels.append([])
        levels[-1].append(line)
    merged: list[Box] = []
    for lines in levels:
        y = lines[0].top
        for line in sorted(lines):
            if merged and merged[-1].top == y and line.left < merged[-1].right + THIN:
                merged[-1] = merged[-1]._replace(right=max(merged[-1].right, line.right))
            else:
                merged.append(Box(line.left, y, line.right, y))
    return merged


def _collect(graphics: Graphics, objects: Iterator[Any], outer: Any, depth: int) -> None:
    for drawn in objects:
        kind = pdfium.FPDFPageObj_GetType(drawn)
        if kind == pdfium.FPDF_PAGEOBJ_PATH:
            lines = _lines(drawn, outer)
            graphics.lines += lines
            graphics.shapes += 0 if lines else pdfium.FPDFPath_CountSegments(drawn) // 10
        elif kind == pdfium.FPDF_PAGEOBJ_IMAGE:
            box = _bounds(drawn, outer)
            width, height = ctypes.c_uint(), ctypes.c_uint()
            pdfium.FPDFImageObj_GetImagePixelSize(drawn, width, height)
            graphics.picture_area += (box.right - box.left) * (box.bottom - box.top)
            graphics.pixels += width.value * height.value
        elif kind == pdfium.FPDF_PAGEOBJ_FORM and depth < _MAX_DEPTH:
            count = pdfium.FPDFFormObj_CountObjects(drawn)
            inner = iter([pdfium.FPDFFormObj_GetObject(drawn, at) for at in range(count)])
            _collect(graphics, inner, _matrix(drawn).multiply(outer), depth + 1)


def _lines(path: Any, outer: Any) -> list[Box]:
    """A thin shape as one line, or else the level and upright strokes of its outline."""
    left, top, right, bottom = _bounds(path, outer)
    if bottom - top <= THIN < right - left:
        return [Box(left, (top + bottom) / 2, right, (top + bottom) / 2)]
    if right - left <= THIN < bottom - top:
        return [Box((left + right) / 2, top, (left + right) / 2, bottom)]
    filled, stroked = ctypes.c_int(), ctypes.c_int()
    pdfium.FPDFPath_GetDrawMode(path, filled, stroked)
    count = pdfium.FPDFPath_CountSegments(path)
    if not stroked.value or count > _MAX_SEGMENTS or max(right - left, bottom - top) < 3 * THIN:
        return []
    matrix = _matrix(path).multiply(outer)
    lines, x, y = [], ctypes.c_float(), ctypes.c_float()
    last = (0.0, 0.0)
    for at in range(count):
        segment = pdfium.FPDFPath_GetPathSegment(path, at)
        pdfium.FPDFPathSegment_GetPoint(segment, x, y)
        point = matrix.on_point(x.value, y.value)
        if pdfium.FPDFPathSegment_GetType(segment) == pdfium.FPDF_SEGMENT_LINETO:
            (left, right), (top, bottom) = map(sorted, zip(last, point, strict=True))
            if min(right - left, bottom - top) < 0.5 and max(right - left, bottom - top) > THIN:
                lines.append(Box(left, top, right, bottom))
        last = point
    return lines


def _bounds(drawn: Any, outer: Any) -> Box:
    edges = [ctypes.c_float() for _ in range(4)]
    pdfium.FPDFPageObj_GetBounds(drawn, *edges)
    return Box(*outer.on_rect(*[edge.value for edge in edges]))


def _matrix(drawn: Any) -> Any:
    matrix = pdfium.FS_MATRIX()
    pdfium.FPDFPageObj_GetMatrix(drawn, matrix)
    return pypdfium2.PdfMatrix.from_raw(matrix)
