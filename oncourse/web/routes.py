"""The JSON routes and the page's files. The routes are internal, and may change with the page."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from fastapi import Depends, FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from pydantic_core import to_json
from starlette.exceptions import HTTPException

from oncourse.agent.run import Run
from oncourse.ledger.ledger import Ledger, NoSuchRunError
from oncourse.records.artifact import MAX_TEXT
from oncourse.records.errors import InputError, OncourseError
from oncourse.runtime.supervisor import Supervisor
from oncourse.web import actions, article, documents, follow_ups, texts
from oncourse.web.downloads import ExportFormat, download
from oncourse.web.idempotency import RequestKey, make_run_once
from oncourse.web.lists import LISTS
from oncourse.web.overview import Overviews, RunsWindow
from oncourse.web.source_folders import SourceFolders
from oncourse.web.start_routes import start_routes
from oncourse.web.table_list import table_file
from oncourse.web.window import Window

MAX_BODY = 2_000_000

_PAGE = Path(__file__).parent / "page"
_STATUSES = {NoSuchRunError: 404, actions.ConflictError: 409, InputError: 400, OncourseError: 500}


def routes(supervisor: Supervisor, sources: Sequence[str] = ()) -> FastAPI:
    app = FastAPI(
        openapi_url=None,
        max_body_size=MAX_BODY,
        # A request's span would have the token of its address.
        telemetry={"tracing": False, "metrics": False, "logs": False},
        exception_handlers=dict.fromkeys(
            (OncourseError, RequestValidationError, HTTPException), _refusal
        ),
    )
    overviews = Overviews(supervisor)
    Open = Annotated[Ledger, Depends(supervisor.cache.ledger)]

    @app.get("/")
    def page() -> Response:
        return FileResponse(_PAGE / "index.html")

    # Async, so that it answers while every thread is busy.
    @app.get("/api/ping")
    async def ping() -> Response:
        return _json({})

    @app.get("/api/runs")
    def runs(window: Annotated[RunsWindow, Query()]) -> Response:
        return _json(overviews.listed(window))

    @app.get("/api/runs/{run}")
    def overview(ledger: Open) -> Response:
        return _json(overviews.whole(ledger))

    @app.get("/api/runs/{run}/report")
    def report(ledger: Open, window: Annotated[Window, Query()]) -> Response:
        return _read(article.report, ledger, window)

    @app.get("/api/runs/{run}/document")
    def document(
        ledger: Open,
        address: Annotated[str, Query(alias="id")],
        offset: Annotated[int | None, Query(ge=0, le=10**9)] = None,
    ) -> Response:
        return _json(documents.in_document(ledger, address, offset))

    @app.get("/api/runs/{run}/table.csv")
    def table(ledger: Open, window: Annotated[Window, Query()]) -> Response:
        with ledger.store.lock:
            return Response(table_file(ledger, window), media_type="text/csv")

    @app.get("/api/runs/{run}/export")
    def export(ledger: Open, form: Annotated[ExportFormat, Query(alias="format")]) -> Response:
        return download(ledger, form)

    @app.get("/api/runs/{run}/events/{number}")
    def event(ledger: Open, number: str) -> Response:
        return _read(texts.whole_event, ledger, number)

    @app.get("/api/runs/{run}/sources/{stored}")
    def source(
        ledger: Open,
        stored: str,
        start: Annotated[int, Query(ge=0)],
        length: Annotated[int, Query(ge=0, le=2 * MAX_TEXT)],
    ) -> Response:
        return _read(texts.in_source, ledger, stored, start, length)

    @app.get("/api/runs/{run}/{name}")
    def listed(ledger: Open, name: str, window: Annotated[Window, Query()]) -> Response:
        if name not in LISTS:
            raise HTTPException(404, f"A run's lists are {', '.join(LISTS)}.")
        return _read(LISTS[name], ledger, window)

    @app.post("/api/runs/{run}/answer")
    def answer(ledger: Open, body: actions.PauseAnswer) -> Response:
        actions.answer(ledger, body)
        return overview(ledger)

    @app.post("/api/runs/{run}/note")
    def note(ledger: Open, body: actions.Note, key: RequestKey) -> Response:
        actions.note(ledger, body, key)
        return overview(ledger)

    @app.post("/api/runs/{run}/amend")
    def amend(ledger: Open, body: actions.Amendment, key: RequestKey) -> Response:
        actions.amend(ledger, body, key)
        return overview(ledger)

    @app.post("/api/runs/{run}/pause")
    def pause(ledger: Open) -> Response:
        Run(ledger).pause()
        return overview(ledger)

    @app.post("/api/runs/{run}/resume")
    def resume(ledger: Open) -> Response:
        actions.resume(ledger)
        supervisor.try_again(ledger.run_id)
        return overview(ledger)

    @app.post("/api/runs/{run}/fork")
    def fork(ledger: Open, body: actions.Fork, key: RequestKey) -> Response:
        checkpoint = None if body.checkpoint is None else str(body.checkpoint)
        return forked(ledger, key, body.id, checkpoint=checkpoint, goal=body.goal)

    @app.post("/api/runs/{run}/rewrite")
    def rewrite(ledger: Open, body: actions.Note, key: RequestKey) -> Response:
        return forked(ledger, key, None, rewrite=body.text)

    @app.post("/api/runs/{run}/retry")
    def retry(ledger: Open, key: RequestKey) -> Response:
        return forked(ledger, key, None, retry=True)

    def forked(ledger: Ledger, key: str | None, wanted: str | None, **how: Any) -> Response:
        make = partial(supervisor.fork, ledger.run_id, **how)
        new = make_run_once(supervisor.cache.home, key, wanted, make)
        return overview(supervisor.cache.ledger(new))

    @app.post("/api/runs/{run}/ask")
    def ask(ledger: Open, body: actions.Note, key: RequestKey) -> Response:
        follow_ups.ask(supervisor, ledger, body.text, key)
        return overview(ledger)

    @app.post("/api/runs/{run}/close")
    def close(ledger: Open, body: actions.Note) -> Response:
        actions.close(ledger, body.text)
        return overview(ledger)

    @app.post("/api/runs/{run}/delete")
    def delete(ledger: Open, body: actions.Deletion) -> Response:
        actions.delete(ledger, body)
        return _json({})

    home = supervisor.cache.home
    app.include_router(start_routes(home, SourceFolders(sources, home.path), supervisor.own_code))
    app.mount("/page", StaticFiles(directory=_PAGE))
    return app


def _read(reader: Callable[..., Any], ledger: Ledger, *arguments: Any) -> Response:
    with ledger.store.lock:
        return _json(reader(ledger, *arguments))


def _json(value: Any, status: int = 200) -> Response:
    return Response(to_json(value, inf_nan_mode="null"), status, media_type="application/json")


async def _refusal(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        status, said = 400, f"{'.'.join(map(str, first['loc']))[:100]}: {first['msg']}."
    elif isinstance(error, HTTPException):
        status, said = error.status_code, error.detail
    else:
        status = next(n for kind, n in _STATUSES.items() if isinstance(error, kind))
        said = str(error)
    return _json({"error": said.encode(errors="replace").decode()}, status)
