"""Running a caller's code in the best isolation that this machine has."""

import shutil
from types import ModuleType
from typing import Literal

from nexus_core.errors import Forbidden, Invalid, Unavailable
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.fields import Choice, Number
from nexus_core.text import one_line
from nexus_core.workspace.sandbox import bubblewrap, docker, local
from nexus_core.workspace.sandbox import job as jobs

UseDocker = Literal["auto", "on", "off"]
TIMEOUT, MEMORY_MB = 30, 512

_BEST_FIRST: tuple[ModuleType, ...] = (docker, bubblewrap, local)
_MEANINGS = {each.NAME: each.MEANING for each in _BEST_FIRST}
_LANGUAGES = {"python": "python", "py": "python", "python3": "python", "shell": "shell", "sh": "shell"}
_LANGUAGES |= dict.fromkeys(("node", "nodejs", "javascript", "js"), "node")


def _choose(ctx: Context, language: str, use_docker: UseDocker) -> tuple[ModuleType, str, list[str]]:
    """The choice is final before any code runs, so code cannot fail its way into weaker isolation."""
    passed_over: list[str] = []
    for each in {"auto": _BEST_FIRST, "on": _BEST_FIRST[:1], "off": _BEST_FIRST[1:]}[use_docker]:
        try:
            return each, each.prepare(ctx, language), passed_over
        except Unavailable as error:
            passed_over.append(error.message)
            next_step = error.next_step
    if use_docker == "on":
        next_step += " With use_docker on, nothing else is tried."
    raise Unavailable(f"Nothing was run. {' '.join(dict.fromkeys(passed_over))}", next_step)


def _text(result: Result) -> str:
    limits = result["limits"]
    ending = {
        None: f"Exit {result['exit_code']}",
        "time": f"Stopped at its time limit of {limits['timeout']:g} s",
        "memory": f"Stopped at its memory limit of {limits['memory_mb']} MB",
        "output": f"Stopped for printing more than {jobs.OUTPUT_LIMIT:,} characters",
        "disk": f"Stopped for writing {jobs.DISK_LIMIT // jobs.MEGABYTE} MB or {jobs.FILE_LIMIT:,} files",
        "processes": f"Stopped for running more than {jobs.PROCESS_LIMIT} processes",
    }[result["stopped"]]
    isolation = f"Isolation: {result['isolation']} ({_MEANINGS[result['isolation']]})."
    lines = [f"{ending} ({result['seconds']:.2f} s). {isolation}", result["stdout"].rstrip("\n")]
    lines += ["stderr:", result["stderr"].rstrip("\n")] if result["stderr"] else []
    for file in result["files"]:
        lines += [f"wrote {one_line(file['path'])} ({file['bytes']:,} bytes)", (file["text"] or "").rstrip("\n")]
    return "\n".join(filter(None, lines))


@operation("sandbox_run", "exec", toolset="workspace", text=_text, atomic=False, long=True)
def run(
    ctx: Context,
    *,
    code: str,
    language: str = "python",
    files: dict[str, str] | None = None,
    stdin: str = "",
    timeout: float = TIMEOUT,
    memory_mb: int = MEMORY_MB,
    use_docker: UseDocker = "auto",
) -> Result:
    """Execute a code snippet in a throwaway folder: in Docker, else bubblewrap, else a limited local process that is
    not isolated. The result says which.

    Args:
        language: python, node or shell.
        files: Text files to put beside the code, by relative name.
        timeout: Seconds, at most 600.
        use_docker: on fails if Docker cannot run it; off skips Docker.
    """
    if ctx.readonly:
        raise Forbidden("Nexus was opened read-only.", "Open it without --readonly to run code.")
    language = _LANGUAGES[Choice(*_LANGUAGES).clean("language", language)]
    Number(0.1, 600, whole=False).clean("timeout (in seconds)", timeout)
    Number(64, int(ctx.settings.number("sandbox_max_memory_mb", 4_096, 64, 2**20))).clean("memory_mb", memory_mb)
    if not code.strip():
        raise Invalid("code is empty.", "Pass the program's text.")
    script = jobs.script_name(language, code)
    if script in (files or ()):
        raise Invalid(f"files cannot hold {script}, which is the name that code gets.", "Rename that file.")
    given = {script: code.removeprefix("\ufeff").replace("\r\n", "\n")} | (files or {})
    with jobs.folder_with(ctx.home, given) as folder:
        isolation, runner, passed_over = _choose(ctx, language, use_docker)
        job = jobs.Job(language, folder, script, stdin, timeout, memory_mb)
        return isolation.run(ctx, job, runner) | {
            "isolation": isolation.NAME,
            "passed_over": passed_over,
            "language": language,
            "limits": {"timeout": timeout, "memory_mb": memory_mb},
            "files": jobs.made(job, given),
        }


@operation("sandbox_python", "exec", toolset="workspace", text=_text, atomic=False, long=True)
def run_python(
    ctx: Context, *, code: str, stdin: str = "", timeout: float = TIMEOUT, use_docker: UseDocker = "auto"
) -> Result:
    """Execute Python code in the sandbox. The result names the isolation that it had.

    Args:
        timeout: Seconds.
    """
    return run.function(ctx, code=code, language="python", stdin=stdin, timeout=timeout, use_docker=use_docker)


@operation("sandbox_node", "exec", toolset="workspace", text=_text, atomic=False, long=True)
def run_node(
    ctx: Context, *, code: str, stdin: str = "", timeout: float = TIMEOUT, use_docker: UseDocker = "auto"
) -> Result:
    """Execute JavaScript with Node.js in the sandbox. The result names the isolation that it had.

    Args:
        timeout: Seconds.
    """
    return run.function(ctx, code=code, language="node", stdin=stdin, timeout=timeout, use_docker=use_docker)


def _status_text(result: Result) -> str:
    best = result["isolation"]
    lines = [f"Code would get isolation: {best} ({_MEANINGS[best]})." if best else "No code can be run."]
    lines += [f"{name}: {result[name]['detail']}" for name in ("docker", "bubblewrap", "local")]
    if best == docker.NAME:
        lines.append(f"Images: {', '.join(dict.fromkeys(result['images'].values()))}")
    else:
        lines.append(f"Languages: {', '.join(result['languages'])}")
    return "\n".join([*lines, f"Default limits: {TIMEOUT} s and {MEMORY_MB} MB."])


@operation("sandbox_status", "read", "exec", toolset="workspace", text=_status_text, atomic=False)
def status(ctx: Context) -> Result:
    """Check whether Docker and bubblewrap work here, and which isolation sandboxed code would get."""
    result: Result = {"isolation": None}
    for name, each in zip(("docker", "bubblewrap", "local"), _BEST_FIRST, strict=True):
        try:
            result[name] = {"available": True, "detail": each.probe(ctx)}
            result["isolation"] = result["isolation"] or each.NAME
        except Unavailable as error:
            result[name] = {"available": False, "detail": str(error)}
    present = {"python": True, "node": shutil.which("node"), "shell": shutil.which("sh")}
    return result | {
        "languages": [name for name, found in present.items() if found or result["docker"]["available"]],
        "images": {name: docker.image(ctx, name) for name in present},
        "limits": {"timeout": TIMEOUT, "memory_mb": MEMORY_MB},
    }
