"""What the compiler tells the user, as plain data with one printer."""

import difflib
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

Severity = Literal["error", "warning", "note"]


@dataclass(frozen=True, order=True)
class Span:
    """A stretch of source text. Lines and columns count from 1, and the end is exclusive."""

    line: int
    column: int
    end_line: int
    end_column: int


@dataclass(frozen=True)
class Source:
    name: str
    text: str


@dataclass(frozen=True)
class Diagnostic:
    severity: Severity
    message: str
    span: Span | None = None
    hint: str | None = None

    def to_json(self) -> dict[str, object]:
        return {
            "severity": self.severity,
            "message": self.message,
            "line": self.span.line if self.span else None,
            "column": self.span.column if self.span else None,
            "hint": self.hint,
        }

    def render(self, source: Source | None = None) -> str:
        """The message, then the source line with a caret under the cause, then the hint."""
        lines = [f"{self.severity}: {self.message}"]
        if source and self.span:
            lines += _excerpt(source, self.span)
        if self.hint:
            lines.append(f"  hint: {self.hint}")
        return "\n".join(lines)


class CausalrecError(Exception):
    """A refused graph, table or run folder."""

    def __init__(self, diagnostics: Iterable[Diagnostic], source: Source | None = None) -> None:
        self.diagnostics = tuple(diagnostics)
        self.source = source
        super().__init__("\n\n".join(found.render(source) for found in self.diagnostics))

    def _render_traceback_(self) -> list[str]:
        """What IPython shows in place of a traceback."""
        return str(self).split("\n")


class GraphError(CausalrecError):
    """The graph is malformed, or asks what cannot be answered."""


class DataError(CausalrecError):
    """A table or run folder cannot be used."""

    def __init__(self, message: str, hint: str | None = None) -> None:
        super().__init__([Diagnostic("error", message, hint=hint)])


class UsageError(CausalrecError):
    """The call itself is wrong, whatever the files hold."""

    def __init__(self, message: str, hint: str | None = None) -> None:
        super().__init__([Diagnostic("error", message, hint=hint)])


def did_you_mean(word: str, known: Iterable[str]) -> str | None:
    by_folded = {name.casefold(): name for name in known}
    close = difflib.get_close_matches(word.casefold(), by_folded, n=1)
    return f"did you mean {by_folded[close[0]]}?" if close else None


def _excerpt(source: Source, span: Span) -> list[str]:
    lines = source.text.split("\n")
    text = lines[min(span.line, len(lines)) - 1].replace("\t", " ")
    end = span.end_column - 1 if span.end_line == span.line else len(text)
    indent = _display_width(text[: span.column - 1])
    carets = "^" * max(1, _display_width(text[span.column - 1 : end]))
    margin = " " * len(str(span.line))
    return [
        f" {margin}--> {source.name}:{span.line}:{span.column}",
        f" {span.line} | {text}",
        f" {margin} | {' ' * indent}{carets}",
    ]


def _display_width(text: str) -> int:
    return sum(
        2 if unicodedata.east_asian_width(letter) in "WF" else 1
        for letter in text
        if unicodedata.category(letter) != "Mn"
    )
