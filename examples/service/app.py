"""A web service that picks a coating for each of its users, and orders a sample once they approve.

python examples/service/app.py [PORT]

It keeps its runs in .oncourse/, and each user's own notes and orders in users/NAME/. With no MODEL
in the environment, such as anthropic:claude-sonnet-5-6, a script stands in for the model.
docs/how-to/products.md explains it.
"""

import os
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import uvicorn
from fastapi import Body, Depends, FastAPI, Header, HTTPException, Request
from fastapi.responses import JSONResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from fastapi.sse import EventSourceResponse, ServerSentEvent
from langgraph.runtime import get_runtime
from pydantic import BaseModel
from stand_in import STAND_IN

from oncourse import Agent, Goal, InputError, Pause, Run, RunBusyError, Subgoal, tool

SHARED_NOTES = Path(__file__).parent.parent / "coatings"


@dataclass
class User:
    """A run's context. It is never stored, so it could hold a connection or a key."""

    name: str
    folder: Path


# By bearer token. A real service looks its users up.
USERS = {f"{name}-token": User(name, Path("users", name).absolute()) for name in ("ann", "bob")}


class Choice(BaseModel):
    coating: str
    cycles: int


@tool(approval=True)
def order_sample(coating: str, idempotency_key: str) -> str:
    """Order a sample of a coating."""
    (folder := get_runtime(User).context.folder).mkdir(parents=True, exist_ok=True)
    with (folder / "orders.txt").open("a", encoding="utf-8") as orders:
        print(idempotency_key, coating, file=orders)
    return f"Order {idempotency_key} was placed."


agent = Agent(
    os.environ.get("MODEL") or STAND_IN,
    planner=[Subgoal(id="pick", task="Find the coating that suits the goal. Order a sample.")],
    tools=[order_sample],
    output=Choice,
    budget="200 calls",
)


def go_on(run: Run) -> None:
    """Resume in the background. If the run is being driven, it takes any answer by itself."""
    owner = next(user for user in USERS.values() if user.name == run.metadata["user"])
    with suppress(RunBusyError):
        agent.start(None, run.id, context=owner, wait=True)


@asynccontextmanager
async def lifespan(_: FastAPI) -> AsyncIterator[None]:
    for run in agent.runs():
        if run.is_due or any(pause.until for pause in run.pauses):
            go_on(run)
    yield


app = FastAPI(lifespan=lifespan)


@app.exception_handler(InputError)
@app.exception_handler(RunBusyError)
def refuse(_: Request, error: Exception) -> JSONResponse:
    return JSONResponse({"detail": str(error)}, 409 if isinstance(error, RunBusyError) else 400)


def signed_in(bearer: Annotated[HTTPAuthorizationCredentials, Depends(HTTPBearer())]) -> User:
    if bearer.credentials not in USERS:
        raise HTTPException(401, "There is no such user.")
    return USERS[bearer.credentials]


SignedIn = Annotated[User, Depends(signed_in)]


def own_run(run_id: str, user: SignedIn) -> Run:
    with suppress(InputError):
        if (run := agent.get(run_id)).metadata["user"] == user.name:
            return run
    raise HTTPException(404, "You have no such run.")


OwnRun = Annotated[Run, Depends(own_run)]


class RunView(BaseModel):
    id: str
    status: str
    pauses: list[Pause]
    output: Choice | None
    report: str


def view(run: Run) -> RunView:
    return RunView(**{name: getattr(run, name) for name in RunView.model_fields})


@app.post("/runs", status_code=201)
def start(question: Annotated[str, Body(embed=True, pattern=r"\S")], user: SignedIn) -> RunView:
    sources = [each for each in (SHARED_NOTES, user.folder / "notes") if each.is_dir()]
    # Not the bare text, which would be read as a path or as front matter if it looked like one.
    goal = Goal(objective=question, sources=sources)
    return view(agent.start(goal, context=user, metadata={"user": user.name}, wait=True))


@app.get("/runs")
def list_runs(user: SignedIn) -> list[str]:
    return [run.id for run in agent.runs(metadata={"user": user.name})]


@app.get("/runs/{run_id}")
def read(run: OwnRun) -> RunView:
    return view(run)


@app.get("/runs/{run_id}/events", response_class=EventSourceResponse)
async def progress(
    run: OwnRun, last_event_id: Annotated[int, Header()] = 0
) -> AsyncIterator[ServerSentEvent]:
    """Events until the run ends or waits. Their other fields may have unchecked text and paths."""
    async for event in run.afollow(after=last_event_id):
        yield ServerSentEvent(id=str(event.id), event=event.kind, data={"subgoal": event.subgoal})


@app.post("/runs/{run_id}/pauses/{pause_id}", status_code=204)
def answer(run: OwnRun, pause_id: str, approve: Annotated[bool, Body(embed=True)]) -> None:
    run.answer(pause_id, approve)
    go_on(run)


@app.post("/runs/{run_id}/forks", status_code=201)
def fork(run: OwnRun, checkpoint: Annotated[int, Body(embed=True)], user: SignedIn) -> RunView:
    return view(agent.fork(run.id, checkpoint, context=user))


@app.delete("/runs/{run_id}", status_code=204)
def delete(run: OwnRun) -> None:
    run.delete()


if __name__ == "__main__":
    uvicorn.run(app, port=int(sys.argv[1]) if sys.argv[1:] else 8000)
