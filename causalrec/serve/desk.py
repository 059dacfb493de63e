"""What one query keeps ready between requests, and how it knows that the weights have changed."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import nn

from causalrec.diagnostics import UsageError
from causalrec.serve.catalogue import Catalogue
from causalrec.serve.fitted import Fit
from causalrec.serve.online import Lister, ListFrames, prepared
from causalrec.serve.results import catalogue_of, check_scored, query_named, requests_of
from causalrec.serve.running import inputs_of
from causalrec.tables.table import FrameKind


class Desk:
    def __init__(self, fit: Fit, query: str, strength: float, frames: FrameKind) -> None:
        self._full, self._stamp, self._frames = fit, _stamp(fit), frames
        self.fit = fit.at_strength(strength, query)
        self.served = query_named(self.fit, query)
        if not fit.runnable.plan.graph.item:
            raise UsageError("the graph has no item, so there is nothing to rank", "use predict")

    def is_current(self, fit: Fit) -> bool:
        return fit is self._full and _stamp(fit) == self._stamp

    @cached_property
    def catalogue(self) -> Catalogue:
        return Catalogue(self.fit.runnable, self.served, catalogue_of(self.fit), self.fit.seen)

    @cached_property
    def item_ids(self) -> np.ndarray:
        return self.fit.encoder.item_ids.to_numpy(zero_copy_only=False)

    def code_of(self, user: object) -> int | None:
        """None unless this is a known id, just as the log had it, and the query needs no more."""
        is_plain = isinstance(user, str | int | np.integer) and not isinstance(user, bool)
        return self._codes.get(user) if is_plain else None

    def best_for(self, code: int, k: int) -> tuple[np.ndarray, np.ndarray]:
        """One user's best items, as places in the encoder's ids, and their scores."""
        return self._lister(code, k)

    @cached_property
    def frame(self) -> ListFrames:
        encoder = self.fit.encoder
        assert encoder.user_column and encoder.item_column
        ids = {encoder.user_column: encoder.user_ids, encoder.item_column: encoder.item_ids}
        return ListFrames(ids, self._frames)

    @cached_property
    def _lister(self) -> Lister:
        everybody = requests_of(self.fit, None, self.served)
        return prepared(self.catalogue, everybody) or self._unprepared

    def _unprepared(self, code: int, k: int) -> tuple[np.ndarray, np.ndarray]:
        codes = torch.tensor([code], device=self.catalogue.items.device)
        places, scores = self.catalogue.best(self.fit.encoder.pairs(codes, None), k)
        check_scored(scores)
        found = places.cpu().numpy()[0]
        count = np.count_nonzero(found)
        return found[:count] - 1, scores.cpu().numpy()[0, :count]

    @cached_property
    def _codes(self) -> dict[Any, int]:
        encoder = self.fit.encoder
        if not set(inputs_of(self.served.method)) <= set(encoder.schema.owners):
            return {}
        return {user: code for code, user in enumerate(encoder.user_ids.to_pylist(), 1)}


def _stamp(fit: Fit) -> list[object]:
    """Torch counts the changes that are made to a tensor in place."""
    model = fit.runnable.model
    stamp: list[object] = [getattr(model, name) for name in fit.runnable.plan.ranges]
    modules: list[nn.Module] = [model]
    for module in modules:  # several times quicker than model.parameters()
        modules += (each for each in module._modules.values() if each is not None)
        for each in (*module._parameters.values(), *module._buffers.values()):
            if each is not None:
                stamp += each.data_ptr(), each.is_inference() or each._version
    return stamp
