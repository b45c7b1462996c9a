"""An anchor ties one entry of a record's `files` to the code as it was. It holds hashes, never content."""

from nexus_core.store.fields import LINE_LIMIT, NAME_LIMIT, Pointer, Text
from nexus_core.store.kinds.base import Kind, Record


def entry(place: Record) -> str:
    """`path` or `path::symbol`, from anything that has the two."""
    return f"{place['path']}::{place['symbol']}" if place["symbol"] else place["path"]


ANCHOR = Kind(
    "anchor",
    14,
    table="anchors",
    fields={
        "owner": Pointer(owned=True),
        "path": Text(LINE_LIMIT, required=True),
        "symbol": Text(LINE_LIMIT),
        # The repository that the path is in. Set only if the project is a bare name and so cannot say.
        "root": Text(LINE_LIMIT),
        # Empty until the code exists.
        "fingerprint": Text(LINE_LIMIT),
        "head": Text(NAME_LIMIT),
        "branch": Text(LINE_LIMIT),
    },
    remarks=lambda anchor: [f"{anchor['owner']} is about {entry(anchor)}"],
    volatile=("fingerprint", "head", "branch"),
)
