import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nexus_core.errors import Invalid
from nexus_core.workspace.scans import lock_files
from tests.clients.harness import Reply, json_reply
from tests.support import call, nexus, write
from tests.workspace.osv import Osv

NPM = {("npm", "@kiln/core", "1.10.0"), ("npm", "glaze", "2.0.1")}
PYPI = {("PyPI", "kiln-core", "1.10")}
PYTHON_LOCK = '[[package]]\nname = "Kiln_Core"\nversion = "1.10"\n'
NESTED = {"version": "1.10.0", "dependencies": {"coat": {"version": "npm:glaze@2.0.1"}}}
INSTALLED = {
    "": {"name": "app", "version": "0.1.0"},
    "node_modules/@kiln/core": {"version": "1.10.0"},
    "node_modules/@kiln/core/node_modules/coat": {"name": "glaze", "version": "2.0.1"},
    "node_modules/ours": {"link": True},
}
LOCKS = {
    "v3/package-lock.json": (json.dumps({"lockfileVersion": 3, "packages": INSTALLED}, indent=2), NPM),
    "v1/npm-shrinkwrap.json": (json.dumps({"lockfileVersion": 1, "dependencies": {"@kiln/core": NESTED}}), NPM),
    "v1/yarn.lock": (
        '# yarn lockfile v1\n\n"@kiln/core@^1.0.0", "@kiln/core@^1.2.0":\n  version "1.10.0"\n  dependencies:\n'
        '    version "^9"\n\n"coat@npm:glaze@^2":\n  version "2.0.1"\n',
        NPM,
    ),
    "berry/yarn.lock": (
        '__metadata:\n  version: 8\n\n"@kiln/core@npm:^1.0.0, @kiln/core@npm:^1.2.0":\n  version: 1.10.0\n\n'
        '"app@workspace:.":\n  version: 0.0.0-use.local\n\n"glaze@npm:^2":\n  version: 2.0.1\n',
        NPM,
    ),
    "v9/pnpm-lock.yaml": ("lockfileVersion: '9.0'\npackages:\n  '@kiln/core@1.10.0': {}\n  glaze@2.0.1: {}\n", NPM),
    "v6/pnpm-lock.yaml": (
        "lockfileVersion: '6.0'\npackages:\n  /@kiln/core@1.10.0(a@1.0.0): {}\n  /glaze@2.0.1: {}\n",
        NPM,
    ),
    "v5/pnpm-lock.yaml": (
        "lockfileVersion: 5.4\npackages:\n  /@kiln/core/1.10.0_a@1.0.0: {}\n  /glaze/2.0.1: {}\n",
        NPM,
    ),
    "Requirements-dev.txt": (
        '# pins\n-e .\nKiln.Core[x] == 1.10 ; os_name != "nt" \\\n  --hash=sha256:00 # why\n',
        PYPI,
    ),
    "poetry.lock": (PYTHON_LOCK, PYPI),
    "uv.lock": (PYTHON_LOCK + '[[package]]\nname = "app"\nversion = "1"\nsource = { editable = "." }\n', PYPI),
    "pylock.toml": (PYTHON_LOCK.replace("package", "packages"), PYPI),
    "Pipfile.lock": ('{"_meta": {}, "default": {}, "develop": {"kiln-core": {"version": "==1.10"}}}', PYPI),
    "Cargo.lock": (
        '[[package]]\nname = "app"\nversion = "0.1.0"\n\n[[package]]\nname = "kiln"\nversion = "1.2.3"\n'
        'source = "registry+https://index.invalid"\n',
        {("crates.io", "kiln", "1.2.3")},
    ),
    "go.mod": (
        "module app\n\ngo 1.22\n\nrequire a.invalid/kiln v1.2.3\nrequire (\n\ta.invalid/old v0.1.0 // indirect\n)\n"
        "exclude a.invalid/bad v1.0.0\nreplace a.invalid/old => a.invalid/new v0.2.0\n",
        {("Go", "a.invalid/kiln", "1.2.3"), ("Go", "a.invalid/new", "0.2.0")},
    ),
    "Gemfile.lock": (
        "GEM\n  specs:\n    kiln (1.2.3-x86_64-linux)\n      glaze (~> 2)\n\nDEPENDENCIES\n  kiln\n",
        {("RubyGems", "kiln", "1.2.3")},
    ),
    "composer.lock": ('{"packages": [{"name": "a/kiln", "version": "v1.2.3"}]}', {("Packagist", "a/kiln", "v1.2.3")}),
    "packages.lock.json": (
        '{"dependencies": {"net8.0": {"Kiln": {"type": "Direct", "resolved": "1.2.3"}, "App": {"type": "Project"}}}}',
        {("NuGet", "Kiln", "1.2.3")},
    ),
    "gradle.lockfile": (
        "# made\norg.kiln:core:1.2.3=runtimeClasspath\nempty=\n",
        {("Maven", "org.kiln:core", "1.2.3")},
    ),
    "pubspec.lock": ('packages:\n  kiln:\n    source: hosted\n    version: "1.2.3"\n', {("Pub", "kiln", "1.2.3")}),
}
KILN = ("PyPI", "kiln", "1.9")


