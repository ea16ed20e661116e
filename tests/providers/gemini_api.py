"""A stand-in for the Gemini Developer API's `generateContent`."""

import base64
import re

from tests.claude_api import Reply
from tests.claude_rules import Failure, require
from tests.providers.stand_in import KEY, Asked, StandIn, text_of, tokens_in

_SIGNATURE = base64.b64encode(b"a thought").decode()
_STATUSES = {400: "INVALID_ARGUMENT", 403: "PERMISSION_DENIED", 404: "NOT_FOUND"}
_STATUSES |= {429: "RESOURCE_EXHAUSTED", 503: "UNAVAILABLE"}
_FINISHES = {"max_tokens": "MAX_TOKENS", "content_filter": "RECITATION"}


class Gemini(StandIn):
    def __init__(self, *respond):
        super().__init__(*respond)
        self.environment = {"GOOGLE_GEMINI_BASE_URL": self.url, "GOOGLE_API_KEY": KEY}
        self.environment["GOOGLE_GENAI_USE_VERTEXAI"] = "false"

    def error(self, failure):
        """The time to wait is in the body, not in a header."""
        details = [{"reason": failure.code}] if failure.code else []
        if wait := failure.headers.get("retry-after"):
            details.append({"retryDelay": f"{wait}s"})
        about = {"code": failure.status, "message": failure.message, "details": details}
        return {}, {"error": about | {"status": _STATUSES[failure.status]}}

    def read(self, path, headers, body):
        if headers["x-goog-api-key"] != KEY:
            said = "API key not valid. Please pass a valid API key."
            raise Failure(400, "", said, code="API_KEY_INVALID")
        if not (route := re.fullmatch(r"/v1\w*/models/(gemini-.+):generateContent", path)):
            raise Failure(404, "", f"{path} is not found.")
        config, said, waiting = body["generationConfig"], [], []
        schema = config.get("responseJsonSchema")
        require(
            not schema or config.get("responseMimeType") == "application/json",
            "A response schema needs the JSON mime type.",
        )
        for turn in body["contents"]:
            parts = turn["parts"]
            results = [part["functionResponse"] for part in parts if "functionResponse" in part]
            require(
                [each["name"] for each in results] == waiting,
                "The number of function response parts must equal that of function call parts.",
            )
            calls = [part for part in parts if "functionCall" in part]
            require(
                not calls or calls[0].get("thoughtSignature") == _SIGNATURE,
                "Function call is missing a thought_signature in functionCall parts.",
            )
            waiting = [part["functionCall"]["name"] for part in calls]
            if turn["role"] == "user":
                said += [part["text"] for part in parts if "text" in part]
                said += [str(value) for each in results for value in each["response"].values()]
        declared = [each for tool in body.get("tools", []) for each in tool["functionDeclarations"]]
        tools = {each["name"]: each.get("parameters") for each in declared}
        thinking = config.get("thinkingConfig", {})
        effort = (thinking.get("thinkingLevel") or thinking.get("thinking_level", "")).lower()
        system, limit = body["systemInstruction"]["parts"][0]["text"], config["maxOutputTokens"]
        return Asked(path, body, route[1], system, said, tools, schema, limit, effort or None)

    def reply(self, asked, reply):
        if reply.needs > asked.limit:
            reply = Reply(stop="max_tokens")
        usage = {"promptTokenCount": tokens_in(asked.body), "candidatesTokenCount": 100}
        if reply.stop == "refusal":
            blocked = {"blockReason": "PROHIBITED_CONTENT", "blockReasonMessage": reply.why}
            return {"promptFeedback": blocked, "usageMetadata": usage}
        parts = [{"functionCall": {"name": name, "args": given}} for name, given in reply.calls]
        parts = parts or [{"text": text_of(reply)}]
        parts[0]["thoughtSignature"] = _SIGNATURE
        finish = _FINISHES.get(reply.stop, "STOP")
        candidate = {"content": {"role": "model", "parts": parts}, "finishReason": finish}
        return {"candidates": [candidate], "usageMetadata": usage, "modelVersion": asked.model}
