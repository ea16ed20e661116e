"""The public surface, as a list of facts for each name.

A name is the way that a program reaches the thing, such as `Run.findings[].claim`. So a module can
move, and a class that is not exported can be renamed, with no change here.
"""

import dataclasses
import inspect
import re
from contextlib import suppress
from enum import EnumType
from importlib import import_module
from typing import Literal, get_args, get_origin
from unittest import mock

from fastapi import FastAPI
from fastapi.testclient import TestClient
from pydantic import BaseModel
from starlette.routing import Mount
from typer.core import TyperArgument, TyperGroup

import oncourse
from oncourse.cli import main
from oncourse.testing import ManualClock

PACKAGES = ["oncourse", "oncourse.tools", "oncourse.testing"]
# One route serves all of a run's lists, so each is asked for by name.
LISTS = ["subgoals", "attempts", "findings", "rejected", "events", "checkpoints", "goals"]
REQUIRES = "requires "


def describe(folder):
    """Today's surface. `folder` is for a run, which gives a sample of each object returned."""
    surface = exported() | returned(folder) | stored() | commands() | routes(folder / "home")
    return dict(sorted(surface.items()))


def breaks(released, current):
    """Each way in which a program written for `released` could fail on `current`."""
    found = []
    for name, facts in released.items():
        if name not in current:
            found.append(f"{name} is gone")
            continue
        for fact in facts:
            if fact not in current[name] and not fact.startswith(REQUIRES):
                found.append(f"{name} no longer {fact}")
        for fact in current[name]:
            if fact not in facts and fact.startswith(REQUIRES):
                found.append(f"{name} now {fact}")
    return found


# Python


def exported():
    surface = {}
    for package in map(import_module, PACKAGES):
        for each in package.__all__:
            name, thing = f"{package.__name__}.{each}", getattr(package, each)
            if not inspect.isclass(thing):
                surface[name] = function_facts(thing)
            elif thing is oncourse.Run:  # Only an agent can make one.
                surface |= {name: ["is a class"]} | members(name, thing)
            else:
                surface |= {name: class_facts(thing)} | members(name, thing)
    return surface


def returned(folder):
    """Objects of classes that are not exported, and attributes that only an instance has."""
    (folder / "notes").mkdir()
    (folder / "notes" / "alumina.md").write_text("The alumina coating lasted 800 cycles.")
    question = "How many cycles did the alumina coating last?"
    goal = oncourse.Goal(
        objective=question, sources=[str(folder / "notes")], series="coatings", schedule="weekly"
    )
    agent = oncourse.Agent("offline", home=folder / "home", clock=ManualClock())
    run, series = agent.run(goal, run_id="r"), agent.series("coatings")
    gated = oncourse.gate(question, {"findings": [{"claim": "It lasts."}]}, {}, judge="offline")
    samples = {
        "Agent.replay()": agent.replay("r"),
        "Agent.series()": series,
        "Agent.series().ask()": series.ask(question),
        "Agent.series().memory()[]": series.memory()[0],
        "Agent.series().schedule": series.schedule,
        "Command()": oncourse.Command(["true"]),
        "MCPServer()": oncourse.MCPServer(["true"]),
        "Run.checkpoints()[]": run.checkpoints()[0],
        "Run.findings[]": run.findings[0],
        "Run.findings[].evidence[]": run.findings[0].evidence[0],
        "Run.subgoals[]": run.subgoals[0],
        "Run.usage": run.usage,
        "gate()": gated,
        "gate().rejected[]": gated.rejected[0],
        "tool()": oncourse.tool(lambda: None),
    }
    surface = members("oncourse.Case.evidence[]", record_in(oncourse.Case, "evidence"))
    for name, sample in samples.items():
        surface |= members(f"oncourse.{name}", type(sample))
        for attribute in vars(sample):
            if not attribute.startswith("_"):
                surface.setdefault(f"oncourse.{name}.{attribute}", ["is an attribute"])
    return surface


