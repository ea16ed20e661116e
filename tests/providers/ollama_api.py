"""A stand-in for Ollama. Where Ollama would drop the start of a prompt, it refuses."""

import json

from tests.claude_api import Reply
from tests.claude_rules import Failure, require
from tests.providers.stand_in import Asked, StandIn, text_of, tokens_in

DEFAULT_CONTEXT = 4_096
# Each model's context, abilities and Modelfile parameters.
MODELS = {
    "qwen3:8b": (40_960, ["completion", "tools", "thinking"], ""),
    "qwen3:4b": (40_960, ["completion", "tools", "thinking"], ""),
    "deepseek-r1": (131_072, ["completion", "thinking"], "num_ctx   16384\nstop   <end>"),
    "gemma2:2b": (8_192, ["completion"], ""),
}


class Ollama(StandIn):
    def __init__(self, *respond):
        super().__init__(*respond)
        self.environment = {"OLLAMA_HOST": self.url}

    def about(self, path, body):
        if path != "/api/show":
            return None
        context, abilities, parameters = _model(body)
        info = {"general.architecture": "llama", "llama.context_length": context}
        if body["model"] == "qwen3:4b":
            info["general.parameter_count"] = 4_022_468_096
        return {"model_info": info, "capabilities": abilities, "parameters": parameters}

    def error(self, failure):
        return failure.headers, {"error": failure.message}

    def read(self, path, headers, body):
        name, (most, abilities, _), options = body["model"], _model(body), body["options"]
        require("tools" in abilities or not body.get("tools"), f"{name} does not support tools")
        require("thinking" in abilities or not body.get("think"), f"{name} does not think")
        context = min(options.get("num_ctx", DEFAULT_CONTEXT), most)
        require(tokens_in(body["messages"]) <= context, "the prompt would be cut in silence")
        system, *turns = body["messages"]
        said = [each["content"] for each in turns if each["role"] in ("user", "tool")]
        tools = {t["function"]["name"]: t["function"]["parameters"] for t in body.get("tools", [])}
        schema, limit, effort = body.get("format"), options["num_predict"], body.get("think")
        return Asked(path, body, name, system["content"], said, tools, schema, limit, effort)

    def reply(self, asked, reply):
        if reply.needs > asked.limit:
            reply = Reply(stop="max_tokens")
        calls = [{"function": {"name": name, "arguments": given}} for name, given in reply.calls]
        message = {"role": "assistant", "content": text_of(reply), "tool_calls": calls}
        end = {"message": {"role": "assistant", "content": ""}, "done": True}
        end["done_reason"] = "length" if reply.stop == "max_tokens" else "stop"
        end |= {"prompt_eval_count": tokens_in(asked.body), "eval_count": 100}
        lines = [{"message": message, "done": False}, *([] if reply.fault else [end])]
        return "".join(json.dumps({"model": asked.model, **each}) + "\n" for each in lines)


def _model(body):
    if body["model"] not in MODELS:
        raise Failure(404, "", f"model '{body['model']}' not found")
    return MODELS[body["model"]]
