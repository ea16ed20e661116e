import gc
import os
import shutil

import pytest

from tests import intervals

# A test that uses one of these fixtures, itself or through another, gets the marker.
MARKERS = {"page": "browser", "postgres": "postgres", "embedding_model": "slow"}
OTHER_PROVIDERS = ("AWS_", "AZURE_OPENAI_", "GEMINI_", "GOOGLE_", "OLLAMA_")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    # Imports leave little garbage, and no later collection need go through what they made.
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.set_threshold(20_000)
        gc.enable()


def pytest_itemcollected(item):
    for fixture, marker in MARKERS.items():
        if fixture in item.fixturenames:
            item.add_marker(marker)


@pytest.fixture(scope="session", autouse=True)
def short_intervals():
    intervals.shorten_for_runs()


@pytest.fixture(autouse=True)
def no_keys_and_no_home(monkeypatch):
    """No test may reach a real provider or a real home."""
    for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OPENAI_API_KEY", "ONCOURSE_HOME"):
        monkeypatch.delenv(name, raising=False)
    for name in [name for name in os.environ if name.startswith(OTHER_PROVIDERS)]:
        monkeypatch.delenv(name)
    # Or boto, finding no key, would ask the machine's metadata service for one.
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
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
    from oncourse.models.embedding import embedder

    try:
        embedder(download=True)
    except InputError as error:
        if os.environ.get("ONCOURSE_TESTS_NEED_ALL"):
            raise
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def pandoc_installed():
    if not (shutil.which("pandoc") or os.environ.get("ONCOURSE_TESTS_NEED_ALL")):
        pytest.skip("Pandoc is not installed. On Debian: apt-get install pandoc")


@pytest.fixture(scope="session")
def postgres():
    """A throwaway server. Without its programs a test is skipped, unless CI requires them."""
    from tests.postgres.server import Server, programs

    if not (found := programs()):
        why = "Postgres is not installed (no initdb). On Debian: apt-get install postgresql"
        if os.environ.get("ONCOURSE_TESTS_NEED_ALL"):
            pytest.fail(why)
        pytest.skip(why)
    with Server(found) as server:
        yield server


@pytest.fixture
def url(postgres, tmp_path, monkeypatch):
    """The URL, with its password, of an empty database."""
    for name in [name for name in os.environ if name.startswith("PG")]:
        monkeypatch.delenv(name)
    monkeypatch.delenv("ONCOURSE_HEARTBEAT", raising=False)
    monkeypatch.setenv("ONCOURSE_FOLDER", str(tmp_path / "machine"))
    with postgres.database() as made:
        yield made
