"""The agent that runs a program: its planner, executors, judge and scripted model."""

import asyncio
import re
from collections.abc import Sequence
from typing import Any

from evals.faults.cases import MODEL_FAULTS
from evals.faults.outside import LOCK
from evals.faults.services import InjectedError, Services, fact, page_about, sync_page_about, to_end
from oncourse import Agent, Artifact, Brief, Case, Finding, Quote, Subgoal, Verdict
from oncourse.records.subgoal import SubgoalState
from oncourse.testing import Request, ScriptedModel, call, finish

# Well past oncourse's own bound, so that a sequence still ends if that bound fails.
_MOST_REPLACEMENTS = 7
_PRICES = {"scripted": {"input": 1, "output": 1}}


def _name_in(task: str) -> str:
    return re.findall(r"Study sample ([a-c][+xy]*)\.", task)[0]


def _fits(text: str, goal: str) -> Verdict:
    excluded = re.findall(r"Anything on sample (\w)", goal)
    return Verdict(not any(f"sample {letter}" in text.lower() for letter in excluded))


class Cast:
    def __init__(self, services: Services) -> None:
        self._services, self._outside = services, services.outside

    def agent(self, **settings: Any) -> Agent:
        outside, program = self._outside, self._outside.program
        model = ScriptedModel(
            planner=self._served(self._model_plan),
            executor=self._served(self._model_work),
            judge=self._served(self._model_rule),
            writer=self._served(self._model_write),
        )
        executors = {"sync": self._sync_work, "async": self._async_work, "model": model}
        return Agent(
            planner=model if program.model_roles == "all" else lambda v: self._plan(v.subgoals),
            executors={job.executor: executors[job.executor] for job in program.jobs}
            | {"default": self._sync_work},
            judge=self._rule if program.model_roles == "none" else model,
            tools=self._services.tools(),
            budget=program.agent_budget,
            prices=_PRICES,
            home=outside.home,
            clock=outside.clock,
            concurrency=program.concurrency,
            max_attempts=program.max_attempts,
            **settings,
        )

    def _plan(self, subgoals: Sequence[SubgoalState]) -> list[Subgoal]:
        """The program's jobs, and later a replacement for each that has failed."""
        if not subgoals:
            return [self._subgoal(name) for name in "abc"[: len(self._outside.program.jobs)]]
        known = {each.id for each in subgoals}
        failed = [each.id for each in subgoals if each.status == "failed" and not each.item]
        new = [f"{name}+" for name in failed if len(name) <= _MOST_REPLACEMENTS]
        return [self._subgoal(name) for name in new if name not in known]

    def _subgoal(self, name: str) -> Subgoal:
        job = self._services.job(name)
        after = [chr(ord(name) - 1)] if job.after and name in ("b", "c") else []
        task = f"Study sample {name}{'{item}' if job.each else ''}."
        each = ["x", "y"] if job.each else None
        return Subgoal(id=name, task=task, after=after, each=each, executor=job.executor)

    def _rule(self, case: Case) -> Verdict:
        return _fits(case.text, " ".join(case.goal.out_of_scope))

    def _labels(self, name: str) -> list[str]:
        return [f"{name}/{number}" for number in range(len(self._services.job(name).actions))]

    async def _take(self, label: str, sync: bool) -> None:
        try:
            await self._services.take(label, sync)
        except Exception:
            if not self._services.job(label).insists:
                raise
            await self._services.take(label, sync)

    def _sync_work(self, brief: Brief) -> Artifact:
        for label in self._labels(name := _name_in(brief.subgoal.task)):
            to_end(self._take(label, sync=True))
        return _artifact(name, sync_page_about(name).uri)

    async def _async_work(self, brief: Brief) -> Artifact:
        labels = self._labels(name := _name_in(brief.subgoal.task))
        if self._services.job(name).parallel:
            await asyncio.gather(*(self._take(label, sync=False) for label in labels))
        else:
            for label in labels:
                await self._take(label, sync=False)
        return _artifact(name, (await page_about(name)).uri)

    def _served(self, script: Any) -> Any:
        """A script behind a provider that fails, and that bills each request which it takes."""
        outside, secret = self._outside, self._outside.program.secret

        def serve(request: Request) -> Any:
            fault = outside.due(MODEL_FAULTS)
            if fault in ("model overloaded", "model key refused"):
                return InjectedError(secret, 529 if fault == "model overloaded" else 401)
            with LOCK:
                outside.calls += 1
                outside.count("model call")
            self._services.chance()
            return ConnectionError(f"injected, for {secret}") if fault else script(request)

        return serve

    def _model_plan(self, request: Request) -> list[Subgoal]:
        run = self._outside.run()
        assert run
        return self._plan(run.subgoals)

    def _model_work(self, request: Request) -> Any:
        name = _name_in(request.messages[1].text)
        job, services = self._services.job(name), self._services
        made = [c["args"] for m in request.messages for c in getattr(m, "tool_calls", ())]
        results = [message for message in request.messages if message.type == "tool"]
        failures: dict[str, list[bool]] = {label: [] for label in self._labels(name)}
        for arguments, result in zip(made, results, strict=True):
            if label := arguments.get("label"):
                failures[label].append(result.status == "error" and "refused" not in result.text)
        due = [each for each, so_far in failures.items() if so_far in ([], [True] * job.insists)]
        calls = [
            call(services.tool(services.action(each).kind, False).name, **services.arguments(each))
            for each in (due if job.parallel else due[:1])
        ]
        if calls:
            return [*calls, call("page_about", name=name)] if request.turn == 1 else calls
        if any(so_far[-1] for so_far in failures.values()):
            return finish()
        cited = [number for number, text in request.passages.items() if fact(name) in text]
        return finish((fact(name), cited))

    def _model_rule(self, request: Request) -> list[Verdict]:
        return [_fits(case.get("text", ""), request.messages[0].text) for case in request.cases]

    def _model_write(self, request: Request) -> dict[str, Any]:
        sentences = [{"text": text, "findings": [n]} for n, text in request.passages.items()]
        return {"sentences": sentences}


def _artifact(name: str, uri: str) -> Artifact:
    return Artifact(
        findings=[Finding(claim=fact(name), evidence=[Quote(text=fact(name), uri=uri)])]
    )
