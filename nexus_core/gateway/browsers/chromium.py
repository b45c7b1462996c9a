"""Finding the user's Chromium, and the flags that keep it quiet and inside the tunnel."""

import os
import shutil

from nexus_core.errors import Unavailable
from nexus_core.runtime.context import Context

WIDTH, HEIGHT = 1280, 800
NOWHERE = "nowhere.invalid"
"""The tunnel drops connections to this name, without looking it up."""
_NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome", "microsoft-edge", "msedge")
_PLACES = (
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    r"%PROGRAMFILES%\Google\Chrome\Application\chrome.exe",
    r"%LOCALAPPDATA%\Google\Chrome\Application\chrome.exe",
    r"%PROGRAMFILES(X86)%\Microsoft\Edge\Application\msedge.exe",
)


def find(ctx: Context) -> str:
    if named := ctx.settings.text("browser_path"):
        if found := shutil.which(os.path.expanduser(named)):
            return found
        raise Unavailable(f"The setting browser_path, {named}, is not a program.", "Correct it, or remove it.")
    for name in (*_NAMES, *map(os.path.expandvars, _PLACES)):
        if found := shutil.which(name):
            return found
    raise Unavailable(
        "No Chromium, Chrome or Edge was found.",
        "Install one (on Debian: sudo apt install chromium), or set browser_path in config.toml.",
    )


def is_sandboxed(ctx: Context) -> bool:
    """As root, Chromium starts only without its sandbox."""
    return ctx.settings.flag("browser_sandbox", not (hasattr(os, "geteuid") and os.geteuid() == 0))


def flags(tunnel_port: int) -> list[str]:
    return [
        f"--proxy-server=socks5://127.0.0.1:{tunnel_port}",
        # By default, loopback and link-local addresses go round a proxy.
        "--proxy-bypass-list=<-loopback>",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        # The tunnel carries no UDP. Chrome and its headless shell name the second flag differently.
        "--disable-quic",
        "--webrtc-ip-handling-policy=disable_non_proxied_udp",
        "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        # Even so, it would ask Google for components, accounts and the meaning of each form's fields.
        f"--component-updater=url-source=https://{NOWHERE}",
        f"--gaia-url=https://{NOWHERE}",
        f"--autofill-server-url=https://{NOWHERE}",
        "--disable-gpu",
        "--no-first-run",
    ]
