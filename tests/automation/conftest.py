"""Real workers for tests. Whatever a test here starts has gone when it ends."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.automation.support import Workers


@pytest.fixture(autouse=True)
def workers(home, tmp_path):
    """Starts `nexus worker` processes, and stops those and any that started on demand."""
    started = Workers(tmp_path)
    yield started
    started.stop_all()


@pytest.fixture(scope="session")
def cluster():
    """A PostgreSQL server of the tests' own, reached through a socket in its temporary folder."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"))
    initdb = shutil.which("initdb", path=os.pathsep.join([os.environ["PATH"], *map(str, debian)]))
    if not initdb:
        (pytest.fail if os.environ.get("NEXUS_TEST_NO_SKIPS") else pytest.skip)("PostgreSQL is not installed")
    with tempfile.TemporaryDirectory(prefix="pg") as folder:
        # PostgreSQL refuses to run as root.
        user = "nobody" if os.geteuid() == 0 else None
        if user:
            shutil.chown(folder, user)
        data, options = f"{folder}/data", {"user": user, "cwd": folder, "stdout": subprocess.DEVNULL}
        subprocess.run([initdb, "-D", data, "-U", "nexus", "-A", "trust", "-E", "UTF8", "-N"], check=True, **options)
        control = [str(Path(initdb).with_name("pg_ctl")), "-D", data, "-w", "-l", f"{folder}/log"]
        subprocess.run([*control, "-o", f"-k {folder} -c listen_addresses=''", "start"], check=True, **options)
        try:
            yield folder
        finally:
            subprocess.run([*control, "-m", "immediate", "stop"], check=True, **options)


@pytest.fixture
def postgres(cluster, monkeypatch):
    """An empty database, set as NEXUS_JOBS_URL."""
    import psycopg

    name = f"jobs_{os.urandom(4).hex()}"
    with psycopg.connect(host=cluster, user="nexus", dbname="postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    url = f"postgresql://nexus@/{name}?host={cluster}"
    monkeypatch.setenv("NEXUS_JOBS_URL", url)
    return url
