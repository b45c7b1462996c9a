import os
from pathlib import Path

import keyring
import pytest

from nexus_core.adapters import vault
from nexus_core.errors import Invalid


def test_a_secret_opens_only_for_its_purpose_and_with_the_key_that_sealed_it(ctx, monkeypatch):
    in_file = vault.seal(ctx.home, "Đà Lạt", purpose="key 1")
    assert os.name == "nt" or Path(ctx.home, vault.KEY_FILE).stat().st_mode & 0o077 == 0
    ring = {}
    monkeypatch.setattr(keyring, "get_password", lambda *name: ring.get(name))
    monkeypatch.setattr(keyring, "set_password", lambda service, user, secret: ring.update({(service, user): secret}))
    in_ring = vault.seal(ctx.home, "Đà Lạt", purpose="key 1")
    monkeypatch.setenv(vault.SECRET, "a passphrase")
    in_variable = vault.seal(ctx.home, "Đà Lạt", purpose="key 1")
    for place, sealed in {"file": in_file, "keyring": in_ring, "env": in_variable}.items():
        assert sealed.startswith(place) and vault.unseal(ctx.home, sealed, purpose="key 1") == "Đà Lạt"
        with pytest.raises(Invalid):
            vault.unseal(ctx.home, sealed, purpose="key 2")
    monkeypatch.delenv(vault.SECRET)
    with pytest.raises(Invalid, match=vault.SECRET):
        vault.unseal(ctx.home, in_variable, purpose="key 1")
