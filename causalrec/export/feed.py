"""The exported model's inputs. Running the model once on a new feed finds out what they are."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from causalrec.tables.cells import folded

Encoding = Literal["user", "item", "category", "tags", "number", "time", "vector"]

NO_TAG = -1
"""Pads the rows of a tags input to one length."""
EXAMPLE_TAGS = 3


@dataclass(frozen=True)
class Inlet:
    """A column, read in one way. `labels[n]` has code n + 1."""

    column: str
    encoding: Encoding
    labels: pa.Array | None = None
    width: int | None = None
    separator: str | None = None

    @property
    def dtype(self) -> str:
        """Single precision would move times, and values on the edge of a bin."""
        return "float64" if self.encoding in ("number", "time", "vector") else "int64"

    @property
    def shape(self) -> tuple[str | int, ...]:
        """A name stands for a length that the caller chooses."""
        if self.encoding == "tags":
            return "rows", f"tags in {self.column}"
        return ("rows", self.width) if self.width else ("rows",)

    def example(self, rows: int, random: np.random.Generator) -> Tensor:
        shape = [rows, self.width or EXAMPLE_TAGS][: len(self.shape)]
        if self.labels is None:
            return torch.from_numpy(random.integers(0, 5, shape).astype(self.dtype))
        return torch.from_numpy(random.integers(0, len(self.labels) + 1, shape))


class Feed:
    """A tensor for each inlet. An inlet that it has not met is added, with an example."""

    def __init__(self) -> None:
        self.inlets: list[Inlet] = []
        self.tensors: list[Tensor] = []

    def __getitem__(self, inlet: Inlet) -> Tensor:
        if inlet not in self.inlets:
            self.inlets.append(inlet)
            self.tensors.append(inlet.example(1, np.random.default_rng(0)))
        return self.tensors[self.inlets.index(inlet)]

    def holds(self, column: str) -> bool:
        """Whether the caller supplies the column, other than as a user's or an item's id."""
        others = (each for each in self.inlets if each.encoding not in ("user", "item"))
        return any(folded(each.column) == folded(column) for each in others)
