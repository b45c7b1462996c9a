"""Telling the system's folders, throwaway files and irreplaceable ones apart, from how a command spells them."""

import os
import posixpath
import re

from nexus_core.adapters import paths
from nexus_core.adapters.git import Place

_SYSTEM = (
    r"(?:/private)?/(?:etc|usr|s?bin|lib(?:32|64)?|boot|sys|proc/sys|proc/sysrq-trigger|System|Library)(?:/|$)"
    r"|(?i:(?:[a-z]:|/mnt/c|/c)/(?:windows|program files(?: \(x86\))?)(?:/|$))"
)
_DISK = r"/dev/(?:[shv]d[a-z]|xvd|nvme\d|mmcblk|r?disk|mapper/|md\d|dm-)|(?i:/+\./physicaldrive)"
_VARIABLES = (
    (r"\$HOME|\$env:(?:USERPROFILE|HOME)|%USERPROFILE%", "~"),
    (r"\$PWD|%CD%", "."),
    (r"\$TMPDIR|\$\{TMPDIR:?-/tmp\}|\$env:TE?MP|%TE?MP%", "/tmp"),
    (r"\$env:(?:windir|SystemRoot)|%(?:windir|SystemRoot)%", "C:/Windows"),
    (r"\$env:ProgramFiles|%ProgramFiles%", "C:/Program Files"),
)
_CACHES = r"node_modules|__pycache__|\.(?:\w+_)?cache|\.(?:tox|nox|next|nuxt|turbo|parcel-cache|venv)|.*\.egg-info"
_PRODUCTS = r"build|_build|dist|out|target|obj|coverage|htmlcov|\.coverage|\.gradle|venv|\.?te?mp|cache|cmake-build-.*"
_LITTER = r".*(?:\.(?:py[co]|o|class|tmp|temp|log|orig|rej|sw[op]|pid|tsbuildinfo)|~)|\.DS_Store|Thumbs\.db"
_PRECIOUS = (
    r"(?:^|/)(?:\.(?:ssh|gnupg|aws|kube)/(?!known_hosts).*|\.git/(?!.*\.lock$|hooks/|info/).*|\.env(?:\.prod\w*)?"
    r"|\.(?:bash|zsh)rc|\.(?:bash_)?profile|\.\w+_history|id_(?:rsa|ed25519|ecdsa)|(?![^/]*test)[^/]*\.(?:db|sqlite3?|tfstate|kdbx))$"
    r"|^/var/(?:lib|backups|log)/"
)


def spelt(path: str, folder: str = ".") -> str:
    """A path from the starting folder, with forward slashes and no `..` inside it. The home folder is `~`."""
    path = path.replace("\\", "/")
    if path.startswith(("$", "%")):
        for pattern, meaning in _VARIABLES:
            path = re.sub(rf"(?i)^(?:{pattern})(?!\w)", meaning, path)
    rooted = re.match(r"[/~$%]|[A-Za-z]:", path)
    path = path if rooted else f"{folder}/{path}"
    return posixpath.normpath(re.sub(r"^/+", "/", os.path.expanduser(path) if "/.." in path else path))


def is_disk(path: str) -> bool:
    return bool(re.match(_DISK, path.replace("\\", "/")))


def is_precious(path: str) -> bool:
    """One file whose loss hurts: a key, a database, a repository's history."""
    return bool(re.search(_PRECIOUS, path[-1_000:]))


class Places:
    """Judges paths as `spelt` gives them, for a command that starts in `cwd`."""

    def __init__(self, cwd: str, place: Place, home: str) -> None:
        self.cwd, self._place, self._home = cwd, place, paths.canonical(home)

    def inside(self, path: str) -> str:
        """From the project's root if it lies there, and otherwise whole."""
        return paths.relative(paths.canonical(path, self.cwd), self._place.worktree)

    def is_system(self, path: str) -> bool:
        if path.startswith(("$", "%", "/dev/")):
            return False
        real = paths.canonical(path, self.cwd)
        # Containers keep the project in /usr/src/app, and FreeBSD keeps homes in /usr/home.
        own = (self._place.worktree if self._place.in_git else "", os.path.expanduser("~"))
        if any(top.count("/") > 2 and real.startswith(f"{top}/") for top in own):
            return False
        return any(re.match(_SYSTEM, each) for each in (path, real))

    def is_nexus(self, path: str) -> bool:
        """Whether it is Nexus's store, settings or rules. Folders such as worktrees lie beside them."""
        inside = paths.relative(paths.canonical(path, self.cwd), self._home)
        return bool(re.fullmatch(r"config\.toml|guardrails(?:\.toml|/.*)?|guarded(?:/.*)?|nexus\.db.*", inside))

    def is_in_use(self, path: str) -> bool:
        """Whether writing here would replace something. Only a path in the project can be looked at with any trust."""
        if re.search(r"(?i)backup|\.bak\b", path):
            return False
        return path.startswith(("/", "~")) or "prod" in path or os.path.exists(os.path.join(self.cwd, path))

    def is_throwaway(self, path: str) -> bool:
        """A cache, a build product or a temporary file, going by its name, unless git tracks files in it."""
        if path.startswith("/") or path[1:2] == ":":
            if any(f"{top}/".startswith(f"{path}/") for top in (self._place.worktree, os.path.expanduser("~"))):
                return False
            path = paths.relative(path, self._place.worktree)
            if re.match(r"(?:/private)?(?:/var)?/tmp/(?!\*$).|/var/folders/.|(?i:.*/AppData/Local/Temp/.)", path):
                return True
        outside = re.match(r"[/~]|\.\.|[A-Za-z]:", path)
        parts = path.split("/")
        if any(re.fullmatch(_CACHES, part) for part in parts):
            return True
        if outside or not (re.fullmatch(_LITTER, parts[-1]) or any(re.fullmatch(_PRODUCTS, part) for part in parts)):
            return False
        return not self._is_tracked(path)

    def _is_tracked(self, path: str) -> bool:
        full = os.path.join(self.cwd, path)
        return self._place.in_git and os.path.isdir(full) and bool(self._place.run("ls-files", "--", full))
