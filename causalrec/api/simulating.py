"""Tables drawn from a graph or from a fitted model, with the served query's true value."""

from __future__ import annotations

import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from causalrec.api.fitting import check_seed
from causalrec.api.notes import announce
from causalrec.api.reading import read
from causalrec.diagnostics import DataError, Diagnostic, UsageError
from causalrec.resolve.graph import Graph
from causalrec.simulate import (
    Datasets,
    Sizes,
    World,
    assume_marginals,
    draw_datasets,
    learn_marginals,
)
from causalrec.tables import Table, TableSource, check_output, write_table
from causalrec.tables.table import FrameKind

if TYPE_CHECKING:
    pass

if TYPE_CHECKING:
    from causalrec.serve import Fit

TABLES = ("log", "random", "valid", "test")
STRONGEST_BIAS = 10


@dataclass(frozen=True)
class Simulation:
    """`log` is biased, `random` is an experiment, and `valid` and `test` have unbiased outcomes.

    `test` also has the column `truth`.
    """

    datasets: Datasets
    frames: FrameKind = "pandas"

    @property
    def log(self) -> Any:
        return self._frame("log")

    @property
    def random(self) -> Any:
        return self._frame("random")

    @property
    def valid(self) -> Any:
        return self._frame("valid")

    @property
    def test(self) -> Any:
        return self._frame("test")

    @property
    def notes(self) -> tuple[Diagnostic, ...]:
        return self.datasets.notes

    @property
    def rows(self) -> dict[str, int]:
        return {name: len(getattr(self.datasets, name)) for name in TABLES}

    def save(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> dict[str, Path]:
        """Writes a CSV file for each table, and returns their paths."""
        paths = checked_paths(folder, overwrite=overwrite)
        for name, path in paths.items():
            write_table(getattr(self.datasets, name), path)
        return paths

    def _frame(self, name: str) -> Any:
        arrow = getattr(self.datasets, name)
        return Table(name, arrow, self.frames).like(arrow)

    def __repr__(self) -> str:
        return f"<Simulation: {', '.join(f'{n:,} {name}' for name, n in self.rows.items())} rows>"


def checked_paths(folder: str | os.PathLike[str], *, overwrite: bool) -> dict[str, Path]:
    paths = {name: Path(folder).expanduser() / f"{name}.csv" for name in TABLES}
    for path in paths.values():
        check_output(path)
        if path.exists() and not overwrite:
            raise DataError(f"{path} already exists", "choose another folder, or pass --overwrite")
    return paths


def world_of(graph: Graph, sizes: Sizes, seed: int, bias: float, log: TableSource | None) -> World:
    _check(seed, bias)
    if log is not None:
        return World(graph, learn_marginals(graph, read(log, "the log")), sizes, seed, bias)
    marginals, notes = assume_marginals(graph)
    return World(graph, marginals, sizes, seed, bias, notes)


def world_like(fit: Fit, rows: int | None, seed: int, bias: float) -> World:
    from causalrec.simulate.lookalike import lookalike

    _check(seed, bias)
    return lookalike(fit, rows, seed, bias)


def simulate(world: World, frames: FrameKind) -> Simulation:
    if frames not in get_args(FrameKind):
        raise UsageError(f"there are no {frames} frames", "use pandas, polars or arrow")
    datasets = draw_datasets(world)
    announce(datasets.notes, world.graph.source)
    return Simulation(datasets, frames)


def _check(seed: int, bias: float) -> None:
    check_seed(seed)
    if not (math.isfinite(bias) and 0 <= bias <= STRONGEST_BIAS):
        raise UsageError(f"the bias must be from 0 to {STRONGEST_BIAS}, not {bias:g}")
