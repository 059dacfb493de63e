"""What a model said about the test rows, from which any part of them can be measured."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from causalrec import metrics
from causalrec.evaluate.labels import Labels
from causalrec.evaluate.lists import Ids, Lists
from causalrec.metrics import Measured
from causalrec.metrics.arrays import Floats, Indices, Mask


@dataclass(frozen=True, eq=False)
class Answers:
    """`scores` is None where every row is a positive, and `lists` where no metric needs them.
    `on_scale` says that a score estimates the label itself.
    """

    ids: Ids
    labels: Labels
    rank: str | None
    ks: Sequence[int]
    on_scale: bool
    scores: Floats | None
    lists: Lists | None

    def within(self, kept: Mask) -> dict[str, Measured]:
        """The metrics of these test rows alone. Catalogue lists stay whole."""
        return self._of_rows(kept) | (self._of_catalogue(kept) if self.rank == "catalogue" else {})

    @property
    def listed(self) -> Indices:
        """Everybody's list, in the order of the test rows, which is the same for every model."""
        assert self.lists
        of_row = self.lists.of_row
        first_rows = np.sort(np.unique(of_row, return_index=True)[1])
        return self.lists.items[of_row if self.ids.users is None else of_row[first_rows]]

    def _of_rows(self, kept: Mask) -> dict[str, Measured]:
        if self.scores is None:
            return {}
        return metrics.row_metrics(
            self.scores[kept],
            self.labels.values[kept],
            None if self.ids.users is None else self.ids.users[kept],
            ks=self.ks if self.rank == "rows" else [],
            probabilities=self.on_scale and self.labels.are_zero_or_one,
            on_label_scale=self.on_scale,
        )

    def _of_catalogue(self, kept: Mask) -> dict[str, Measured]:
        assert self.lists and self.ids.items is not None
        lists, wanted = self.lists.items, np.flatnonzero(kept & self.labels.positives())
        if self.ids.users is None:  # Rows that share a context are still different people.
            lists, askers = lists[self.lists.of_row], wanted
        else:
            askers = self.lists.of_row[wanted]
        return metrics.catalogue_metrics(
            np.arange(len(lists)), lists, askers, self.ids.items[wanted], ks=self.ks
        )
