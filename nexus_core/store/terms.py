"""Turns text into index terms, and a query into FTS5 expressions that no input can break out of.

SQLite only stems what comes from here. Identifiers are split into their words and also kept joined, and scripts
written without spaces are indexed one character at a time, so that any run of characters is a phrase.
"""

import re
import unicodedata
from collections.abc import Callable
from functools import cache

MAX_QUERY_TERMS = 64

# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003134f"
# Vowel signs, which `\w` leaves out, belong to the words of Indic scripts.
_VOWEL_SIGNS = "\u0900-\u0963\u0966-\u0dff"
# Accents and vowel points are dropped. Letters with a stroke have no decomposition, so they are listed.
_PLAIN = {
    **dict.fromkeys([*range(0x300, 0x370), *range(0x591, 0x5BE), *range(0x64B, 0x660)]),
    **str.maketrans("đĐłŁøØħĦı’", "dDlLoOhHi'"),
    **str.maketrans({"æ": "ae", "Æ": "Ae", "œ": "oe", "Œ": "Oe"}),
}
_HUMP = r"(?<=[a-z0-9])(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})"
STOP_WORDS = frozenset(
    "a about an and any are as at be been but by can could did do does for from had has have he her him his how i if"  # noqa: SIM905
    " in into is it its me my of on or our s she should so that the their them then there these they this those to"
    " us was we were what when where which who whom why will with would you your".split()
)


@cache
def _word_pattern(ascii_only: bool) -> re.Pattern[str]:
    """A word, with the signs that end `C++` and `C#`. The wide ranges are slow to compile, so plain text skips them."""
    signs = r"(?:(?<=[A-Za-z])(?:\+\+|#)(?![\w+#]))?"
    if ascii_only:
        return re.compile(rf"\w+{signs}", re.ASCII)
    return re.compile(rf"[{_UNSPACED}]|(?:[^\W{_UNSPACED}]|[{_VOWEL_SIGNS}])+{signs}")


def _words(text: str) -> list[str]:
    if not text.isascii():
        text = unicodedata.normalize("NFC", unicodedata.normalize("NFKD", text).translate(_PLAIN))
    return _word_pattern(text.isascii()).findall(text)


def _parts(word: str) -> list[str]:
    """`getUserName` and `get_user_name` both give get, user, name."""
    spaced = word if word[1:].islower() or word.isupper() or word.isdigit() else re.sub(_HUMP, "_", word)
    return [part for part in spaced.casefold().split("_") if part]


def index_terms(text: str) -> str:
    terms, joined = [], []
    for word in _words(text):
        if word.islower() and word.isascii() and "_" not in word:
            terms.append(word)
            continue
        parts = _parts(word)
        terms += parts
        if len(parts) > 1:
            joined.append("".join(parts))
    return " ".join(terms + joined)


def query_terms(query: str) -> list[str]:
    """One FTS5 expression for each thing asked for. Common words are dropped unless they are all that there is."""
    terms: list[str] = []
    for quoted, chunk in re.findall(r'"([^"]+)"|([^\s",;，。、；？！]+)', query):
        terms += [_phrase(quoted)] if quoted else _chunk_terms(chunk)
    terms = [term for term in dict.fromkeys(terms) if term != '""']
    return ([term for term in terms if term.strip('"') not in STOP_WORDS] or terms)[:MAX_QUERY_TERMS]


def _phrase(text: str) -> str:
    return '"' + " ".join(part for word in _words(text) for part in _parts(word)) + '"'


def _chunk_terms(chunk: str) -> list[str]:
    """Punctuation holds a chunk such as `KILN-42` or `v2.1` together as a phrase."""
    if not chunk.isascii() and re.search(f"[{_UNSPACED}]", chunk):
        terms: list[str] = []
        for run, other in re.findall(f"([{_UNSPACED}]+)|([^{_UNSPACED}]+)", chunk):
            pairs = [run[start : start + 2] for start in range(max(len(run) - 1, 1))]
            terms += _chunk_terms(other) if other else map(_phrase, pairs)
        return terms
    chunk = re.sub(r"(?<=\w)['’]s\W*$", "", chunk)
    spellings = [_phrase(chunk)]
    if " " in spellings[0] and not re.search(r"\d\W+\d", chunk):
        spellings.append(spellings[0].replace(" ", ""))
    if file_name := re.search(r"[/\\]([^/\\]+\.\w+)\W*$", chunk):
        spellings.append(_phrase(file_name[1]))
    return [spellings[0] if len(spellings) == 1 else f"({' OR '.join(spellings)})"]


def stem(word: str) -> str:
    """For words that are ranked outside SQLite."""
    return _stemmer()(word)


@cache
def _stemmer() -> Callable[[str], str]:
    from py_rust_stemmers import SnowballStemmer  # type: ignore[import-untyped]

    return SnowballStemmer("english").stem_word
