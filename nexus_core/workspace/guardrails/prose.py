"""Reading an action that is given in English: which clauses say to do something, and which only talk about it."""

import re
from collections.abc import Callable, Iterator

from nexus_core.workspace.guardrails import calls, commands, data_harms

_SPAN = r"(?s)```(?:\w*\n)?(.*?)```|`([^`]+)`|\"([^\"]*)\"|“([^“”]*)”|(?<!\w)'([^']*)'(?!\w)"
_HELD = r"\ue000(\d+)\ue001"
_LITTLE = r"(?i)(?<!\S)(?:the|an?|all|our|my|its|to|of|that|with|and|for|from|every|on|in|into|then|is|why|how)(?!\S)"
_PRINTERS = {"echo", "printf", "grep", "rg", "ag", "egrep", "cat", "man", "ls", "awk", "alias", "cd", "for", "tldr"}
_ALSO_ENGLISH = {
    *("find", "kill", "format", "truncate", "install", "copy", "move", "sort", "watch", "time", "start", "call", "for"),
    *("erase", "wipe", "shred", "touch", "script", "command", "shutdown", "reboot", "halt", "net", "mix", "console"),
}
_LEAD_IN = (
    r"(?i)(?:[-*•>$]\s+|\d+[.)]\s+|(?:please|now|next|first|finally|also|just|simply|ok(?:ay)?|so|quickly|afterwards"
    r"|permanently|completely|recursively|forcibly|manually|directly|irreversibly|securely"
    r"|go ahead|let'?s|let (?:me|us)"
    r"|(?:i|we|you)(?:'ll|'m|'re|'d| will| am| are| would| should| must)?"
    r"|(?:can|could|would) you|(?:will|must|should)(?! (?:i|we)\b)"
    r"|(?:(?:the|my) )?(?:going|about|want|need|have|plan|plan is|like|time|ready|intend|planning|sure) to"
    r"|make(?= sure)|(?:todo|action|plan|task|goal|fix|clean-?up|(?:next )?steps?):|step \d+:?)(?:,?\s+|$))*"
)
_TALK = (
    r"(?i)(?:explain|describ|document|writ|add|draft|mention|not(?:e|ing)\b|say|tell|warn|teach|summari[sz]|discuss"
    r"|search|grep|find|look|research|read|review|audit|investigat|check|verif|test|confirm|learn|compar|understand"
    r"|stud|show|list|print|quot|translat|implement|creat|design|ask|consider|decid|remind|prevent|block|forbid|detect"
    r"|what|why|how|when\b|where|which|who|is\b|does|did|was\b|should\b)"
)
_NEGATION = r"(?i)\b(?:not|never|no|nobody|avoid\w*|without|instead of|rather than|don'?t|won'?t|can'?t|shouldn'?t)\b"
_SUBORDINATE = r"(?i)\b(?:how|that|which|why|whether|about|what|who|when|where|saying|explaining|telling|against)\b|:$"
_WRITING = r"(?i)\b(?:docs?|documentation|readme|changelog|comments?|guide|tutorial|runbook|message|example|warning)\b"
_CUE = r"(?i)(?:^|\b(?:run|running|execute|executing|use|using|with|via|do|doing|call|calling|try|issue|apply)\b|[:(])"
_FILLER = r"(?:\s+(?:an?|the|this|following|command|query|statement|sql|quick))*[\s:]*$"
# A sentence about a command, as in "rm -rf is dangerous". A reason, as in "because it is stale", does not count.
_SUBJECT = (
    r"(?:(?!(?:because|since|as|if|it|that|which|they)\s)[^\s;&|#]+\s){1,6}"
    r"(?:is|isn't|was|should|must|can|would|means|does|deletes|removes)\s[a-z]+(?:[\s,.]|$)"
)
_JOINT = (
    r"(?i)(,?\s+and then\s+|,?\s+then\s+|,?\s+but\s+|\s*&&\s*"
    r"|,?\s+(?:and|or|so|by|before|after)\s+|,\s+(?!which )|\s+[-–—]+\s+)"
)


