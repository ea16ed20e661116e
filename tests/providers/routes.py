"""Each way to a hosted or local model, with the stand-in behind it."""

from oncourse import Agent
from tests.calls.research import accept, action, diligent, lookup, role_of, subgoals
from tests.claude_api import ClaudeAPI, Reply
from tests.providers.bedrock_api import Bedrock
from tests.providers.gemini_api import Gemini
from tests.providers.ollama_api import Ollama
from tests.providers.openai_api import OpenAI

ROUTES = {
    "anthropic": (ClaudeAPI, "claude-sonnet-5-6"),
    "bedrock": (Bedrock, "bedrock:us.anthropic.claude-sonnet-5-6"),
    "chat completions": (OpenAI, "openai:gpt-4o"),
    "responses": (OpenAI, "openai:gpt-5.6"),
    "gemini": (Gemini, "google_genai:gemini-3.5-flash"),
    "ollama": (Ollama, "ollama:qwen3:8b"),
}


def working(request):
    """Like `diligent`, for a model that may have no native tool calls."""
    if (request.schema or {}).get("title") != "Action":
        return diligent(request)
    name, arguments = action(request.said)
    return Reply({"action": {"tool": name, "arguments": arguments}})


def except_for(word, answer):
    """Like `diligent`, except to an executor's requests that have this word."""

    def respond(request):
        if role_of(request) == "executor" and word in request.said[0]:
            return answer
        return diligent(request) if "Look up" in request.said[0] else Reply("Hello.")

    return respond


def executing(model, home, *coatings, **settings):
    """An agent in which the model is only the executor."""
    roles = {"planner": subgoals(*coatings), "executors": {"default": model}, "judge": accept}
    return Agent(**{"tools": [lookup], "home": home} | roles | settings)
