import pytest

from nexus_core.errors import Invalid
from tests.support import call, nexus


def test_each_dismissal_covers_one_pair_from_either_front_end(ctx):
    def queued():
        found = call(ctx, "nexus_list_memories", queue="duplicate")["items"]
        return {memory["id"]: memory["duplicate_of"] for memory in found}

    for side in ("north", "south", "west"):
        call(ctx, "nexus_store_memory", content=f"{side} kiln fires glazed stoneware pots monday mornings")
    assert queued() == {2: 1, 3: 1}
    assert "Kept both memory:1 and memory:2" in nexus("keep-both", "memory:2").stdout
    call(ctx.derive(actor="claude:wren"), "nexus_dismiss_duplicate", id=1, of=3)
    assert queued() == {3: 2}
    nexus("undo")
    assert queued() == {2: 1}
    for arguments, message in (({"id": 1}, "not in the duplicate queue"), ({"id": 1, "of": 1}, "same memory")):
        with pytest.raises(Invalid, match=message):
            call(ctx, "nexus_dismiss_duplicate", **arguments)
