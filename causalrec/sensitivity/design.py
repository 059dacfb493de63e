"""The log as a regression: a treatment, an outcome, and a block of columns for each control."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse

from causalrec.diagnostics import DataError
from causalrec.resolve.graph import Graph
from causalrec.schema import Category, InputType, Number
from causalrec.sensitivity.question import Question
from causalrec.tables import Table

Floats = NDArray[np.float64]

MOST_LEVELS, KNOTS = 20, 8
MOST_COLUMNS = 3000


@dataclass(frozen=True)
class Design:
    """`step` says in words what one unit of the treatment is."""

    treatment: Floats
    outcome: Floats
    blocks: Mapping[str, sparse.csr_array]
    step: str


class Projection:
    """Takes out of a column whatever a constant and these blocks explain."""

    def __init__(self, rows: int, blocks: Iterable[sparse.csr_array]) -> None:
        columns = sparse.hstack([sparse.csr_array(np.ones((rows, 1))), *blocks], format="csr")
        lengths = np.sqrt(columns.multiply(columns).sum(0))
        self._columns = columns @ sparse.diags_array(1 / np.where(lengths > 0, lengths, 1))
        gram = (self._columns.T @ self._columns).toarray()
        self._inverse, self.rank = linalg.pinvh(gram, rtol=1e-10, return_rank=True)

    def residual(self, values: Floats) -> Floats:
        return values - self._columns @ (self._inverse @ (self._columns.T @ values))


def design_of(graph: Graph, question: Question, log: Table, joins: list[Table]) -> Design:
    from causalrec.encode import Encoder
    from causalrec.layers import Features

    encoder = Encoder.learn(graph, [log], joins)
    types = encoder.schema.types
    names = (question.treatment, question.outcome, *question.controls)
    rows = encoder.encode(log, names, events=True)

    def cells(name: str) -> NDArray[np.generic]:
        return np.asarray(rows[name])

    def block(name: str) -> sparse.csr_array:
        value = rows[name]
        if not isinstance(value, Features):
            return _block(cells(name), types[name])
        return _weighted(value.slots.numpy(), value.weights.numpy())

    treatment, step = _as_number(question.treatment, cells, types[question.treatment])
    outcome, _ = _as_number(question.outcome, cells, types[question.outcome])
    known = np.flatnonzero(np.isfinite(treatment) & np.isfinite(outcome))
    blocks = {name: block(name)[known] for name in question.controls}
    if (width := sum(each.shape[1] for each in blocks.values())) > MOST_COLUMNS:
        message = f"the controls take {width:,} columns, and the limit is {MOST_COLUMNS:,}"
        raise DataError(message, "use the rows of fewer users and items, or coarser categories")
    return Design(treatment[known], outcome[known], blocks, step)


def _as_number(
    name: str, cells: Callable[[str], NDArray[np.generic]], kind: InputType
) -> tuple[Floats, str]:
    if isinstance(kind, Number):
        return cells(name).astype(float), "from 0 to 1" if kind.binary else "up by 1"
    if isinstance(kind, Category) and len(kind.labels) == 2:
        return cells(name).astype(float) - 1, 'from "{}" to "{}"'.format(*kind.labels)
    hint = f"""compare one value with the rest, as in --column '{name}=column == "value"'"""
    raise DataError(f"{name} must be one number, or a category of two values", hint)


def _block(values: NDArray[np.generic], kind: InputType) -> sparse.csr_array:
    """A level's own column, or a broken line through quantiles, so that curves are adjusted for."""
    if isinstance(kind, Category) or (
        isinstance(kind, Number) and kind.discrete and len(kind.levels) <= MOST_LEVELS
    ):
        codes = np.unique(values, return_inverse=True)[1].reshape(-1, 1)
        return _weighted(codes, np.ones(codes.shape))
    parts = []
    for column in values.reshape(len(values), -1).astype(float).T:
        gaps = np.isnan(column)
        knots = np.unique(np.quantile(column[~gaps], np.arange(KNOTS) / KNOTS))
        parts += [np.nan_to_num(np.maximum(column[:, None] - knots, 0)), gaps[:, None]]
    return sparse.csr_array(np.hstack(parts))


def _weighted(slots: NDArray[np.generic], weights: NDArray[np.generic]) -> sparse.csr_array:
    rows = np.repeat(np.arange(len(slots)), slots.shape[1])
    return sparse.csr_array((weights.ravel().astype(float), (rows, slots.ravel())))
