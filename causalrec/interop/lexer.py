"""Highlights `.cgraph` text for Pygments, with the compiler's own scanner and vocabulary."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import accumulate, pairwise
from typing import Any, ClassVar

from pygments import token
from pygments.lexer import Lexer

from causalrec.resources import GRAMMARS

_BETWEEN_TOKENS = re.compile(r"(#.*)|\s+")


class CgraphLexer(Lexer):
    name = "cgraph"
    aliases: ClassVar = ["cgraph"]
    filenames: ClassVar = ["*.cgraph"]
    mimetypes: ClassVar = ["text/x-cgraph"]

    def get_tokens_unprocessed(self, text: str) -> Iterator[tuple[int, Any, str]]:
        from causalrec.syntax.scanner import scan

        starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
        tokens, done, previous = scan(text), 0, token.Whitespace
        for found, following in pairwise([*tokens, tokens[-1]]):
            span = found.span
            start, end = (starts[span.line - 1] + at - 1 for at in (span.column, span.end_column))
            for gap in _BETWEEN_TOKENS.finditer(text, done, start):
                yield gap.start(), token.Comment.Single if gap[1] else token.Whitespace, gap[0]
            if found.kind == "NAME":
                previous = _word(found.text, previous, following.kind, following.text)
            else:
                previous = _sign(found.kind, found.text)
            if end > start:
                yield start, previous, text[start:end]
            done = end


def _word(word: str, previous: Any, next_kind: str, next_text: str) -> Any:
    """No word is reserved, so its neighbours say what it is: `user U`, but `user -> Y`."""
    from causalrec.resolve import functions
    from causalrec.resolve.graph import Role

    if previous is token.Keyword.Declaration:
        return token.Name
    if word in _keywords() and (next_kind in ("NAME", "NUMBER", "TEXT") or next_text in [*"({-"]):
        return token.Keyword.Declaration if word in list(Role) else token.Keyword
    if (word, next_text) == ("E", "[") or (next_text == "(" and word in (*functions.EFFECTS, "do")):
        return token.Name.Decorator
    if next_text == "(" and word in functions.MODEL_FUNCTIONS | functions.COLUMN_FUNCTIONS:
        return token.Name.Builtin
    if next_text == "=" and word in functions.SETTINGS | functions.OPTIONS:
        return token.Name.Attribute
    return token.Name.Constant if word in functions.BUILT_INS else token.Name


def _sign(kind: str, text: str) -> Any:
    if kind in ("SYMBOL", "SEPARATOR"):
        spaced = token.Whitespace if text == "\n" else token.Punctuation
        return spaced if text in "\n;,()[]{}" else token.Operator
    return {"NUMBER": token.Number, "TEXT": token.String}.get(kind, token.Error)


@cache
def _keywords() -> frozenset[str]:
    return frozenset(re.findall(r'"([a-z]+)"', (GRAMMARS / "cgraph.lark").read_text("utf-8")))
