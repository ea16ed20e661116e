import pytest


@pytest.fixture(autouse=True)
def no_keys_and_no_home(monkeypatch):
    """No test may reach a real provider or a real home."""
    for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OPENAI_API_KEY", "ONCOURSE_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("LANGSMITH_TRACING", "false")


@pytest.fixture
def home(tmp_path):
    return tmp_path / "home"
