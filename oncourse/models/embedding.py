"""Semantic similarity of texts, with all-MiniLM-L6-v2 on ONNX Runtime."""

import os
import threading
from collections.abc import Sequence
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from oncourse.records.errors import InputError, describe

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
FOLDER = "ONCOURSE_EMBEDDING_MODEL"
_FILES = ("tokenizer.json", "onnx/model.onnx")
_PACKAGES = ("huggingface_hub", "onnxruntime", "tokenizers")
# The model was trained on no more, and the rest of a longer text is not read.
_TOKENS = 256
_CHARACTERS = 8 * _TOKENS
_CACHED = 4_096

_loading = threading.Lock()


class Embedder:
    """The model, loaded. Any number of threads may use it."""

    def __init__(self, tokenizer: Path, weights: Path) -> None:
        # ONNX Runtime otherwise reports its use to Microsoft, from the moment it is imported.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        options = onnxruntime.SessionOptions()
        # Attempts already run side by side, and a pool of threads would spin while it waits.
        options.intra_op_num_threads = 1
        try:
            self._tokenizer = Tokenizer.from_file(str(tokenizer)).compile()
            self._session = onnxruntime.InferenceSession(
                str(weights), options, providers=["CPUExecutionProvider"]
            )
        except Exception as error:  # Neither library has a base class for its errors.
            raise InputError(
                f"The embedding model in {tokenizer.parent} cannot be read "
                f"({describe(error, 200)}). Delete it and download it again."
            ) from error
        self._truncation = Truncation(max_length=_TOKENS)
        self._vector = lru_cache(_CACHED)(self._embed)

    def nearness(self, text: str, others: Sequence[str]) -> list[float]:
        """The cosine of `text` with each of `others`: about 0 if unrelated, 1 if the same."""
        first, *rest = (self._vector(" ".join(t[:_CHARACTERS].split())) for t in (text, *others))
        return [float(first @ other) for other in rest]

    def _embed(self, text: str) -> Any:
        import numpy as np

        # One text at a time, so that a vector never depends on what it was batched with.
        text = text.encode(errors="replace").decode()
        tokens = self._tokenizer.encode(text, padding=None, truncation=self._truncation)
        ids = np.array([tokens.ids], dtype=np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
        mean = self._session.run(None, inputs)[0][0].mean(axis=0)
        return mean / np.linalg.norm(mean)


def on_disk() -> Embedder | None:
    """The model, if the extra is installed and its files are here. This never downloads."""
    if not all(map(find_spec, _PACKAGES)) or not (files := _files()):
        return None
    with _loading:
        return _loaded(*files)


def embedder(*, download: bool = False) -> Embedder:
    """Load the model. Raises `InputError`, naming the fix, if it is not available."""
    if not all(map(find_spec, _PACKAGES)):
        raise InputError('The embedding judge needs an extra: pip install "oncourse[embed]".')
    if download and not os.environ.get(FOLDER) and not _files():
        _download()
    if model := on_disk():
        return model
    if folder := os.environ.get(FOLDER):
        raise InputError(
            f"{FOLDER} is {folder}, which must have tokenizer.json and model.onnx (or "
            f"onnx/model.onnx), from {REPOSITORY} on Hugging Face."
        )
    raise InputError(
        f"The embedding model is not on this machine. Get it with `hf download {REPOSITORY} "
        f"{' '.join(_FILES)}`, or set {FOLDER} to a folder that has those files."
    )


_loaded = cache(Embedder)


def _files() -> list[Path]:
    """The tokenizer and the weights, or nothing if either is missing."""
    if given := os.environ.get(FOLDER):
        folder = Path(given).expanduser()
        names = [name if (folder / name).is_file() else Path(name).name for name in _FILES]
        paths = [folder / name for name in names if (folder / name).is_file()]
    else:
        from huggingface_hub import try_to_load_from_cache

        found = (try_to_load_from_cache(REPOSITORY, name) for name in _FILES)
        paths = [Path(path) for path in found if isinstance(path, str)]
    return paths if len(paths) == len(_FILES) else []


def _download() -> None:
    from huggingface_hub import hf_hub_download

    try:
        for name in _FILES:
            hf_hub_download(REPOSITORY, name)
    except Exception as error:  # Its HTTP client's errors come through unwrapped.
        raise InputError(
            f"Cannot download {REPOSITORY} (90 MB) from Hugging Face: {describe(error, 120)}. "
            f"Check the connection, or set {FOLDER} to a folder that has {' and '.join(_FILES)}."
        ) from error
