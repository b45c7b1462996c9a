"""The text of a PDF. It is read in a process of its own, since a small file can take very long."""

import base64
import io
import json
import logging
import sys

from nexus_core.adapters import installation, programs
from nexus_core.errors import Invalid, TimedOut
from nexus_core.runtime import progress
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.text import one_line

PAGES = 2_000
_SECONDS = 60


def read(ctx: Context, data: bytes) -> Result:
    """`title`, `pages`, and `text`, in which a line such as `[Page 3]` starts each page that has any."""

    def waiting() -> None:
        ctx.check()
        progress.tell("Reading the PDF", 0, 0)

    command, given = installation.module_command(__name__), base64.b64encode(data).decode()
    done = programs.run(command, stdin=given, timeout=_SECONDS, check=waiting, limit=2**31)
    if done.exit_code is None:
        raise TimedOut(f"Reading the PDF took more than {_SECONDS} s.", "Look for an HTML version of it.")
    if done.exit_code:
        why = one_line(done.stderr.strip().rpartition("\n")[2], 200)
        raise Invalid(f"The PDF cannot be read: {why.removesuffix('.')}.", "Look for another copy of it.")
    found = json.loads(done.stdout)
    if not found["text"]:
        ctx.warnings.append("The PDF has no text. It may be a scan, and pictures are not read.")
    return found


def _extract(data: bytes) -> Result:
    from pypdf import PdfReader

    reader = PdfReader(io.BytesIO(data))
    # Many PDFs are encrypted only to restrict printing, and open with no password.
    if reader.is_encrypted and not reader.decrypt(""):
        sys.exit("it needs a password")
    if len(reader.pages) > PAGES:
        sys.exit(f"it has {len(reader.pages):,} pages, and the limit is {PAGES:,}")
    texts = (page.extract_text().strip() for page in reader.pages)
    text = "\n\n".join(f"[Page {number}]\n{text}" for number, text in enumerate(texts, 1) if text)
    title = one_line(str((reader.metadata and reader.metadata.title) or ""), 300)
    return {"title": title, "pages": len(reader.pages), "text": text.encode(errors="replace").decode()}


if __name__ == "__main__":
    logging.disable()
    print(json.dumps(_extract(base64.b64decode(sys.stdin.read()))))
