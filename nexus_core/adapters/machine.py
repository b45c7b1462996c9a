"""This machine's load: processor, memory and disk through psutil, and NVIDIA cards through `nvidia-smi`."""

import os
import shutil
import subprocess
from typing import Any

_GPU_FIELDS = {
    "utilization.gpu": "load_percent",
    "memory.used": "memory_used_mb",
    "memory.total": "memory_total_mb",
    "temperature.gpu": "temperature_c",
    "power.draw": "power_w",
}
_CPU_SAMPLE = 0.1


def cpu() -> dict[str, Any]:
    import psutil

    return {"percent": psutil.cpu_percent(_CPU_SAMPLE), "cores": psutil.cpu_count()}


def memory() -> dict[str, Any]:
    import psutil

    ram = psutil.virtual_memory()
    return {"percent": ram.percent, "used": ram.total - ram.available, "total": ram.total}


def disk(path: str) -> dict[str, Any]:
    """The disk that holds a path, or that will hold it once it is made."""
    import psutil

    while not os.path.exists(path) and path != os.path.dirname(path):
        path = os.path.dirname(path)
    usage = psutil.disk_usage(path)
    return {"percent": usage.percent, "free": usage.free, "total": usage.total}


def booted_at() -> float:
    import psutil

    return psutil.boot_time()


def gpus() -> tuple[list[dict[str, Any]], str]:
    """Each card's figures, or why there are none. A figure that a card does not report is None."""
    program = shutil.which("nvidia-smi")
    if not program:
        return [], "unavailable: no nvidia-smi on PATH"
    command = [program, f"--query-gpu={','.join(_GPU_FIELDS)},name", "--format=csv,noheader,nounits"]
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=5, check=True)
    except (OSError, subprocess.SubprocessError):
        return [], "unavailable: nvidia-smi failed"
    rows = [line.split(",", len(_GPU_FIELDS)) for line in done.stdout.decode(errors="replace").splitlines()]
    cards = [
        {"name": row[-1].strip(), **dict(zip(_GPU_FIELDS.values(), map(_figure, row[:-1]), strict=True))}
        for row in rows
        if len(row) > len(_GPU_FIELDS)
    ]
    return cards, "" if cards else "unavailable: nvidia-smi lists no card"


def _figure(text: str) -> float | None:
    """`nvidia-smi` writes `[N/A]` or `[Not Supported]` where a card has no such sensor."""
    try:
        return float(text)
    except ValueError:
        return None
