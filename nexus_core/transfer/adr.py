"""Architecture decision records, in the layouts of adr-tools and of MADR 2, 3 and 4."""

import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from nexus_core.errors import Invalid
from nexus_core.store.fields import LINE_LIMIT
from nexus_core.store.kinds import DECISION
from nexus_core.transfer import documents, sources
from nexus_core.transfer.documents import Document
from nexus_core.transfer.job import Item, Job, naming

_FOLDERS = ("doc/adr", "docs/adr", "docs/adrs", "docs/decisions", "docs/architecture/decisions", "adr", "decisions")
_NUMBER = re.compile(r"(?i)(?:adr|decision)?[-_ ]?(\d{4}-\d\d-\d\d-.*|\d{1,8}(?!\d))")
_LIFECYCLES = {
    **dict.fromkeys(("accepted", "approved", "adopted", "active", "decided", "implemented", "amended"), "active"),
    **dict.fromkeys(("proposed", "draft", "pending", "open", "on", "in", "under", "deferred"), "proposed"),
    **dict.fromkeys(("deprecated", "superseded", "superceded", "replaced", "rejected", "withdrawn"), "deprecated"),
    "obsolete": "deprecated",
}
# A phrase before a reference, the relation that it means, and whether that runs from the other record to this one.
_RELATIONS = (
    (r"(?:super[sc]eded|replaced) by", "replaced", False),
    (r"super[sc]edes|replaces", "replaced", True),
    (r"(?:amended|refined|extended|clarified) by", "led_to", False),
    (r"amends|refines|extends|clarifies", "led_to", True),
    (r"depends on|requires", "depends_on", False),
    (r"required by", "depends_on", True),
)
_REFERENCE = re.compile(r"(?i)\[[^\[\]\n]{0,300}\]\(<?([^)>#\n]{1,500}+)[^)\n]{0,200}\)|\bADR[- #]*(\d{1,8})\b")
_LINK = re.compile(r"\[([^\[\]\n]{0,300})\]\([^)\n]{0,500}\)")


def read(job: Job) -> None:
    single = job.partial = not job.path.is_dir()
    folder = job.path.parent if single else _folder(job.path)
    scope = f"adr:{sources.settle_in(job, folder)}"
    files = []
    for path in [job.path] if single else documents.markdown_in(folder, deep=True):
        if single or (_NUMBER.match(path.stem) and not re.fullmatch(r"(?i)\D*0+[-_](adr-)?template", path.stem)):
            files.append(path)
        else:
            job.skip(str(path.relative_to(folder)), "not a numbered decision record")
    if not files:
        raise Invalid(f"{folder} holds no decision records.", "Name the folder with files like 0001-title.md.")
    add_decisions(job, folder, files, scope)


def _folder(path: Path) -> Path:
    """A repository's root will do for the folder that it keeps its records in."""
    if (path / ".adr-dir").is_file():
        return path / sources.read_text(path / ".adr-dir", LINE_LIMIT).strip()
    return next((path / name for name in _FOLDERS if (path / name).is_dir()), path)


def add_decisions(job: Job, folder: Path, files: list[Path], scope: str) -> None:
    numbered: dict[tuple[Path, str], Item] = {}
    named: dict[str, Item] = {}
    found = []
    for document in documents.each(files):
        path, where = document.path, document.path.relative_to(folder).as_posix()
        if not document.body and not document.meta:
            job.skip(where, "it is empty")
            continue
        number = _number(path.stem)
        # Branches that each add the next record leave two with one number.
        name = path.stem if (path.parent, number) in numbered else number
        with naming(where):
            item = _decision(job, document, f"{scope}/{Path(where).parent.as_posix()}/{name}", where)
            found.append((document, item, _relation_lines(document)))
        named[path.name.lower()] = item
        numbered.setdefault((path.parent, number), item)
        job.add(item)
    linked = set()
    for document, item, lines in found:
        for rel, backwards, target in _references(lines):
            other = named.get(target.lower()) or numbered.get((document.path.parent, _number(target)))
            if other is None or other is item:
                job.skip(item.where, f"its link to {target} leads to no other record here")
                continue
            source, end = (other, item) if backwards else (item, other)
            if rel == "replaced" and end.fields["lifecycle"] != "proposed":
                source.fields["lifecycle"] = "deprecated"
            if rel != "related" or (end.key, source.key) not in linked:
                linked.add((source.key, end.key))
                job.link(source, rel, end, item.where, parent=item)


