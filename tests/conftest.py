import os

import pytest


@pytest.fixture(autouse=True)
def no_keys_and_no_home(monkeypatch):
    """No test may reach a real provider or a real home."""
    for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OPENAI_API_KEY", "ONCOURSE_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    # Or a search's order would depend on whether this machine has the embedding model.
    monkeypatch.setenv("ONCOURSE_RERANK", "0")


@pytest.fixture
def home(tmp_path):
    return tmp_path / "home"


@pytest.fixture(scope="session")
def embedding_model():
    """The real model, downloaded once. Without it a test is skipped, unless CI requires it."""
    from oncourse import InputError
    from oncourse.calls.embedding import embedder

    try:
        embedder(download=True)
    except InputError as error:
        if os.environ.get("ONCOURSE_TESTS_NEED_ALL"):
            raise
        pytest.skip(str(error))
