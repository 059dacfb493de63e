"""From the caller's graph, tables and options to a fitted model."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from causalrec.api.notes import announce
from causalrec.diagnostics import UsageError

if TYPE_CHECKING:
    from torch import nn

    from causalrec.api.graph import CausalGraph
    from causalrec.api.model import FittedModel
    from causalrec.runs.checkpoints import Checkpoints
    from causalrec.tables import TableSource
    from causalrec.train import Backend

BACKENDS = ("torch", "pyro")
_SIZE = re.compile(r"(\d+\.?\d*) *([KMGT])(i?)B?", re.IGNORECASE)


@dataclass(frozen=True)
class FitOptions:
    trials: int | None
    seed: int
    backend: str
    device: str
    progress: bool
    modules: Mapping[str, nn.Module] | None
    checkpoints: str | os.PathLike[str] | None = None
    resume: bool = False
    memory: str | int | None = None


def fit_graph(
    graph: CausalGraph,
    log: TableSource,
    random: TableSource | None,
    valid: TableSource | None,
    join: TableSource | Sequence[TableSource],
    options: FitOptions,
    deliver: Callable[[FittedModel], None] = lambda model: None,
) -> FittedModel:
    """The checkpoint stays until `deliver` has put the model somewhere safe."""
    check_fit_options(options.backend, options.trials, options.seed)
    memory, found = bytes_in(options.memory), graph.identified()

    from causalrec.api.model import FittedModel, check_device
    from causalrec.api.progress import shown_progress
    from causalrec.api.reading import open_for_fit
    from causalrec.diagnose import quick_warnings
    from causalrec.stream.team import Team
    from causalrec.train import Fitting
    from causalrec.train.budget import Budget
    from causalrec.train.leading import LeadersStore

    check_device(options.device)
    team = Team.joined(options.device)
    saving = (options.checkpoints, options.resume) if team.leads else (None, False)
    with team.as_one(), checkpointed(*saving) as store:
        with shown_progress(options.progress and team.leads) as show:
            budget = Budget(graph.resolved, options.backend, memory, team)
            tables = open_for_fit(log, random, valid, join, budget)
            fit = Fitting(
                graph.resolved,
                found,
                tables,
                options.trials,
                options.seed,
                options.device,
                show,
                options.modules,
                backend_named(options.backend),
                store if team.size == 1 else LeadersStore(store, team),
                memory,
            ).run()
        doubts = quick_warnings(
            graph.resolved, found, fit.encoder, tables.log, tables.random, options.seed
        )
        notes = (*graph.resolved.warnings, *found.diagnostics, *doubts, *fit.notes)
        announce(notes if team.leads else (), graph.resolved.source)
        model = FittedModel(replace(fit, notes=notes), tables.log.kind, is_twin=not team.leads)
        deliver(model)
    return model


@contextmanager
def checkpointed(
    folder: str | os.PathLike[str] | None, resume: bool
) -> Iterator[Checkpoints | None]:
    if folder is None:
        if resume:
            raise UsageError("there is nothing to resume from", "pass checkpoints= as well")
        yield None
        return

    from causalrec.runs.checkpoints import Checkpoints

    store = Checkpoints(Path(folder).expanduser(), resume, lambda note: announce([note]))
    with store.until_done():
        yield store


def check_fit_options(backend: str, trials: int | None, seed: int) -> None:
    check_backend(backend)
    if trials is not None and trials < 1:
        raise UsageError(f"trials must be at least 1, not {trials}")
    check_seed(seed)


def bytes_in(memory: str | int | None) -> float | None:
    if isinstance(memory, str) and (size := _SIZE.fullmatch(memory.strip())):
        number, unit, is_binary = size.groups()
        memory = int(float(number) * (1024 if is_binary else 1000) ** " KMGT".index(unit.upper()))
    if memory is not None and (isinstance(memory, str) or memory < 1e6):
        raise UsageError(f"memory must be a size of at least 1MB, such as 4GB, not {memory}")
    return memory


def backend_named(name: str) -> Backend:
    if name == "pyro":
        from causalrec.bayes import PyroBackend

        return PyroBackend()

    from causalrec.train import Backend

    return Backend()


def check_seed(seed: int) -> None:
    if not 0 <= seed < 2**32:
        raise UsageError(f"the seed must be from 0 to {2**32 - 1}, not {seed}")


def check_backend(backend: str) -> None:
    if backend not in BACKENDS:
        raise UsageError(f"there is no {backend} back end", f"use {' or '.join(BACKENDS)}")