@pytest.fixture(autouse=True)
def osv(monkeypatch):
    with Osv() as server:
        monkeypatch.setenv("NEXUS_OSV_URL", server.url)
        yield server


def test_each_lock_file_gives_its_versions_however_it_was_saved(tmp_path):
    file = tmp_path / "lock"
    for name, (text, expected) in LOCKS.items():
        for saved in (text.encode(), text.replace("\n", "\r\n").encode("utf-8-sig"), text.encode("utf-16")):
            file.write_bytes(saved)
            assert lock_files.read(name, lambda: lock_files.load(file)) == (expected, []), name


@given(name=st.sampled_from(list(LOCKS)), data=st.data())
def test_a_damaged_lock_file_is_read_or_refused_by_name(name, data):
    text = LOCKS[name][0]
    start, end = sorted(data.draw(st.integers(0, len(text))) for _ in range(2))
    try:
        packages, _ = lock_files.read(name, lambda: text[:start] + text[end:])
    except Invalid as error:
        assert name in error.message
    else:
        assert all(version for _, _, version in packages)


def test_it_is_clean_only_when_every_package_was_looked_up(ctx, repo, osv):
    assert call(ctx, "scan_deps")["status"] == "unknown"
    write(repo, {name: text for name, (text, _) in LOCKS.items()})
    assert call(ctx, "scan_deps")["status"] == "clean"
    assert osv.asked() == set().union(*(packages for _, packages in LOCKS.values()))

    write(
        repo,
        {
            "requirements.txt": "glaze>=2\n",
            "web/package.json": "{}",
            "constraints.txt": "",
            "v1/yarn.lock": "<<<<<<< ours\n",
        },
    )
    result = call(ctx, "scan_deps")
    assert result["status"] == "unknown"
    assert all(
        cause in " ".join(result["unknown"])
        for cause in ("glaze>=2", "web/package.json", "conflict markers", "no package")
    )


def test_flaws_are_paged_merged_by_alias_rated_and_given_their_next_fix(ctx, repo, osv):
    write(repo, {"requirements.txt": "kiln==1.9\nglaze==2\n"})
    events = [{"introduced": "0"}, {"fixed": "1.2"}, {"introduced": "1.5"}, {"fixed": "1.10"}, {"fixed": "2.0.1"}]
    affected = [{"package": {"name": "Kiln", "ecosystem": "PyPI"}, "ranges": [{"type": "ECOSYSTEM", "events": events}]}]
    vector = [{"type": "CVSS_V3", "score": "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H"}]
    osv.publish(KILN, "GHSA-1", summary="Overheats", aliases=["CVE-1"], database_specific={"severity": "MODERATE"})
    osv.publish(KILN, "GHSA-2", summary="A mistake", withdrawn="2026-01-01T00:00:00Z")
    osv.publish(KILN, "PYSEC-1", details="Overheats badly", aliases=["CVE-1"], affected=affected)
    osv.publish(KILN, "PYSEC-2", summary="Runs code", severity=vector)
    result = call(ctx, "scan_deps")
    assert [(item["id"], item["severity"], item["aliases"], item["fixed"]) for item in result["items"]] == [
        ("PYSEC-2", "critical", [], None),
        ("GHSA-1", "medium", ["CVE-1", "PYSEC-1"], "1.10"),
    ]
    assert "kiln 1.9 GHSA-1 (CVE-1): Overheats. Fixed in 1.10." in nexus("scan", "deps", code=1).stdout


def test_a_flaw_without_details_still_counts(ctx, repo, osv):
    write(repo, {"requirements.txt": "kiln==1.9\n"})
    osv.publish(KILN, "GHSA-1")
    result = call(ctx, "scan_deps")
    assert (result["status"], result["items"][0]["severity"]) == ("vulnerable", "unknown")


@pytest.mark.parametrize("reply", [json_reply({}, 503), Reply("<html>Sign in</html>"), json_reply({"results": []})])
def test_a_failing_service_means_unknown_for_what_is_left(ctx, repo, osv, reply):
    write(repo, {"requirements.txt": "".join(f"kiln-{number}==1\n" for number in range(1_200))})
    osv.broken, osv.healthy = reply, 1
    result = call(ctx, "scan_deps")
    assert (result["status"], result["checked"], result["packages"]) == ("unknown", 1_000, 1_200)


def test_a_service_that_hangs_up_means_unknown(ctx, repo, osv):
    write(repo, {"requirements.txt": "kiln==1.9\n"})
    osv._server.verify_request = lambda *_: False
    result = call(ctx, "scan_deps")
    assert result["status"] == "unknown" and "could not be reached" in result["unknown"][0]
