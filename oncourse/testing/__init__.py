"""Scripted models and a manual clock, to test your agents with no API key and no waiting."""

from oncourse.testing.manual_clock import ManualClock
from oncourse.testing.scripted import Request, ScriptedModel, ScriptError, accept_all, call, finish

__all__ = ["ManualClock", "Request", "ScriptError", "ScriptedModel", "accept_all", "call", "finish"]
