"""The last line of a list that is shown in part."""

from nexus_core.runtime.operation import Result


def remainder(page: Result) -> list[str]:
    """One line, or none if the page holds everything."""
    shown, total = len(page["items"]), page["total"]
    return [f"Showing {shown:,} of {total:,}. Use offset for more."] if total > shown else []
