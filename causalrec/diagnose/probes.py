"""Whether one node still tells something about another, once a set of others is held fixed.

Each probe asks how likely its effect size is if the truth were as large as a tolerance. Against
zero, the flaws of any regression would grow significant in a long log.

SciPy loads late, because every fit imports this package for checks that do not need it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from causalrec.diagnose.columns import Array, Column, crossed, dense
from causalrec.diagnose.regression import Controls, products, whitener

NEGLIGIBLE = 0.02
"""A partial correlation that changes no answer."""
MISSED = 0.03
"""The share of what the controls explain that their regression is allowed to miss."""
NOTHING_LEFT = 1e-3
FEWEST_ROWS = 50
MOST_PRODUCTS = 24
EMBEDDING = 3
SURE = 4
"""Standard errors."""


@dataclass(frozen=True)
class Probe:
    """`size` is a partial correlation, less what chance adds, and `reach` is about the least that
    would have shown. `rows` are those that bear on it.
    """

    size: float
    reach: float
    p_value: float
    rows: int
    is_by_id: bool = False


@dataclass(frozen=True)
class Responses:
    """An effect's residual curves, of length 1. `odds` is explained over unexplained variance."""

    curves: Array
    odds: Array

    @staticmethod
    def of(curves: Array, before: Array, controls: Controls) -> "Responses":
        left = controls.residuals(curves)
        squares = np.square(left).sum(1)
        varies = squares > NOTHING_LEFT * before * controls.free_rows
        odds = before[varies] * controls.free_rows / squares[varies] - 1
        curves = left[varies] / np.sqrt(squares[varies, None])
        return Responses(curves, odds.clip(0) * (not controls.is_exact))


def by_curves(
    cause: Array,
    leading: Array,
    modulators: Array,
    responses: Responses,
    controls: Controls,
    clusters: Sequence[Array],
) -> Iterator[Probe]:
    """One probe for the cause's own curves, and one for their products with other causes."""
    left = controls.residuals(cause)
    kept = np.square(left).sum() / controls.free_rows / max(cause.var(1).sum(), 1e-12)
    if kept < NOTHING_LEFT or not len(responses.curves):
        return
    tolerances = NEGLIGIBLE + MISSED * np.sqrt(max(0, 1 / kept - 1) * responses.odds)
    blocks = [left]
    if len(modulators):
        others = controls.on_rows(modulators[: max(1, MOST_PRODUCTS // len(leading))])
        blocks.append(products(controls.residuals(leading), others))
    for block in blocks:
        if len(whiten := whitener(block)):
            yield _strongest(whiten, block, responses.curves, tolerances, controls, clusters)


def _strongest(
    whiten: Array,
    block: Array,
    responses: Array,
    tolerances: Array,
    controls: Controls,
    clusters: Sequence[Array],
) -> Probe:
    from scipy.special import chndtr

    loadings = whiten @ (block @ responses.T)
    sizes = np.linalg.norm(loadings, axis=0)
    best, width = int((sizes - tolerances).argmax()), len(whiten)

    def p_value(variance: float) -> float:
        below = chndtr(sizes[best] ** 2 / variance, width, tolerances[best] ** 2 / variance)
        return min(1.0, len(responses) * max(0.0, 1 - float(below)))

    variance = 1 / controls.free_rows
    if sizes[best]:
        fitted = loadings[:, best] @ whiten @ block / sizes[best]
        variance *= _design_effect(fitted, responses[best], clusters)
    size = np.sqrt(max(0, sizes[best] ** 2 - width / controls.free_rows))
    reach = tolerances.min() + SURE * np.sqrt(variance)
    return Probe(float(size), float(reach), p_value(variance), controls.free_rows)


def _design_effect(first: Array, second: Array, clusters: Sequence[Array]) -> float:
    """How many times uneven noise, and rows that share a user or an item, inflate the variance.

    The sandwich estimate is unsteady where a few ids hold most rows, so Moulton's factor backs it.
    """
    rows, terms = len(first), first * second
    terms -= terms.mean()
    alone = rows * (terms @ terms)
    effect = max(1.0, alone)
    for codes in clusters:
        counts = np.bincount(codes)
        if pairs := float(counts @ (counts - 1)):
            likeness = [max(0, np.square(np.bincount(codes, x)).sum() - 1) for x in (first, second)]
            sandwich = rows * np.square(np.bincount(codes, terms)).sum() - alone
            effect += max(sandwich, rows * likeness[0] * likeness[1] / pairs)
    return effect


def by_id(column: Column, responses: Responses, controls: Controls) -> Iterator[Probe]:
    """Whether rows with one id are more alike than others: an analysis of variance."""
    from scipy.special import chdtrc

    codes, cells = column.codes[controls.rows], controls.cells
    together = crossed([cells, codes], len(codes))
    in_cell = controls.sizes[cells]
    # Centring on a cell's mean leaves a row this much of its say about its id.
    say = 1 - np.bincount(together)[together] / in_cell
    weights = np.bincount(codes, say)
    repeats = int((weights - 1).clip(0).sum())
    if repeats < FEWEST_ROWS or not len(responses.curves):
        return
    weights = np.divide(1, weights, out=np.zeros_like(weights), where=weights > 1)
    sizes, reaches, p_values = [], [], []
    for curve, odds in zip(responses.curves, responses.odds, strict=True):
        found = float(np.square(np.bincount(codes, curve)) @ weights)
        parts = np.bincount(codes, curve**2 * say * in_cell / (in_cell - 1)) * weights
        if not (by_chance := parts.sum()):
            continue
        freedom = by_chance**2 / (parts @ parts) / 2
        tolerated = (2 * NEGLIGIBLE) ** 2 + MISSED * odds
        excesses = max(0, found - by_chance), tolerated + SURE * by_chance * np.sqrt(2 / freedom)
        size, reach = np.sqrt(np.multiply(excesses, controls.free_rows / repeats)).clip(max=1)
        sizes.append(float(size))
        reaches.append(float(reach))
        p_values.append(chdtrc(freedom, freedom * found / (by_chance + tolerated)))
    if sizes:
        p_value = min(1.0, len(sizes) * float(min(p_values)))
        yield Probe(max(sizes), min(reaches), p_value, repeats, is_by_id=True)


def embedded(effect: Column, cause: Column, learn: Array) -> Array:
    """Curves for an id: how common it is, and the main ways in which the cause's ids share it."""
    from scipy import sparse

    pairs = (dense(cause.codes[learn]), effect.codes[learn])
    shape = (pairs[0].max(initial=0) + 1, len(effect.counts))
    counts = np.bincount(pairs[1], minlength=shape[1])
    scale = 1 / np.sqrt(counts + counts.mean() + 1)
    weights = scale[pairs[1]] / np.sqrt(np.bincount(pairs[0]))[pairs[0]]
    matrix = sparse.csr_array((weights, pairs), shape)
    vectors = np.random.default_rng(0).standard_normal((shape[1], EMBEDDING + 1))
    for _ in range(10):
        vectors = np.linalg.qr(matrix.T @ (matrix @ vectors))[0]
    return np.vstack([np.log1p(counts), vectors.T[1:] / scale / (counts + 1)])[:, effect.codes]
