"""Arithmetic and seeded randomness. Every array ends in an axis of components, often of one."""

import zlib
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

Array = NDArray[Any]


def _as_numbers(test: Callable[..., Array]) -> Callable[..., Array]:
    return lambda *sides: test(*sides).astype(float)


TESTS: dict[str, Callable[..., Array]] = {
    "==": _as_numbers(np.equal),
    "!=": _as_numbers(np.not_equal),
    "<": _as_numbers(np.less),
    "<=": _as_numbers(np.less_equal),
    ">": _as_numbers(np.greater),
    ">=": _as_numbers(np.greater_equal),
    "and": _as_numbers(np.logical_and),
    "or": _as_numbers(np.logical_or),
}
OPERATORS: dict[str, Callable[..., Array]] = TESTS | {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
}
CURVES: dict[str, Callable[..., Array]] = {
    "sigmoid": expit,
    "tanh": np.tanh,
    "relu": lambda x: np.maximum(x, 0),
    "elu": lambda x: np.maximum(x, 0) + np.expm1(np.minimum(x, 0)),
    "softplus": lambda x: np.logaddexp(0, x),
    "exp": np.exp,
    "log": np.log,
    "log2": np.log2,
    "log1p": np.log1p,
    "sqrt": np.sqrt,
    "abs": np.abs,
    "clip": np.clip,
}


def generator(seed: int, *names: object) -> np.random.Generator:
    """A stream for each name, so that changing one part of a graph leaves the others' draws."""
    return np.random.default_rng([seed, *(zlib.crc32(str(name).encode()) for name in names)])


def constant(value: float) -> Array:
    return np.array([float(value)])


def total(components: Array) -> Array:
    return np.einsum("...k->...", components)[..., None]


def pooled(components: Array) -> Array:
    """One number with the variance of each independent component."""
    return total(components) / np.sqrt(components.shape[-1])


def side_by_side(columns: list[Array]) -> Array:
    return columns[0] if len(columns) == 1 else np.concatenate(np.broadcast_arrays(*columns), -1)
