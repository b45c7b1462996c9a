"""Every test runs in a scratch home, from inside a fresh git repository called `orchard`."""

import gc
import os
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from pytest_textual_snapshot import SVGImageExtension

from nexus_core.runtime import catalog, schema
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import OPERATIONS, operation
from tests import posix_only
from tests.models import Models
from tests.search_services import Services
from tests.support import make_repo

SNAPSHOTS = Path(__file__).parent.parent / "snapshots"
SVGImageExtension.file_extension = "svg"
SVGImageExtension.dirname = classmethod(lambda cls, *, test_location: str(SNAPSHOTS / test_location.basename))

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=100, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

_FOREIGN = (
    *("NEXUS_", "CLAUDE", "ANTHROPIC_", "CODEX_", "GEMINI_", "OPENAI_", "XDG_", "GIT_", "NO_COLOR", "FORCE_COLOR"),
    *("DASHSCOPE_", "OLLAMA_", "TAVILY_", "BRAVE_", "GITHUB_", "GH_", "DOCKER_", "DBOS", "WORKSPACE_DIR"),
    *("MCP_", "ADMIN_", "SEARCH_SOURCE_MODE", "DEFAULT_PARAMETERS", "DDGS_"),
)


def pytest_collection_modifyitems(items):
    posix_only.mark(items)


def pytest_collection_finish():
    """Looking through every library's objects for garbage, again and again, would take a tenth of the run."""
    gc.freeze()
    gc.set_threshold(20_000, 2, 10)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """The user's home folder. Nexus's own is `.nexus` inside it."""
    folder = tmp_path / "home"
    folder.mkdir()
    for name in [name for name in os.environ if name.startswith(_FOREIGN) and name != "GIT_SSL_CAINFO"]:
        if not name.startswith("NEXUS_TEST_"):
            monkeypatch.delenv(name)
    for name in ("HOME", "USERPROFILE", "APPDATA"):
        monkeypatch.setenv(name, str(folder))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    # Neither this machine's Docker nor its keyring is ever asked.
    monkeypatch.setenv("NEXUS_SANDBOX_DOCKER", str(tmp_path / "no-docker"))
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.fail.Keyring")
    for name in ("KEY_ENCRYPTION_SECRET", "HOST", "PORT", "ENABLE_QUERY_AUTH"):
        monkeypatch.delenv(name, raising=False)
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "test")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "test@example.invalid")
    return folder


@pytest.fixture(autouse=True)
def repo(tmp_path, tmp_path_factory, home, monkeypatch):
    if not (original := tmp_path_factory.getbasetemp() / "first-repository").exists():
        shutil.rmtree(make_repo(original) / ".git" / "hooks", ignore_errors=True)
        (original / ".git" / "hooks").mkdir()
    folder = shutil.copytree(original, tmp_path / "orchard").resolve()
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture(scope="session")
def empty_model_server():
    with Models() as server:
        yield server


@pytest.fixture(autouse=True)
def no_model(home, monkeypatch, empty_model_server):
    """Every default model address, the local ports included, leads to a mock that lists no model."""
    for name, value in empty_model_server.addresses().items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("NEXUS_OSV_URL", empty_model_server.url)
    monkeypatch.setenv("NEXUS_GITHUB_URL", empty_model_server.url)
    # No fetch or browser looks up a name, or connects anywhere, unless its test allowed that address.
    monkeypatch.setenv("NEXUS_ALLOW_PUBLIC_ADDRESSES", "0")


@pytest.fixture
def models(no_model, monkeypatch):
    """A scripted model behind every provider. See tests/models.py."""
    with Models() as server:
        for name, value in server.variables().items():
            monkeypatch.setenv(name, value)
        yield server
    assert not server.refused


@pytest.fixture(scope="session")
def idle_search_services():
    with Services() as server:
        yield server


@pytest.fixture(autouse=True)
def no_search(home, monkeypatch, idle_search_services):
    """Tavily, Brave and DuckDuckGo are a mock too."""
    for name, value in idle_search_services.addresses().items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("no_proxy", ",".join(filter(None, ["127.0.0.1", os.environ.get("no_proxy")])))


@pytest.fixture
def services(no_search, monkeypatch):
    """A mock of them that this test can script. See tests/search_services.py."""
    with Services() as server:
        for name, value in server.addresses().items():
            monkeypatch.setenv(name, value)
        yield server


class Clock:
    """Moves only when told to."""

    def __init__(self):
        self.now = datetime.now(UTC)

    def __call__(self):
        return self.now

    def advance(self, **amount):
        self.now += timedelta(**amount)


@pytest.fixture
def declare(monkeypatch):
    """Add a function to the catalog for one test: `@declare("network")`."""

    def decorator(*effects, **options):
        def add(function):
            name = function.__name__
            monkeypatch.setitem(OPERATIONS, name, None)
            declared = operation(name, *effects, **{"toolset": "admin", "atomic": False} | options)(function)
            monkeypatch.setitem(catalog.entries(), name, schema.describe(declared))
            return declared

        return add

    return decorator


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def ctx(repo, clock):
    """The person, in the repository. `ctx.derive(actor="claude:wren")` is an agent."""
    with Context(clock=clock) as context:
        yield context
