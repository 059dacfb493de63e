"""One known user's list, with all that does not depend on the search computed beforehand."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from causalrec.encode import Rows
from causalrec.plan.ordering import hoisted
from causalrec.serve.catalogue import Catalogue
from causalrec.tables import Table
from causalrec.tables.table import FrameKind

Lister = Callable[[int, int], tuple[np.ndarray, np.ndarray]]
"""From a user's code and a length, the best items' places from 0, and their scores."""


@torch.no_grad()
def prepared(catalogue: Catalogue, everybody: Rows) -> Lister | None:
    """None unless the catalogue is searched on the CPU, and the score follows from its product."""
    runnable, vectors = catalogue.runnable, catalogue.served.vectors
    if not (catalogue.splits and vectors and vectors.score and catalogue.seen is not None):
        return None
    from causalrec.serve.rounded import RoundedProducts

    runnable.model.eval()
    users = runnable.matrix(vectors.users, everybody).detach()
    index, steps = catalogue.index(users), hoisted(vectors.score)
    if not (isinstance(index, RoundedProducts) and steps):
        return None
    last, terms = steps
    known = [runnable.on(term, everybody).detach().numpy() for term in terms]
    finish, rows, log = (
        runnable.function(last),
        users.contiguous().numpy(),
        index.log_of(catalogue.seen),
    )
    codes, count = np.arange(1, len(rows) + 1), len(catalogue.items)

    def best(code: int, k: int) -> tuple[np.ndarray, np.ndarray]:
        row = slice(code - 1, code)
        products, places = (
            each[0] for each in index.scanned(rows[row], codes[row], log, min(k, count))
        )
        if products[-1] == -np.inf:
            products, places = products[products > -np.inf], places[products > -np.inf]
        if vectors.is_score:
            return places, products
        scores = finish(*map(torch.from_numpy, (products, *(each[row] for each in known))))
        return places, np.minimum.accumulate(scores.numpy())

    return best


@dataclass(frozen=True)
class ListFrames:
    """Makes the frame of one list. Converting a table would take longer than finding the list."""

    ids: dict[str, pa.Array]
    kind: FrameKind

    def __call__(self, code: int, places: np.ndarray, scores: np.ndarray) -> Any:
        rows, ranks = (np.full(len(places), code - 1), places), np.arange(1, len(places) + 1)
        if self.kind != "pandas":
            ids = (cells.take(each) for cells, each in zip(self.ids.values(), rows, strict=True))
            return self._like(pa.table([*ids, ranks, scores], [*self.ids, "rank", "score"]))
        import pandas as pd

        (users, items), names = self._in_pandas
        arrays = [users.take(rows[0]), items.take(places), ranks, scores]
        # The public constructor's checks alone cost more than the search.
        return pd.DataFrame._from_arrays(
            arrays,
            names.view(),
            pd.RangeIndex.from_range(range(len(ranks))),
            verify_integrity=False,
        )

    @cached_property
    def _in_pandas(self) -> tuple[list[Any], Any]:
        import pandas as pd

        columns = (self._like(pa.table({"id": cells}))["id"] for cells in self.ids.values())
        return [each.values for each in columns], pd.Index([*self.ids, "rank", "score"])

    def _like(self, table: pa.Table) -> Any:
        return Table("the list", table, self.kind).like(table)
