"""What skills and personas have in common: a shelf of the library that starts with examples, and is searched."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches

from nexus_core.errors import NotFound
from nexus_core.runtime.context import Context
from nexus_core.store import text_index
from nexus_core.store.fields import shown
from nexus_core.store.library import Entry, Library, slug
from nexus_core.store.terms import MAX_QUERY_TERMS, STOP_WORDS
from nexus_core.work import revisions


@contextmanager
def opened(ctx: Context, shelf: str, examples: Callable[[], list[Entry]]) -> Iterator[Library]:
    with revisions.opened(ctx) as library:
        if shelf not in library.shelves():
            library.stock(shelf, examples())
        yield library


def require(library: Library, shelf: str, name: str) -> Entry:
    if found := library.get(shelf, name):
        return found
    close = get_close_matches(slug(name), [entry["name"] for entry in library.all(shelf)], 3)
    raise NotFound(
        f"name: there is no {shelf.removesuffix('s')} {shown(name)}.",
        f"Did you mean {' or '.join(close)}?" if close else f"List the {shelf}, or restore it if it was deleted.",
    )


def rank(entries: Sequence[Entry], query: str) -> list[int]:
    """The places of the entries that have any of the query's words, best first."""
    wanted = [word for word in query.split() if word.lower().strip(".,;:?!") not in STOP_WORDS][:MAX_QUERY_TERMS]
    # A word counts in the title and in the body, so a name is put in both to outweigh a description.
    documents = [
        (" ".join([entry["name"], *entry["tags"], entry["description"]]), f"{entry['name']} {entry['instructions']}")
        for entry in entries
    ]
    return text_index.rank(documents, wanted)
