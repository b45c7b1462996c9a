"""Encrypting secrets that must be stored and used again.

The master key comes from KEY_ENCRYPTION_SECRET, else the system's keyring, else a private file in Nexus's home.
A sealed text names which, so it still opens after a better place becomes available.
"""

import base64
import hashlib
import os
from functools import cache
from pathlib import Path

from nexus_core.adapters import files
from nexus_core.errors import Invalid

SECRET = "KEY_ENCRYPTION_SECRET"
KEY_FILE = "master.key"
_NONCE = 12
_PLACES = {"env": SECRET, "keyring": "the system's keyring", "file": f"{KEY_FILE} in Nexus's home"}


def seal(home: str, text: str, *, purpose: str) -> str:
    """`purpose` names what it is for, such as its row. It opens for no other."""
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM
    from filelock import FileLock

    os.makedirs(home, mode=0o700, exist_ok=True)
    with FileLock(Path(home, f"{KEY_FILE}.lock")):
        place, secret = next((place, found) for place in _PLACES if (found := _secret(home, place, create=True)))
    nonce = os.urandom(_NONCE)
    sealed = AESGCM(_key(secret)).encrypt(nonce, text.encode(), purpose.encode())
    return f"{place}:{base64.b64encode(nonce + sealed).decode()}"


def unseal(home: str, sealed: str, *, purpose: str) -> str:
    from cryptography.exceptions import InvalidTag
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    place, _, encoded = sealed.partition(":")
    data = base64.b64decode(encoded)
    try:
        return AESGCM(_key(_secret(home, place))).decrypt(data[:_NONCE], data[_NONCE:], purpose.encode()).decode()
    except InvalidTag:
        raise Invalid(
            f"The stored {purpose} cannot be decrypted: its key, from {_PLACES[place]}, is missing or has changed.",
            "Bring that key back, or remove the entry and add it again.",
        ) from None


def _secret(home: str, place: str, *, create: bool = False) -> str:
    if place == "env":
        return os.environ.get(SECRET, "")
    if place == "file":
        file = Path(home, KEY_FILE)
        if create and not (file.exists() and file.stat().st_size):
            files.replace(file, os.urandom(32).hex().encode())
        return file.read_text(encoding="utf-8") if file.exists() else ""
    import keyring
    from keyring.errors import KeyringError

    try:
        if create and not keyring.get_password("nexus", home):
            keyring.set_password("nexus", home, os.urandom(32).hex())
        return keyring.get_password("nexus", home) or ""
    except KeyringError:
        return ""


@cache
def _key(secret: str) -> bytes:
    """Slow on purpose, since the variable may hold a passphrase."""
    return hashlib.scrypt(secret.encode(), salt=b"nexus master key", n=2**14, r=8, p=1, dklen=32)
