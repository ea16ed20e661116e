"""Agents as people already have them, on a scripted model."""

from langchain.agents import create_agent
from langchain_core import tools as lc
from langchain_core.messages import ToolMessage

from oncourse.testing import ScriptedModel
from tests.world import fact


@lc.tool
def lookup(name: str) -> str:
    """Look a coating up."""
    return f"Trial log.\n\n{fact(name)}\n\nThe lottery was won by a plumber."


def following(*replies):
    """A model that goes by the turn, so that a new one can take over after a restart."""
    return ScriptedModel(executor=lambda request: reply_to(request, replies[request.turn - 1]))


def reply_to(request, reply):
    return reply(request) if callable(reply) else reply


def theirs(*replies, tools=(lookup,), **options):
    return create_agent(following(*replies), list(tools), **options)


def results(request):
    return [message.text for message in request.messages if isinstance(message, ToolMessage)]


def claims(run):
    return [finding.claim for finding in run.findings]
