from .adapters.mcp import MCPServer as MCPServer
from .adapters.tool_decorator import tool as tool
from .agent.agent import Agent as Agent
from .agent.roles import ModelExecutor as ModelExecutor
from .agent.run import Run as Run
from .agent.standalone_gate import agate as agate, gate as gate
from .executors.command.command import Command as Command
from .graphs.step import Step as Step
from .journal.pauses import ask as ask, wait_for as wait_for, wait_until as wait_until
from .journal.polling import poll as poll
from .records.artifact import (
    Artifact as Artifact,
    Finding as Finding,
    Quote as Quote,
    Source as Source,
)
from .records.brief import Brief as Brief, View as View
from .records.budget import Budget as Budget
from .records.case import Case as Case, Verdict as Verdict
from .records.errors import (
    ActionRefusedError as ActionRefusedError,
    InputError as InputError,
    OncourseError as OncourseError,
    RunBusyError as RunBusyError,
    StorageError as StorageError,
    ToolError as ToolError,
)
from .records.events import Event as Event
from .records.goal import Goal as Goal
from .records.pause import Pause as Pause
from .records.subgoal import Plan as Plan, Subgoal as Subgoal
from .records.usage import Price as Price
