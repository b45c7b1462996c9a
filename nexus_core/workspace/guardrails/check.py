"""Checking an action before it is taken, and listing and fetching the rules."""

import os
import shutil
import tempfile

from nexus_core.adapters import checkouts
from nexus_core.errors import Invalid, Unavailable
from nexus_core.runtime import progress
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.fields import Number, Text
from nexus_core.store.records import check_window
from nexus_core.text import count, one_line
from nexus_core.workspace.guardrails import rule_files, verdict
from nexus_core.workspace.guardrails.harm import Harm
from nexus_core.workspace.guardrails.rule_files import Rules


def _rules(ctx: Context) -> Rules:
    rules = Rules(ctx)
    if rules.faults:
        raise rules.faults[0]
    ctx.warnings += (f"The rules at {url} do not apply yet: run `nexus rules sync`." for url in rules.unfetched)
    return rules


def _check_text(result: Result) -> str:
    return "\n".join([result["summary"], *verdict.lines(result)])


@operation("nexus_mindkit_check", "read", toolset="workspace", text=_check_text, atomic=False)
def check(
    ctx: Context,
    *,
    action: str,
    tokenCount: float | None = None,
    filesToModify: list[str] | None = None,
    isDestructive: bool = False,
) -> Result:
    """Check an action against the guardrails before you take it. Gives PASS or FAIL, and a score of 0 to 100.

    Args:
        action: A command line, an SQL statement, or what you mean to do in English. It is never run.
        tokenCount: The size of your context.
        isDestructive: You know that it cannot be undone.
    """
    found = verdict.Verdict(ctx, _rules(ctx))
    Text().clean("action", action)
    if action := action.removeprefix("\ufeff").strip():
        found.action(action)
    found.files(filesToModify or [])
    found.tokens(Number(-(2**53), whole=False).clean("tokenCount", tokenCount or 0) or 0)
    if isDestructive:
        found.harms.append(Harm("The caller says that it cannot be undone."))
    return found.result()


def _rules_text(page: Result) -> str:
    lines = [f"{item['id']} ({item['level']}, {item['source']}): {item['message']}" for item in page["items"]]
    return "\n".join(one_line(line, 600) for line in [*lines, *(f"Allowed: {each}" for each in page["allowed"])])


@operation("nexus_list_guardrails", "read", toolset="admin", text=_rules_text, atomic=False)
def list_rules(ctx: Context, *, limit: int = 200, offset: int = 0) -> Result:
    """List the guardrails that apply here, and where each comes from."""
    check_window(limit, offset)
    rules = _rules(ctx)
    built_in = [rule_files.Rule(id, *rule, [], [], [], "built in") for id, rule in rule_files.BUILT_IN.items()]
    items = [rule._asdict() | {"level": rules.levels.get(rule.id, rule.level)} for rule in (*built_in, *rules.custom)]
    return {"items": items[offset : offset + limit], "total": len(items), "allowed": rules.allowed}


def _sync_text(page: Result) -> str:
    said = ((item["url"], item["error"] or count(item["rules"], "rule")) for item in page["items"])
    lines = [text if text.startswith(url) else f"{url}: {text}" for url, text in said]
    return "\n".join(lines) or "No git URL is set. Add one to guard_rules in config.toml."


@operation(
    "nexus_sync_guardrails", "write", "files", "network", toolset="admin", text=_sync_text, atomic=False, long=True
)
def sync_rules(ctx: Context) -> Result:
    """Fetch the rule files at the git URLs in the setting guard_rules. If one fails, its last good copy stays."""
    urls = list(filter(checkouts.is_url, ctx.settings.words("guard_rules")))
    items = []
    for done, url in enumerate(urls):
        progress.tell("Fetching rules", done, len(urls))
        try:
            items.append({"url": checkouts.label(url), "rules": _fetch(ctx, url), "error": ""})
        except (Invalid, Unavailable) as error:
            has_copy = os.path.isdir(rule_files.copy_of(ctx, checkouts.label(url)))
            problem = str(error) + " Its last good rules still apply." * has_copy
            items.append({"url": checkouts.label(url), "rules": 0, "error": problem})
    return {"items": items, "total": len(items)}


def _fetch(ctx: Context, url: str) -> int:
    folder = str(checkouts.fetch(ctx.home, url, check=ctx.check).folder)
    kept, total = rule_files.copy_of(ctx, checkouts.label(url)), 0
    os.makedirs(os.path.dirname(kept), exist_ok=True)
    with tempfile.TemporaryDirectory(dir=os.path.dirname(kept)) as scratch:
        fresh = os.path.join(scratch, "fresh")
        for path in rule_files.files_in(folder):
            try:
                total += len(rule_files.read(path)[0])
            except Invalid as error:
                raise Invalid(error.message.replace(folder + os.sep, ""), error.next_step) from None
            copy = os.path.join(fresh, os.path.relpath(path, folder))
            os.makedirs(os.path.dirname(copy), exist_ok=True)
            shutil.copyfile(path, copy)
        if os.path.isdir(kept):
            os.replace(kept, os.path.join(scratch, "old"))
        os.replace(fresh, kept)
    return total
