"""Runs a kernel over the rows of a sparse matrix, with as many entries for each thread."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from causalrec.layers.threads import together


def by_entries(
    kernel: Callable[..., None], starts: Tensor, split: Sequence[Tensor], *shared: object
) -> None:
    """The kernel gets a stretch of `starts` and of each `split` tensor, then the `shared` values.

    `starts` has one number more than there are rows, and so has each of its stretches.
    """
    places = starts.cpu().numpy()
    even = np.linspace(places[0], places[-1], torch.get_num_threads() + 1)[1:-1]
    cuts = np.unique([0, *np.searchsorted(places, even), len(places) - 1])
    rows = [each.detach().numpy() for each in split]
    rest = [each.detach().numpy() if isinstance(each, Tensor) else each for each in shared]
    together(
        [
            partial(kernel, places[first : last + 1], *(each[first:last] for each in rows), *rest)
            for first, last in pairwise(cuts)
        ]
    )
