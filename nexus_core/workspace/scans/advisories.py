"""Turning OSV's records into one line for each flaw of a package."""

import re
from contextlib import suppress
from typing import Any

from nexus_core.adapters.osv import Package
from nexus_core.runtime.operation import Result
from nexus_core.text import one_line
from nexus_core.workspace.scans.findings import SEVERITIES

Advisory = dict[str, Any]


def flaws(package: Package, advisories: list[Advisory]) -> list[Result]:
    """Several databases describe one flaw under different ids, which name each other as aliases."""
    groups: list[tuple[set[str], list[Advisory]]] = []
    for advisory in (each for each in advisories if not each.get("withdrawn")):
        names, members = {advisory["id"], *map(str, _list(advisory, "aliases"))}, [advisory]
        for group in [group for group in groups if group[0] & names]:
            groups.remove(group)
            names, members = names | group[0], group[1] + members
        groups.append((names, members))
    return [_flaw(package, names, members) for names, members in groups]


def _flaw(package: Package, names: set[str], members: list[Advisory]) -> Result:
    system, name, version = package
    texts = [str(each[field]) for field in ("summary", "details") for each in members if each.get(field)]
    fixes = [fix for each in members for fix in _fixes(each, package) if _rank(fix) > _rank(version)]
    return {
        "id": members[0]["id"],
        "aliases": sorted(names - {members[0]["id"]}),
        "package": name,
        "version": version,
        "ecosystem": system,
        "severity": min(map(_severity, members), key=SEVERITIES.index),
        "summary": one_line(texts[0]) if texts else "No details could be fetched.",
        "fixed": min(fixes, key=_rank, default=None),
    }


def _list(source: Any, key: str) -> list[Any]:
    value = source.get(key) if isinstance(source, dict) else None
    return value if isinstance(value, list) else []


def _fixes(advisory: Advisory, package: Package) -> list[str]:
    found = []
    for affected in _list(advisory, "affected"):
        match affected:
            case {"package": {"name": str(name)}} if _plain(name) == _plain(package[1]):
                ranges = [each for each in _list(affected, "ranges") if isinstance(each, dict)]
                events = [event for each in ranges if each.get("type") != "GIT" for event in _list(each, "events")]
                found += [str(event["fixed"]) for event in events if isinstance(event, dict) and "fixed" in event]
    return found


def _plain(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _rank(version: str) -> tuple[list[int], bool, list[int]]:
    """Good enough to pick the next fix among a few. OSV itself decides what is affected."""
    release, rest = re.split(r"(?<=\d)(?![\d]|\.\d)|$", version.lstrip("v"), maxsplit=1)
    numbers = [[int(each) for each in re.findall(r"\d{1,18}", part)] for part in (release, rest)]
    return numbers[0], not re.match(r"(?i)[-.]?(?:a|b|rc|dev|pre|m\d)", rest), numbers[1]


def _severity(advisory: Advisory) -> str:
    from cvss import CVSS3, CVSS4, CVSSError  # type: ignore[import-untyped]

    match advisory:
        case {"database_specific": {"severity": str(word)}} if word.lower() in (*SEVERITIES, "moderate"):
            return word.lower().replace("moderate", "medium")
    for entry in _list(advisory, "severity"):
        with suppress(CVSSError, LookupError, TypeError, AttributeError):
            word = {"CVSS_V3": CVSS3, "CVSS_V4": CVSS4}[entry["type"]](entry["score"]).severities()[0].lower()
            return word if word in SEVERITIES else "low"
    return "unknown"
