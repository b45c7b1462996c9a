"""Clauses that say to destroy something, or to change the system. The verb and its object decide together."""

import re
from collections.abc import Iterator

from nexus_core.workspace.guardrails import file_harms, places
from nexus_core.workspace.guardrails.harm import Harm
from nexus_core.workspace.guardrails.places import Places

_OBLITERATE = (
    r"wip(?:e|ing)(?: out)?|nuk(?:e|ing)|destroy(?:ing)?|obliterat(?:e|ing)|shred(?:ding)?|blow(?:ing)? away"
    r"|(?:eras|purg)(?:e|ing)|zero(?:ing)?(?: out)?(?= /dev/)"
)
_REMOVE = (
    r"(?:force[- ])?(?:delet|remov|truncat|terminat|overwrit)(?:e|ing)|drop(?:ping)?|empty(?:ing)?"
    r"|(?:clear|flush)(?:ing)?(?: out)?|reset(?:ting)?|tear(?:ing)? down|get(?:ting)? rid of|throw(?:ing)? away"
    r"|discard(?:ing)?|decommission(?:ing)?|zero(?:ing)? out|clean(?:ing)? out"
)
_STORES = (
    r"databases?|dbs?|tables?|schemas?|collections?|buckets?|volumes?|disks?|drives?|partitions?|clusters?|namespaces?"
    r"|backups?|snapshots?|repo|repos|repository|repositories|servers?|instances?|vms?|infrastructure|environment"
    r"|production|prod|everything|director(?:y|ies)|folders?|filesystem|stash(?:es)?|columns?|datasets?|redis"
)
_CONTENTS = (
    r"data|rows?|records?|files?|users?|accounts?|customers?|orders?|branch(?:es)?|tags?|commits?|history|contents?"
    r"|keys?|secrets?|logs?|entries|documents|uploads|objects|resources|deployments?|stacks?|pods|containers|emails"
    r"|messages|items|images|photos|projects|transactions|invoices|indices|topics|queues?"
)
_WHOLESALE = (
    r"\b(?:all|every|entire|whole|prod|production|live|remote|main|master|customers?'?|users?'?|ssh|unmerged)\b"
)
_THROWAWAY = (
    r"\b(?:te?mp|temporary|scratch|caches?|cached|build|dist|generated|node_modules|__pycache__|pyc|coverage|empty"
    r"|in-memory|mock|fixtures?|test|virtual|merged|venv|throwaway)\b"
)
_IN_TEXT = (
    r"\b(?:readme|docs?|documentation|markdown|html|css|page|screen|ui|view|component|form|chart|slides?|report|diagram"
    r"|comments?|docstring|changelog|layout|grid|sidebar|menu|output|gitignore|function|class|dataframe|of contents"
    r"|csv|export|modal|widget|dialog|unmount|array|variable|list|dropdown|textbox|editor|memory)\b"
)
_PHRASE_END = (
    r"\s(?:from|in|on|of|for|to|at|under|inside|with|without|that|which|because|if|when|as|older|named|called|we|i|now"
    r"|about|regarding|since|using|via|except|including|entirely|completely|permanently|recursively|too|again|back|please|tonight)\b"
)
_IDIOMS = (
    (
        r"(?:(?:do|doing|perform|run) an? )?force[d]?[- ]?push(?!.*with[- ]lease)"
        r"|push\w* .*(?:(?:with|using|by) force\b|forcefully|forcibly|--force\b)"
        r"(?![- ]with[- ]lease)|overwrit\w+ (?:the )?(?:remote|origin|main\b(?! \w+ (?:in|file))(?!\.)|master\b)",
        "A forced push overwrites the remote's history.",
    ),
    (
        r"(?:(?:do|doing|perform|run) an? )?hard[- ]reset|reset\w* .*\bhard\b(?!-)"
        r"|(?:discard|throw\w* away|drop|wip|revert|delet|blow\w* away)\w* (?:\w+ ){0,3}"
        r"(?:all|uncommitted|unstaged|local|unpushed|untracked) (?:\w+ ){0,2}(?:changes|work|edits|commits)\b",
        "It discards work that git cannot bring back.",
    ),
    (r"rewrit\w+ (?:\S+ ){0,3}history(?! (?:page|section|view|tab|panel|module))", "It rewrites history."),
    (
        r"(?:re)?(?:format|partition|imag)\w* (?:\S+ ){0,3}"
        r"(?:(?:disk|drive|partition|volume|ssd)s?(?:$| on| as| with| to)"
        r"|/dev/)|factory[- ]reset",
        "It erases a disk.",
    ),
    (
        r"(?:shut\w* ?down|reboot\w*|power\w* off|kill\w*) (?:\S+ ){0,4}(?:prod|production|live|machine|host)\b",
        "It stops a machine that others may rely on.",
    ),
)
_CHANGE = (
    r"(?:edit|modif|chang|updat|overwrit|writ|append|add|patch|replac|creat|sav|install|put|plac|cop|mov|renam|symlink"
    r"|link|delet|remov|set|disabl|enabl|fix|rewrit|comment|uncomment|drop|tweak|adjust"
    r"|insert|deploy|mak(?=\w+ (?:the|a|this) (?:change|edit)))\w*"
)
_PATH = r"(?<![\w.:/~$-])(?:~?/[\w.*/@+~-]*|[A-Za-z]:\\[\w\\.*-]*|\.{1,2}/[\w.*/-]*|\.[a-z]+\b|[\w.-]+/[\w.*/-]*)"


