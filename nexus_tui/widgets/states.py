"""What a panel says in place of its rows. Each state has its own sign and words, so none depends on colour."""

import re
from typing import TYPE_CHECKING

from nexus_tui.widgets import cells

if TYPE_CHECKING:
    from nexus_tui.shell.frame import Frame
    from nexus_tui.widgets.rows import Rows


def with_keys(app: "Frame", hint: str) -> str:
    """A hint of Nexus's own, with each `{action.id}` replaced by the key that the user has for it."""
    return re.sub(r"\{([a-z.-]+)\}", lambda found: app.key_for(found[1]), hint)


def placeholder(rows: "Rows", width: int, *, loaded: bool, problem: str) -> list[cells.Part]:
    if problem:
        text, style = f"✗ Could not load. {problem}", "$error"
    elif not loaded:
        text, style = "… Loading", f"italic {cells.MUTED}"
    elif rows.unfiltered:
        text, style = f"∅ No matches among {rows.unfiltered:,}.", "$warning"
    else:
        text, style = with_keys(rows.app, rows.empty), cells.MUTED
    return [(part, style) for part in cells.wrap(text, width, 12)]
