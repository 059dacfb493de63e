"""Torch-RecHub's networks under its own trainers, at our sizes: 16 factors and layers of 64.

They are fed slices of tensors, which is much quicker than its own row-by-row loader.
"""

from collections.abc import Callable

import pandas as pd
import torch
from torch_rechub.basic.features import SparseFeature
from torch_rechub.models.multi_task import ESMM, MMOE
from torch_rechub.models.ranking import DCNv2
from torch_rechub.trainers import CTRTrainer, MTLTrainer

from timing.sides.clock import Curve, now, until_stale
from timing.sides.quality import auc

USER, ITEM = ["user_id", "age", "region"], ["item_id", "genre", "brand"]
LAYERS = {"dims": [64, 64]}
Build = Callable[[list[SparseFeature]], torch.nn.Module]


def esmm(**settings: float) -> Curve:
    def build(features: list[SparseFeature]) -> torch.nn.Module:
        return ESMM(features[: len(USER)], features[len(USER) :], LAYERS, LAYERS)

    return _train(build, ["conversion", "click", "conversion"], 2, **settings)


def mmoe(**settings: float) -> Curve:
    def build(features: list[SparseFeature]) -> torch.nn.Module:
        return MMOE(features, ["classification"] * 2, 3, LAYERS, [{"dims": [64]}] * 2)

    return _train(build, ["click", "conversion"], 0, **{"lr": 0.01, "decay": 1e-4} | settings)


def dcn(**settings: float) -> Curve:
    def build(features: list[SparseFeature]) -> torch.nn.Module:
        return DCNv2(features, 2, LAYERS, use_low_rank_mixture=False)

    return _train(build, ["click"], 0, **settings)


def _train(
    build: Build,
    labels: list[str],
    judged: int,
    seed: int,
    lr: float = 0.003,
    decay: float = 1e-3,
    batch: int = 1024,
) -> Curve:
    """`labels` has a column for each of the model's outputs, and `judged` is the place of one."""
    torch.manual_seed(seed)
    torch.optim.Adam([torch.zeros(1)])  # its first use imports much

    start = now()
    log, valid = (pd.read_csv(f"{name}.csv", engine="pyarrow") for name in ("log", "valid"))
    rows = pd.concat([log, valid])
    codes = {name: torch.tensor(pd.factorize(rows[name])[0]) for name in USER + ITEM}
    model = build([SparseFeature(name, int(each.max()) + 1, 16) for name, each in codes.items()])
    targets = torch.tensor(log[labels].to_numpy("float32")).squeeze(1)
    options = {"optimizer_params": {"lr": lr, "weight_decay": decay}}
    if len(labels) > 1:
        trainer = MTLTrainer(model, ["classification"] * len(labels), **options)
    else:
        trainer = CTRTrainer(model, **options)

    def inputs(places: torch.Tensor | slice) -> dict[str, torch.Tensor]:
        return {name: each[places] for name, each in codes.items()}

    def epoch() -> float:
        batches = torch.randperm(len(log)).tensor_split(-(-len(log) // batch))
        trainer.train_one_epoch([(inputs(each), targets[each]) for each in batches])
        with torch.no_grad():
            scores = model.eval()(inputs(slice(len(log), None))).reshape(len(valid), -1)
        return auc(scores[:, judged].numpy(), valid[labels[judged]])

    return until_stale(start, epoch)
