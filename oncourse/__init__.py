"""Research agents that run for days and stay on their goal."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from oncourse.adapters.mcp import MCPServer as MCPServer
    from oncourse.adapters.tool_decorator import tool as tool
    from oncourse.agent.agent import Agent as Agent
    from oncourse.agent.roles import ModelExecutor as ModelExecutor
    from oncourse.agent.run import Run as Run
    from oncourse.agent.standalone_gate import agate as agate, gate as gate
    from oncourse.executors.command.command import Command as Command
    from oncourse.graphs.step import Step as Step
    from oncourse.journal.pauses import ask as ask, wait_for as wait_for, wait_until as wait_until
    from oncourse.records.artifact import (
        Artifact as Artifact,
        Finding as Finding,
        Quote as Quote,
        Source as Source,
    )
    from oncourse.records.brief import Brief as Brief, View as View
    from oncourse.records.budget import Budget as Budget
    from oncourse.records.case import Case as Case, Verdict as Verdict
    from oncourse.records.errors import (
        ActionRefusedError as ActionRefusedError,
        InputError as InputError,
        OncourseError as OncourseError,
        RunBusyError as RunBusyError,
        StorageError as StorageError,
        ToolError as ToolError,
    )
    from oncourse.records.events import Event as Event
    from oncourse.records.goal import Goal as Goal
    from oncourse.records.pause import Pause as Pause
    from oncourse.records.subgoal import Plan as Plan, Subgoal as Subgoal
    from oncourse.records.usage import Price as Price

# Imported on first use, so that `oncourse --help` does not wait for LangGraph.
_MODULES = {
    "agent.agent": ["Agent"],
    "agent.standalone_gate": ["agate", "gate"],
    "agent.roles": ["ModelExecutor"],
    "agent.run": ["Run"],
    "adapters.mcp": ["MCPServer"],
    "graphs.step": ["Step"],
    "journal.pauses": ["ask", "wait_for", "wait_until"],
    "adapters.tool_decorator": ["tool"],
    "executors.command.command": ["Command"],
    "records.artifact": ["Artifact", "Finding", "Quote", "Source"],
    "records.brief": ["Brief", "View"],
    "records.budget": ["Budget"],
    "records.case": ["Case", "Verdict"],
    "records.errors": [
        "ActionRefusedError",
        "InputError",
        "OncourseError",
        "RunBusyError",
        "StorageError",
        "ToolError",
    ],
    "records.events": ["Event"],
    "records.goal": ["Goal"],
    "records.pause": ["Pause"],
    "records.subgoal": ["Plan", "Subgoal"],
    "records.usage": ["Price"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}

if not TYPE_CHECKING:
    __all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'oncourse' has no attribute {name!r}")
    return getattr(import_module(f"oncourse.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
