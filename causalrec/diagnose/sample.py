"""An encoded table, and the samples of its rows that the checks read."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import torch

from causalrec.diagnose.columns import (
    CAUSE_KNOTS,
    FEW_LEVELS,
    Array,
    Column,
    centred,
    columns_of,
    crossed,
    places_within,
)
from causalrec.diagnose.nodes import is_history
from causalrec.diagnose.regression import predicted
from causalrec.encode import Rows
from causalrec.resolve.graph import Graph
from causalrec.schema import Category, Schema

MOST_ROWS = 30_000
MOST_COLUMNS = 8
ROWS_PER_GROUP = 50


@dataclass(frozen=True, eq=False)
class Sample:
    """Some rows. Whatever is computed from a node is kept, since many statements read it."""

    graph: Graph
    schema: Schema
    rows: Rows
    _columns: dict[str, list[Column]] = field(default_factory=dict)
    _responses: dict[tuple[str, tuple[str, ...]], tuple[Array, Array]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.rows)

    def has(self, node: str) -> bool:
        return self.rows.has(node) or self.ids(node) is not None

    def ids(self, node: str | None) -> Array | None:
        """The codes of the user or of the item. None for any other node."""
        codes = {self.graph.user: self.rows.users, self.graph.item: self.rows.items}.get(node)
        return None if node is None or codes is None else codes.numpy()

    def columns(self, *nodes: str) -> list[Column]:
        """Those that vary. An id stands for its features, and a history is too wide to use."""
        for node in nodes:
            if node not in self._columns:
                self._columns[node] = [each for each in self._read(node) if len(each.counts) > 1]
        return [column for node in nodes for column in self._columns[node]]

    def narrow(self, node: str) -> list[Column]:
        return [each for each in self.columns(node) if not each.is_wide][:MOST_COLUMNS]

    def as_cause(self, node: str) -> Array:
        return np.vstack([each.curves(CAUSE_KNOTS) for each in self.narrow(node)])

    def as_effect(self, node: str, causes: tuple[str, ...]) -> tuple[Array, Array]:
        """What its known causes leave of the node's level and spread, and the variance before."""
        if (node, causes) not in self._responses:
            curves, before = [], []
            for column in self.narrow(node):
                level = column.leading
                if not column.is_number and len(level) > 1:
                    level = np.vstack([level, -level.sum(0)])
                left = level - predicted(level, self.columns(*causes), slice(None))
                curves.append(left)
                before.append(level.var(1))
                if column.is_continuous:
                    curves.append(centred(np.abs(left)))
                    before.append(np.abs(left).var(1) * level.var() / max(left.var(), 1e-12))
            self._responses[node, causes] = np.vstack(curves), np.concatenate(before)
        return self._responses[node, causes]

    def known(self, nodes: Iterable[str]) -> Array:
        """The rows without a gap in these nodes."""
        masks = (each.known for each in self.columns(*nodes))
        return np.logical_and.reduce([np.ones(len(self), bool), *masks])

    def take(self, index: Array) -> "Sample":
        return Sample(self.graph, self.schema, self.rows.take(torch.from_numpy(index)))

    def _read(self, node: str) -> Iterable[Column]:
        if (codes := self.ids(node)) is not None:
            return [Column.of(codes, codes != 0, is_number=False)]
        if is_history(self.graph.nodes[node]) or not self.rows.has(node):
            return []
        return columns_of(self.rows[node], self.schema.types[node])


@dataclass(frozen=True, eq=False)
class Sampler:
    """Draws at most `MOST_ROWS` rows, so that time does not grow with the log."""

    whole: Sample
    seed: int
    _drawn: dict[tuple[str, ...], Sample] = field(default_factory=dict)

    def around(self, nodes: Iterable[str] = ()) -> Sample:
        """Rows that repeat the ids among these nodes. A plain sample of a large log would not."""
        if len(self.whole) <= MOST_ROWS:
            return self.whole
        wide = tuple(sorted(node for node in nodes if self._codes(node) is not None))
        if wide not in self._drawn:
            self._drawn[wide] = self.whole.take(np.sort(self._draw(wide)))
        return self._drawn[wide]

    def _draw(self, wide: tuple[str, ...]) -> Array:
        chance, size = np.random.default_rng(self.seed), len(self.whole)
        if not wide:
            return chance.choice(size, MOST_ROWS, replace=False)
        groups = crossed([codes for node in wide if (codes := self._codes(node)) is not None], size)
        counts = np.bincount(groups)
        rows = chance.permutation(size)
        rows = rows[counts[groups[rows]] > 1]
        shuffled = chance.permutation(len(counts))[groups[rows]]
        order = np.argsort(shuffled, kind="stable")
        most = max(ROWS_PER_GROUP, MOST_ROWS // len(counts))
        return rows[order][places_within(shuffled[order]) < most][:MOST_ROWS]

    def _codes(self, node: str) -> Array | None:
        kind = self.whole.schema.types[node]
        if isinstance(kind, Category) and kind.size > FEW_LEVELS + 1:
            return np.asarray(self.whole.rows[node])
        return self.whole.ids(node)
