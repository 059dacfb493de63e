"""Splits text into tokens. It never fails: what fits no token is left for the parser to explain."""

import math
import re
import unicodedata
from collections.abc import Iterable, Iterator
from enum import StrEnum
from typing import NamedTuple

from causalrec.diagnostics import Span
from causalrec.syntax import limits


class Kind(StrEnum):
    NAME = "NAME"
    NUMBER = "NUMBER"
    TEXT = "TEXT"
    SEPARATOR = "SEPARATOR"
    SYMBOL = "SYMBOL"
    END = "$END"
    # The grammar accepts none of the rest.
    STRAY = "STRAY"
    HUGE_NUMBER = "HUGE_NUMBER"
    TOO_DEEP = "TOO_DEEP"


class Token(NamedTuple):
    kind: Kind
    text: str
    span: Span


CLOSERS = {"(": ")", "[": "]"}

_TOKEN = re.compile(
    r"""
      (?P<SPACE>     [^\S\n]+ | \#[^\n]* )
    | (?P<SEPARATOR> [;\n] )
    | (?P<NUMBER>    ([0-9]+\.?[0-9]* | \.[0-9]+) ([eE][+-]?[0-9]+)? )
    | (?P<TEXT>      "(\\. | [^"\\\n])*+" )
    | (?P<STRAY>     <?--> | <?==?> | \*\* | && | \|\| | := | <> | "[^\n]* )
    | (?P<SYMBOL>    <-> | -> | [<>=!]= | [-+*/^<>=~|,()\[\]{}] )
    | (?P<OTHER>     [A-Za-z_][A-Za-z0-9_]* | . )
    """,
    re.VERBOSE,
)
_LONGEST_NUMBER = 400
_NESTING = dict.fromkeys("([{", 1) | dict.fromkeys(")]}", -1)


def scan(text: str) -> list[Token]:
    """The tokens of `text`, ending in END. Line ends inside a pair of brackets are left out."""
    return _join_bracketed_lines(list(_mark_too_deep(_tokens(text))))


def _tokens(text: str) -> Iterator[Token]:
    line, line_start, start = 1, 0, 0
    while match := _TOKEN.match(text, start):
        group, end = str(match.lastgroup), match.end()
        word = match.group()
        if group == "OTHER" and word.isidentifier():
            group, end = "NAME", _end_of_name(text, end)
            word = unicodedata.normalize("NFC", text[start:end])
        elif group == "OTHER":
            group = "STRAY"
        elif group == "NUMBER" and (len(word) > _LONGEST_NUMBER or math.isinf(float(word))):
            group = "HUGE_NUMBER"
        if group != "SPACE":
            span = Span(line, start - line_start + 1, line, end - line_start + 1)
            yield Token(Kind(group), word, span)
        if word == "\n":
            line, line_start = line + 1, end
        start = end
    column = len(text) - line_start + 1
    yield Token(Kind.END, "", Span(line, column, line, column))


def _end_of_name(text: str, end: int) -> int:
    # A regular expression's \w would miss the vowel marks of Hindi and Thai.
    while end < len(text) and f"_{text[end]}".isidentifier():
        end += 1
    return end


def _mark_too_deep(tokens: Iterable[Token]) -> Iterator[Token]:
    depth = 0
    for token in tokens:
        depth = max(0, depth + _NESTING.get(token.text, 0))
        if depth > limits.BRACKETS:
            # Counting starts again, so that the statements after this one are not blamed too.
            token, depth = token._replace(kind=Kind.TOO_DEEP), 0
        yield token


def _join_bracketed_lines(tokens: list[Token]) -> list[Token]:
    """Only a bracket that closes joins lines, so a forgotten one spoils a single statement."""
    joined: set[int] = set()
    opened: list[tuple[str, list[int]]] = []
    for index, token in enumerate(tokens):
        if token.text in CLOSERS:
            opened.append((CLOSERS[token.text], []))
        elif not opened:
            continue
        elif token.text == "\n":
            opened[-1][1].append(index)
        elif token.text == opened[-1][0]:
            joined.update(opened.pop()[1])
        elif token.text in (")", "]", "{", "}", ";", "~"):
            opened.clear()
    return [token for index, token in enumerate(tokens) if index not in joined]
