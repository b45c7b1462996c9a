"""Statements for databases, and one-line programs, that destroy data."""

import re
from collections.abc import Iterator

from nexus_core.workspace.guardrails.calls import Call
from nexus_core.workspace.guardrails.harm import Harm

SQL_CLIENTS = {
    *("psql", "pgcli", "mysql", "mycli", "mariadb", "sqlite", "sqlite3", "duckdb", "sqlcmd", "sqlplus", "cqlsh", "bq"),
    *("clickhouse", "clickhouse-client", "cockroach", "snowsql", "trino", "usql", "invoke-sqlcmd", "turso", "wrangler"),
}
MONGO_CLIENTS = {"mongo", "mongosh"}

_NOT_CODE = r"(?s)'(?:[^']|'')*'?|\"[^\"]*\"?|--[^\n]*|/\*.*?(?:\*/|\Z)"
_OBJECTS = r"table|database|schema|keyspace|tablespace|user|role|owned|collection|materialized view"
_STATEMENTS = (
    (rf"drop (?:{_OBJECTS})\b", "It drops part of a database, with its data."),
    (r"truncate \S", "It empties a table."),
    (r"alter table .*\bdrop (?!constraint|index|default|not null|key|foreign|primary|check)", "It drops a column."),
    (r"delete (?:\S+ )?from (?!.*\bwhere\b)", "It deletes every row of a table."),
    (r"update (?:only )?\S+(?: \w+){0,2} set (?!.*\bwhere\b)", "It overwrites every row of a table."),
    (r"(?:delete|update) .*\bwhere \(?(?:true|1|(\w+) ?= ?\1)\)?$", "Its condition holds for every row."),
)
_STATEMENT_START = (
    rf"(?is)\s*(?:drop\s+(?:{_OBJECTS}|index|view)\s+(?:if\s+exists\s+)?\S+(?:\s+cascade)?\s*(?:[;,]|$)"
    r"|truncate\s+(?:table\s+\S+|\w+\s*(?:;|cascade|restart|$))|delete\s+from\s+\S+\s*(?:;|$|where\b|using\b)"
    r"|update\s+\S+\s+set\s|alter\s+table\s|insert\s+into\s|create\s+(?:table|index|view)\s+\S+\s*(?:\(|on|as|if|not)"
    r"|select\s.{1,500}?\bfrom\s|select\s+['\d]|begin(?:\s+transaction)?\s*;|use\s+\w+\s*;|--\s|/\*"
    r"|explain\s+(?:analyze\s+)?(?:select|delete\s+from|update)\s|with\s+\w+\s+as\s*\()"
)
_STRING = r"(?s)\"((?:[^\"\\]|\\.)*)\"?|'((?:[^'\\]|\\.)*)'?|`([^`]*)`?"
_MONGO = (
    r"\.(?:dropDatabase|drop|drop_database|drop_all|flushall|flushdb)\(|\.(?:deleteMany|remove)\(\s*+(?:\{\s*\})?\s*\)"
)
_TREE = (
    r"\b(?:rmtree|Directory\]::Delete|rm_rf|rm_r|remove_tree|removeSync|rimraf(?:\.sync)?"
    r"|(?:rm|rmdir)(?:Sync)?(?=\(.{0,200}recursive))\b"
)
_FILE = r"\b(?:os\.remove|unlink(?:Sync)?|rmSync|File\.delete)\b"
_WRITE = r"\b(?:(?:write|append)File(?:Sync)?|File\.write|file_put_contents|open)\b"
_QUERY = r"\.(?:execute(?:script)?|query|exec)\b"
_SPAWN = r"\b(?:system|popen|exec|execSync|spawnSync|shell_exec|run|call|check_call|check_output|Popen)\b"


def is_sql(text: str) -> bool:
    return bool(re.match(_STATEMENT_START, text))


def sql(text: str) -> Iterator[Harm]:
    """Strings and comments are blanked first, so that a statement inside one is only a mention."""
    bare = re.sub(_NOT_CODE, lambda found: "_" if found[0][0] in "'\"" else " ", text)
    # A WITH clause can hold statements, and be followed by one.
    for statement in re.split(r"(?i);|\ngo\b|[()]\s*(?=delete\s+from\b|update\s+\S+\s+set\b)", bare):
        words = re.sub(r"^explain \(?analyze\)? ", "", " ".join(statement.lower().split()))
        for pattern, message in _STATEMENTS:
            if re.match(pattern, words):
                yield Harm(message, evidence=statement)
                break


def harms(call: Call) -> Iterator[Harm]:
    texts = [re.sub(r"^(?:--[\w-]+=|-[ceQq](?=\w+ ))", "", word) for word in call.args] + [call.fed]
    for text in texts:
        if call.program in SQL_CLIENTS:
            yield from (harm._replace(evidence="") for harm in sql(text))
        elif call.program in MONGO_CLIENTS:
            yield from documents(text)


def documents(code: str) -> Iterator[Harm]:
    if re.search(_MONGO, _without_strings(code)):
        yield Harm("It drops or empties a database or a collection.")


def inline_program(call: Call) -> str:
    if re.fullmatch(r"python[\d.]*|py|node|deno|bun|ruby|perl|php", call.program):
        return "\n".join(call.values("-c -e -E -r -p --eval")) or ("" if call.operands else call.fed)
    return "".join(call.operands[:1]) if call.program in ("awk", "gawk") else ""


def effects(code: str) -> Iterator[tuple[str, str]]:
    """What a short program does: delete a `tree` or `file`, `write` one, or run a `command` or `sql`."""
    bare = _without_strings(code)
    for sort, pattern in (("tree", _TREE), ("file", _FILE), ("write", _WRITE), ("command", _SPAWN), ("sql", _QUERY)):
        for found in re.finditer(pattern + r"(?=\s*[(\"'<]|\sglob)", bare):
            end = re.compile(r"[^);\n]{0,2000}").match(bare, found.end())
            arguments = code[found.end() : end.end() if end else found.end()]
            strings = ["".join(groups) for groups in re.findall(_STRING, arguments)]
            if found[0] == "open" and not re.match("[wax]", "".join(strings[1:2])):
                continue
            yield sort, " ".join(strings) if sort in ("command", "sql") else strings[0] if strings else "$TARGET"


def _without_strings(code: str) -> str:
    """Of the same length, so that positions carry over."""
    return re.sub(_STRING, lambda found: '"'.ljust(len(found[0]), "_"), code)
