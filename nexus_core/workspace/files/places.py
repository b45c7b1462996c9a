"""What the file tools share: naming a path, and turning the system's refusals into ours."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from nexus_core.adapters import paths
from nexus_core.errors import Forbidden, Invalid, NotFound, Unavailable
from nexus_core.runtime import policy
from nexus_core.runtime.context import Context
from nexus_core.store.fields import shown


def name_of(ctx: Context, place: Path) -> str:
    """From the workspace if it lies inside, and otherwise whole."""
    root = policy.workspace(ctx)
    return "." if place == root else paths.relative(place.as_posix(), root.as_posix())


@contextmanager
def reaching(path: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise NotFound(f"{shown(path)} does not exist.", "Find it with fs_list.") from None
    except PermissionError:
        raise Forbidden(f"The system denies access to {shown(path)}.", "Check its owner and permissions.") from None
    except OSError as error:
        message = f"{shown(path)} cannot be used: {error.strerror or error}."
        if error.errno in (errno.ENOSPC, errno.EIO):
            raise Unavailable(message, "Check the disk.") from error
        raise Invalid(message, "Check each part of the path.") from error


def byte_count(number: float) -> str:
    for unit in ("B", "KB", "MB"):
        if number < 1_000:
            return f"{number:.{0 if unit == 'B' or number >= 10 else 1}f} {unit}"
        number /= 1_000
    return f"{number:,.1f} GB"
