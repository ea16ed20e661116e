"""The routes by which the page drafts a question, adds its sources and starts its run."""

from collections.abc import Iterator
from functools import cache, partial
from typing import TYPE_CHECKING, Annotated

from anyio import from_thread
from fastapi import APIRouter, Depends, Header, Query, Request
from starlette.requests import ClientDisconnect

from oncourse.records.errors import InputError
from oncourse.records.record import Json, digest
from oncourse.records.setup import Recipe
from oncourse.runtime.home import Home
from oncourse.runtime.uploads import MAX_FILE_BYTES, Upload
from oncourse.web.actions import NewRun, Sent
from oncourse.web.idempotency import make_run_once
from oncourse.web.source_folders import SourceFolders
from oncourse.web.window import Window

if TYPE_CHECKING:
    from oncourse.web.starting import Starter


class SurveyWindow(Window):
    folder: list[str] = []
    version: str = ""


class Removal(Sent):
    name: str


def start_routes(home: Home, folders: SourceFolders, own_code: Recipe) -> APIRouter:
    router = APIRouter(prefix="/api")

    @cache
    def starter() -> "Starter":
        # Late, since a server that only keeps runs going needs no LangGraph.
        from oncourse.web.starting import Starter

        return Starter(home, folders, own_code)

    def upload_of(draft: str) -> Upload:
        return Upload(home.path, draft)

    Draft = Annotated[Upload, Depends(upload_of)]

    @router.get("/choices")
    def choices() -> Json:
        return starter().choices()

    @router.get("/folders")
    def listed(window: Annotated[Window, Query()]) -> Json:
        return folders.listed(window)

    @router.get("/drafts/{draft}/files")
    def survey(upload: Draft, window: Annotated[SurveyWindow, Query()]) -> Json:
        return starter().survey(upload, window.folder, window.version, window)

    @router.put("/drafts/{draft}/files", max_body_size=MAX_FILE_BYTES)
    def add(
        upload: Draft, name: str, request: Request, content_length: Annotated[int, Header()] = 0
    ) -> Json:
        return {"replaced": starter().add(upload, name, content_length, _chunks(request))}

    @router.post("/drafts/{draft}/remove")
    def remove(upload: Draft, body: Removal) -> Json:
        upload.remove(body.name)
        return {}

    @router.post("/drafts/{draft}/discard")
    def discard(upload: Draft) -> Json:
        starter().discard(upload)
        return {}

    @router.post("/runs")
    def start(body: NewRun) -> Json:
        # The body has its draft's id, so it is its own key, even when sent from two tabs.
        key = digest(ascii(body))
        return {"id": make_run_once(home, key, None, partial(starter().start, body))}

    return router


def _chunks(request: Request) -> Iterator[bytes]:
    """The body as it arrives, for a route that runs in a thread."""
    stream = request.stream()
    try:
        while chunk := from_thread.run(stream.__anext__):
            yield chunk
    except ClientDisconnect:
        raise InputError("The upload was cut off.") from None
