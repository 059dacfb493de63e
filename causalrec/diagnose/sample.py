"""An encoded table, and the samples of its rows that the checks read."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch

from causalrec.diagnose.columns import (
    CAUSE_KNOTS,
    Array,
    Column,
    centred,
    columns_of,
    dense,
)
from causalrec.diagnose.nodes import is_history
from causalrec.diagnose.regression import predicted
from causalrec.encode import Rows
from causalrec.resolve.graph import Graph
from causalrec.schema import Category, Schema

MOST_ROWS = 20_000
MOST_COLUMNS = 8
ROWS_PER_GROUP = 50


def generator(seed: int, purpose: str) -> np.random.Generator:
    """A stream of its own, since the log itself may have been drawn with this very seed."""
    return np.random.default_rng([seed, *purpose.encode()])


@dataclass(frozen=True, eq=False)
class Sample:
    """Some rows. Whatever is computed from a node is kept, since many statements read it."""

    graph: Graph
    schema: Schema
    rows: Rows
    _columns: dict[str, list[Column]] = field(default_factory=dict)
    _causes: dict[str, Array] = field(default_factory=dict)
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
        if node not in self._causes:
            curves = [each.curves(CAUSE_KNOTS) for each in self.narrow(node)]
            self._causes[node] = np.vstack(curves)
        return self._causes[node]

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

    def around(self, fixed: Sequence[str], compared: Sequence[str] = ()) -> Sample:
        """Rows that repeat the ids among these nodes, as a plain sample of a long log would not."""
        if len(self.whole) <= MOST_ROWS:
            return self.whole
        wide = self._sparse(fixed) or self._sparse(compared[:1]) or self._sparse(compared[1:])
        if wide not in self._drawn:
            self._drawn[wide] = self.whole.take(np.sort(self._draw(wide)))
        return self._drawn[wide]

    def _draw(self, wide: tuple[str, ...]) -> Array:
        chance, size = generator(self.seed, "sample"), len(self.whole)
        if not wide:
            return chance.choice(size, MOST_ROWS, replace=False)
        groups = np.ravel_multi_index(list(map(self._codes, wide)), list(map(self._size, wide)))
        groups = dense(groups) if len(wide) > 1 else groups
        counts = np.bincount(groups)
        repeated = chance.permutation(np.flatnonzero(counts > 1))
        quotas = counts[repeated].clip(max=max(ROWS_PER_GROUP, MOST_ROWS // max(1, len(repeated))))
        chances = np.zeros(len(counts))
        chances[repeated] = (quotas.cumsum() <= MOST_ROWS) * quotas / counts[repeated]
        return np.flatnonzero(chance.random(size) < chances[groups])

    def _sparse(self, nodes: Sequence[str]) -> tuple[str, ...]:
        """The two widest, if a plain sample would hold few rows of each of their values."""
        widest = sorted(nodes, key=lambda node: -self._size(node))[:2]
        return tuple(node for node in widest if self._size(node) > MOST_ROWS / ROWS_PER_GROUP)

    def _size(self, node: str) -> int:
        schema, graph = self.whole.schema, self.whole.graph
        if self.whole.ids(node) is not None:
            return 1 + (schema.users if node == graph.user else schema.items)
        return kind.size if isinstance(kind := schema.types[node], Category) else 1

    def _codes(self, node: str) -> Array:
        ids = self.whole.ids(node)
        return np.asarray(self.whole.rows[node]) if ids is None else ids
