"""Turning embeddings on, and keeping them up to date. No write ever waits for one: it only joins a queue."""

import os
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cache

from nexus_core.adapters import extras
from nexus_core.adapters.embedder import Api, Embedder, Local, Refused
from nexus_core.errors import Busy, Invalid, NexusError
from nexus_core.runtime import failures, progress
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.database import Database
from nexus_core.store.fields import Choice
from nexus_core.text import count

DECOYS = (
    *("qwxz vbnrk", "zorblat flimwick quandrix", "asdf ghjkl qwerty", "xkcdq9 zzyv7 pfft3", "blorp snarfle wibble"),
    *("xyzzy plugh", "jjjj kkkk wwww", "grumbix", "lorem ipsum dolor", "florg zibber glorptastic", "zxqv", "?!"),
    *("Purple walruses juggle marmalade.", "The tide came in over the dunes.", "A violin, a teapot and a glacier."),
)
"""Texts that mean nothing to any project. How near a query is to them shows what chance looks like in this model."""

QUERY_WAIT = 5.0
"""Seconds that a search waits for an API before it goes on with keywords."""
_REINDEX = "Run `nexus index` to change over."
_INDEX_WAIT = 120.0
_CATCH_UP = 2.0
_REST = 30.0
_resting: dict[Embedder, tuple[float, NexusError]] = {}


def configured(ctx: Context) -> Embedder | None:
    """The embedder that the settings choose. It need not be in use yet."""
    url, model, key = (ctx.settings.text(f"embed_{name}").strip() for name in ("url", "model", "key"))
    mode = ctx.settings.text("embed_mode", "api" if url else "local")
    mode = Choice("local", "api", "off").clean("NEXUS_EMBED_MODE", mode)
    if mode == "api":
        return _api(url, model or "text-embedding-3-small", key)
    return _local(os.path.join(ctx.home, "models", "all-MiniLM-L6-v2")) if mode == "local" else None


_api, _local = cache(Api), cache(Local)


def are_on(ctx: Context) -> bool:
    """Whether the user has asked for embeddings, working or not."""
    embedder = configured(ctx)
    return isinstance(embedder, Api) or bool(embedder and ctx.db.value("SELECT 1 FROM vector_model"))


def in_use(ctx: Context) -> Embedder | None:
    """The embedder that made the store's vectors, or None while embeddings are off. Naming an API turns them on."""
    embedder, name = configured(ctx), ctx.db.value("SELECT name FROM vector_model")
    if embedder is None or (name is None and (ctx.readonly or not isinstance(embedder, Api))):
        return None
    extras.need("embeddings")
    if name not in (None, embedder.name):
        raise Invalid(f"The store was indexed with {name}, and the settings choose {embedder.name}.", _REINDEX)
    return embedder


@contextmanager
def session(ctx: Context, embedder: Embedder) -> Iterator[Database]:
    """A connection for vectors that is outside the caller's transaction and waits only a moment for writers.

    After a failure the embedder is left alone for a while, so that a dead service does not slow every search.
    """
    until, last_error = _resting.get(embedder, (0.0, None))
    if last_error and time.monotonic() < until:
        raise NexusError(last_error.message, last_error.next_step)
    try:
        with closing(Database(ctx.home, wait=0.2)) as db:
            db.rows("PRAGMA synchronous=NORMAL")
            if not db.value("SELECT 1 FROM vector_model") and isinstance(embedder, Api):
                _start(db, embedder, QUERY_WAIT)
            yield db
    except Busy:
        raise
    except NexusError as error:
        _resting[embedder] = time.monotonic() + _REST, failures.record("embeddings", error)
        raise


def embed(db: Database, embedder: Embedder, texts: Sequence[str], wait: float) -> list[Sequence[float]]:
    """Vectors that are fit to compare with the store's."""
    found = embedder.embed(texts, wait)
    if not _fits(db, embedder, len(found[0])):
        raise Invalid(f"{embedder.name} no longer gives vectors like those in the store.", _REINDEX)
    return found


def catch_up(db: Database, embedder: Embedder) -> None:
    """Embed the newest pending records, for about as long as a search can be kept waiting."""
    deadline = time.monotonic() + _CATCH_UP
    with suppress(Busy):
        while time.monotonic() < deadline and _embed_batch(db, embedder, QUERY_WAIT):
            pass


def build(ctx: Context) -> Iterator[tuple[int, int]]:
    """Fetch the model and embed all that is pending, giving (done, total) after each batch. Stopping loses nothing."""
    embedder = configured(ctx)
    if embedder is None:
        raise Invalid("NEXUS_EMBED_MODE is off.", "Set it to local or api, or leave it unset.")
    extras.need("embeddings")
    embedder.fetch(ctx.check)
    _start(ctx.db, embedder, _INDEX_WAIT)
    _resting.pop(embedder, None)
    done, total = 0, waiting(ctx.db)
    yield done, total
    with _turn(ctx):
        while taken := _embed_batch(ctx.db, embedder, _INDEX_WAIT):
            done += taken
            yield done, max(done, total)