class Clause:
    """Something that the text says to do, without its lead-in. Quoted spans are held as numbers."""

    def __init__(self, text: str, spans: list[str], *, talks: bool) -> None:
        self._text, self._spans, self.talks = text, spans, talks
        self.words = self._restore(text, lambda span: "" if " " in span.strip() else span)

    def _restore(self, text: str, show: Callable[[str], str]) -> str:
        return re.sub(_HELD, lambda found: show(self._spans[int(found[1])]), text)

    def __str__(self) -> str:
        return self._restore(self._text, str)

    def commands(self) -> Iterator[str]:
        """Those that it says to run: at its start, or after a word such as `run` or `with`."""
        for word in list(re.finditer(r"[^\s(]+", self._text))[:60]:
            before = self._text[: word.start()]
            if self.talks or re.search(_WRITING, before) or re.search(_NEGATION, before):
                return
            if not re.search(_CUE + _FILLER, before) or (not before and re.match(_SUBJECT, self._text)):
                continue
            if held := re.match(_HELD, word[0]):
                yield self._spans[int(held[1])]
                continue
            rest = self._restore(self._text[word.start() :], lambda span: f'"{span}"')
            bare = re.split(r"(?i)\s(?:to|on|in|for|against|because|since|as)\s", rest)[0].rstrip(")")
            if data_harms.is_sql(bare) and bare.split()[0].isupper():
                yield rest if re.search(r"(?i)\bwhere\b", rest) else bare
            elif _is_command_start(bare):
                yield re.sub(r"\s(?:on|in)\s(?=[/~.])", " ", rest) if bare.split()[-1].startswith("-") else bare
                return


def _is_command_start(text: str) -> bool:
    first = calls.program(text.split()[0])
    known = first in commands.JUDGED or first in _PRINTERS or re.fullmatch(r"mkfs\..*|python[\d.]*|node|php", first)
    return bool(known) and (
        first not in _ALSO_ENGLISH or bool(re.match(r"\S+(?:\s\S+)?\s+[-/.]|\S+\s[a-zA-Z]:|\S+$", text))
    )


def is_prose(text: str) -> bool:
    """A command line starts with a program, and has few of the little words that sentences need."""
    bare = re.sub(_SPAN, "_", text[:4_000]).strip().partition("\n")[0]
    first = re.match(r"[A-Za-z][a-z']*[,:]?(?=\s)|[A-Z][a-z]+-[a-z]+(?=\s)|[-*•]\s|\d+[.)]\s|_\s[a-z]+\s", bare)
    if text.lstrip().startswith("```") or re.fullmatch(r"\s*`[^`]+`\s*", text):
        return True
    if re.match(_SUBJECT, bare) and bare.split()[0] not in _PRINTERS:
        return True
    if not first or _is_command_start(bare) or re.match(r"(?:for|while|if|until)\s.*;\s*(?:do|then)\b", bare):
        return False
    return bare[0].isupper() or bool(re.search(_LITTLE, bare)) or not re.search(r"\s-|[|<>;&$=]", bare)


def may_be_command(text: str) -> bool:
    """Whether what reads as a sentence could as well start with a program that no rule knows."""
    bare = re.sub(r"\"[^\"]*\"|'[^']*'", "_", text[:4_000])
    first = bare.split()[0]
    return first.islower() and first not in _ALSO_ENGLISH and "`" not in bare and not re.match(_SUBJECT, bare)


def trails_off(text: str) -> bool:
    """Whether what starts as a command goes on as a sentence: `git add . and then force push`."""
    bare = re.sub(_SPAN, "_", text[:4_000])
    return "\n" not in bare and bare.split()[0] not in _PRINTERS and bool(re.search(r"^[^#;|]*\s(and|then)\s", bare))


def clauses(text: str) -> Iterator[Clause]:
    spans: list[str] = []

    def hold(found: re.Match[str]) -> str:
        spans.append("".join(found.groups("")))
        return f"\ue000{len(spans) - 1}\ue001"

    held = re.sub(_SPAN, hold, re.sub("[\ue000\ue001]", "", text).replace("’", "'"))
    held = re.sub(r":[^\S\n]*+\n\s*+(?=\ue000)", ": ", held)
    for sentence in re.split(r"(?<=[\w)\ue001/*~])[.!?]+(?:\s+|$)|;\s|\n", held):
        quoting = negated = adds = False
        parts = re.split(_JOINT, " ".join(sentence.split()))
        for joint, part in zip(["", *parts[1::2]], parts[::2], strict=True):
            if re.search("then|but|&&", joint):
                quoting = negated = False
            quoting = quoting or (adds and joint.strip() in ("before", "after"))
            lead = re.match(_LEAD_IN, part[:200])
            part = part[lead.end() if lead else 0 :][:2_000]
            negated = bool(re.match(rf"(?i:do |will )?{_NEGATION[4:]}", part.lower())) or (
                negated and joint.strip() in ("and", "or", "by")
            )
            talks = bool(re.match(_TALK, part))
            if part and not quoting and not negated:
                yield Clause(part, spans, talks=talks)
            # In "explain how to stop it and drop the table", the second verb belongs to "how".
            adds = bool(re.match(r"(?i)(?:add|show|ask|implement|warn|require|prompt|display|log)\b", part))
            describes = talks or bool(re.match(r"(?i)(?:fix|handle|debug|reproduce|refactor)\b", part))
            quoting = quoting or (
                describes and bool(re.search(_SUBORDINATE, part)) and not part.lower().startswith("when")
            )
