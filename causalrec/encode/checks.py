"""Refusing rows that a model cannot use, with the place and the cure."""

from collections.abc import Callable

import numpy as np

from causalrec.diagnostics import DataError, did_you_mean
from causalrec.encode.calls import Needs, column_name
from causalrec.encode.expressions import Evaluator
from causalrec.encode.frame import Frame
from causalrec.encode.inputs import Purpose
from causalrec.encode.values import Array, Kind, Raw, gaps
from causalrec.schema import Owner, propensity_input
from causalrec.syntax import show
from causalrec.syntax.tree import Expr

_LARGEST = float(np.finfo(np.float32).max)
_MOST_COLUMNS_LISTED = 20


class MissingColumnError(DataError):
    """A table lacks a column that an input is made from."""


def lacking(evaluator: Evaluator, needs: Needs, frame: Frame) -> list[str]:
    ids = [evaluator.ids[owner].column for owner in sorted(needs.ids) if owner not in frame.codes]
    return ids + [column for column in needs.columns if not frame.has(column)]


def is_blank(needs: Needs, frame: Frame) -> bool:
    """Whether a column is there in name only, as when one export is split into several tables."""
    held = filter(frame.holds, needs.columns)
    return frame.length > 0 and any(_empty_cells(frame, column).all() for column in held)


def require(evaluator: Evaluator, needs: Needs, frame: Frame, name: str) -> None:
    if not (absent := lacking(evaluator, needs, frame)):
        return
    column, graph = absent[0], evaluator.calls.graph
    for join in frame.joins:
        if join.table.has(column):
            raise missing_id(evaluator, join.owner, frame, name, column)
    node = name
    if graph and graph.selection and name == propensity_input(graph.selection):
        node = graph.selection
    if evaluator.log is None:
        raise missing_column(frame, column, node, "add the column, named as it was in the log")
    cure = "add it to the log"
    if graph and node in graph.nodes:
        cure = f"name the right column with --column {node}=..."
    if evaluator.ids:
        cure += ", or bring it in from a user or item table with --join"
    raise missing_column(frame, column, node, cure)


def missing_column(frame: Frame, column: str, node: str, cure: str) -> MissingColumnError:
    headers = frame.table.arrow.column_names if frame.table is not None else []
    listed = ", ".join(headers[:_MOST_COLUMNS_LISTED])
    listed += ", ..." if len(headers) > _MOST_COLUMNS_LISTED else ""
    close = did_you_mean(column, headers)
    hint = f"{close} If not, {cure}" if close else f"its columns are {listed}; {cure}"
    return MissingColumnError(f"{frame.name} has no column {column}, which {node} reads", hint)


def missing_id(
    evaluator: Evaluator, owner: Owner, frame: Frame, name: str, column: str
) -> MissingColumnError:
    id_column = evaluator.ids[owner].column
    return missing_column(frame, column, name, f"add it, or add {id_column} to look it up by")


def checked(evaluator: Evaluator, expr: Expr, kind: Kind, frame: Frame, purpose: Purpose) -> Raw:
    """The expression's values, once every row has been found fit for its purpose."""
    raw = evaluator.values(expr, frame, kind)
    empty = gaps(raw)

    def refuse(bad: Array, problem: Callable[[int], str], hint: str) -> None:
        if bad.any():
            row = int(bad.argmax())
            raise DataError(f"{_place(evaluator, expr, frame, row)}: {problem(row)}", hint)

    if isinstance(raw, np.ndarray):
        subject = "the value" if column_name(expr) is not None else show(expr)
        huge = np.asarray((np.abs(raw) > _LARGEST).any(axis=tuple(range(1, raw.ndim))))
        refuse(
            huge,
            lambda row: f"{subject} is {'infinite' if np.isinf(raw[row]).any() else 'too large'}",
            f"numbers must stay within {_LARGEST:.1e}; correct the row, or use clip(x, low, high)",
        )
        if empty.any() and (read := evaluator.calls.needs(expr).columns):
            explained = np.any([_empty_cells(frame, column) for column in read], axis=0)
            hint = "guard it, as in: a / b if b > 0 else 0"
            refuse(empty & ~explained, lambda _: f"{subject} is undefined", hint)
    if purpose == "outcome":
        refuse(empty, lambda _: "the outcome is empty", "fill it in or drop the row")
    if purpose == "propensity" and isinstance(raw, np.ndarray):
        hint = "a logged propensity is a probability above 0 and at most 1"
        refuse(empty, lambda _: "the propensity is empty", hint)
        impossible = (raw.astype(np.float32) <= 0) | (raw > 1)
        refuse(impossible, lambda row: f"the propensity is {raw[row]:g}", hint)
    return raw


def _place(evaluator: Evaluator, expr: Expr, frame: Frame, row: int) -> str:
    """The row's first empty cell among those that the expression reads, or else its first."""
    read = evaluator.calls.needs(expr).columns
    empty = [column for column in read if _empty_cells(frame, column)[row]]
    return frame.where(row, (empty or read)[0]) if read else frame.name


def _empty_cells(frame: Frame, column: str) -> Array:
    return gaps(frame.as_last_read(column))
