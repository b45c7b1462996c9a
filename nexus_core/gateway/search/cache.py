"""Recent answers, in files that all processes share.

Each is encrypted with a key made from its question, so the files give away no query that the usage log would hide.
"""

import hashlib
import json
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from nexus_core.adapters import files

ENTRIES = 500
BYTES = 200 * 2**20
_NONCE = 12


class Entry:
    def __init__(self, home: str, *question: Any) -> None:
        digest = hashlib.sha512(json.dumps(question, sort_keys=True).encode()).digest()
        self._path, self._key = Path(home, "cache", "search", digest[:16].hex()), digest[32:]

    def read(self, seconds: float) -> Any:
        """None unless it was written within that time."""
        from cryptography.exceptions import InvalidTag
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        with suppress(OSError, ValueError, InvalidTag):
            if seconds and abs(time.time() - self._path.stat().st_mtime) < seconds:
                data = self._path.read_bytes()
                return json.loads(AESGCM(self._key).decrypt(data[:_NONCE], data[_NONCE:], None))
        return None

    def write(self, value: Any, *, others_last: float) -> None:
        """Entries older than `others_last` seconds go. A full disk costs the cache, and never the answer."""
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        nonce = os.urandom(_NONCE)
        with suppress(OSError):
            files.replace(self._path, nonce + AESGCM(self._key).encrypt(nonce, json.dumps(value).encode(), None))
            found = sorted(((it.stat(), it) for it in self._path.parent.iterdir()), key=lambda it: -it[0].st_mtime)
            room = BYTES
            for number, (facts, path) in enumerate(found):
                room -= facts.st_size
                if number >= ENTRIES or room < 0 or time.time() - facts.st_mtime > others_last:
                    path.unlink(missing_ok=True)

    def drop(self) -> None:
        with suppress(OSError):
            self._path.unlink()