def _number(name: str) -> str:
    found = _NUMBER.match(name)
    return found[1].removesuffix(".md").lstrip("0") if found else name


def _field(document: Document, name: str) -> str:
    """From the front matter, a section of its own, or a `Name: value` line or table row near the top."""
    pattern = rf"(?im)^[ \t*_|>+-]{{0,8}}{name}[*_ ]{{0,4}}[:|][*_ \t]*(.*)$"
    line = re.search(pattern, document.body[:2_000])
    return (
        sources.text(document.meta, name).strip() or document.section(name) or (line[1].strip(" *_|") if line else "")
    )


def _decision(job: Job, document: Document, key: str, where: str) -> Item:
    heading, rest = document.title_and_rest()
    title = heading or sources.text(document.meta, "title") or _NUMBER.sub("", document.path.stem, 1).replace("-", " ")
    title = re.sub(r"(?i)^(?:\[?ADR[- ]?\d+\]?\s*[.:–—-]?|\d+\s*[.:–—-]|0\d+)\s+", "", title.strip()) or where
    outcome = document.section("decision outcome", "decision")
    chosen = re.search(r"(?i)chosen option[*_]*:[*_\s]*(?:[\"“](.+?)[\"”]|(.+?)(?:,? because|\.?$|\n))", outcome)
    choice = _plain(chosen[1] or chosen[2]) if chosen else ""
    options = re.findall(r"(?m)^ ?(?:[*+-]|\d+[.)])\s+(.+)", document.section("considered options", "options"))

    status = documents.without_comments(_field(document, "status"))
    # adr-tools keeps links in the status section, and a log of statuses has its latest last.
    words = [word.lower() for word in re.findall(r"(?m)^.*?([^\W\d_]+)", status)]
    word = next((word for word in reversed(words) if word in _LIFECYCLES), "")
    if words and not word:
        job.note(where, f"its status, {words[0]}, is not a known one, so it is proposed")
    created = documents.dated(job, where, {"date": _field(document, "date").split("\n")[0]}, "date")
    if not created and (named := re.search(r"(?<!\d)\d{4}-\d\d-\d\d(?!\d)|^20\d{6}(?!\d)", document.path.stem)):
        created = documents.dated(job, where, {"date": re.sub(r"^(....)(\d\d)", r"\1-\2-", named[0])}, "date")
    fields = {
        "decision": title if choice.lower() in title.lower() else f"{title}: {choice}",
        "rationale": rest,
        "alternatives": [option[:LINE_LIMIT] for option in map(_plain, options) if not _is_chosen(option, choice)],
        "tags": ["adr", *sources.texts(document.meta, "tags"), *["rejected"] * (word == "rejected")],
        "lifecycle": _LIFECYCLES.get(word, "proposed" if words else "active"),
        "created_at": created or sources.modified(document.path),
    }
    return Item(key, DECISION, where, fields, per_project=True)


def _plain(text: str) -> str:
    return documents.without_comments(_LINK.sub(r"\1", text)).replace("**", "").strip(' "“”')


def _is_chosen(option: str, choice: str) -> bool:
    """An option may have a description after its name, or a label before it."""
    pattern = rf"(?i)(?:option \w+\W+)?{re.escape(choice)}(?:$|\.$|\s*[:(–—]|\s+-)"
    return bool(choice and re.match(pattern, option))


def _relation_lines(document: Document) -> list[str]:
    lines = [*_field(document, "status").split("\n"), *document.section("links").split("\n")]
    for name in ("supersedes", "superseded-by", "superseded_by", "superseded by"):
        values = sources.texts(document.meta, name) or [_field(document, name)]
        lines += [f"{re.sub('[-_]', ' ', name)} {'ADR ' * value.isdecimal()}{value}" for value in values if value]
    return lines + document.section("more information").split("\n")


def _references(lines: list[str]) -> Iterator[tuple[str, bool, str]]:
    for line in lines:
        line = re.sub(r"(?i)(super[sc]ede(?:s|d by):?) #?(\d+)(?![\d-])", r"\1 ADR \2", line[:LINE_LIMIT])
        rel, backwards, start = "related", False, 0
        for reference in _REFERENCE.finditer(line):
            before, start = line[start : reference.start()].lower(), reference.end()
            rel, backwards = next((found[1:] for found in _RELATIONS if re.search(found[0], before)), (rel, backwards))
            target = reference[2] or unquote(reference[1]).strip()
            if reference[2] or ("://" not in target and _NUMBER.match(target.rpartition("/")[2])):
                yield rel, backwards, target.rpartition("/")[2]
