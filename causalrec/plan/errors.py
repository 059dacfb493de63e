"""How planning refuses a graph: at the innermost place that has a line in the user's file."""

from collections.abc import Iterator
from contextlib import contextmanager

from causalrec.diagnostics import Diagnostic, GraphError, Source, Span


class Refusal(Exception):
    def __init__(self, message: str, hint: str | None = None, span: Span | None = None) -> None:
        super().__init__(message)
        self.hint, self.span = hint, span


class BeyondCompiler(Refusal):
    """The graph is sound, but no model can be written for it."""


class NotCompilable(GraphError):
    """What `BeyondCompiler` is reported as. It leaves the verdicts standing."""


@contextmanager
def at(span: Span | None) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        refusal.span = refusal.span or span
        raise


@contextmanager
def reported(source: Source) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        found = Diagnostic("error", str(refusal), refusal.span, refusal.hint)
        error = NotCompilable if isinstance(refusal, BeyondCompiler) else GraphError
        raise error([found], source) from None
    except RecursionError:
        message = "the nodes and lets of this graph nest too deeply to compile"
        found = Diagnostic("error", message, hint="merge long chains of latents or lets")
        raise NotCompilable([found], source) from None
