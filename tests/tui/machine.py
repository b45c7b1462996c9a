"""Fixed sensor readings, so that a busy or full test machine adds no risk and changes no picture."""

from nexus_core.adapters import machine

GB = 2**30


def steady_machine(monkeypatch):
    monkeypatch.setattr(machine, "cpu", lambda: {"percent": 23.0, "cores": 8})
    monkeypatch.setattr(machine, "memory", lambda: {"percent": 50.0, "used": 16 * GB, "total": 32 * GB})
    monkeypatch.setattr(machine, "disk", lambda path: {"percent": 60.0, "free": 200 * GB, "total": 500 * GB})
    monkeypatch.setattr(machine, "gpus", lambda: ([], "unavailable: no nvidia-smi on PATH"))
