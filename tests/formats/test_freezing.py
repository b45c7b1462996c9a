import json
import os

import pytest

from tests.formats import freeze, frozen


@pytest.mark.skipif(os.name == "nt", reason="Formats are frozen on Linux or macOS")
def test_todays_format_can_be_frozen(repo, home, tmp_path, models, services, workers, monkeypatch):
    monkeypatch.setattr(frozen, "todays", lambda: tmp_path / "frozen")
    freeze.test_freeze(repo, home, tmp_path, models, services, workers, monkeypatch)
    assert json.loads((tmp_path / "frozen" / "facts.json").read_text())["migrations"] == frozen.migrations()
    assert "INSERT INTO" in (tmp_path / "frozen" / "home" / "nexus.db.sql").read_text(encoding="utf-8")
