"""Who each test row is about, and the list that the model would give them."""

from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc
import torch

from causalrec import metrics
from causalrec.encode import Rows
from causalrec.layers import Features
from causalrec.metrics.arrays import Floats, Indices, Mask
from causalrec.plan.plan import Served
from causalrec.serve import Fit, inputs_of
from causalrec.serve.results import best_items, requests_of
from causalrec.tables import Table


@dataclass(frozen=True, eq=False)
class Ids:
    """Each row's codes. Every id that the model does not know has a negative code of its own."""

    users: Indices | None
    items: Indices | None

    @classmethod
    def of(cls, fit: Fit, test: Table) -> "Ids":
        encoder = fit.encoder
        rows = encoder.encode(test, ())
        return cls(
            _told_apart(rows.users, test, encoder.user_column),
            _told_apart(rows.items, test, encoder.item_column),
        )

    def in_head(self, fit: Fit) -> Mask | None:
        if self.items is None or fit.item_counts is None:
            return None
        return metrics.head_items(fit.item_counts.cpu().numpy())[self.items.clip(0)]

    def repeat_the_log(self, fit: Fit) -> bool:
        if fit.seen is None or self.users is None or self.items is None:
            return False
        device = fit.seen.keys.device
        pairs = (torch.from_numpy(codes.clip(0)).to(device) for codes in (self.users, self.items))
        return bool(fit.seen.contains(*pairs).any())


@dataclass(frozen=True, eq=False)
class Lists:
    """One list for each distinct user and context. Item 0 fills a list that has run out."""

    items: Indices
    scores: Floats
    of_row: Indices

    @classmethod
    def of(
        cls, fit: Fit, served: Served, test: Table, ids: Ids, k: int, *, skip_logged: bool = True
    ) -> "Lists":
        requests, owners = requests_of(fit, test, served), fit.encoder.schema.owners
        read = [name for name in inputs_of(served.method) if owners.get(name) != "item"]
        first, of_row = _distinct(requests, read, ids.users)
        distinct = requests.take(torch.from_numpy(first))
        items, scores = best_items(fit, served, distinct, k, skip_logged=skip_logged)
        return cls(items, scores.astype(np.float64), of_row)


def _told_apart(codes: torch.Tensor | None, test: Table, column: str | None) -> Indices | None:
    if codes is None or column is None:
        return None
    known = codes.numpy()
    if known.all():
        return known
    ranks = pc.rank(test.texts(column), tiebreaker="dense").to_numpy().astype(np.intp)
    return np.where(known > 0, known, -ranks)


def _distinct(rows: Rows, inputs: list[str], users: Indices | None) -> tuple[Indices, Indices]:
    """The first of each group of rows that agree on user and inputs, and each row's group."""
    columns = [np.zeros(len(rows), np.intp) if users is None else users]
    for value in (rows[name] for name in inputs):
        for part in value if isinstance(value, Features) else (value,):
            bits = part.view(torch.int32) if part.is_floating_point() else part
            columns += list(bits.reshape(len(rows), -1).cpu().numpy().T)
    groups = np.zeros(len(rows), np.intp)
    for column in columns:
        codes = np.unique(column, return_inverse=True)[1]
        _, first, groups = np.unique(
            groups * len(rows) + codes, return_index=True, return_inverse=True
        )
    return first, groups
