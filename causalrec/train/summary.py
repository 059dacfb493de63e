"""What a fitted model remembers of its rows."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from causalrec import metrics
from causalrec.encode import Rows
from causalrec.layers import Interactions
from causalrec.plan import RowSet
from causalrec.plan.ir import Method
from causalrec.serve import Runnable
from causalrec.train.batches import whole_set
from causalrec.train.data import TrainingData
from causalrec.train.judges import as_floats


def item_counts(data: TrainingData) -> Tensor | None:
    items = data.log.items
    return None if items is None else items.bincount(minlength=data.encoder.schema.items + 1)


def seen_pairs(data: TrainingData) -> Interactions | None:
    rows = Rows.concat(each for each in (data.log, data.random) if each is not None)
    if rows.users is None or rows.items is None:
        return None
    log = data.interactions
    if data.random is None:
        return log
    return Interactions.of_pairs(rows.users, rows.items, log.n_users, log.n_items)


@torch.no_grad()
def weight_reports(runnable: Runnable, data: TrainingData) -> Iterator[dict[str, object]]:
    def on_log(method: Method) -> np.ndarray:
        batches = whole_set(data, RowSet.LOG)
        return as_floats(torch.cat([runnable.on(method, batch.rows) for batch in batches]))

    for weight in {w.method: w for stage in runnable.plan.stages for w in stage.weights}.values():
        summary = metrics.weight_summary(np.abs(on_log(weight.method)))
        yield {
            "weight": weight.method.doc,
            "low": summary.low,
            "high": summary.high,
            "effective_sample_size": summary.effective_sample_size,
            "rows": summary.n_rows,
            "clipped_share": float(on_log(weight.clipped).mean()) if weight.clipped else 0.0,
        }
