"""A normal posterior around the weights that SVI found.

Its covariance is A⁻¹ (J + P) A⁻¹, with P the prior's precision, A that plus the Hessian, and J the
scatter of the rows' gradients. For a true likelihood J is the Hessian, and this is Laplace's A⁻¹.
It stays right where that is not: under weights, or for a normal whose spread was only assumed.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from causalrec.bayes.curvature import Evidence, Joint, table_moments
from causalrec.bayes.unknowns import Unknown, main_directions, unknowns
from causalrec.layers import Embedding, Population, Supplied
from causalrec.layers.penalties import penalties
from causalrec.layers.posterior import DRAWS, Posterior
from causalrec.plan import RowSet
from causalrec.plan.plan import Stage
from causalrec.serve import Runnable
from causalrec.train.data import TrainingData
from causalrec.train.gradient import UNLISTED, GradientSolver
from causalrec.train.observing import Observer

NEWTON_STEPS = 5


def laplace(runnable: Runnable, observer: Observer) -> Posterior:
    """Each stage has its own, given the stages before it. Draws of different ones are paired."""
    plan, posterior = runnable.plan, Posterior()
    twin = _with_losses(runnable)
    observer.current.clear()  # a sample that came from a checkpoint lacks its effective rows
    for stage in plan.stages:
        observer.prepare(*stage.methods, *(each.test for each in plan.negatives))
        _add_stage(posterior, twin, stage, observer.data)
        observer.changed([update.layer for update in stage.updates])
    observer.prepare(*plan.methods)
    for name, module in runnable.model.named_children():
        if isinstance(module, Population):
            posterior.samples[f"{name}.weights"] = module.effective_rows
    return posterior


def _with_losses(runnable: Runnable) -> Runnable:
    """The PyTorch module on the same layers. It gives each row's log-likelihood separately."""
    children = dict(runnable.model.named_children())
    supplied = {m.name: m.module for m in children.values() if isinstance(m, Supplied) and m.module}
    twin = Runnable.build(runnable.plan, runnable.device, supplied)
    for name, module in children.items():
        setattr(twin.model, name, module)
    twin.model.eval()
    return twin


def _add_stage(posterior: Posterior, twin: Runnable, stage: Stage, data: TrainingData) -> None:
    model, solver = twin.model, GradientSolver(twin, stage, data)
    evidence, found = list(_evidence(solver)), list(_unknowns(solver))
    embeddings = [each for each in model.modules() if isinstance(each, Embedding)]
    for table in embeddings:
        table.sparse, table.twice_differentiable = False, True
    tables = [each for each in found if each.is_table]
    for each in tables:
        posterior.tables[each.name] = _row_spreads(each, *table_moments(model, each, evidence))
    few = [
        replace(each, directions=main_directions(each, evidence[0].losses))
        for each in found
        if not each.is_table
    ]
    if few:
        # Stopping early is what keeps ids from overfitting, and later stages build on earlier ones.
        graph = twin.plan.graph
        is_study = not (tables or graph.user or graph.item)
        is_free = is_study and not stage.steps and stage is twin.plan.stages[-1]
        posterior.joint.update(_joint_draws(Joint(model, few, evidence), to_mode=is_free))
    for table in embeddings:
        table.twice_differentiable = False


def _evidence(solver: GradientSolver) -> Iterator[Evidence]:
    """One pass over each set of rows that can be listed, and as many batches of any other."""
    runnable = solver.runnable
    for objective in solver.stage.objectives:
        count = solver.round_steps
        if objective.rows not in UNLISTED:
            count = math.ceil(len(solver.data.listed(objective.rows)) / runnable.plan.batch_size)
        for place in range(count):
            batch = solver.next_batch(objective)
            shares = torch.as_tensor(batch.share / count, device=runnable.device)
            yield Evidence(
                partial(runnable.call, objective.method, batch.read),
                shares.expand(len(batch.rows)),
                place,
                count,
                scatters=objective.rows is not RowSet.FACTORED,
            )


def _unknowns(solver: GradientSolver) -> Iterator[Unknown]:
    runnable = solver.runnable
    for update in solver.stage.updates:
        layer, scale = runnable.layer(update.layer), solver.mean_weights.get(update.layer, 1.0)
        own = update.layer.penalty or 1.0
        shared_out = penalties(layer, update.l2, own, runnable.plan.feature_l2, scale)
        yield from unknowns(update.layer.name, layer, shared_out, scale)


def _row_spreads(table: Unknown, curvature: Tensor, scatter: Tensor) -> Tensor:
    return (scatter + table.scale * table.precision).sqrt() / (curvature + table.precision)


def _joint_draws(joint: Joint, *, to_mode: bool) -> dict[str, Tensor]:
    precisions = torch.cat([each.precisions for each in joint.unknowns]).double()
    scales = torch.cat([each.value.new_full((each.size,), each.scale) for each in joint.unknowns])
    hessian, scatter = joint.moments()
    inverse = torch.linalg.inv(_root(hessian, power=1) + precisions.diag())
    if to_mode:
        _move_to_mode(joint, inverse)
        _refill(joint, hessian.diag())
    noise = torch.randn(DRAWS, len(inverse), dtype=inverse.dtype, device=inverse.device)
    gradients = (noise - noise.mean(0)) @ _root(scatter + (scales * precisions).diag(), power=0.5)
    return joint.changes((gradients @ inverse).float())


def _move_to_mode(joint: Joint, inverse: Tensor) -> None:
    """SVI stops near the mode, where validation tells it to. Newton steps take it the rest."""
    point, length = joint.origin, 1.0
    loss, gradient = joint.loss_and_gradient(point)
    for _ in range(NEWTON_STEPS):
        trial = point - length * (inverse @ gradient.double()).float()
        trial_loss, trial_gradient = joint.loss_and_gradient(trial)
        if trial_loss < loss:
            point, loss, gradient = trial, trial_loss, trial_gradient
        else:
            length /= 4
    for each, change in zip(joint.unknowns, joint.changes(point).values(), strict=True):
        each.value.add_(change)


def _refill(joint: Joint, curvature: Tensor) -> None:
    """An unseen category keeps the mean of the others, and not its prior's mode."""
    for each, held in zip(joint.unknowns, joint.changes(curvature.float()).values(), strict=True):
        if isinstance(each.owner, Embedding):
            each.owner.fill_untrained(held.any(1))


def _root(matrix: Tensor, power: float) -> Tensor:
    """A power of a symmetric matrix, without its negative part."""
    values, vectors = torch.linalg.eigh((matrix + matrix.T) / 2)
    return (vectors * values.clamp_min(0) ** power) @ vectors.T
