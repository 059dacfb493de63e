"""What a fit reports of the weights of its rows."""

from collections.abc import Iterator

import numpy as np
import torch

from causalrec import metrics
from causalrec.diagnostics import Diagnostic
from causalrec.plan import RowSet
from causalrec.plan.ir import Method
from causalrec.serve import Runnable
from causalrec.train.batches import whole_set
from causalrec.train.data import TrainingData
from causalrec.train.judges import as_floats
from causalrec.train.trainer import Trained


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
            "effective_sample_size": summary.effective_sample_size * data.size / len(data.log),
            "rows": round(summary.n_rows * data.size / len(data.log)),
            "clipped_share": float(on_log(weight.clipped).mean()) if weight.clipped else 0.0,
        }


def ever_worse(trained: Trained, source: str) -> Iterator[Diagnostic]:
    """Rows that came about as the log did cannot lose by every round but the first."""
    judged = [each for each in trained.rounds if each.score is not None]
    if len(judged) > 1 and trained.rounds[trained.kept - 1] is judged[0]:
        yield Diagnostic(
            "warning",
            f"only one round was kept, because every later one fitted {source} worse",
            hint="they may not follow the graph: leave out a column that has no effect on them",
        )