def stored():
    """Each kind of event, and its records. Old ones must load, so new fields need defaults."""
    kinds, classes = {}, [oncourse.Event]
    for each in classes:
        classes += each.__subclasses__()
        if not each.model_fields["kind"].is_required():
            kinds[each.model_fields["kind"].default] = each
    setup, result = record_in(kinds["started"], "setup"), record_in(kinds["merged"], "result")
    accepted = record_in(result, "accepted")
    records = kinds | {
        "assessed.criteria[]": record_in(kinds["assessed"], "criteria"),
        "merged.result": result,
        "merged.result.accepted[]": accepted,
        "merged.result.accepted[].evidence[]": record_in(accepted, "evidence"),
        "merged.result.rejected[]": record_in(result, "rejected"),
        "model_call.usage": record_in(kinds["model_call"], "usage"),
        "started.setup": setup,
        "started.setup.recipe": record_in(setup, "recipe"),
    }
    surface = {}
    for name, record in records.items():
        fields = arguments_of(record).values()
        surface[f"event {name}"] = argument_facts(fields)
        surface |= members(f"event {name}", record, without=oncourse.Event.model_fields)
    return surface


def within(annotation):
    yield annotation
    for each in get_args(annotation):
        yield from within(each)


def record_in(model, field):
    types = filter(inspect.isclass, within(model.model_fields[field].annotation))
    return next(each for each in types if issubclass(each, BaseModel))


def is_ours(kind):
    return kind.__module__.partition(".")[0] == "oncourse"


def fields_of(kind):
    if dataclasses.is_dataclass(kind):
        return {field.name: field.type for field in dataclasses.fields(kind)}
    return {name: field.annotation for name, field in getattr(kind, "model_fields", {}).items()}


def inherited(kind):
    """The names that it has from another library's class, which are that library's to change."""
    foreign = [base for base in kind.__mro__ if not is_ours(base)]
    return {name for base in foreign for name in (*vars(base), *fields_of(base))}


def members(name, kind, without=()):
    facts = {}
    for base in filter(is_ours, kind.__mro__):
        for member in vars(base):
            value = inspect.getattr_static(kind, member)
            if isinstance(value, classmethod | staticmethod):
                facts[member] = ["is called on the class", *function_facts(getattr(kind, member))]
            elif inspect.isfunction(value):
                facts[member] = function_facts(value, skip=1)
            else:
                facts[member] = ["is an attribute"]
    for field, annotation in fields_of(kind).items():
        choices = [each for each in within(annotation) if get_origin(each) is Literal]
        values = [f"may be {value!r}" for each in choices for value in get_args(each)]
        facts[field] = ["is an attribute", *values]
    hidden = {*inherited(kind), *without}
    return {
        f"{name}.{member}": each
        for member, each in facts.items()
        if not member.startswith("_") and member not in hidden
    }


def arguments_of(kind):
    if not issubclass(kind, BaseModel):
        return inspect.signature(kind).parameters
    kind.model_rebuild()  # A record has no signature until it is first used.
    arguments = dict(inspect.signature(kind).parameters)
    for name, field in kind.model_fields.items():
        if field.default_factory and name in arguments:
            arguments[name] = arguments[name].replace(default=field.default_factory())
    return arguments


def class_facts(kind):
    bases = [
        f"is a kind of {base.__name__}"
        for base in kind.__mro__[1:]
        if base.__name__ in (*oncourse.__all__, "BaseModel", "BaseChatModel")
        or issubclass(base, BaseException)
    ]
    if issubclass(kind, BaseException):
        return ["is a class", *bases]
    foreign = inherited(kind)
    ours = [each for name, each in arguments_of(kind).items() if name not in foreign]
    return ["is a class", *bases, *argument_facts(ours)]


def function_facts(function, skip=0):
    kind = "is async" if inspect.iscoroutinefunction(function) else "is a function"
    parameters = list(inspect.signature(function).parameters.values())[skip:]
    return [kind, *argument_facts(parameters)]


