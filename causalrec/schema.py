"""The types of a graph's inputs: all that planning knows about the data."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

Owner = Literal["user", "item"]
CLICK = "click"
"""The column that labels validation and test rows, where the outcome is being logged at all."""


@dataclass(frozen=True)
class Category:
    """Int64 codes. `labels[n]` has code n + 1, and code 0 is an unseen or missing value.

    Labels are listed most frequent first. They are left out for user and item ids.
    """

    size: int
    labels: tuple[str, ...] = ()


@dataclass(frozen=True)
class Number:
    """Float32 values as the user wrote them, with NaN for a missing one.

    `levels` ascends. It holds every distinct value if `discrete`, and quantiles otherwise.
    """

    levels: tuple[float, ...] = ()
    discrete: bool = False
    mean: float = 0.0
    std: float = 1.0

    @property
    def binary(self) -> bool:
        return self.discrete and set(self.levels) <= {0.0, 1.0}


@dataclass(frozen=True)
class Vector:
    """Several number columns, as float32 rows of `width` values."""

    width: int


@dataclass(frozen=True)
class Record:
    """Mixed columns, tags or a history, as `Features`: weighted slots of one joint vocabulary.

    Field n owns the next `sizes[n]` slots. A categorical field's first slot is for unseen values;
    a number has one slot, weighted by its standardised value. A user's or item's id is field 0.
    """

    sizes: tuple[int, ...]


InputType = Category | Number | Vector | Record
BINARY = Number(levels=(0.0, 1.0), discrete=True, mean=0.5, std=0.5)


@dataclass(frozen=True)
class Schema:
    """An input is a measured node, the selection node, a key of `Graph.derived`, or a propensity.

    `owners` names the inputs that follow from the user or from the item alone, those two included.
    `rows` counts the log, and `users` and `items` the known ids; all are 0 where there is no log.
    """

    types: Mapping[str, InputType]
    owners: Mapping[str, Owner] = field(default_factory=dict)
    rows: int = 0
    users: int = 0
    items: int = 0
    random_rows: int = 0

    @property
    def density(self) -> float:
        """The log's rows for each user-item pair, or a usual figure where there is no log."""
        return self.rows / (self.users * self.items) if self.users and self.items else 0.02


def propensity_input(selection: str) -> str:
    """The input that holds a selection node's logged propensities."""
    return f"pred({selection})"
