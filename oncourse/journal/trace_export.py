"""Sets up span export from the standard OTEL_* variables, in oncourse's own processes."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import entry_points
from typing import Any

from opentelemetry import trace


@contextmanager
def exporting(tell: Callable[[str], None]) -> Iterator[None]:
    """Export spans within the block. An existing provider is kept. `tell` gets any setup error."""
    if not has_provider() and (names := _exporters()):
        try:
            trace.set_tracer_provider(_provider(names))
        except (LookupError, ImportError, ValueError) as error:
            tell(f"No traces are sent: {error}")
    try:
        yield
    finally:
        # A run process of the server exits without running exit handlers.
        if flush := getattr(trace.get_tracer_provider(), "force_flush", None):
            flush()


def _setting(*names: str) -> str:
    return next(filter(None, (os.environ.get(f"OTEL_{name}", "").strip() for name in names)), "")


def _exporters() -> list[str]:
    """The entry point names of the configured exporters."""
    endpoint = _setting("EXPORTER_OTLP_TRACES_ENDPOINT", "EXPORTER_OTLP_ENDPOINT")
    protocol = _setting("EXPORTER_OTLP_TRACES_PROTOCOL", "EXPORTER_OTLP_PROTOCOL")
    asked = _setting("TRACES_EXPORTER").lower() or ("otlp" if endpoint else "")
    names = [name for name in map(str.strip, asked.split(",")) if name not in ("", "none")]
    otlp = "otlp_proto_grpc" if protocol.lower() == "grpc" else "otlp_proto_http"
    disabled = _setting("SDK_DISABLED").lower() == "true"
    return [] if disabled else [otlp if name == "otlp" else name for name in names]


def _provider(names: list[str]) -> trace.TracerProvider:
    exporters = [*map(_exporter, names)]
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    resource = Resource.create()
    if str(resource.attributes["service.name"]).startswith("unknown_service"):
        resource = Resource.create({"service.name": "oncourse"})
    provider = TracerProvider(resource=resource)
    for exporter in exporters:
        provider.add_span_processor(BatchSpanProcessor(exporter))
    return provider


def _exporter(name: str) -> Any:
    for entry in entry_points(group="opentelemetry_traces_exporter", name=name):
        return entry.load()()
    if name in ("console", "otlp_proto_http"):
        raise LookupError("they need an extra: pip install 'oncourse[traces]'")
    if name == "otlp_proto_grpc":
        raise LookupError(
            "gRPC needs a package: pip install opentelemetry-exporter-otlp-proto-grpc"
        )
    raise LookupError(f"no exporter {name!r} is installed. Set OTEL_TRACES_EXPORTER to otlp.")


def has_provider() -> bool:
    """Whether this process has a tracer provider."""
    unset = trace.ProxyTracerProvider | trace.NoOpTracerProvider
    return not isinstance(trace.get_tracer_provider(), unset)
