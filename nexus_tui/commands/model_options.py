"""Options that the commands which call a model have in common."""

from pathlib import Path
from typing import Annotated

import typer

from nexus_tui.commands import options as opt

Words = Annotated[list[str], typer.Argument(help="The message, or - to read it from standard input.")]
Model = Annotated[str | None, typer.Option("--model", "-m", help="opus, sonnet, local, a name, or provider:name.")]
Prompt = Annotated[str | None, typer.Option("--prompt", help="Its system prompt.")]
PromptFile = Annotated[Path | None, typer.Option("--prompt-file", help="Read the system prompt from a file.")]
Requests = Annotated[int | None, typer.Option("--max-requests", help="The most requests.")]
Tokens = Annotated[int | None, typer.Option("--max-tokens", help="The most tokens, in and out.")]
Cost = Annotated[float | None, typer.Option("--max-cost", help="The most US dollars.")]


def message_of(words: list[str]) -> str:
    return opt.read_text(Path("-")) if words == ["-"] else " ".join(words)
