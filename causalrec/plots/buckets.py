"""A few groups of test rows and, where it can be, of items: by popularity or by any column."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from causalrec.diagnostics import DataError, GraphError, UsageError, did_you_mean
from causalrec.encode import Encoder
from causalrec.encode.calls import COMPARISONS, Calls, is_call
from causalrec.encode.expressions import Evaluator
from causalrec.encode.frame import Frame
from causalrec.encode.ids import Join
from causalrec.encode.statistics import Bins
from causalrec.encode.values import NOWHERE, Raw, Words, some_row_of_each, spread
from causalrec.evaluate.labels import one_expression
from causalrec.metrics.arrays import Floats, Indices
from causalrec.schema import Owner
from causalrec.syntax import show, tree
from causalrec.tables import Table

QUANTILES, MOST_BUCKETS = 5, 8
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


def by_popularity(counts: Indices, items: Indices) -> Buckets:
    """`counts` has the logged rows of each item code. An unseen item joins the least logged."""
    names, of_item = popularity_groups(counts)
    return Buckets("popularity", "logged rows of the item", names, of_item[items.clip(0)], of_item)


def popularity_groups(counts: Indices) -> tuple[list[str], Indices]:
    names, of_known = quantile_groups(counts[1:].astype(float))
    return names, np.concatenate([[0], of_known])


def quantile_groups(values: Floats, count: int = QUANTILES) -> tuple[list[str], Indices]:
    """Groups of about equal size, named by their least and greatest value."""
    bins, known = Bins.learn(values, count), ~np.isnan(values)
    places = np.where(known, bins.place(values), NOWHERE)
    parts = [values[places == place] for place in range(bins.count if known.any() else 0)]
    return _spans([(part.min(), part.max()) for part in parts]), places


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
        names, places = _grouped(expr, frames)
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
    return Buckets(subject, subject, names, found[0], owned["item"])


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


def _grouped(expr: tree.Expr, frames: Sequence[Frame]) -> tuple[list[str], dict[Frame, Indices]]:
    """The groups are chosen on the first frame, and hold for all."""
    evaluator = Evaluator(Calls(), log=frames[0])
    count, is_test = QUANTILES, isinstance(expr, tree.Binary) and expr.operator in COMPARISONS
    if isinstance(expr, tree.Call) and expr.function == "bucket":
        count = evaluator.calls.count(expr, evaluator.calls.argument(expr, 1, "bins"), 10)
        expr = evaluator.calls.subject(expr)
    kind = evaluator.kind(expr, frames[0])
    if kind in ("tags", "vector"):
        raise DataError(f"{show(expr)} has several values in a row, so it cannot group rows")
    values: list[Raw] = [evaluator.values(expr, frame, kind) for frame in frames]
    if isinstance(first := values[0], Words):
        names, places = _commonest(first, [each for each in values if isinstance(each, Words)])
    else:
        names, places = _ranges([np.asarray(each) for each in values], count)
    if not names:
        raise DataError(f"{show(expr)} is empty in every row of {frames[0].name}")
    names = [{"0": "no", "1": "yes"}[name] for name in names] if is_test else names
    return names, dict(zip(frames, places, strict=True))


def _ranges(values: Sequence[Floats], count: int) -> tuple[list[str], list[Indices]]:
    levels = np.unique(values[0][~np.isnan(values[0])])
    if count == QUANTILES and len(levels) <= MOST_BUCKETS:
        names, bins = _spans([(each, each) for each in levels]), Bins(levels[:-1])
    else:
        names, bins = quantile_groups(values[0], count)[0], Bins.learn(values[0], count)
    return names, [np.where(np.isnan(each), NOWHERE, bins.place(each)) for each in values]


def _commonest(first: Words, values: Sequence[Words]) -> tuple[list[str], list[Indices]]:
    sizes = np.bincount(first.codes[first.codes != NOWHERE], minlength=len(first.labels))
    order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    kept = first.labels.take(order[: MOST_BUCKETS - (len(order) > MOST_BUCKETS)])
    places = [
        np.where(each.codes == NOWHERE, NOWHERE, (each.codes_in(kept) - 1) % (len(kept) + 1))
        for each in values
    ]
    has_others = any((each == len(kept)).any() for each in places)
    return kept.to_pylist() + ["(others)"] * has_others, places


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


def _spans(bounds: Sequence[tuple[float, float]]) -> list[str]:
    """With as few digits as tell them apart."""
    for digits in (3, 6, 17):
        ends = [dict.fromkeys(figure(each, digits) for each in pair) for pair in bounds]
        if len(set(names := ["–".join(pair) for pair in ends])) == len(names):
            break
    return names


def figure(value: float, digits: int = 3) -> str:
    return f"{value:,.0f}" if 10**digits <= abs(value) < 1e12 else f"{value:.{digits}g}"
