"""A fitted model: predict, recommend, evaluate and save."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pyarrow as pa
import torch

from causalrec.diagnostics import Diagnostic, UsageError
from causalrec.layers import Compiled
from causalrec.resolve.graph import SERVED
from causalrec.runs import load_fit, save_fit
from causalrec.serve import Fit, predictions, recommendations
from causalrec.syntax import show
from causalrec.tables import TableSource, read_table


class FittedModel:
    """Results come in the kind of frame that was passed in, and in pandas for a path."""

    def __init__(self, fit: Fit, like: Callable[[pa.Table], Any] = pa.Table.to_pandas) -> None:
        self.fit, self._like = fit, like

    @property
    def module(self) -> Compiled:
        """The trained instance of the generated class."""
        return self.fit.runnable.model

    @property
    def code(self) -> str:
        return self.fit.runnable.source

    @property
    def graph_text(self) -> str:
        """The graph with every default and tuned value written out."""
        return show(self.fit.runnable.plan.graph.program)

    @property
    def record(self) -> dict[str, Any]:
        """How it was fitted: estimator, validation, trials, chosen values, rounds and weights."""
        return self.fit.record

    @property
    def notes(self) -> tuple[Diagnostic, ...]:
        return self.fit.notes

    def predict(self, rows: TableSource, query: str = SERVED) -> Any:
        """The rows in their order, plus `score`."""
        table = read_table(rows)
        return table.like(predictions(self.fit, table, query))

    def recommend(self, k: int = 20, users: TableSource | None = None, query: str = SERVED) -> Any:
        """Each user's best `k` items that are not logged for them. `users` is a table of who to
        serve, with any other columns that the query reads.
        """
        table = None if users is None else read_table(users)
        found = recommendations(self.fit, table, k, query)
        return self._like(found) if table is None else table.like(found)

    def save(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        save_fit(self.fit, Path(folder), overwrite=overwrite)

    def __repr__(self) -> str:
        record = self.record
        values = ", ".join(f"{name} = {value:g}" for name, value in record["values"].items())
        facts = {
            "estimator": record["estimator"],
            "validation": record.get("validation"),
            "trials": len(record.get("trials", ())),
            "score": "validation_score" in record and f"{record['validation_score']:.4f}",
            "chosen": values,
        }
        name = self.fit.runnable.plan.graph.source.name
        lines = [f"  {name:<11}{fact}" for name, fact in facts.items() if fact]
        return "\n".join([f"{name}, fitted on {self.fit.encoder.schema.rows:,} rows", *lines])


def load_run(folder: str | os.PathLike[str], device: str = "cpu") -> FittedModel:
    check_device(device)
    return FittedModel(load_fit(Path(folder), device))


def check_device(device: str) -> None:
    try:
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError):
        raise UsageError(f"the device {device} is not available", "use cpu") from None
