"""Reads a draft's sources in the background, so that the page can show what a run would get."""

import threading
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from oncourse.records.errors import OncourseError, blame
from oncourse.records.record import Json
from oncourse.runtime.uploads import Upload
from oncourse.tools.sources.library import Library
from oncourse.views.source_survey import FileReading, SourceSurvey
from oncourse.web.window import Window

_KEPT = 8
_WORST_FIRST = ["skipped", "partly read", "read"]


class _Superseded(OncourseError):
    """Nobody wants this reading any more."""


class _SurveyThread(threading.Thread):
    """One survey. It fills the index that a run on the same sources will use."""

    def __init__(self, roots: Sequence[Path], home: Path, upload: Upload, stamp: object) -> None:
        super().__init__(daemon=True)
        self._roots, self._home, self._upload = roots, home, upload
        self.stamp, self.stopped = stamp, False
        self._progress = {"done": 0, "total": 0}
        self._error: str | None = None
        self._files: list[FileReading] = []
        self._uploads: dict[str, str] = {}

    def run(self) -> None:
        try:
            survey = SourceSurvey(self._roots, self._home, self._tell)
            self._files = sorted(survey.files(), key=lambda each: _WORST_FIRST.index(each.status))
            self._uploads = survey.names_in(self._upload.folder)
        except Exception as error:  # The page shows it.
            self._error = blame(error)

    def _tell(self, done: int, total: int) -> None:
        if self.stopped:
            raise _Superseded
        self._progress = {"done": done, "total": total}

    def shown(self, window: Window) -> Json:
        # Most are over at once, and need no second request.
        self.join(timeout=1)
        if self.is_alive():
            return {"reading": self._progress}
        files = window.of(self._files, lambda f: vars(f) | {"upload": self._uploads.get(f.uri)})
        return files | {"counts": Counter(f.status for f in self._files), "error": self._error}


class Surveys:
    """The latest reading of each of the last few drafts."""

    def __init__(self, home: Path) -> None:
        self._home = home
        self._readings: dict[Path, _SurveyThread] = {}
        self._lock = threading.Lock()

    def shown(self, upload: Upload, roots: Sequence[Path], version: str, window: Window) -> Json:
        """`{reading}` with its progress, and then the files. A new `version` reads them again."""
        if upload.folder in roots:
            upload.note_index(Library(roots, self._home / "index").name)
        stamp = (roots, version, upload.changed)
        with self._lock:
            reading = self._readings.get(upload.folder)
            if reading is None or reading.stamp != stamp:
                self.stop(upload)
                reading = self._readings[upload.folder] = _SurveyThread(
                    roots, self._home, upload, stamp
                )
                reading.start()
            for old in list(self._readings)[:-_KEPT]:
                self._readings.pop(old).stopped = True
        return reading.shown(window)

    def stop(self, upload: Upload) -> None:
        if reading := self._readings.pop(upload.folder, None):
            reading.stopped = True
