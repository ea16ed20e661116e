"""Reads the lines of text in a picture, with RapidOCR: the `ocr` extra.

Its models come with the package, so nothing is downloaded. Importing this module loads none of it.
"""

import os
from functools import cache
from importlib.util import find_spec
from typing import Any, NamedTuple

INSTALL = "pip install 'oncourse[ocr]'"
# In pixels. RapidOCR shrinks a larger picture.
LONGEST_SIDE = 2000
_MIN_CONFIDENCE = 0.8


class SeenLine(NamedTuple):
    """A line, and its corners in pixels, clockwise from the top left. OCR may not be `sure`."""

    text: str
    corners: list[list[float]]
    sure: bool


def available() -> bool:
    """Whether the `ocr` extra is installed."""
    return all(map(find_spec, ("rapidocr", "onnxruntime")))


def read_lines(picture: Any) -> list[SeenLine]:
    """The lines in `picture`, an array of rows of blue, green and red."""
    found = _engine()(picture)
    if not getattr(found, "txts", None):
        return []
    return [
        SeenLine(text.strip(), corners.tolist(), score >= _MIN_CONFIDENCE)
        for text, corners, score in zip(found.txts, found.boxes, found.scores, strict=True)
    ]


@cache
def _engine() -> Any:
    # Each thread reserves address space, which is what the reader's limit on memory counts.
    os.environ.update(OPENBLAS_NUM_THREADS="1", OPENCV_FOR_THREADS_NUM="1")
    from rapidocr import RapidOCR

    settings = {
        "Global.log_level": "critical",
        "Global.text_score": 0.0,
        # It turns single lines over, at times wrongly. The caller turns the whole page.
        "Global.use_cls": False,
        "Rec.rec_batch_num": 1,
        "EngineConfig.onnxruntime.intra_op_num_threads": 2,
    }
    return RapidOCR(params=settings)