def argument_facts(parameters):
    facts = []
    for position, each in enumerate(parameters, 1):
        if each.kind is each.VAR_POSITIONAL:
            facts.append(f"takes any arguments from position {position}")
            continue
        if each.kind is each.VAR_KEYWORD:
            facts.append("takes any keywords")
            continue
        if each.kind is not each.KEYWORD_ONLY:
            facts.append(f"takes {each.name} at position {position}")
        if each.kind is not each.POSITIONAL_ONLY:
            facts.append(f"takes {each.name} by name")
        if each.default is each.empty:
            facts.append(REQUIRES + each.name)
        else:
            facts.append(f"defaults to {each.name}={each.default!r}")
    return facts


# The command line


def commands():
    # The program is caught as it starts, wherever it is defined.
    with mock.patch.object(TyperGroup, "main", autospec=True) as start, suppress(SystemExit):
        main(["--help"])
    program = start.call_args.args[0]
    surface = command_facts("command oncourse", program)
    for name, command in program.commands.items():
        surface |= command_facts(f"command oncourse {name}", command)
    surface["command oncourse"] += [
        f"has help at {flag}" for flag in program.context_settings["help_option_names"]
    ]
    return surface


def command_facts(name, command):
    surface, position = {name: ["is a command"]}, 0
    for each in command.params:
        facts = [f"defaults to {each.default!r}"] if not each.required else []
        if isinstance(each, TyperArgument):
            position += 1
            labels = [f"argument {position}"]
            for number, word in enumerate(each.metavar.split(), 1):
                facts += [f"takes {one} as word {number}" for one in word.strip("[].").split("|")]
        else:
            labels = [*each.opts, *each.secondary_opts]
            facts.append("is a switch" if each.is_flag else "takes a value")
        if each.multiple or each.nargs == -1:
            facts.append("may be repeated")
        if each.envvar:
            facts.append(f"reads ${each.envvar}")
        if isinstance(choices := each.type_descriptor.annotation, EnumType):
            facts += [f"may be {choice.value}" for choice in choices]
        if each.required:
            surface[name].append(REQUIRES + labels[0])
        surface |= {f"{name} {label}": facts for label in labels}
    return surface


# The server


class AboutToServe(BaseException):
    pass


def served_app(home):
    """The app that `oncourse serve` builds, caught just before it would serve."""
    with (
        mock.patch.object(FastAPI, "setup", autospec=True, side_effect=FastAPI.setup) as built,
        mock.patch("uvicorn.Server", side_effect=AboutToServe),
        mock.patch("uvicorn.Config"),
        mock.patch("signal.signal"),
        suppress(AboutToServe),
    ):
        main(["serve", "--port", "0", "--home", str(home)])
    return built.call_args.args[0]


def routes(home):
    app = served_app(home)
    api, client = app.openapi(), TestClient(app)
    surface = {f"route GET {r.path}/": ["serves files"] for r in app.routes if isinstance(r, Mount)}
    for path, methods in api["paths"].items():
        for method, operation in methods.items():
            name = f"route {method.upper()} {re.sub(r'{.*?}', '*', path)}"
            surface[name] = ["is a route", *operation_facts(operation, api["components"])]
    for name in LISTS:
        if (reply := client.get(f"/api/runs/r/{name}")).is_success:
            surface[f"route GET /api/runs/*/{name}"] = [f"gives {key}" for key in reply.json()]
    return surface


def operation_facts(operation, components):
    fields = [
        (f"?{each['name']}", each["schema"], each["required"])
        for each in operation.get("parameters", ())
        if each["in"] == "query"
    ]
    if "requestBody" in operation:
        reference = operation["requestBody"]["content"]["application/json"]["schema"]["$ref"]
        body = components["schemas"][reference.rpartition("/")[2]]
        required = body.get("required", ())
        fields += [(name, each, name in required) for name, each in body["properties"].items()]
    facts = []
    for name, schema, is_required in fields:
        default = f"defaults to {name}={schema.get('default')!r}"
        facts += [f"takes {name}", REQUIRES + name if is_required else default]
    return facts
