"""Parts of a product for tests: a tenant, a graph that streams, and a recording callback."""

import threading
from dataclasses import dataclass, field

from langchain_core.callbacks import BaseCallbackHandler, adispatch_custom_event
from langchain_core.language_models import GenericFakeChatModel
from langgraph.graph import START, MessagesState, StateGraph

from tests.world import fact, read_page


@dataclass
class Tenant:
    name: str
    # Like a connection, it can be neither copied nor stored.
    lock: object = field(default_factory=threading.Lock)


def talker():
    """An executor graph that reads, sends a custom event of each sort, and streams its answer."""

    async def talk(state, runtime, config):
        read_page("a")
        user = config["configurable"].get("user")
        runtime.stream_writer({"tenant": getattr(runtime.context, "name", None), "user": user})
        await adispatch_custom_event("progress", 50)
        return {"messages": [await GenericFakeChatModel(messages=iter([fact("a")])).ainvoke("Go")]}

    return StateGraph(MessagesState).add_node(talk).add_edge(START, "talk").compile()


class Recorder(BaseCallbackHandler):
    """Notes each call as (sort, name, tags, metadata), and the chains that have no parent."""

    def __init__(self):
        self.calls, self.roots = [], []

    def on_chain_start(self, serialized, inputs, *, parent_run_id, name, **_):
        if parent_run_id is None:
            self.roots.append(name)

    def on_chat_model_start(self, serialized, messages, *, tags, metadata, parent_run_id, **_):
        assert parent_run_id
        self.calls.append(("model", metadata.get("oncourse_role"), tags, metadata))

    def on_tool_start(self, serialized, text, *, tags, metadata, parent_run_id, **_):
        assert parent_run_id
        self.calls.append(("tool", serialized["name"], tags, metadata))

    def names(self, sort):
        return [name for kind, name, *_ in self.calls if kind == sort]
