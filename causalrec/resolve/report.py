"""Gathers what the checks find, so that one run shows all of it."""

from collections.abc import Iterable, Sequence

from causalrec.diagnostics import Diagnostic, GraphError, Source, Span
from causalrec.syntax import limits


class Report:
    def __init__(self, source: Source) -> None:
        self._source = source
        # Keys, since a faulty `let` is found again from each place that uses it.
        self._errors: dict[Diagnostic, None] = {}
        self._warnings: dict[Diagnostic, None] = {}

    def error(self, message: str, span: Span | None, hint: str | None = None) -> None:
        self._errors[Diagnostic("error", message, span, hint)] = None
        if len(self._errors) == limits.ERRORS:
            note = Diagnostic("note", f"stopped after {limits.ERRORS} errors")
            raise GraphError([*_in_source_order(self._errors), note], self._source)

    def warn(self, message: str, span: Span | None, hint: str | None = None) -> None:
        self._warnings[Diagnostic("warning", message, span, hint)] = None

    def raise_errors(self) -> None:
        if self._errors:
            raise GraphError(_in_source_order(self._errors), self._source)

    @property
    def warnings(self) -> tuple[Diagnostic, ...]:
        return _in_source_order(self._warnings)


def listed(words: Iterable[str], conjunction: str = "and") -> str:
    *most, last = words
    return f"{', '.join(most)} {conjunction} {last}" if most else last


def first_on(span: Span | None) -> str | None:
    """The hint for something that is written twice."""
    return f"the first is on line {span.line}" if span else None


def loop(names: Sequence[str], arrow: str) -> str:
    return arrow.join([*names, names[0]])


def _in_source_order(found: Iterable[Diagnostic]) -> tuple[Diagnostic, ...]:
    return tuple(sorted(found, key=lambda d: (d.span.line, d.span.column) if d.span else (1e9, 0)))
