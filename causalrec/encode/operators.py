"""Operators and elementwise functions on columns, in which NaN is an empty cell."""

from collections.abc import Callable

import numpy as np

from causalrec.encode.values import Array


def truth(values: Array) -> Array:
    return np.where(np.isnan(values), np.nan, values != 0)


def _keeping_gaps(compute: Callable[..., Array]) -> Callable[..., Array]:
    return lambda left, right: np.where(
        np.isnan(left) | np.isnan(right), np.nan, compute(left, right)
    )


def _and(left: Array, right: Array) -> Array:
    """False if either side is, even when the other is empty."""
    return np.where((left == 0) | (right == 0), 0.0, truth(left) * truth(right))


def _or(left: Array, right: Array) -> Array:
    return 1 - _and(1 - truth(left), 1 - truth(right))


OPERATORS: dict[str, Callable[..., Array]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": _keeping_gaps(np.power),
    "==": _keeping_gaps(np.equal),
    "!=": _keeping_gaps(np.not_equal),
    "<": _keeping_gaps(np.less),
    "<=": _keeping_gaps(np.less_equal),
    ">": _keeping_gaps(np.greater),
    ">=": _keeping_gaps(np.greater_equal),
    "and": _and,
    "or": _or,
}

FUNCTIONS: dict[str, tuple[int, Callable[..., Array]]] = {
    "sigmoid": (1, lambda x: np.exp(-np.logaddexp(0, -x))),
    "tanh": (1, np.tanh),
    "relu": (1, lambda x: np.maximum(x, 0)),
    "elu": (1, lambda x: np.maximum(x, 0) + np.expm1(np.minimum(x, 0))),
    "softplus": (1, lambda x: np.logaddexp(0, x)),
    "exp": (1, np.exp),
    "log": (1, np.log),
    "log2": (1, np.log2),
    "log1p": (1, np.log1p),
    "sqrt": (1, np.sqrt),
    "abs": (1, np.abs),
    "clip": (3, np.clip),
}
"""Each function's number of arguments, and what it computes."""
