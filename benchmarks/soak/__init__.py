"""Eight writers through kills, a full disk and a read-only folder. `python -m benchmarks.soak` runs it, on Linux."""
