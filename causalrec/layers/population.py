"""The sample of its training rows that a model keeps, to average over."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from causalrec.layers.draws import Weighted, to_depth
from causalrec.layers.features import Features
from causalrec.layers.representatives import effective_rows, representatives, strata_edges


class Stored(nn.Module):
    """A module whose buffers take their shapes from the data, and so from a saved state too."""

    def _load_from_state_dict(self, state: dict[str, Tensor], prefix: str, *rest: Any) -> None:
        for key, value in state.items():
            name = key.removeprefix(prefix)
            if key.startswith(prefix) and "." not in name:
                device = next(self.buffers()).device
                self.register_buffer(name, torch.empty_like(value, device=device))
        super()._load_from_state_dict(state, prefix, *rest)


@dataclass(frozen=True)
class Background(Weighted):
    nodes: Mapping[str, Tensor | Features]

    def __getitem__(self, node: str) -> Any:
        return self.nodes[node]


class Population(Stored):
    """A weighted sample of training rows that stands for all of them in an average.

    Given conditions, it keeps one sample for each stratum of them, and one of all rows for a
    stratum that training never saw.
    """

    weights: Tensor
    keys: Tensor

    def __init__(self, nodes: Sequence[str], draws: int = 1024) -> None:
        super().__init__()
        self.nodes = tuple(nodes)
        self.draws = draws
        self.register_buffer("weights", torch.zeros(0, 0))

    def learn(
        self,
        values: Sequence[Tensor | Features],
        conditions: Sequence[Tensor | Features] = (),
        weights: Tensor | None = None,
    ) -> None:
        """Take one value for each node, and one for each condition, over the training rows."""
        columns = _columns(conditions)
        for place, edges in enumerate(strata_edges(columns)):
            self.register_buffer(f"edges_{place}", edges)
        strata = None
        if columns:
            keys, strata = self._key(columns).unique(return_inverse=True)
            self.register_buffer("keys", keys)
        self.effective_rows = effective_rows(values, strata, weights)
        chosen, self.weights = representatives(values, strata, weights, self.draws)
        for place, value in enumerate(values):
            parts = value._asdict() if isinstance(value, Features) else {"values": value}
            for name, part in parts.items():
                self.register_buffer(f"{name}_{place}", part[chosen])

    def forward(self, *conditions: Tensor | Features, depth: int) -> Background:
        if not len(self.weights):
            raise RuntimeError("call learn() with the training rows before averaging over them")
        stratum: Tensor | int = -1
        if conditions:
            key = self._key(_columns(conditions)).contiguous()
            found = torch.searchsorted(self.keys, key).clamp_max(len(self.keys) - 1)
            stratum = torch.where(self.keys[found] == key, found, -1)

        def drawn(name: str) -> Tensor:
            stored = self.get_buffer(name)
            return to_depth(stored[stratum], depth, trailing=stored.ndim - 2)

        nodes = {
            node: drawn(f"values_{place}")
            if hasattr(self, f"values_{place}")
            else Features(drawn(f"slots_{place}"), drawn(f"weights_{place}"))
            for place, node in enumerate(self.nodes)
        }
        return Background(drawn("weights"), depth, nodes)

    def _key(self, columns: Sequence[Tensor]) -> Tensor:
        key = torch.zeros((), dtype=torch.long, device=columns[0].device)
        for place, column in enumerate(columns):
            if column.is_floating_point():
                column = torch.bucketize(column.contiguous(), self.get_buffer(f"edges_{place}"))
            key = key * 1_000_000_007 + column  # overflow only wraps, as a hash may
        return key


def _columns(conditions: Sequence[Tensor | Features]) -> list[Tensor]:
    return [
        column
        for value in conditions
        for column in (
            (*value.slots.unbind(-1), *value.weights.unbind(-1))
            if isinstance(value, Features)
            else (value,)
        )
    ]
