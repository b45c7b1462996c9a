import pytest

from tests.clients.claude import Anthropic, Claude


@pytest.fixture
def claude(repo):
    """The real Claude Code in the scratch home, not yet set up for Nexus."""
    with Anthropic() as model:
        yield Claude(model)
