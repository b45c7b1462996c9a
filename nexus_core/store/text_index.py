"""The full-text index over every kind of record.

An entry's rowid packs project, kind and id, in that order. A project is then one range of rowids, which FTS5
seeks to directly, and a match says which record it is without a join.
"""

import json
import math
import re
import sqlite3
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from typing import Any

from nexus_core.store import word_forms
from nexus_core.store.database import Database, Params
from nexus_core.store.kinds import KINDS, Kind, Record
from nexus_core.store.terms import STOP_WORDS, index_terms, query_terms

_ID_BITS, _KIND_BITS = 34, 6
_PROJECT_SHIFT = _ID_BITS + _KIND_BITS
_TITLE_WEIGHT = 3.0
_WEAK_WORDS = ("all", "also", "just", "more", "no", "not", "only", "other", "out", "some", "than", "too", "up", "very")
"""They count towards a match of every term, as in `not found`, but one of them alone does not make a hit."""
_RELATED_TERMS = 8

Match = tuple[Kind, int, str]
"""A kind, an id, and how it matched: `all` terms, `some`, a `prefix`, a `related` word, or `literal` symbols."""


def rowid_of(record: Record) -> int:
    project = record["project_id" if "project_id" in record else "id"]
    return project << _PROJECT_SHIFT | KINDS[record["kind"]].code << _ID_BITS | record["id"]


def texts(record: Record) -> list[str]:
    """The record's searchable fields, title first."""
    values = (record[name] for name in KINDS[record["kind"]].search)
    return [value if isinstance(value, str) else "\n".join(value) for value in values]


def add(db: Database, record: Record) -> None:
    if any(found := texts(record)):
        db.rows(
            "INSERT INTO text_index (rowid, title, body) VALUES (:rowid, :title, :body)",
            {"rowid": rowid_of(record), "title": index_terms(found[0]), "body": index_terms("\n".join(found[1:]))},
        )


def remove(db: Database, record: Record) -> None:
    db.rows("DELETE FROM text_index WHERE rowid = :rowid", {"rowid": rowid_of(record)})


def search(
    db: Database, query: str, *, project_id: int | None, kinds: Sequence[Kind], limit: int
) -> tuple[list[Match], int]:
    """The best matches and the number of all. Records with every term come before those with only some."""
    terms = query_terms(query)
    if not terms:
        return _scan(db, query.strip(), project_id, kinds, limit)
    where, params = _scope(project_id, kinds)
    found: dict[int, str] = {}

    def gather(how: str, expression: str) -> int:
        """Add its best matches while there is room, and count them all in the same pass."""
        if len(found) >= limit:
            return db.value(f"SELECT count(*) FROM text_index WHERE {where}", {**params, "match": expression})
        rows = db.rows(
            f"WITH hits AS MATERIALIZED (SELECT rowid AS id, bm25(text_index, {_TITLE_WEIGHT}, 1.0) AS score"
            f" FROM text_index WHERE {where})"
            " SELECT id, (SELECT count(*) FROM hits) FROM hits ORDER BY score, id DESC LIMIT :limit",
            {**params, "match": expression, "limit": limit},
        )
        for rowid, _ in rows:
            found.setdefault(rowid, how)
        return rows[0][1] if rows else 0

    total = gather("all", " AND ".join(terms))
    if len(terms) > 1:
        total = gather("some", " OR ".join([term for term in terms if term.strip('"') not in _WEAK_WORDS] or terms))
    # Nothing matches whole words, so the last one may be only half typed.
    if not total and (word := re.search(r'"\w{3,}"(?=\)?$)', terms[-1])):
        total = gather("prefix", word[0] + "*")
    if not total and (related := " OR ".join(filter(None, map(word_forms.others, terms[:_RELATED_TERMS])))):
        total = gather("related", related)
    by_code = {kind.code: kind for kind in kinds}
    best = list(found.items())[:limit]
    return [(by_code[(rowid >> _ID_BITS) % 2**_KIND_BITS], rowid % 2**_ID_BITS, how) for rowid, how in best], total


def holders(db: Database, term: str, project_id: int | None, kind: Kind) -> set[int]:
    """The ids of the records that one of `query_terms` matches."""
    # One JSON array crosses into Python several times faster than one row for each id.
    return set(json.loads(_over_matches(db, f"json_group_array(rowid & {2**_ID_BITS - 1})", term, project_id, kind)))


def frequency(db: Database, term: str, project_id: int | None, kind: Kind) -> int:
    """How many holders a term has, in a fraction of the time that listing them takes."""
    return _over_matches(db, "count(*)", term, project_id, kind)


def _over_matches(db: Database, aggregate: str, term: str, project_id: int | None, kind: Kind) -> Any:
    where, params = _scope(project_id, [kind])
    if project_id is not None:
        low = project_id << _PROJECT_SHIFT | kind.code << _ID_BITS
        where = "text_index MATCH :match AND rowid >= :low AND rowid < :high"
        params = {"low": low, "high": low + 2**_ID_BITS}
    return db.value(f"SELECT {aggregate} FROM text_index WHERE {where}", {**params, "match": term})


def _scope(project_id: int | None, kinds: Sequence[Kind]) -> tuple[str, Params]:
    codes = ", ".join(str(kind.code) for kind in kinds)
    where = f"text_index MATCH :match AND (rowid >> {_ID_BITS}) % {2**_KIND_BITS} IN ({codes})"
    if project_id is None:
        return where, {}
    bounds = {"low": project_id << _PROJECT_SHIFT, "high": (project_id + 1) << _PROJECT_SHIFT}
    return where + " AND rowid >= :low AND rowid < :high", bounds


def _scan(
    db: Database, symbols: str, project_id: int | None, kinds: Sequence[Kind], limit: int
) -> tuple[list[Match], int]:
    """Queries such as `=>` or an emoji have no terms, so they are looked for in the records themselves."""
    matches: list[Match] = []
    for kind in kinds if symbols else ():
        tests = " OR ".join(
            f'EXISTS (SELECT 1 FROM json_each(r."{name}") WHERE instr(value, :symbols))'
            if kind.fields[name].is_json
            else f'instr(r."{name}", :symbols)'
            for name in kind.search
        )
        ids = db.column(
            f"SELECT id FROM {kind.table} r WHERE (:project IS NULL OR project_id = :project) AND ({tests})"
            " ORDER BY id DESC",
            {"project": project_id, "symbols": symbols},
        )
        matches += [(kind, id, "literal") for id in ids]
    return matches[:limit], len(matches)


def rank(documents: Sequence[tuple[str, str]], words: Sequence[str]) -> list[int]:
    """Order a few (title, body) pairs that are not in the store. A word counts for more the fewer have it."""
    scores: dict[int, float] = defaultdict(float)
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE VIRTUAL TABLE t USING fts5 (title, body, tokenize = 'porter ascii')")
        db.executemany("INSERT INTO t VALUES (?, ?)", [tuple(map(index_terms, pair)) for pair in documents])
        for terms in filter(None, (query_terms(word) for word in words if word not in STOP_WORDS)):
            hits: dict[int, float] = defaultdict(float)
            for column, weight in (("title", 2), ("body", 1)):
                query = f"{column}: ({' OR '.join(terms)})"
                for (rowid,) in db.execute("SELECT rowid FROM t WHERE t MATCH ?", [query]):
                    hits[rowid - 1] += weight
            for index, strength in hits.items():
                scores[index] += math.sqrt(strength) * math.log(1 + len(documents) / len(hits))
    return sorted(scores, key=lambda index: (-scores[index], len(documents[index][0])))
