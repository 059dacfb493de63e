"""One query as a module that goes from id codes and raw columns to scores."""

from collections.abc import Iterator
from dataclasses import replace
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from causalrec.encode import sources
from causalrec.encode.assembly import LOGGED, Assembly
from causalrec.encode.calls import Calls, column_name
from causalrec.encode.codecs import CategoryCodec, TagsCodec
from causalrec.encode.expressions import Evaluator
from causalrec.encode.inputs import ColumnField, Field, Input
from causalrec.encode.storage import CPU, Cursor, Held, Value
from causalrec.export.columns import Columns, refusal
from causalrec.export.feed import NO_TAG, Feed, Inlet
from causalrec.export.portable import PortableCalls, portable
from causalrec.layers import Features
from causalrec.plan.plan import Served
from causalrec.schema import Owner
from causalrec.serve import Fit, inputs_of
from causalrec.syntax import tree


class Scorer(nn.Module):
    """Gives what `predict` gives for a table with just the columns of `feed`.

    The model is no submodule, so a trace holds only the weights that the query reads.
    """

    def __init__(self, fit: Fit, served: Served) -> None:
        super().__init__()
        learned = fit.encoder.learned
        evaluator = Evaluator(Calls(fit.runnable.plan.graph), learned.ids, learned.statistics)
        self.feed = Feed()
        self._columns = Columns(learned, evaluator, self.feed)
        self._assembly = Assembly(learned, fit.encoder.schema.types)
        self._inputs = {name: learned.inputs[name] for name in inputs_of(served.method)}
        self._parameter_names = [each.name for each in served.method.parameters]
        runnable = replace(fit.runnable, model=portable(fit.runnable.model))
        self._score = runnable.function(served.method)
        # A column that one field needs also overrules what another has stored, so those go first.
        with torch.no_grad():
            for field in self._fields():
                if isinstance(field, ColumnField) and not field.profile:
                    self._computed(field)
            self(*self.feed.tensors)
        self.eval()

    def forward(self, *tensors: Tensor) -> Tensor:
        self.feed.tensors[: len(tensors)] = tensors
        rows = _EveryRow(self._columns)
        with PortableCalls():
            values = {name: self._assembled(each).read(rows) for name, each in self._inputs.items()}
            scores = self._score(*(values[name] for name in self._parameter_names))
        return scores.expand(self.feed.tensors[0].shape[0] if self.feed.tensors else 1).float()

    def examples(self, rows: int) -> tuple[Tensor, ...]:
        random = np.random.default_rng(0)
        return tuple(inlet.example(rows, random) for inlet in self.feed.inlets)

    def stored(self, owner: Owner) -> list[str]:
        """The nodes that take some or all of their value from what is saved for the id."""
        return [
            name
            for name, each in self._inputs.items()
            if any(field.owner == owner and not self._is_supplied(field) for field in each.fields)
        ]

    def _fields(self) -> Iterator[Field]:
        return (field for each in self._inputs.values() for field in each.fields)

    def _assembled(self, of: Input) -> sources.Source:
        parts = [self._source(field) for field in of.fields]
        return self._assembly.assemble(of, parts) if parts else LOGGED

    def _source(self, field: Field) -> sources.Source:
        if not isinstance(field, ColumnField):
            return self._assembly.profiled(field)
        if self._is_supplied(field):
            return sources.Stored(Held(self._computed(field)))
        assert field.profile
        if (stages := self._columns.stages(field.profile.staging)) is None:
            return self._assembly.profiled(field)
        starts = stages * self._columns.learned.ids[field.profile.owner].size
        return sources.Lookup(field.profile.owner, self._assembly.held(field), Held(starts))

    def _is_supplied(self, field: Field) -> bool:
        if not isinstance(field, ColumnField) or not field.profile:
            return isinstance(field, ColumnField)
        read = self._columns.evaluator.calls.needs(field.expr).columns
        unjoined = [column for column in read if not self._columns.joined_owner(column)]
        return bool(unjoined) and not field.pinned and all(map(self.feed.holds, unjoined))

    def _computed(self, field: ColumnField) -> Value:
        if isinstance(field.codec, CategoryCodec):
            return self._columns.codes(field.expr, field.codec.labels)
        if isinstance(field.codec, TagsCodec):
            return self._tags(field.expr, field.codec)
        column = cast(str, column_name(field.expr))
        if field.kind == "vector":
            return self.feed[Inlet(column, "vector", width=field.codec.width)].float()
        if field.kind == "time":
            return self._columns.times(column).float()
        return self._columns.numbers(field.expr).float()

    def _tags(self, expr: tree.Expr, codec: TagsCodec) -> Features:
        subject, separator = expr, None
        if isinstance(expr, tree.Call):
            written = self._columns.evaluator.calls.argument(expr, 1, "sep") or tree.Text("|")
            subject, separator = expr.positional[0], column_name(written)
        if (column := column_name(subject)) is None:
            raise refusal(expr, "only a plain column can be split into tags")
        codes = self.feed[Inlet(column, "tags", codec.labels, separator=separator)]
        is_tag = (codes != NO_TAG).float()
        return Features(codes.clamp_min(0), is_tag / is_tag.sum(-1, keepdim=True).clamp_min(1))


class _EveryRow(Cursor):
    """All rows of the feed, however many they are. A constant is one row, which broadcasts."""

    def __init__(self, columns: Columns) -> None:
        super().__init__(range(1), {})
        self.columns = columns

    def read(self, held: Held) -> Value:
        return held.read(slice(None), CPU)

    def codes(self, owner: Owner) -> Tensor:
        return self.columns.ids(owner)
