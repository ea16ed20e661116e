"""The command line sends spans where the standard variables say."""

import os

import pytest
from opentelemetry import trace
from opentelemetry.util._once import Once

from tests.web.server_process import Collector


@pytest.fixture(autouse=True)
def a_provider_can_be_set_again(monkeypatch):
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", None)
    monkeypatch.setattr(trace, "_TRACER_PROVIDER_SET_ONCE", Once())
    for name in [name for name in os.environ if name.startswith("OTEL_")]:
        monkeypatch.delenv(name)
    yield
    getattr(trace.get_tracer_provider(), "shutdown", list)()


@pytest.mark.parametrize(
    ("variables", "service"),
    [
        ({}, "oncourse"),
        ({"OTEL_SERVICE_NAME": "lab", "OTEL_TRACES_EXPORTER": "OTLP "}, "lab"),
        ({"OTEL_TRACES_EXPORTER": "none"}, None),
        ({"OTEL_SDK_DISABLED": "true"}, None),
    ],
)
def test_spans_have_arrived_when_the_command_returns(cli, monkeypatch, variables, service):
    with Collector() as collector:
        for name, value in {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url, **variables}.items():
            monkeypatch.setenv(name, value)

        assert cli.start("question").code == 3

    names = ["invoke_agent default", "invoke_workflow oncourse"]
    assert collector.spans == [(service, "r", name) for name in names if service]


def test_an_exporter_that_is_not_installed_gets_one_line_and_stops_no_run(cli, monkeypatch):
    monkeypatch.setenv("OTEL_TRACES_EXPORTER", "pigeon")

    done = cli.start("plain", "--json")

    assert (done.code, done.json["status"]) == (0, "completed")
    assert done.err.startswith("No traces are sent: no exporter 'pigeon' is installed.")