def waiting(db: Database) -> int:
    return db.value("SELECT count(*) FROM vector_queue")


def status(ctx: Context) -> Result:
    """The model, or None while embeddings are off, and how many records have a vector, await one or were refused."""
    model, embedded = ctx.db.value("SELECT name FROM vector_model"), ctx.db.value("SELECT count(*) FROM vectors")
    records = sum(ctx.db.value(f"SELECT count(*) FROM {table}") for table in ("memories", "decisions", "tasks"))
    pending = waiting(ctx.db)
    refused = records - embedded - pending if model else 0
    return {"model": model, "embedded": embedded, "pending": pending, "refused": refused}


def status_text(state: Result) -> str:
    if not state["model"]:
        return "Embeddings are off, so recall goes by keywords. `nexus index` turns them on."
    rest = "".join(f", {state[name]:,} {name}" for name in ("pending", "refused") if state[name])
    return f"Embeddings are on: {count(state['embedded'], 'record')} embedded with {state['model']}{rest}."


@operation("nexus_index", "write", "network", toolset="admin", atomic=False, text=status_text, long=True)
def index(ctx: Context, *, off: bool = False) -> Result:
    """Turn embeddings on: fetch the model if need be, and embed the memories, decisions and tasks that are pending.

    Args:
        off: Turn them off instead, and drop every vector.
    """
    if off:
        with ctx.db.transaction():
            for table in ("vector_model", "vectors", "vector_queue"):
                ctx.db.rows(f"DELETE FROM {table}")
    else:
        progress.tell("Getting the model", 0, 0)
        for done, total in build(ctx):
            progress.tell("Embedding", done, total)
    return status(ctx)


@contextmanager
def keeping_up(home: str | None = None, *, every: float = 1.0) -> Iterator[None]:
    """While a server runs, embed new records in the background, whichever process wrote them."""
    stop = threading.Event()
    thread = threading.Thread(target=_keep_up, args=(home, stop, every), name="embeddings", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join(_CATCH_UP)


def _keep_up(home: str | None, stop: threading.Event, every: float) -> None:
    with Context(home=home) as ctx:
        while not stop.wait(every):
            # `session` logs failures, and the next search reports them.
            with suppress(NexusError):
                embedder = in_use(ctx) if os.path.exists(os.path.join(ctx.home, "nexus.db")) else None
                idle = "SELECT 1 FROM vector_model WHERE NOT EXISTS (SELECT 1 FROM vector_queue)"
                if embedder and not ctx.db.value(idle):
                    with _turn(ctx) as is_ours, session(ctx, embedder) as db:
                        while is_ours and not stop.is_set() and _embed_batch(db, embedder, _INDEX_WAIT):
                            pass


@contextmanager
def _turn(ctx: Context) -> Iterator[bool]:
    """Whether no other process is at work on the queue. Each agent has a server, and all would embed the same texts."""
    from filelock import FileLock

    with ExitStack() as held:
        try:
            held.enter_context(FileLock(os.path.join(ctx.home, "embeddings.lock"), timeout=0, thread_local=False))
            is_ours = True
        except OSError:
            is_ours = False
        yield is_ours


def _fits(db: Database, embedder: Embedder, width: int) -> bool:
    sql = "SELECT 1 FROM vector_model WHERE name = :name AND length(decoys) = :size"
    return bool(db.value(sql, {"name": embedder.name, "size": width * len(DECOYS)}))


def _start(db: Database, embedder: Embedder, wait: float) -> None:
    """The decoys go first, so an embedder that does not work replaces nothing."""
    from nexus_core.store import vectors

    decoys = embedder.embed(DECOYS, wait)
    afresh = not _fits(db, embedder, len(decoys[0]))
    vectors.start(db, embedder.name, b"".join(map(vectors.encode, decoys)), afresh=afresh)


def _embed_batch(db: Database, embedder: Embedder, wait: float) -> int:
    from nexus_core.store import vectors

    if batch := vectors.pending(db, embedder.batch):
        made = _embed_each(db, embedder, [item.text for item in batch], wait)
        vectors.save(db, list(zip(batch, made, strict=True)))
    return len(batch)


def _embed_each(db: Database, embedder: Embedder, texts: list[str], wait: float) -> list[Sequence[float] | None]:
    """One text that a service refuses must not hold up the rest. It gets None, and `nexus index` tries it again."""
    try:
        return [*embed(db, embedder, texts, wait)]
    except Refused:
        if not (half := len(texts) // 2):
            return [None]
        return _embed_each(db, embedder, texts[:half], wait) + _embed_each(db, embedder, texts[half:], wait)
