"""The encoder: learned once from the training tables, then used on any table."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import cast

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from causalrec.diagnostics import DataError, Diagnostic, GraphError, UsageError
from causalrec.encode import archive
from causalrec.encode.assembly import Assembly
from causalrec.encode.calls import Calls, is_call
from causalrec.encode.checks import checked
from causalrec.encode.expressions import Evaluator
from causalrec.encode.frame import Frame
from causalrec.encode.inputs import Input, Learned
from causalrec.encode.learn import bindings_of, learn
from causalrec.encode.reading import Reading
from causalrec.encode.rows import Rows, SourcedRows
from causalrec.encode.storage import CPU, Cursor, Held
from causalrec.encode.values import Array
from causalrec.resolve.graph import Graph
from causalrec.schema import Owner, Schema
from causalrec.syntax import show, tree
from causalrec.tables import Table


class Encoder:
    def __init__(self, graph: Graph, learned: Learned) -> None:
        inputs, ids = learned.inputs.values(), learned.ids
        self.schema = Schema(
            types={each.name: each.type for each in inputs},
            owners={each.name: each.owner for each in inputs if each.owner},
            rows=learned.rows,
            users=len(ids["user"].texts) if "user" in ids else 0,
            items=len(ids["item"].texts) if "item" in ids else 0,
            random_rows=learned.random_rows,
        )
        self._learned = learned
        self._evaluator = Evaluator(Calls(graph), ids, learned.statistics)
        self._assembly = Assembly(learned, self.schema.types)

    @classmethod
    def learn(cls, graph: Graph, training: Sequence[Table], joins: Sequence[Table] = ()) -> Encoder:
        """`training[0]` is the log. The rest is random traffic, which only adds ids and values."""
        return cls(graph, learn(graph, training, joins))

    @classmethod
    def load(cls, graph: Graph, folder: str | os.PathLike[str]) -> Encoder:
        learned = archive.load(Path(folder))
        saved, written = learned.bindings, bindings_of(graph)
        if changed := [
            name for name in {**saved, **written} if saved.get(name) != written.get(name)
        ]:
            message = f"the graph declares {', '.join(changed)} differently from the fitted one"
            raise DataError(message, "fit the graph again")
        return cls(graph, learned)

    def save(self, folder: str | os.PathLike[str]) -> None:
        archive.save(self._learned, Path(folder))

    @property
    def learned(self) -> Learned:
        return self._learned

    @property
    def notes(self) -> tuple[Diagnostic, ...]:
        return self._learned.notes

    @property
    def user_ids(self) -> pa.Array:
        """`user_ids[code - 1]` is the id with that code. Empty if the graph has no user."""
        return self._raw_ids("user")

    @property
    def item_ids(self) -> pa.Array:
        return self._raw_ids("item")

    @property
    def user_column(self) -> str | None:
        return ids.column if (ids := self._learned.ids.get("user")) else None

    @property
    def item_column(self) -> str | None:
        return ids.column if (ids := self._learned.ids.get("item")) else None

    def encode(
        self,
        table: Table | Frame,
        inputs: Iterable[str],
        *,
        events: bool = False,
        optional: Iterable[str] = (),
    ) -> Rows:
        """`events` says that the rows are from the log, so that a history leaves out their own.

        An `optional` input, listed in `inputs` or not, is missing if its columns are absent.
        """
        ids, joins = self._learned.ids, self._learned.joins
        frame = table if isinstance(table, Frame) else Frame.of(table, ids, joins)
        reading = Reading(self._evaluator, self._assembly, frame, events)
        return reading.rows(map(self._input, inputs), map(self._input, optional))

    def surprises(self, log: Frame) -> Array:
        """Some rows that would have changed what was learned, or none if no row would."""
        reading = Reading(self._evaluator, self._assembly, log, events=True)
        found = (rows for each in self._learned.inputs.values() for rows in reading.surprises(each))
        return np.concatenate([np.zeros(0, np.int64), *found])

    def pairs(self, users: Tensor | None, items: Tensor | None) -> Rows:
        """Rows that are not in the log, with whatever follows from these id codes."""
        sides: dict[Owner, Tensor | None] = {"user": users, "item": items}
        given = {owner: codes.long() for owner, codes in sides.items() if codes is not None}
        codes = torch.broadcast_tensors(*given.values())
        length, device = (len(codes[0]), codes[0].device) if codes else (0, CPU)
        cursor = Cursor(range(length), dict(zip(given, map(Held, codes), strict=True)), device)
        return SourcedRows(cursor, self._assembly.pairs(frozenset(given)))

    def _input(self, name: str) -> Input:
        if name not in self._learned.inputs:
            raise KeyError(f"{name} is not an input; they are {', '.join(self._learned.inputs)}")
        return self._learned.inputs[name]

    def _raw_ids(self, owner: Owner) -> pa.Array:
        return ids.raw if (ids := self._learned.ids.get(owner)) else pa.array([], pa.string())


def label_column(table: Table, expr: tree.Expr) -> Array:
    """A number for each row, from an expression that needs nothing but the table."""
    for part in tree.walk(expr):
        if is_call(part, "logged", "popularity", "forecast", "last", "history"):
            hint = 'a label is computed from the table\'s own columns, as in "rating >= 4"'
            raise UsageError(f"{show(part)} cannot be part of a label", hint)
    frame = Frame(len(table), table)
    try:
        return cast(Array, checked(Evaluator(Calls(), log=frame), expr, "number", frame, "outcome"))
    except GraphError as refusal:
        raise UsageError(refusal.diagnostics[0].message, refusal.diagnostics[0].hint) from None
