"""Research agents that run for days and stay on their goal."""

import lazy_loader

# `__init__.pyi` lists the exports. Each is imported on first use, so that `oncourse --help` does
# not wait for LangGraph.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
