"""Column expressions as tensor operations, so that the exported model takes raw columns.

The encoder itself computes every part that no row's column enters, once for each user or item.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor

from causalrec.diagnostics import DataError
from causalrec.encode.calls import SUMMARIES, Staging, column_name, is_call, is_value
from causalrec.encode.expressions import Evaluator, moment_of
from causalrec.encode.frame import Frame
from causalrec.encode.inputs import Learned
from causalrec.encode.statistics import Bins, Summary
from causalrec.encode.values import Array, Words
from causalrec.export.feed import Feed, Inlet
from causalrec.export.operators import FUNCTIONS, OPERATORS, blanked, place_among
from causalrec.schema import Owner
from causalrec.syntax import show, tree
from causalrec.syntax.tree import Call, Expr
from causalrec.tables.times import LARGEST_EPOCH_SECONDS


@dataclass(frozen=True)
class Columns:
    learned: Learned
    evaluator: Evaluator
    feed: Feed

    def ids(self, owner: Owner) -> Tensor:
        known = self.learned.ids[owner]
        return self.feed[Inlet(known.column, owner, known.texts)]

    def times(self, column: str) -> Tensor:
        """Seconds, from any unit of epoch time."""
        values = self.feed[Inlet(column, "time")]
        for _ in ("ms", "us", "ns"):
            is_finer = values.abs() > _tensor([LARGEST_EPOCH_SECONDS])
            values = torch.where(is_finer, values / _tensor([1000.0]), values)
        return values

    def stages(self, staging: Staging | None) -> Tensor | None:
        """Each row's stage, if the model takes the time for another reason."""
        if staging is None or not self.feed.holds(staging.column):
            return None
        return _binned(self.times(staging.column), self.evaluator.clock(staging))

    def joined_owner(self, column: str) -> Owner | None:
        return next((join.owner for join in self.learned.joins if join.table.has(column)), None)

    def numbers(self, expr: Expr) -> Tensor:
        """Float64, with NaN where empty."""
        if (found := self._tabulated(expr, self.evaluator.numbers)) is not None:
            return found
        if (column := column_name(expr)) is not None:
            return self.feed[Inlet(column, "number")]
        match expr:
            case tree.Unary("-", operand):
                return -self.numbers(operand)
            case tree.Unary(_, operand):
                return OPERATORS["=="](self.numbers(operand), _tensor([0.0]))
            case tree.Binary(sign, left, tree.Text(text)) if is_value(expr):
                return self._compared_with_text(sign, left, text)
            case tree.Binary(sign, left, right):
                if sign in ("==", "!=") and _may_be_text(left) and _may_be_text(right):
                    raise refusal(expr, "it may compare two texts that training never saw")
                return OPERATORS[sign](self.numbers(left), self.numbers(right))
            case tree.Conditional(then, test, otherwise):
                chosen = self.numbers(test)
                either = torch.where(chosen != 0, self.numbers(then), self.numbers(otherwise))
                return blanked(either, chosen)
        return self._call(cast(Call, expr))

    def codes(self, expr: Expr, known: pa.Array) -> Tensor:
        """Each row's place in `known`, from 1, and 0 if it has none. An empty cell is ""."""

        def of_frame(expr: Expr, frame: Frame) -> Array:
            return self.evaluator.words(expr, frame).codes_in(known)

        if (found := self._tabulated(expr, of_frame)) is not None:
            return found
        if (column := column_name(expr)) is not None:
            return self.feed[Inlet(column, "category", known)]
        empty = pc.index(known, "").as_py() + 1
        match expr:
            case Call(function="category"):
                return self.codes(expr.positional[0], known)
            case Call(function="bucket"):
                bins, values = self._bins(expr), self.numbers(expr.positional[0])
                of_bin = bins.words(np.append(bins.edges, np.inf)).codes_in(known)
                return _tensor(of_bin)[_binned(values, bins)].masked_fill(values.isnan(), empty)
            case tree.Conditional(then, test, otherwise):
                chosen = self.numbers(test)
                either = self.codes(then, known), self.codes(otherwise, known)
                return torch.where(chosen != 0, *either).masked_fill(chosen.isnan(), empty)
        values = self.numbers(expr)
        levels = np.array([_number(label) for label in known.to_pylist()])
        return place_among(values, levels).masked_fill(values.isnan(), empty)

    def _tabulated(self, expr: Expr, compute: Callable[[Expr, Frame], Array]) -> Tensor | None:
        """The value, if it is a constant or follows from one id."""
        needs = self.evaluator.calls.needs(expr)
        owners = {*needs.ids, *map(self.joined_owner, needs.columns)}
        if None in owners or len(owners) > 1 or len(needs.stagings) > 1:
            return None
        if not owners:
            return _tensor(compute(expr, Frame(1, None)))
        owner, staging = cast(Owner, owners.pop()), next(iter(needs.stagings), None)
        size = self.learned.ids[owner].size
        count = self.evaluator.clock(staging).count if staging else 1
        joins = [join for join in self.learned.joins if join.owner == owner]
        values = compute(expr, Frame.catalogue(owner, size, count, joins))
        if (stages := self.stages(staging)) is None:
            return _tensor(values[-size:])[self.ids(owner)]
        return _tensor(values)[stages * size + self.ids(owner)]

    def _call(self, call: Call) -> Tensor:
        subject = call.positional[0]
        match call.function:
            case "number" | "category":
                return self.numbers(subject)
            case "bucket":
                values = self.numbers(subject)
                return blanked((_binned(values, self._bins(call)) + 1).double(), values)
            case "position":
                return self.numbers(subject) - self.numbers(Call("min", call.arguments)) + 1
            case summary if summary in SUMMARIES:
                return self._summary(call)
            case function if function in FUNCTIONS:
                arguments = list(map(self.numbers, call.positional))
                return blanked(FUNCTIONS[function](*arguments), *arguments)
        raise refusal(call, f"{call.function} has no form in ONNX")

    def _bins(self, call: Call) -> Bins:
        return cast(Bins, self.learned.statistics[show(call)])

    def _summary(self, call: Call) -> Tensor:
        """Each grouping column in turn narrows down the row's place among the saved groups."""
        summary = cast(Summary, self.learned.statistics[show(call)])
        groups = self.evaluator.calls.groups(call)
        parts = pc.split_pattern(summary.groups, "\x1f", max_splits=len(groups) - 1)
        saved, found = np.zeros(len(parts), np.int64), _tensor([0])
        for place, group in enumerate(groups):
            texts = Words.of(pc.list_element(parts, place))
            owner = self.evaluator.calls.owner_named(group)
            known = self.learned.ids[owner].texts if owner else texts.labels
            codes = self.ids(owner) if owner else self.codes(group, known)
            keys, saved = np.unique(
                saved * (len(known) + 1) + texts.codes_in(known), return_inverse=True
            )
            found, saved = place_among(found * (len(known) + 1) + codes, keys), saved + 1
        return _tensor(summary.values[np.append(0, saved.argsort() + 1)])[found]

    def _compared_with_text(self, sign: str, left: Expr, text: str) -> Tensor:
        if (column := column_name(left)) and (moment := moment_of(text)) is not None:
            return OPERATORS[sign](self.times(column), _tensor([moment]))
        codes = self.codes(left, pa.array([text, ""] if text else [""]))
        equal = _tensor([0.0, 1.0, np.nan])[codes]
        return equal if sign == "==" else 1 - equal


def refusal(expr: Expr, reason: str) -> DataError:
    hint = "compute it as a column of the log, and fit again"
    return DataError(f"{show(expr)} cannot be exported: {reason}", hint)


def _tensor(values: Array | list[float] | list[int]) -> Tensor:
    return torch.from_numpy(np.array(values))


def _binned(values: Tensor, bins: Bins) -> Tensor:
    return torch.bucketize(values, _tensor(bins.edges))


def _may_be_text(expr: Expr) -> bool:
    """A fit does not record the type of a column that it only computes with."""
    if isinstance(expr, tree.Conditional):
        return _may_be_text(expr.then) and _may_be_text(expr.otherwise)
    return column_name(expr) is not None or is_call(expr, "category", "bucket")


def _number(label: str) -> float:
    try:
        return float(label)
    except ValueError:
        return np.nan
