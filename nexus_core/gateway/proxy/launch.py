"""How a server is reached, and what the policy makes of that for one caller."""

import os
import re
import shlex
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import urlsplit

from nexus_core.errors import Forbidden, Invalid
from nexus_core.masking import bare_urls, mask, mask_value
from nexus_core.runtime import inherited, policy
from nexus_core.runtime.context import Context
from nexus_core.store.fields import shown
from nexus_core.text import one_line

_REFERENCE = r"\$\{([A-Za-z_]\w*)\}"
# These would choose another program than the one on the allow-list, or give a Nexus other settings.
_RESERVED = r"(?i)PATH|PATHEXT|(?:NEXUS|LD|DYLD)_.*"
_SIZE_LIMIT = 100_000


class Launch(NamedTuple):
    """Either `command`, `env` and `cwd`, or `url` and `headers`."""

    command: list[str]
    env: dict[str, str]
    cwd: str
    url: str
    headers: dict[str, str]

    def endpoint(self) -> str:
        """Fit to show and to store in clear."""
        line = self.url or (shlex.join(self.command) if self.command[1:] else self.command[0])
        return one_line(mask(bare_urls(line[:2_000])), 300)


def resolve(ctx: Context, launch: Launch, *, by_person: bool) -> tuple[Launch, list[str]]:
    """What to start for this caller, and the secrets in it. `${NAME}` stands for a variable of Nexus's own process.

    The person may hand a server any variable without allowing agents to read it.
    """
    if len(repr(launch)) > _SIZE_LIMIT:
        raise Invalid(f"The connection's details exceed {_SIZE_LIMIT:,} characters.", "Shorten them.")
    allowed = policy.environment(ctx)
    known: Mapping[str, str] = os.environ if by_person else allowed
    secrets = [value.split()[-1] for value in launch.headers.values() if value.strip()]
    secrets += [value for name, value in launch.env.items() if mask_value(name, value) != value]

    def value(reference: re.Match[str]) -> str:
        if reference[1] not in known:
            if by_person:
                raise Invalid(f"The variable {reference[1]} is not set.", "Set it where Nexus is started.")
            raise Forbidden(
                f"The variable {reference[1]} is unset or not allowed.", "The user can add it to allowed_env."
            )
        if reference[1] not in ("HOME", "USER", "USERPROFILE"):
            secrets.append(known[reference[1]])
        return known[reference[1]]

    env, headers = ({k: re.sub(_REFERENCE, value, v) for k, v in each.items()} for each in (launch.env, launch.headers))
    if launch.url:
        url = re.sub(_REFERENCE, value, launch.url)
        _check_http(url, headers)
        return launch._replace(url=url, headers=headers), secrets
    for name in env:
        if not re.fullmatch(r"[A-Za-z_]\w*", name) or (not by_person and re.fullmatch(_RESERVED, name)):
            raise Forbidden(f"env cannot set {shown(name)}.", "Leave it out.")
    env = allowed | {"NEXUS_HOME": ctx.home} | env | inherited.variables(policy.rights(ctx))
    return launch._replace(command=policy.proxied(ctx, launch.command[0], launch.command[1:]), env=env), secrets


def _check_http(url: str, headers: dict[str, str]) -> None:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable()
    except ValueError:
        usable = False
    if not usable:
        raise Invalid("url is not an HTTP address.", "Use one such as http://localhost:8000/mcp.")
    for name, value in headers.items():
        if not re.fullmatch(r"[\w-]+", name, re.ASCII) or not re.fullmatch(r"[ -~]*", value):
            raise Invalid(f"headers: {shown(name)} cannot be sent.", "Use plain ASCII on one line.")
