"""Evaluating what follows `from`. An empty cell empties whatever is computed from it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TypeVar, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from causalrec.diagnostics import DataError, Diagnostic, did_you_mean
from causalrec.encode import columns
from causalrec.encode.calls import COMPARISONS, SUMMARIES, Calls, Staging, column_name
from causalrec.encode.frame import Frame
from causalrec.encode.ids import Ids
from causalrec.encode.operators import FUNCTIONS, OPERATORS, truth
from causalrec.encode.statistics import Bins, Shares, Statistic, Summary
from causalrec.encode.values import Array, Kind, Raw, Tags, Words, gaps, spread
from causalrec.schema import Owner
from causalrec.syntax import show, tree
from causalrec.syntax.tree import Call, Expr
from causalrec.tables.times import on_scale_of

S = TypeVar("S", bound=Statistic)
_MOST_LABELS_SUGGESTED = 1000


@dataclass(frozen=True, eq=False)
class Evaluator:
    """While it has a `log`, it learns each statistic there on first use."""

    calls: Calls
    ids: Mapping[Owner, Ids] = field(default_factory=dict)
    statistics: dict[str, Statistic] = field(default_factory=dict)
    log: Frame | None = None
    notes: list[Diagnostic] = field(default_factory=list)

    def kind(self, expr: Expr, frame: Frame) -> Kind:
        if (column := column_name(expr)) is not None:
            return frame.kind(column)
        match expr:
            case Call(function="category" | "bucket"):
                return "words"
            case Call(function="tags"):
                return "tags"
            case tree.Conditional(then, _, otherwise):
                if self.kind(then, frame) == self.kind(otherwise, frame) == "words":
                    return "words"
        return "number"

    def values(self, expr: Expr, frame: Frame, kind: Kind) -> Raw:
        if (column := column_name(expr)) is not None:
            return frame.read(column, kind)
        if kind == "tags" and isinstance(expr, Call):
            return self._tags(expr, frame)
        return self.words(expr, frame) if kind == "words" else self.numbers(expr, frame)

    def words(self, expr: Expr, frame: Frame) -> Words:
        if (column := column_name(expr)) is not None:
            return cast(Words, frame.read(column, "words"))
        match expr:
            case Call(function="category"):
                return self.words(self.calls.subject(expr), frame)
            case Call(function="bucket"):
                return self._bins(expr).words(self.numbers(self.calls.subject(expr), frame))
            case tree.Conditional(then, test, otherwise) if self.kind(expr, frame) == "words":
                chosen = pa.array(self.numbers(test, frame), from_pandas=True).cast(pa.bool_())
                either = (self.words(branch, frame).texts() for branch in (then, otherwise))
                return Words.of(pc.if_else(chosen, *either))
        return Words.of_numbers(self.numbers(expr, frame))

    @np.errstate(all="ignore")  # results are checked afterwards, when their row can be named
    def numbers(self, expr: Expr, frame: Frame) -> Array:
        if (column := column_name(expr)) is not None:
            return self._column(column, frame)
        match expr:
            case tree.Number(value):
                return np.full(frame.length, float(value))
            case tree.Unary(sign, operand):
                values = self.numbers(operand, frame)
                return -values if sign == "-" else 1 - truth(values)
            case tree.Binary(sign) if sign in COMPARISONS:
                return self._compare(expr, frame)
            case tree.Binary(sign, left, right):
                return OPERATORS[sign](self.numbers(left, frame), self.numbers(right, frame))
            case tree.Conditional(then, test, otherwise):
                chosen = self.numbers(test, frame)
                either = np.where(chosen, self.numbers(then, frame), self.numbers(otherwise, frame))
                return np.where(np.isnan(chosen), np.nan, either)
            case Call():
                return self._call(expr, frame)
        raise self.calls.refuse(expr, f"{show(expr)} cannot be computed from a table's columns")

    def clock(self, staging: Staging) -> Bins:
        def learn(log: Frame) -> Bins:
            clock = Bins.learn(logged_times(log, staging.column), staging.count)
            if clock.count < staging.count:
                self.note(f"{staging.column} gives {clock.count} of {staging.count} stages")
            return clock

        return self._learned(f"{staging.count} stages of {staging.column}", learn)

    def stages(self, staging: Staging | None, frame: Frame) -> Array | None:
        """Each row's stage, or None where the rows have no time."""
        if staging is None:
            return None
        if not frame.holds(staging.column):
            return frame.stages
        clock, times = self.clock(staging), cast(Array, frame.read(staging.column, "time"))
        return clock.place(on_scale_of(clock.edges[-1], times) if clock.count > 1 else times)

    def note(self, message: str, hint: str | None = None) -> None:
        if (found := Diagnostic("warning", message, hint=hint)) not in self.notes:
            self.notes.append(found)

    def _column(self, column: str, frame: Frame) -> Array:
        """A time is in the unit that the log gave it, for which the expression was written."""
        table, key = frame.home(column), f"a time of {column}"
        kind: Kind = "time" if columns.is_dated(table, column) else "number"
        values = cast(Array, frame.read(column, kind))
        if self.log is not None and key not in self.statistics and columns.is_time(table, column):
            self.statistics[key] = Summary.learn("max", values, None)
        known = cast(Summary | None, self.statistics.get(key))
        return on_scale_of(known.values[0], values) if known else values

    def _learned(self, key: str, learn: Callable[[Frame], S]) -> S:
        if key not in self.statistics:
            if self.log is None:
                raise DataError(f"{key} was not learned from the log", "fit this graph again")
            self.statistics[key] = learn(self.log)
        return cast(S, self.statistics[key])

    def _call(self, call: Call, frame: Frame) -> Array:
        match call.function:
            case "logged":
                return np.ones(frame.length)
            case "number" | "category":
                return self.numbers(self.calls.subject(call), frame)
            case "bucket":
                values = self.numbers(self.calls.subject(call), frame)
                return np.where(np.isnan(values), np.nan, self._bins(call).place(values) + 1)
            case "position":
                top = self._summary(Call("min", call.arguments), frame)
                return self.numbers(self.calls.subject(call), frame) - top + 1
            case "popularity":
                stages = self.stages(self.calls.staging(call), frame)
                codes = frame.codes[self.calls.owner(call)]
                return self._shares(call).table[-1 if stages is None else stages, codes]
            case "forecast" | "last":
                return self._outlook(call, frame)
            case summary if summary in SUMMARIES and len(call.positional) == 1:
                return self._summary(call, frame)
            case function if function in FUNCTIONS:
                arity, compute = FUNCTIONS[function]
                if len(call.positional) != arity or call.keywords:
                    raise self.calls.refuse(call, f"{function} takes {arity} unnamed argument(s)")
                return compute(*(self.numbers(each, frame) for each in call.positional))
        raise self.calls.refuse(call, f"{show(call)} is not a number that a table's rows can give")

    def _tags(self, call: Call, frame: Frame) -> Raw:
        subject = self.calls.subject(call)
        if (column := column_name(subject)) and columns.is_list(frame.home(column), column):
            return frame.read(column, "tags")
        separator = self.calls.argument(call, 1, "sep") or tree.Text("|")
        if not isinstance(separator, tree.Text) or not separator.value:
            raise self.calls.refuse(separator, 'sep takes quoted text, such as "|"')
        return Tags.split(self.words(subject, frame), separator.value)

    def _bins(self, call: Call) -> Bins:
        count = self.calls.count(call, self.calls.argument(call, 1, "n"), 10)
        subject = self.calls.subject(call)
        return self._learned(show(call), lambda log: Bins.learn(self.numbers(subject, log), count))

    def _shares(self, call: Call) -> Shares:
        def learn(log: Frame) -> Shares:
            owner, staging = self.calls.owner(call), self.calls.staging(call)
            count = self.clock(staging).count if staging else 1
            stages = self.stages(staging, log)
            stages = np.zeros(log.length, np.int64) if stages is None else stages
            return Shares.learn(log.codes[owner], self.ids[owner].size, stages, count)

        return self._learned(show(call), learn)

    def _outlook(self, call: Call, frame: Frame) -> Array:
        popularity = self.calls.popularity_behind(call)
        shares, codes = self._shares(popularity), frame.codes[self.calls.owner(popularity)]
        if call.function == "forecast":
            return shares.forecast()[codes]
        back = self.calls.count(call, self.calls.argument(call, 1, "k"), 1)
        if back > len(shares.table):
            self.note(f"{show(call)} reaches before the log, so it takes the first stage")
        return shares.last(back)[codes]

    def _summary(self, call: Call, frame: Frame) -> Array:
        def learn(log: Frame) -> Summary:
            numbers = self.numbers(self.calls.subject(call), log)
            return Summary.learn(call.function, numbers, self._groups(call, log))

        return self._learned(show(call), learn).of(self._groups(call, frame), frame.length)

    def _groups(self, call: Call, frame: Frame) -> Words | None:
        keys = [
            Words(frame.codes[owner] - 1, self.ids[owner].texts)
            if (owner := self.calls.owner_named(group))
            else self.words(group, frame)
            for group in self.calls.groups(call)
        ]
        if len(keys) < 2:
            return keys[0] if keys else None
        texts = (key.texts().fill_null("") for key in keys)
        return Words.of(pc.binary_join_element_wise(*texts, "\x1f"))

    def _compare(self, expr: tree.Binary, frame: Frame) -> Array:
        if isinstance(expr.right, tree.Text):
            return self._compare_with_text(expr, expr.right.value, frame)
        sides = (expr.left, expr.right)
        if expr.operator in ("==", "!=") and all(self.kind(s, frame) == "words" for s in sides):
            equal = pc.equal(*(self.words(side, frame).texts() for side in sides))
            answers = equal.cast(pa.float64()).to_numpy(zero_copy_only=False)
            return answers if expr.operator == "==" else 1 - answers
        return OPERATORS[expr.operator](*(self.numbers(side, frame) for side in sides))

    def _compare_with_text(self, expr: tree.Binary, text: str, frame: Frame) -> Array:
        column = column_name(expr.left)
        if column and (moment := moment_of(text)) is not None:
            times = on_scale_of(moment, cast(Array, frame.read(column, "time")))
            return OPERATORS[expr.operator](times, moment)
        words = self.words(expr.left, frame).spelled_as(pa.array([text]))
        if expr.operator not in ("==", "!="):
            hint = 'write a number without quotes, or a date as "2024-01-31"'
            raise self.calls.refuse(expr, "text can only be compared with == or !=", hint)
        equal = pc.equal(words.labels, text).to_numpy(zero_copy_only=False)
        if frame is self.log and text and not equal.any():
            close = did_you_mean(text, words.labels[:_MOST_LABELS_SUGGESTED].to_pylist())
            self.note(f'{show(expr.left)} is never "{text}" in {frame.name}', close)
        answers = spread(equal.astype(float), words.codes, np.nan if text else 1)
        return answers if expr.operator == "==" else 1 - answers


def logged_times(log: Frame, column: str) -> Array:
    times = cast(Array, log.read(column, "time"))
    if len(empty := np.flatnonzero(gaps(times))):
        raise DataError(
            f"{log.where(int(empty[0]), column)}: the time is empty",
            "every event of the log needs a time; fill it in or drop the row",
        )
    return times


def moment_of(text: str) -> float | None:
    """The epoch seconds of a written date."""
    if not columns.DATE.match(text):
        return None
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
