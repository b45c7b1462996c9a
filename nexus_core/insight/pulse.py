"""System pulse: how loaded this machine is."""

import os

from nexus_core.adapters import machine
from nexus_core.insight.fuel_readings import duration
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation


def _amount(size: float) -> str:
    return f"{size / 2**30:,.1f} GiB" if size >= 2**30 else f"{size / 2**20:,.1f} MiB"


def _card_text(card: Result) -> str:
    def figure(name: str, unit: str) -> str:
        return "unknown" if card[name] is None else f"{card[name]:,.0f}{unit}"

    memory = f"{figure('memory_used_mb', '')} of {figure('memory_total_mb', ' MiB')}"
    sensors = f"temperature {figure('temperature_c', ' °C')}, power {figure('power_w', ' W')}"
    return f"{card['name']}: load {figure('load_percent', '%')}, memory {memory}, {sensors}"


def _pulse_text(result: Result) -> str:
    cpu, memory, disk = result["cpu"], result["memory"], result["disk"]
    return "\n".join(
        [
            f"CPU     {cpu['percent']:.0f}% of {cpu['cores']} cores",
            f"Memory  {memory['percent']:.0f}% ({_amount(memory['used'])} of {_amount(memory['total'])})",
            f"Disk    {disk['percent']:.0f}% ({_amount(disk['free'])} free); the store is {_amount(result['store'])}",
            *(f"GPU     {line}" for line in [*map(_card_text, result["gpus"])] or [result["gpu_status"]]),
            f"Up      {duration(result['uptime_seconds'] / 60)}",
        ]
    )


@operation("nexus_system_pulse", "read", toolset="insight", text=_pulse_text, atomic=False)
def system_pulse(ctx: Context) -> Result:
    """Show this machine's CPU, memory, disk and GPU load. Sizes are in bytes."""
    cards, problem = machine.gpus()
    files = [os.path.join(ctx.home, name) for name in ("nexus.db", "nexus.db-wal")]
    return {
        "cpu": machine.cpu(),
        "memory": machine.memory(),
        "disk": machine.disk(ctx.home),
        "gpus": cards,
        "gpu_status": problem or "available",
        "uptime_seconds": max(round(ctx.clock().timestamp() - machine.booted_at()), 0),
        "store": sum(os.path.getsize(path) for path in files if os.path.exists(path)),
    }
