"""Feeds tokens to Lark's parser, and starts again after each statement that it refuses."""

from collections.abc import Container, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import lark
from lark.parsers.lalr_interactive_parser import InteractiveParser

from causalrec.diagnostics import Diagnostic, GraphError, Source
from causalrec.resources import GRAMMARS
from causalrec.syntax import limits, tree
from causalrec.syntax.builder import Builder, Terminal
from causalrec.syntax.scanner import Kind, Token, scan
from causalrec.syntax.slips import Refusal, explain

_FOLLOWS_A_FIRST_NAME = frozenset({",", "->", "<->", "=", "~", "|"})


def parse(text: str, name: str = "<graph>") -> tree.Program:
    """The program in `text`. Raises GraphError with every syntax error in it."""
    source = _source(text, name)
    return tree.Program(_read(source, "program"), source)


def parse_expressions(text: str) -> tuple[tree.Expr, ...]:
    """Expressions with commas between them: whatever may follow `from`."""
    return _read(_source(text.strip(), "<expression>"), "expressions")


def read_source(path: Path) -> str:
    """A graph file's text, or just enough of a huge file for `parse` to refuse it."""
    with path.open(encoding="utf-8") as file:
        return file.read(limits.CHARACTERS + 1)


def _source(text: str, name: str) -> Source:
    if len(text) > limits.CHARACTERS:
        message = f"{name} is too long for a graph: the limit is {limits.CHARACTERS:,} characters"
        raise GraphError([Diagnostic("error", message, hint="is it a table?")])
    return Source(name, text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n"))


def _read(source: Source, start: str) -> tuple[Any, ...]:
    reader = _Reader(scan(source.text), start)
    parts = reader.read()
    if errors := reader.errors or [_too_deep(part) for part in parts if _is_too_deep(part)]:
        raise GraphError(errors, source)
    return parts


def _is_too_deep(part: tree.Syntax) -> bool:
    return limits.depth(part, {}) > limits.DEPTH


def _too_deep(part: tree.Syntax) -> Diagnostic:
    message = f"this chains or nests more than {limits.DEPTH} operations"
    hint = "bracket a long sum in groups, or give its terms to one function such as linear"
    return Diagnostic("error", message, part.span, hint)


@cache
def _grammar() -> lark.Lark:
    return lark.Lark(
        (GRAMMARS / "cgraph.lark").read_text(encoding="utf-8"),
        parser="lalr",
        lexer="basic",
        start=["program", "expressions"],
        keep_all_tokens=True,
        transformer=Builder(),
    )


@cache
def _terminals() -> dict[str, str]:
    """Lark's name for each keyword and symbol."""
    return {terminal.pattern.value: terminal.name for terminal in _grammar().terminals}


class _Reader:
    def __init__(self, tokens: Sequence[Token], start: str) -> None:
        self.errors: list[Diagnostic] = []
        self._tokens = tokens
        self._start = start
        self._open_blocks: list[Token] = []

    def read(self) -> tuple[Any, ...]:
        parser, index, statement = self._fresh_parser(), 0, 0
        while len(self.errors) < limits.ERRORS:
            token = self._tokens[index]
            try:
                result = _feed(parser, self._tokens, index)
            except lark.UnexpectedToken:
                self.errors.append(explain(self._refusal(parser, statement, index)))
                if token.kind is Kind.END or self._start != "program":
                    return ()
                parser = self._fresh_parser()
                index = statement = self._skip_statement(index, parser)
                continue
            if token.kind is Kind.END:
                return result
            index += 1
            if token.text == "{":
                self._open_blocks.append(token)
            elif token.text == "}":
                self._open_blocks.pop()
            if token.kind is Kind.SEPARATOR or token.text == "{":
                statement = index
        self.errors.append(Diagnostic("note", f"stopped after {limits.ERRORS} errors"))
        return ()

    def _fresh_parser(self) -> InteractiveParser:
        return _grammar().parse_interactive("", start=self._start)

    def _skip_statement(self, index: int, parser: InteractiveParser) -> int:
        """Finds the next statement, and brings a fresh parser inside the blocks open there."""
        while (token := self._tokens[index]).kind not in (Kind.SEPARATOR, Kind.END):
            if token.text == "}" and self._open_blocks:
                break
            index += 1
            if token.text == "{":
                self._open_blocks.append(token)
                break
        openers = scan("train {")[:2] + scan("stage {")[:2] * (len(self._open_blocks) - 1)
        for position in range(2 * len(self._open_blocks)):
            _feed(parser, openers, position)
        return index

    def _refusal(self, parser: InteractiveParser, statement: int, index: int) -> Refusal:
        choices = parser.choices()
        return Refusal(
            before=self._tokens[statement:index],
            found=self._tokens[index],
            rest=self._tokens[index + 1 :],
            expected={text for text, terminal in _terminals().items() if terminal in choices}
            | {kind for kind in Kind if kind in choices},
            open_block=self._open_blocks[-1] if self._open_blocks else None,
            in_columns=self._start == "expressions",
        )


def _feed(parser: InteractiveParser, tokens: Sequence[Token], index: int) -> Any:
    terminal = _terminal(tokens, index, parser.choices())
    return parser.feed_token(Terminal.of(terminal, tokens[index]))


def _terminal(tokens: Sequence[Token], index: int, expected: Container[str]) -> str:
    token = tokens[index]
    terminal = _terminals().get(token.text)
    if terminal is None or token.kind not in (Kind.NAME, Kind.SYMBOL):
        return token.kind.value
    if token.kind is Kind.SYMBOL:
        return terminal
    if terminal not in expected:
        return Kind.NAME.value
    if Kind.NAME not in expected:
        return terminal
    # Either reading is possible, so the next token decides: `user U`, but `user -> Y`.
    after = tokens[index + 1]
    if token.text == "not":
        is_keyword = after.kind in (Kind.NAME, Kind.NUMBER, Kind.TEXT) or after.text in ("(", "-")
    else:
        is_keyword = after.text not in _FOLLOWS_A_FIRST_NAME
    return terminal if is_keyword else Kind.NAME.value
