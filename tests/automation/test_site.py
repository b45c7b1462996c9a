"""A jobs folder that cannot be written. A folder in a file's place stands in for that, as it stops root too."""

import pytest

from nexus_core.automation.engine.changes import Watch
from nexus_core.automation.engine.site import Site
from nexus_core.errors import StoreError
from tests.support import call


@pytest.mark.parametrize("blocked", ["create.lock", "site.lock", "start.lock", "gate.lock", "worker.log"])
def test_a_caller_is_told_the_cause_and_the_next_step(ctx, workers, blocked):
    (path := Site(ctx).folder / blocked).mkdir(parents=True)
    with pytest.raises(StoreError, match=rf"cannot be used.*{blocked}.*Check permissions and free space"):
        call(ctx, "bg_start", command="git --version")
    path.rmdir()


def test_a_live_view_reports_it_without_a_fault(ctx):
    (Site(ctx).folder / "create.lock").mkdir(parents=True)
    Site(ctx).file.touch()
    assert "cannot be used" in Watch(Site(ctx)).revision()


def test_a_live_view_does_not_create_the_database(ctx):
    assert Watch(Site(ctx)).revision() == []
    assert not Site(ctx).folder.exists()
