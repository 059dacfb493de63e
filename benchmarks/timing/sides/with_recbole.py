"""RecBole's LightGCN, under its own loader and trainer.

It propagates over the whole log at each step, so it gets far larger batches than its default.
"""

from pathlib import Path

import pandas as pd
import torch
from recbole.config import Config
from recbole.data import create_dataset, data_preparation
from recbole.model.general_recommender import LightGCN
from recbole.trainer import Trainer
from recbole.utils import init_seed

from timing.sides.clock import Curve, now, until_stale
from timing.sides.factors import Clicks
from timing.sides.quality import ndcg


def lightgcn(seed: int, lr: float = 0.05, l2: float = 1e-3, steps: int = 4) -> Curve:
    """An epoch has this many `steps`."""
    log = pd.read_csv("log.csv")
    Path("atomic").mkdir(exist_ok=True)
    log.rename(columns="{}:token".format).to_csv("atomic/atomic.inter", sep="\t", index=False)
    settings = {
        "data_path": ".",
        "use_gpu": False,
        "embedding_size": 64,
        "n_layers": 2,
        "learning_rate": lr,
        "reg_weight": l2,
        "require_pow": True,
        "train_batch_size": -(-len(log) // steps),
        "eval_args": {"split": {"RS": [1, 0, 0]}, "group_by": "none", "order": "RO"},
    }
    config = Config("LightGCN", "atomic", config_dict=settings)
    init_seed(seed, reproducibility=False)
    torch.optim.Adam([torch.zeros(1)])  # its first use imports much

    start, valid = now(), pd.read_csv("valid.csv")
    batches = data_preparation(config, create_dataset(config))[0]
    data = batches._dataset
    model = LightGCN(config, data)
    trainer = Trainer(config, model)
    ids = (pd.Index(data.field2id_token[column][1:]) for column in ("user_id", "item_id"))
    clicks = Clicks(data.inter_matrix("csr")[1:, 1:], *ids)

    def epoch() -> float:
        trainer._train_epoch(batches, 0)
        with torch.no_grad():
            users, items = (table[1:].numpy() for table in model.forward())
        return ndcg(clicks.lists(users, items, valid), valid)

    return until_stale(start, epoch)
