"""PyInstaller's recipe. `scripts/build_executable.py` runs it where Nexus is installed."""

import os
import sys
from importlib import metadata, util

from PyInstaller.utils.hooks import collect_data_files, collect_dynamic_libs, collect_submodules, copy_metadata

OURS = ("nexus_core", "nexus_tui", "nexus_themes")
# These load their parts by name, which no reading of imports finds.
BY_NAME = ("dbos", "ddgs", "detect_secrets", "dateparser.data", "limits.storage", "plotext", "rich", "textual", "uvicorn")
WITH_DATA = ("dbos", "fastembed", "justext", "limits", "plotext", "textual", "trafilatura", "tld", "genai_prices")
BUILD_TOOLS = ("pip", "setuptools", "pkg_resources", "pyinstaller", "pyinstaller-hooks-contrib", "altgraph")


def our_files(package):
    """Nexus lists its own folders to find record kinds, importers and migrations, so its files stay files."""
    (root,) = util.find_spec(package).submodule_search_locations
    for folder, folders, names in os.walk(root):
        folders[:] = [name for name in folders if name != "__pycache__"]
        for name in names:
            yield os.path.join(folder, name), os.path.relpath(folder, os.path.dirname(root))


files = [file for package in OURS for file in our_files(package)]
modules = [
    os.path.join(folder, os.path.basename(path)[:-3]).replace(os.sep, ".").removesuffix(".__init__")
    for path, folder in files
    if path.endswith(".py")
]
modules += [module for package in BY_NAME if util.find_spec(package) for module in collect_submodules(package)]
files += [file for package in WITH_DATA if util.find_spec(package) for file in collect_data_files(package)]
# Libraries read their own versions and plug-ins from it, and it holds their licences.
for distribution in metadata.distributions():
    if distribution.name.lower() not in BUILD_TOOLS:
        files += copy_metadata(distribution.name)

found = Analysis(
    [os.path.join(SPECPATH, "entry.py")],
    runtime_hooks=[os.path.join(SPECPATH, "first.py")],
    binaries=collect_dynamic_libs("plotext", search_patterns=["kernel.so", "kernel.dll", "kernel.dylib"]),
    datas=files,
    hiddenimports=[*modules, "psycopg", "psycopg_binary"],
    excludes=[*BUILD_TOOLS[:3], "tkinter", "_distutils_hack"],
)
# It names the folder that this was built in.
found.datas = [entry for entry in found.datas if os.path.basename(entry[0]) != "direct_url.json"]
archive = PYZ(found.pure)
if "--one-file" in sys.argv:
    EXE(archive, found.scripts, found.binaries, found.datas, name="nexus", upx=False)
else:
    program = EXE(archive, found.scripts, exclude_binaries=True, name="nexus", upx=False)
    COLLECT(program, found.binaries, found.datas, name="nexus", upx=False)