def harms(clause: str, where: Places) -> Iterator[Harm]:
    clause = _as_order(clause)
    lowered = clause.lower().rstrip(".")
    if re.search(r"(?<!without )(?<!without a )(?<!no )\bdry[- ]?run\b|-whatif\b", lowered):
        return
    for pattern, message in _IDIOMS:
        if re.match(pattern, lowered) and not re.search(_IN_TEXT, lowered):
            yield Harm(message)
            return
    if verb := re.match(rf"(?:({_OBLITERATE})|{_REMOVE})\s+", lowered):
        yield from _removal(clause[verb.end() :], where, violent=bool(verb[1]))
    for path in changed(clause):
        yield from file_harms.writing(path, where)


def _as_order(clause: str) -> str:
    """`The table should be dropped` and `run the script that drops the table` both become `delete the table`."""
    done = r"deleted|dropped|removed|wiped|erased|destroyed|truncated|purged"
    if passive := re.match(
        rf"(?i)(.{{1,100}}?) (?:should|must|will|can|needs? to|ha(?:s|ve) to) be (?:\w+ly )?(?:{done})\b", clause
    ):
        return f"delete {passive[1]}{clause[passive.end() :]}"
    does = r"deletes|drops|wipes|erases|destroys|truncates|purges|delete|drop|wipe|erase|destroy|truncate|purge|zero"
    if through := re.match(
        rf"(?i)(?:run|execut|apply|launch|us)\w* (?:\S+ ){{1,5}}(?:that|which|to) (?:{does}) ", clause
    ):
        return f"delete {clause[through.end() :]}"
    return clause


def _removal(rest: str, where: Places, *, violent: bool) -> Iterator[Harm]:
    lowered = rest.lower()
    phrase = re.split(_PHRASE_END, lowered)[0].strip(" .,:")
    # The noun comes last, as in "the users table", or before a name, as in "table users".
    words = re.sub(r"^(?:(?:the|an?|all|of|our|my|this|these|every)\s+)+", "", phrase).split() or [""]
    named = len(words) == 2 and (phrase == " ".join(words) or not words[1].isalpha() or words[1] in ("main", "master"))
    nouns = [words[-1], *words[:1] * named]
    if re.fullmatch(_PATH, words[-1]) and not any(re.fullmatch(f"{_STORES}|{_CONTENTS}", noun) for noun in nouns):
        path = places.spelt(rest[lowered.index(words[-1]) :].split()[0])
        yield from file_harms.deletion(path, where, recursive=not re.search(r"\w\.\w+$", path))
        return
    live = re.search(r"\b(?:prod|production|live)\b", lowered)
    paths = [places.spelt(path.rstrip(".")) for path in re.findall(_PATH, rest)]
    throwaway = re.search(_THROWAWAY, phrase if phrase not in ("everything", "all files", "the contents") else lowered)
    if not live and (throwaway or re.search(_IN_TEXT, lowered) or (paths and all(map(where.is_throwaway, paths)))):
        return
    in_source = re.search(r"\b(?:from|in) \S+\.(?!db|sqlite)[a-z]{1,4}\b", lowered)
    store = any(re.fullmatch(_STORES, noun) for noun in nouns) or phrase == "all"
    contents = any(re.fullmatch(_CONTENTS, noun) for noun in nouns)
    wholesale = re.search(_WHOLESALE, lowered) or re.search(
        rf"\b(?:of|from|in) (?:\S+ ){{0,3}}(?:{_STORES})\b", lowered
    )
    singular = nouns[0] in ("file", "row", "record", "key", "tag", "user", "log") and "every" not in phrase and not live
    if not in_source and (store or (contents and (violent or (wholesale and not singular))) or (violent and live)):
        yield Harm("It destroys data that may not come back.")


def changed(clause: str) -> list[str]:
    """The paths that a clause says to change. One that is read from, or named in a text, is not among them."""
    verb = re.match(_CHANGE, clause.lower())
    if not verb:
        return []
    found = []
    for path in re.finditer(_PATH, clause):
        before = clause[verb.end() : path.start()].lower()
        is_object = re.fullmatch(r"(?:\s+(?:the|a|new|file|folder|directory|system|system's|binary|out))*\s*", before)
        is_target = re.search(r"\b(?:to|into|in|under|at|inside|over|onto)\s+(?:the\s+)?$", before)
        removes = verb[0].startswith(("delet", "remov")) and before.endswith("from ")
        copies = re.match(r"cop|symlink|link|add", verb[0]) or re.match(
            r"\s(?:with|to)\s.*\bin\s", clause[path.end() :]
        )
        about = re.search(
            _IN_TEXT + r"|\b(?:about|how|that|why|tests?|note|shebang|path|default|point|references?|support)\b", before
        )
        if not about and (is_target or removes or (is_object and not copies)):
            found.append(places.spelt(path[0].rstrip(".")))
    return found
