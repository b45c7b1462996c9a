"""Starting a terminal client on a prompt. No flag here touches a client's permission checks."""

import os
import re
from collections.abc import Sequence

CLIENTS = ("claude", "codex", "gemini")

_SESSION_VARIABLES = (
    *("CLAUDECODE", "CLAUDE_PID", "CLAUDE_CODE_SESSION_ID", "CLAUDE_CODE_ENTRYPOINT", "CLAUDE_PROJECT_DIR"),
    *("CLAUDE_PLUGIN_ROOT", "CLAUDE_PLUGIN_DATA", "GEMINI_SESSION_ID", "GEMINI_PROJECT_DIR"),
)


def headless(client: str, options: Sequence[str] = ()) -> list[str]:
    """The arguments for one unattended run, with the prompt on standard input."""
    return {
        "claude": ["--print", *options],
        "codex": ["exec", *options, "-"],
        "gemini": [*options, "--prompt", "Begin."],
    }[client]


def interactive(client: str, prompt: str, options: Sequence[str] = ()) -> list[str]:
    return [*options, f"--prompt-interactive={prompt}"] if client == "gemini" else [*options, "--", prompt]


def literal(client: str, prompt: str) -> str:
    """Claude Code and Gemini CLI attach the file that `@path` names. Stored text must not be able to ask for that."""
    if client == "codex":
        return prompt
    mention = r"(?<!\\)@" if client == "gemini" else r"(?<![\w\\@])@"
    return re.sub(mention, r"\\@", prompt)


def environment() -> dict[str, str]:
    """The caller's, without what says that it is inside another agent's session."""
    return {name: value for name, value in os.environ.items() if name not in _SESSION_VARIABLES}
