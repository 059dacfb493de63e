"""From a fitted model and new rows to another fitted model."""

import os
from collections.abc import Callable, Sequence

from causalrec.api.fitting import backend_named, check_seed, checkpointed
from causalrec.api.model import FittedModel
from causalrec.api.notes import announce
from causalrec.api.progress import shown_progress
from causalrec.api.reading import read_for_fit
from causalrec.layers import Supplied
from causalrec.tables import TableSource
from causalrec.train.runner import Runner
from causalrec.train.update import Updating


def update_model(
    model: FittedModel,
    log: TableSource,
    *,
    random: TableSource | None = None,
    valid: TableSource | None = None,
    join: TableSource | Sequence[TableSource] = (),
    seed: int = 0,
    progress: bool = True,
    checkpoints: str | os.PathLike[str] | None = None,
    resume: bool = False,
    deliver: Callable[[FittedModel], None] = lambda model: None,
) -> FittedModel:
    """`model` stays as it is. The checkpoint stays until `deliver` has the new one."""
    check_seed(seed)
    supplied = (each for each in model.module.children() if isinstance(each, Supplied))
    modules = {each.name: each.module for each in supplied if each.module is not None}
    device, backend = str(model.fit.runnable.device), backend_named(model.record["backend"])
    with checkpointed(checkpoints, resume) as store:
        tables = read_for_fit(log, random, valid, join)
        with shown_progress(progress) as show:
            runner = Runner(seed, device, show, modules, backend, store)
            fit = Updating(model.fit, tables, runner).run()
        announce(fit.notes)
        updated = FittedModel(fit, tables.log.kind)
        deliver(updated)
    return updated
