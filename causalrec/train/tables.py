"""The tables of a fit, encoded and checked for what training needs of each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import torch

from causalrec.diagnostics import DataError, Diagnostic
from causalrec.encode import Encoder, Rows
from causalrec.encode.values import Array
from causalrec.plan import Plan, RowSet
from causalrec.plan.structure import Structure
from causalrec.resolve.graph import Graph, Role
from causalrec.schema import Category, Number, Schema, propensity_input
from causalrec.serve import inputs_of
from causalrec.tables import Table
from causalrec.train.data import TrainingData

COPIED_SHARE = 0.9


@dataclass(frozen=True)
class Tables:
    log: Table
    random: Table | None = None
    valid: Table | None = None
    joins: Sequence[Table] = ()

    def learn(self, graph: Graph) -> Encoder:
        training = [self.log] if self.random is None else [self.log, self.random]
        return Encoder.learn(graph, training, self.joins)

    def fingerprints(self) -> dict[str, str]:
        named = {"random": self.random, "valid": self.valid}
        named |= {f"join {number}": table for number, table in enumerate(self.joins, 1)}
        others = {name: table.fingerprint() for name, table in named.items() if table is not None}
        return {"log": self._log_fingerprint(), **others}

    @property
    def layout(self) -> Mapping[str, object]:
        """How the log is divided, if it is."""
        return {}

    @property
    def notes(self) -> tuple[Diagnostic, ...]:
        return ()

    def holding_back(self, kept: Array, timed_by: str | None) -> Self:
        return replace(self, log=self.log.take(kept))

    def with_random(self, kept: Array) -> Self:
        assert self.random is not None
        return replace(self, random=self.random.take(kept))

    def check_valid(self) -> None:
        if self.valid is not None:
            check_not_copied(self.valid, [t for t in (self.log, self.random) if t is not None])

    def encode(self, encoder: Encoder, plan: Plan, device: torch.device | str) -> TrainingData:
        def side(table: Table | None, rows: RowSet) -> Rows | None:
            if table is None:
                return None
            needed = _needed_on(rows, plan)
            return encoder.encode(table, needed, optional=encoder.schema.types).to(device)

        log = encoder.encode(self.log, encoder.schema.types, events=True).to(device)
        valid = self.valid if RowSet.VALID in plan.row_sets else None
        return TrainingData(
            encoder, log, side(self.random, RowSet.RANDOM), side(valid, RowSet.VALID)
        )

    def _log_fingerprint(self) -> str:
        return self.log.fingerprint()


def check_variation(graph: Graph, schema: Schema, log: Table) -> None:
    """An outcome or a treatment that never changes leaves nothing to learn."""
    estimands = [each for query in graph.queries for each in query.estimands]
    asked = {node for each in estimands for node in (each.outcome, *each.treatments)}
    for node in (graph.nodes[name] for name in graph.nodes if name in asked):
        kind = schema.types.get(node.name)
        if node.is_logged or node.role not in (Role.OUTCOME, Role.OBSERVED):
            continue
        if isinstance(kind, Number) and len(kind.levels) == 1:
            value = f"{kind.levels[0]:g}"
        elif isinstance(kind, Category) and len(kind.labels) == 1:
            value = f'"{kind.labels[0]}"'
        else:
            continue
        hint = f"bind {node.name} to a column that varies, with --column {node.name}=..."
        if node.role is Role.OUTCOME and graph.user and graph.item:
            logged = f"logged({graph.user}, {graph.item})"
            hint = (
                f"if the log holds only what was clicked, write `outcome {node.name} from "
                f"{logged}`, or pass --column '{node.name}={logged}'"
            )
        raise DataError(
            f"{node.name} is always {value} in {log.name}, so there is nothing to learn", hint
        )


def check_not_copied(valid: Table, training: Sequence[Table]) -> None:
    """Tuning on rows that were trained on rewards memorising them."""
    for table in training:
        shared = [name for name in valid.arrow.column_names if table.has(name)]
        theirs, ours = _row_keys([table, valid], shared)
        distinct = np.unique(theirs)
        # Where rows repeat by nature, as with a few yes-or-no columns, finding one again is no
        # sign.
        is_telling = len(distinct) > len(theirs) / 2
        is_same = len(ours) == len(theirs) and np.array_equal(np.sort(ours), np.sort(theirs))
        if shared and (is_same or (is_telling and np.isin(ours, distinct).mean() >= COPIED_SHARE)):
            raise DataError(
                f"the validation rows in {valid.name} are a copy of training rows in {table.name}",
                "pass rows that are in no training table, or leave --valid out",
            )


def _row_keys(tables: Sequence[Table], columns: Sequence[str]) -> list[np.ndarray]:
    keys = np.zeros(sum(map(len, tables)), dtype=np.uint64)
    for column in columns:
        if any(pa.types.is_nested(table.column(column).type) for table in tables):
            continue
        texts = pa.concat_arrays([table.texts(column).cast(pa.large_string()) for table in tables])
        codes = texts.dictionary_encode(null_encoding="encode").indices.to_numpy()
        keys = keys * np.uint64(0x9E3779B97F4A7C15) + codes.astype(np.uint64)
    return np.split(keys, [len(tables[0])])


def _needed_on(rows: RowSet, plan: Plan) -> list[str]:
    """What the terms on these rows read, less what only the logging ranker could have recorded."""
    graph = plan.graph
    read = inputs_of(*plan.methods_on(rows))
    ranked = Structure(graph, plan.schema).descendants([graph.item] if graph.item else [])
    optional = {name for name in ranked if graph.nodes[name].role is Role.OBSERVED}
    return [
        name for name in read if name not in {*optional, propensity_input(graph.selection or "")}
    ]
