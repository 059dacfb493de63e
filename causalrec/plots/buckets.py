"""A few groups of test rows and, where it can be, of items: by popularity or by any column."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from causalrec.diagnostics import DataError, GraphError, UsageError, did_you_mean
from causalrec.encode import Encoder
from causalrec.encode.calls import COMPARISONS, Calls, column_name, is_call
from causalrec.encode.columns import is_dated
from causalrec.encode.expressions import Evaluator
from causalrec.encode.frame import Frame
from causalrec.encode.ids import Join
from causalrec.encode.values import NOWHERE, Raw, Words, some_row_of_each, spread
from causalrec.evaluate.labels import one_expression
from causalrec.metrics.arrays import Indices
from causalrec.plots.groups import commonest, dates, popularity_groups, ranges, spans
from causalrec.schema import Owner
from causalrec.syntax import show, tree
from causalrec.tables import Table

MOST_BINS = 20
AGREEING_SHARE = 0.95
"""A column describes the item if this share of the rows agree with another row of their item."""


@dataclass(frozen=True, eq=False)
class Buckets:
    """Places among `names`, or NOWHERE: for each test row, and for each item code."""

    subject: str
    axis: str
    names: Sequence[str]
    of_row: Indices
    of_item: Indices | None
    is_ordered: bool = True


def by_popularity(counts: Indices, items: Indices) -> Buckets:
    """`counts` has the logged rows of each item code. An unseen item joins the least logged."""
    names, of_item = popularity_groups(counts)
    return Buckets("popularity", "logged rows of the item", names, of_item[items.clip(0)], of_item)


def by_expression(
    text: str, encoder: Encoder, test: Table, log: Table | None, joins: Sequence[Table]
) -> Buckets:
    """A column that the test table lacks is taken from the row's item or user."""
    expr = tree.Text(text) if any(_has(t, text) for t in (test, log, *joins)) else _parsed(text)
    subject = text if isinstance(expr, tree.Text) else show(expr)
    joined = [_joined(encoder, each) for each in joins]
    rows, *others = [_frame(encoder, each, joined) for each in (test, log) if each is not None]
    if encoder.item_column:
        others.append(Frame.catalogue("item", encoder.schema.items + 1, 1, joined))
    try:
        frames = _with_columns(expr, [rows, *others])
        names, places, is_ordered = _grouped(expr, frames)
    except GraphError as refusal:
        raise UsageError(refusal.diagnostics[0].message, refusal.diagnostics[0].hint) from None
    sizes: dict[Owner, int] = {"item": encoder.schema.items, "user": encoder.schema.users}
    owned = {owner: _per_id(owner, size + 1, places) for owner, size in sizes.items()}
    found = [places[rows]] if rows in places else []
    found += [of[rows.codes[k]] for k, of in owned.items() if of is not None and k in rows.codes]
    if not found:
        raise DataError(
            f"{test.name} cannot be grouped by {subject}, which describes neither the item nor the "
            "user",
            "add its columns to the test table",
        )
    return Buckets(subject, subject, names, found[0], owned["item"], is_ordered)


def _has(table: Table | None, column: str) -> bool:
    return table is not None and table.has(column)


def _parsed(text: str) -> tree.Expr:
    expr = one_expression(text, "grouping")
    for part in tree.walk(expr):
        if is_call(part, "logged", "popularity", "forecast", "last", "history", "tags"):
            hint = 'rows are grouped by a column or by arithmetic on columns, as in "duration > 60"'
            raise UsageError(f"{show(part)} cannot be part of a grouping", hint)
    return expr


def _frame(encoder: Encoder, table: Table, joins: Sequence[Join]) -> Frame:
    rows = encoder.encode(table, ())
    sides: dict[Owner, object] = {"user": rows.users, "item": rows.items}
    codes = {owner: np.asarray(found) for owner, found in sides.items() if found is not None}
    return Frame(len(table), table, codes, joins)


def _joined(encoder: Encoder, table: Table) -> Join:
    sides = _frame(encoder, table, ()).codes
    if len(sides) != 1:
        raise DataError(f"{table.name} must have either the user's or the item's id to be joined")
    ((owner, codes),) = sides.items()
    rows = some_row_of_each(codes, 1 + getattr(encoder.schema, f"{owner}s"))
    rows[0] = NOWHERE
    return Join(owner, table, rows)


def _with_columns(expr: tree.Expr, frames: Sequence[Frame]) -> list[Frame]:
    columns = Calls().needs(expr).columns
    if found := [frame for frame in frames if all(map(frame.has, columns))]:
        return found
    tables = [each.table for each in frames if each.table is not None]
    tables += [each.table for each in frames[0].joins]
    headers = dict.fromkeys(name for table in tables for name in table.arrow.column_names)
    for column in (name for name in columns if not any(frame.has(name) for frame in frames)):
        hint = did_you_mean(column, headers) or f"they have {', '.join(headers)}"
        raise DataError(f"no table has a column {column} to group by", hint)
    raise DataError(f"no one table has all of {', '.join(columns)}", "add them to the test table")


def _grouped(
    expr: tree.Expr, frames: Sequence[Frame]
) -> tuple[list[str], dict[Frame, Indices], bool]:
    """The groups are chosen on the first frame, and hold for all."""
    evaluator, count = Evaluator(Calls(), log=frames[0]), None
    if isinstance(expr, tree.Call) and expr.function == "bucket":
        count = evaluator.calls.count(expr, evaluator.calls.argument(expr, 1, "bins"), 10)
        if count > MOST_BINS:
            raise UsageError(f"{count} buckets cannot be told apart", f"use at most {MOST_BINS}")
        expr = evaluator.calls.subject(expr)
    kind, column = evaluator.kind(expr, frames[0]), column_name(expr)
    if kind in ("tags", "vector"):
        raise DataError(f"{show(expr)} has several values in a row, so it cannot group rows")
    dated = column is not None and is_dated(frames[0].home(column), column)
    kind = "time" if dated else "number" if count else kind
    values: list[Raw] = [evaluator.values(expr, frame, kind) for frame in frames]
    if isinstance(first := values[0], Words):
        names, places = commonest(first, [each for each in values if isinstance(each, Words)])
    else:
        bounds, places = ranges([np.asarray(each) for each in values], count)
        names = dates(bounds) if dated else spans(bounds)
    if not names:
        raise DataError(f"{show(expr)} is empty in every row of {frames[0].name}")
    if isinstance(expr, tree.Binary) and expr.operator in (*COMPARISONS, "and", "or"):
        names = ["no" if name == "0" else "yes" for name in names]
    return names, dict(zip(frames, places, strict=True)), kind != "words"


def _per_id(owner: Owner, size: int, places: dict[Frame, Indices]) -> Indices | None:
    """Each id's bucket, if its rows agree on one."""
    sides = [(frame.codes[owner], each) for frame, each in places.items() if owner in frame.codes]
    if not sides:
        return None
    codes, buckets = map(np.concatenate, zip(*sides, strict=True))
    known = (codes > 0) & (buckets != NOWHERE)
    codes, buckets = codes[known], buckets[known]
    of_id = spread(buckets, some_row_of_each(codes, size), NOWHERE)
    repeats = len(codes) - np.count_nonzero(of_id != NOWHERE)
    differing = np.count_nonzero(of_id[codes] != buckets)
    return of_id if len(codes) and differing <= (1 - AGREEING_SHARE) * repeats else None
