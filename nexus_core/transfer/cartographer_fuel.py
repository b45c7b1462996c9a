"""Cartographer's usage readings and subscription. They are measurements, so an undo leaves them."""

from nexus_core.insight import fuel_readings
from nexus_core.store.fields import NAME_LIMIT, Text
from nexus_core.store.kinds import Record
from nexus_core.transfer import sources
from nexus_core.transfer.job import Job, naming

_WINDOWS = {"session_percent": "session", "weekly_percent": "week", "sonnet_weekly_percent": "sonnet_week"}


def add(job: Job, data: Record) -> None:
    readings: list[Record] = []
    for position, value in enumerate(sources.as_list(data.get("usage"), "usage"), start=1):
        with naming(where := f"usage item {position}"):
            row = sources.as_object(value)
            for name, window in _WINDOWS.items():
                if (percent := sources.number(row, name)) is None:
                    continue
                if not 0 <= percent <= 100:
                    job.skip(where, f"{name} {percent:g} is not a percentage")
                elif read_at := sources.time(row, "created_at"):
                    note = sources.text(row, "note")
                    readings.append({"window": window, "left_percent": percent, "read_at": read_at, "note": note})
                else:
                    job.skip(where, "it has no time")
    with naming("_fuelConfig"):
        config = sources.as_object(data.get("_fuelConfig") or {})
        account = {
            name: Text(NAME_LIMIT).clean(name, sources.text(config, name)) or None for name in ("plan", "timezone")
        }
        account["weekly_reset_at"] = sources.time(config, "weeklyResetTime")

    def write() -> None:
        # The file is not dependably in time order.
        for reading in sorted(readings, key=lambda reading: reading["read_at"]):
            is_new = fuel_readings.add(job.ctx, client="claude", source="import", **reading)
            job.tally("fuel reading", "created" if is_new else "unchanged")
        if config and not job.ctx.db.value("SELECT 1 FROM fuel_accounts WHERE client = 'claude'"):
            job.ctx.db.insert("fuel_accounts", account | {"client": "claude"})

    job.steps.append(write)
