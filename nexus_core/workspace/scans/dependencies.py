"""Checking locked versions against OSV. Whatever could not be checked is unknown, and never clean."""

import posixpath
from collections.abc import Callable, Mapping
from functools import partial

from nexus_core.adapters import osv
from nexus_core.adapters.osv import Osv, Package
from nexus_core.errors import Invalid, Unavailable
from nexus_core.runtime import progress
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.runtime.render import remainder
from nexus_core.store.records import check_window
from nexus_core.text import count, one_line
from nexus_core.workspace.scans import advisories, findings, lock_files

_TIMEOUT = 30.0


def describe(item: Result) -> str:
    cve = next((f" ({name})" for name in item["aliases"] if name.startswith("CVE-")), "")
    fix = f" Fixed in {item['fixed']}." if item["fixed"] else ""
    return f"{item['package']} {item['version']} {item['id']}{cve}: {item['summary'].rstrip('.')}.{fix}"


def _text(page: Result) -> str:
    flaws = count(page["total"], "known vulnerability", "known vulnerabilities")
    checked = f"{page['checked']:,} of {count(page['packages'], 'package')} checked"
    lines = [f"{page['status'].upper()}: {checked}" + f", with {flaws}" * bool(page["checked"]) + "."]
    lines += [f"{item['severity']} {describe(item)} [{', '.join(item['files'][:3])}]" for item in page["items"]]
    lines += [*remainder(page), *(f"Unknown: {reason}" for reason in page["unknown"][:20])]
    return "\n".join(one_line(line, 700) for line in lines)


@operation("scan_deps", "read", "files", "network", toolset="workspace", text=_text, atomic=False, long=True)
def scan_deps(ctx: Context, *, path: str = ".", limit: int = 50, offset: int = 0) -> Result:
    """Audit the dependencies in lock files for known vulnerabilities (CVEs). Names and versions are sent to OSV.

    Args:
        path: A folder, or one lock file.
    """
    check_window(limit, offset)
    found = findings.files(ctx, path)
    locks = {name: partial(lock_files.load, file) for name, file in found.items() if lock_files.reader_for(name)}
    result = audit(ctx, locks, _unlocked(list(found)) or ([] if locks else ["No lock file was found."]))
    return result | {"items": result["items"][offset : offset + limit]}


def _unlocked(names: list[str]) -> list[str]:
    """A workspace's members share the lock file of a folder above them."""
    locked = {(posixpath.dirname(name), found[0]) for name in names if (found := lock_files.reader_for(name))}
    locked |= {(posixpath.dirname(folder), system) for folder, system in locked if folder.endswith("requirements")}
    reasons = []
    for name in names:
        if system := lock_files.MANIFESTS.get(posixpath.basename(name).lower()):
            folders = ["/".join(name.split("/")[:depth]) for depth in range(name.count("/") + 1)]
            if not any((folder, system) in locked for folder in folders):
                reasons.append(f"{name} has no lock file that Nexus reads.")
    return reasons


def audit(ctx: Context, locks: Mapping[str, Callable[[], str]], unknown: list[str]) -> Result:
    """`locks` gives each file's text. `unknown` holds the reasons so far why the answer is incomplete."""
    holders: dict[Package, list[str]] = {}
    for name, content in locks.items():
        ctx.check()
        try:
            packages, loose = lock_files.read(name, content)
        except Invalid as error:
            unknown.append(str(error))
            continue
        for package in packages:
            holders.setdefault(package, []).append(name)
        if not packages and not loose:
            unknown.append(f"{name} lists no package.")
        if loose:
            unknown.append(f"{name} has no registry version for {len(loose):,}: {one_line(', '.join(loose), 300)}")
    flaws = _look_up(ctx, sorted(holders), unknown) if holders else {}
    items = [flaw | {"files": holders[package]} for package, found in flaws.items() for flaw in found]
    items.sort(key=lambda item: findings.SEVERITIES.index(item["severity"]))
    status = "vulnerable" if items else "unknown" if unknown else "clean"
    figures = {"packages": len(holders), "checked": len(flaws), "files": list(locks)}
    return {"status": status, "items": items, "total": len(items), **figures, "unknown": unknown}


def _look_up(ctx: Context, packages: list[Package], unknown: list[str]) -> dict[Package, list[Result]]:
    hits: dict[Package, list[str]] = {}
    with Osv(ctx.settings.text("osv_url", osv.URL), timeout=ctx.time_left(_TIMEOUT), check=ctx.check) as service:
        try:
            for start in range(0, len(packages), osv.BATCH):
                progress.tell("Asking OSV", start, len(packages))
                hits |= service.affecting(packages[start : start + osv.BATCH])
        except Unavailable as error:
            unknown.insert(0, str(error))
        ids = sorted({id for found in hits.values() for id in found})
        details: dict[str, Result] = {}
        for advisory in service.advisories(ids):
            progress.tell("Reading advisories", len(details), len(ids))
            details[advisory["id"]] = advisory
    return {
        package: advisories.flaws(package, [details[id] for id in sorted(found)]) for package, found in hits.items()
    }
