"""What training will hold at its peak, worked out before any of it is allocated."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from causalrec.diagnostics import DataError
from causalrec.layers import Embedding, GraphConvolution, ItemRegression
from causalrec.layers.item_regression import MOST_DENSE_ITEMS
from causalrec.plan import Plan, RowSet, build_plan
from causalrec.plan.tunes import tunables, with_values
from causalrec.resolve.graph import Graph
from causalrec.serve import Runnable
from causalrec.train.data import TrainingData
from causalrec.train.headroom import free_bytes

FLOAT = 4
POPULARITY_GROUPS = 512
MODEL_SHARE = 0.7
"""What a limit on memory leaves for the model, beside the rows and the libraries."""


@dataclass(frozen=True)
class Need:
    size: float
    what: str
    cure: str


def check_memory(
    graph: Graph,
    plan: Plan,
    data: TrainingData,
    trials: int | None = None,
    modules: Mapping[str, nn.Module] | None = None,
    limit: float | None = None,
) -> None:
    """Refuses a fit that the device of `data` cannot hold. `graph` still has its `tune` calls."""
    space = [each for each in tunables(graph) if not each.served] if trials != 1 else []
    if any(each.whole for each in space):
        largest = {each: each.at(1 if each.whole else 0.5) for each in space}
        plan = build_plan(with_values(graph, largest), plan.schema)
    needs = needs_of(plan, data, modules, is_tuned=bool(space))
    total, free = sum(need.size for need in needs), free_bytes(data.log.device)
    if limit and data.log.device.type == "cpu":
        free = min(free, int(MODEL_SHARE * limit))
    if total > free:
        worst = max(needs, key=lambda need: need.size)
        raise DataError(
            f"training needs about {amount(total)} of memory, and {amount(free)} is free on "
            f"{data.log.device}; {amount(worst.size)} is for {worst.what}",
            worst.cure,
        )


def needs_of(
    plan: Plan,
    data: TrainingData,
    modules: Mapping[str, nn.Module] | None = None,
    is_tuned: bool = False,
) -> list[Need]:
    with _ShapesOnly():
        model = Runnable.build(plan, "meta", modules).model
    parts = list(model.modules())
    regressions = [each for each in parts if isinstance(each, ItemRegression)]
    return [
        *_weights(plan, parts, is_tuned),
        _batch(plan, parts),
        *(_item_pairs(data, each.n_items) for each in regressions[:1]),
    ]


class _ShapesOnly(TorchFunctionMode):
    """Makes weights on the meta device. Arithmetic there would spend a second on imports, so their
    initial scaling is skipped.
    """

    def __torch_function__(
        self, func: Callable[..., Any], types: object, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func in (torch.randn, torch.zeros, torch.empty):
            return torch.empty(*args, **{**(kwargs or {}), "device": "meta"})
        if func in (Tensor.mul, Tensor.div) and args[0].is_meta and isinstance(args[1], float):
            return args[0]
        return func(*args, **(kwargs or {}))


def _weights(plan: Plan, parts: Sequence[nn.Module], is_tuned: bool) -> Iterator[Need]:
    by_gradient = any(s.objectives and not (s.em or s.alternation) for s in plan.stages)
    looks_ahead = any(update.lookahead for stage in plan.stages for update in stage.updates)
    # The model, the weights of its best round, the solver's state and a passing copy. Then the
    # best trial and a snapshot.
    copies = 4 + is_tuned + plan.takes_snapshots
    convolved = {id(t) for c in parts if isinstance(c, GraphConvolution) for t in c.children()}
    tables, rows, networks = 0.0, 0, 0.0
    for part in parts:
        size = FLOAT * sum(each.numel() for each in part.parameters(recurse=False))
        if isinstance(part, Embedding):
            is_smoothed = id(part) in convolved
            is_whole = looks_ahead or is_smoothed or len(part.weight) <= plan.lookups
            # A table that is updated whole also has a gradient, a step and a running average.
            more = 3 * (by_gradient and is_whole) + 3 * looks_ahead + 3 * is_smoothed
            tables += size * (copies + more)
            tables += 4 * FLOAT * len(part.weight) * by_gradient
            rows = max(rows, len(part.weight))
        else:
            networks += size * (copies + 5)
    cure = f"lower dim from {plan.dim}, as with --set dim={max(1, plan.dim // 4)}, or drop rare ids"
    cure += "; --trials 1 keeps fewer copies" * is_tuned
    yield Need(tables, f"embeddings of up to {rows:,} ids each", cure)
    yield Need(networks, "the weights of networks", f"lower dim from {plan.dim}, hidden or experts")


def _batch(plan: Plan, parts: Sequence[nn.Module]) -> Need:
    schema = plan.schema
    stepped = [stage for stage in plan.stages if not (stage.em or stage.alternation)]
    sets = {objective.rows for stage in stepped for objective in stage.objectives}
    most = schema.users * schema.items if sets & {RowSet.PAIRS, RowSet.UNLOGGED} else schema.rows
    rows = plan.lookups * min(1, most / plan.batch_size) if sets else 0
    width = sum(each.weight.shape[1] for each in parts if isinstance(each, Embedding))
    width += sum(each.out_features for each in parts if isinstance(each, nn.Linear))
    # Each layer's output, what is made of it, and its gradient.
    size = 3 * FLOAT * rows * width
    cure = f"lower batch_size from {plan.batch_size:,}" + ", or negatives" * bool(plan.negatives)
    return Need(size, f"a batch of {rows:,.0f} rows", f"{cure}, or dim from {plan.dim}")


def _item_pairs(data: TrainingData, items: int) -> Need:
    """The sparse X'X and its converted copy, and for a small catalogue its dense inverse."""
    size = 2 * (FLOAT + 4) * _pairs_that_share_a_user(data)
    size += (FLOAT + 4 * 8) * items**2 if items <= MOST_DENSE_ITEMS else 0
    cure = "shrink the catalogue, drop the users with the longest histories, or use dot for ease"
    return Need(size, f"the pairs among {items - 1:,} items that ease compares", cure)


def _pairs_that_share_a_user(data: TrainingData) -> float:
    """Their expected number, if users chose by popularity alone. Tastes can only lower it."""
    log = data.interactions
    meetings = log.starts.diff().double().square().sum()
    groups = (log.items.bincount() / len(log)).sort().values.tensor_split(POPULARITY_GROUPS)
    shares = torch.stack([each.mean() for each in groups]).nan_to_num().double()
    sizes = shares.new_tensor([len(each) for each in groups])
    return float(sizes @ -torch.expm1(-meetings * shares.outer(shares)) @ sizes)


def amount(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.1f} MB"
