"""A file that the person names, on the command line or in the cockpit."""

import sys
from pathlib import Path

from nexus_core.errors import Invalid
from nexus_core.store.fields import BODY_LIMIT


def read_text(file: Path) -> str:
    """A UTF-8 file, or standard input for `-`."""
    try:
        with open(
            sys.stdin.fileno() if str(file) == "-" else file, encoding="utf-8-sig", closefd=str(file) != "-"
        ) as text:
            return text.read(BODY_LIMIT + 1)
    except OSError as error:
        raise Invalid(f"{file} cannot be read: {error.strerror}.", "Check the path.") from error
    except UnicodeError as error:
        raise Invalid(f"{file} is not UTF-8 text.", "Save it as UTF-8.") from error
